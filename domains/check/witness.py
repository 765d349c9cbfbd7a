"""Find two states that a learner would confuse although they differ in something that counts."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from domains.arrays import Bools, Ints
from domains.hierarchy import Hierarchy
from domains.space import MAX_LISTED, StateSpace, View

TOLERANCE = 1e-9
SAMPLED_VALUES = 16


class Witness(NamedTuple):
    space: StateSpace
    one: int
    other: int

    def __str__(self) -> str:
        return f"({self.space.describe(self.one)}) and ({self.space.describe(self.other)})"

    @property
    def differences(self) -> View:
        pairs = zip(self.space.state(self.one), self.space.state(self.other), strict=True)
        return tuple(place for place, (one, other) in enumerate(pairs) if one != other)


def names(space: StateSpace, view: View) -> str:
    return ", ".join(space.names[place] for place in view)


def conditions(hierarchy: Hierarchy, job: int, states: Ints) -> Ints:
    """(states, columns). All that a job's conditions decide."""
    tables = (hierarchy.done, hierarchy.child, hierarchy.exits)
    return np.column_stack([table(job, states) for table in tables])


def confused(space: StateSpace, view: View, states: Ints, facts: NDArray[Any]) -> Witness | None:
    """Two of the states that look the same in the view but whose facts (a row each) differ."""
    _, first, seen = np.unique(space.project(view, states), return_index=True, return_inverse=True)
    twin = first[seen]
    differ = np.flatnonzero(_differ(facts, facts[twin]))
    return closest(space, states[twin[differ]], states[differ]) if len(differ) else None


def sensitive(
    space: StateSpace,
    place: int,
    states: Ints,
    facts_of: Callable[[Ints], NDArray[Any]],
    most: int | None = None,
) -> Witness | None:
    """One of the states, and another with other facts, although only this variable differs.

    If that would take the facts of more than `most` states, an even sample is taken.
    """
    most, size = most or MAX_LISTED, space.sizes[place]
    bases, first = np.unique(space.restrict(space.outside((place,)), states), return_index=True)
    if len(bases) * size <= most:
        values = np.arange(size if len(bases) else 0)
    else:
        values = np.unique(np.linspace(0, size - 1, SAMPLED_VALUES).astype(np.int64))
        first = first[:: 1 + len(first) * len(values) // most]
    states = np.sort(states[first])
    others = states - space.restrict((place,), states)
    lines = np.column_stack([states, np.add.outer(others, space.embed((place,), values))])
    facts = facts_of(lines.ravel())
    facts = facts.reshape(*lines.shape, math.prod(facts.shape[1:]))
    gaps = np.abs(facts - facts[:, :1]).max(axis=2)
    for case in np.flatnonzero((gaps > TOLERANCE).any(axis=1))[:1]:
        return Witness(space, states[case], lines[case, gaps[case].argmax()])
    return None


def closest(space: StateSpace, ones: Ints, others: Ints) -> Witness:
    """Of some pairs of states, the one that differs in the fewest variables."""
    differ = np.not_equal(
        np.unravel_index(ones, space.sizes), np.unravel_index(others, space.sizes)
    )
    pair = differ.sum(axis=0).argmin()
    return Witness(space, ones[pair], others[pair])


def _differ(facts: NDArray[Any], others: NDArray[Any]) -> Bools:
    differ: Bools = (np.abs(facts - others) > TOLERANCE).any(axis=tuple(range(1, facts.ndim)))
    return differ
