"""Where episodes start."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from domains.arrays import Floats, Ints
from domains.conditions import diagram_of
from domains.diagrams import Diagrams, states_where
from domains.errors import DomainError, TooLarge
from domains.space import State, StateSpace
from domains.table import Starts, blame

Start = Callable[[State], float] | Collection[State] | Mapping[State, float]


def starts_of(space: StateSpace, start: Start) -> Starts:
    states, weights = _weighed(space, start) if callable(start) else _listed(space, start)
    if not weights.any():
        raise DomainError("start gives no state a positive weight")
    return Starts(states[weights > 0], weights[weights > 0] / weights.sum())


def _listed(space: StateSpace, start: Collection[State]) -> tuple[Ints, Floats]:
    """A state that is listed twice has both weights."""
    indices, weights = [], []
    for state in start:
        try:
            indices.append(space.index(state))
            weights.append(_weight(start[state]) if isinstance(start, Mapping) else 1.0)
        except Exception as error:
            raise blame(f"start has {state!r}", error) from error
    states, which = np.unique(np.array(indices, np.int64), return_inverse=True)
    return states, np.bincount(which, weights).astype(np.float64)


def _weighed(space: StateSpace, start: Callable[[State], float]) -> tuple[Ints, Floats]:
    from domains.lookup import evaluate_all

    diagrams, numbers = Diagrams(space), dict[float, int]()
    weights = diagram_of(diagrams, lambda state: _weight(start(state)), "start")
    numbered = diagrams.replaced(weights, lambda each: numbers.setdefault(each, len(numbers)))
    nodes, roots = diagrams.packed([diagrams.replaced(weights, bool), numbered])
    try:
        states = states_where(space, nodes, roots[0], space.whole)
    except TooLarge as error:
        raise TooLarge(f"start: {error}; give a list of the states to start in") from None
    return states, np.array(list(numbers), np.float64)[evaluate_all(nodes, roots, 1, states)]


def _weight(given: Any) -> float:
    if not 0 <= (weight := float(given)) < math.inf:
        raise DomainError(f"the weight is {weight}")
    return weight
