"""Find two states that a learner would confuse although they differ in something that counts."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from domains.arrays import Bools, Ints
from domains.hierarchy import Hierarchy
from domains.space import StateSpace, View

TOLERANCE = 1e-9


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


def conditions(hierarchy: Hierarchy, job: int) -> Ints:
    """(states, columns). All that a job's conditions decide."""
    tables, states = (
        (hierarchy.done, hierarchy.child, hierarchy.exits),
        np.arange(len(hierarchy.space)),
    )
    return np.column_stack([table(job, states) for table in tables])


def confused(space: StateSpace, view: View, states: Ints, facts: NDArray[Any]) -> Witness | None:
    """Two of the states that look the same in the view but whose facts (a row each) differ."""
    seen = space.project(view, states)
    first = np.zeros(len(space), np.int64)
    first[seen[::-1]] = np.arange(len(states))[::-1]
    twin = first[seen]
    differ = np.flatnonzero(_differ(facts, facts[twin]))
    return closest(space, states[twin[differ]], states[differ]) if len(differ) else None


def sensitive(space: StateSpace, place: int, at: Bools, facts: NDArray[Any]) -> Witness | None:
    """A state in `at`, and another with other facts, although only this variable differs."""
    base = space.restrict(space.outside((place,)), np.arange(len(space)))
    varies = np.zeros(len(space), np.bool_)
    varies[base[_differ(facts, facts[base])]] = True
    for state in np.flatnonzero(at & varies[base])[:1]:
        line = base[state] + space.embed((place,))
        gaps = np.abs(facts[line] - facts[state]).reshape(len(line), -1).max(axis=1)
        return Witness(space, state, line[gaps.argmax()])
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
