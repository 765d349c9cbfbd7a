"""Compiled look-ups by state: in a view, among the listed states of one, and in a diagram."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from domains.arrays import Ints, helper, kernel
from domains.diagrams import EDGES, LEAF, SIZE, STRIDE
from domains.space import ALL

UNLISTED = -1


@helper
def digit(state: int, stride: int, size: int) -> int:
    """The value of a variable, or of a run of them. Unsigned numbers divide faster."""
    above = np.uint64(state) if stride == 1 else np.uint64(state) // np.uint64(stride)
    return np.int64(above if above < np.uint64(size) else above % np.uint64(size))  # type: ignore[return-value]


@helper
def project(projections: Ints, view: int, state: int) -> int:
    """The index of what a view shows of a state, by `StateSpace.projections`."""
    seen = 0
    for run in range(projections.shape[1]):
        weight = projections[view, run, 2]
        if weight == 0:
            break
        seen += weight * digit(state, projections[view, run, 0], projections[view, run, 1])
    return seen


@helper
def rank(listed: Ints, first: int, stop: int, wanted: int) -> int:
    """How far into the ascending `listed[first:stop]` a number is, or UNLISTED."""
    low, high = first, stop
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if listed[middle] < wanted else (low, middle)
    return low - first if low < stop and listed[low] == wanted else UNLISTED


@helper
def line_of(projections: Ints, spans: Ints, listed: Ints, view: int, state: int) -> int:
    """The state's place among ALL states of a view, or among its span of `listed`."""
    seen = project(projections, view, state)
    return seen if spans[view, 0] == ALL else rank(listed, spans[view, 0], spans[view, 1], seen)


@helper
def evaluate(nodes: Ints, root: int, state: int) -> int:
    """The value of a packed diagram in a state."""
    edge = root
    while edge >= 0:
        edge = nodes[edge + EDGES + digit(state, nodes[edge + STRIDE], nodes[edge + SIZE])]
    return LEAF - edge


def evaluate_all(
    nodes: Ints, roots: Ints, rows: ArrayLike, states: ArrayLike, dtype: Any = np.int32
) -> NDArray[Any]:
    """The values of the diagrams `roots[rows]` in the states, after broadcasting those two."""
    pair = np.broadcast_arrays(rows, states)
    flat_rows, flat_states = (np.array(each, np.int64, order="C").ravel() for each in pair)
    table = np.array(roots).reshape(len(roots), -1)
    if flat_rows.size and not 0 <= flat_rows.min() <= flat_rows.max() < len(roots):
        raise IndexError(f"there are only {len(roots)} rows of diagrams")
    values = np.empty((len(flat_rows), table.shape[1]), dtype)
    _evaluate_all(nodes, table, flat_rows, flat_states, values)
    return values.reshape(pair[0].shape + roots.shape[1:])


@kernel
def _evaluate_all(nodes: Ints, roots: Ints, rows: Ints, states: Ints, values: Ints) -> None:
    for case in range(len(states)):
        for column in range(roots.shape[1]):
            values[case, column] = evaluate(nodes, roots[rows[case], column], states[case])
