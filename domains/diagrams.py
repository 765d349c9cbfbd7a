"""Functions of the state as reduced, ordered decision diagrams (Bryant 1986).

A diagram is either a value, or a *branch*: a variable, and a diagram over later variables for each
of its values. No two branches are alike, and none has all its edges alike. So a diagram tests just
the variables on which its value depends, and its size does not grow with the others.

Once *packed*, branches are stretches of one array of *nodes*: the variable's place, stride and
size, and then the edges. An edge is where a branch begins, or else `LEAF - value`.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from domains.arrays import Ints
from domains.errors import TooLarge
from domains.space import StateSpace, View

PLACE, STRIDE, SIZE, EDGES = range(4)
LEAF = -2  # so that packed values may be -1 or more
MAX_EDGES = 50_000_000
MAX_FOUND = 20_000_000  # states that a diagram is asked to list

type Diagram = Any  # a Branch, or any other hashable value


@dataclass(frozen=True, eq=False, slots=True)
class Branch:
    place: int
    edges: tuple[Diagram, ...]


class Diagrams:
    """Makes diagrams over one space, which share their branches."""

    def __init__(self, space: StateSpace) -> None:
        self.space = space
        self._made: dict[tuple[int, tuple[Diagram, ...]], Diagram] = {}
        self._edges = 0

    def branch(self, place: int, edges: tuple[Diagram, ...]) -> Diagram:
        """The diagram that follows the edge for a variable's value. Edges may test any variable."""
        if len(distinct := set(edges)) == 1:
            return edges[0]
        if (place, edges) not in self._made:
            self._edges += len(edges)
            if self._edges > MAX_EDGES:
                raise TooLarge(f"the conditions take over {MAX_EDGES:,} entries to store")
            first = min((e.place for e in distinct if isinstance(e, Branch)), default=math.inf)
            self._made[place, edges] = (
                Branch(place, edges) if first > place else self._ordered(place, edges, int(first))
            )
        return self._made[place, edges]

    def _ordered(self, place: int, edges: tuple[Diagram, ...], first: int) -> Diagram:
        """Where some edge tests the variable `first`, which is not a later one than `place`."""
        if first == place:
            return self.branch(place, tuple(_given(e, place, at) for at, e in enumerate(edges)))
        cases = range(self.space.sizes[first])
        narrowed = (tuple(_given(edge, first, value) for edge in edges) for value in cases)
        return self.branch(first, tuple(self.branch(place, each) for each in narrowed))

    def replaced(self, diagram: Diagram, replacement: Callable[[Any], Diagram]) -> Diagram:
        """The diagram with each value replaced by another value, or by a whole diagram."""

        @cache
        def rebuilt(part: Diagram) -> Diagram:
            if not isinstance(part, Branch):
                return replacement(part)
            return self.branch(part.place, tuple(map(rebuilt, part.edges)))

        return rebuilt(diagram)

    def either(self, test: Diagram, then: Diagram, otherwise: Diagram) -> Diagram:
        return self.replaced(test, lambda holds: then if holds else otherwise)

    def of_tables(self, tables: NDArray[Any], values: Sequence[Hashable]) -> list[Diagram]:
        """A diagram for each row of (tables, states), whose entries are indices of the values."""
        parts, codes = list(values), tables
        for place in reversed(self.space.whole):
            rows = np.ascontiguousarray(codes, np.int32).reshape(-1, self.space.sizes[place])
            codes, varies = rows[:, 0].copy(), (rows != rows[:, :1]).any(axis=1)
            whole_rows = rows[varies].view(np.dtype((np.void, rows.strides[0]))).ravel()
            distinct, which = np.unique(whole_rows, return_inverse=True)
            codes[varies] = len(parts) + which
            for row in distinct.view(np.int32).reshape(-1, rows.shape[1]).tolist():
                parts.append(self.branch(place, tuple(map(parts.__getitem__, row))))
        return [parts[code] for code in codes.tolist()]

    def packed(self, diagrams: Iterable[Diagram]) -> tuple[Ints, Ints]:
        """The nodes, and the edge into each diagram. Their values must be whole numbers."""
        nodes: list[int] = []

        @cache
        def edge(part: Diagram) -> int:
            if not isinstance(part, Branch):
                return LEAF - int(part)
            edges = list(map(edge, part.edges))
            nodes.extend([part.place, self.space.strides[part.place], len(edges), *edges])
            return len(nodes) - len(edges) - EDGES

        roots = np.array(list(map(edge, diagrams)), np.int64)
        return np.array(nodes, np.int64), roots

    def unpacked(self, nodes: Ints, root: int) -> Diagram:
        @cache
        def part(edge: int) -> Diagram:
            if edge < 0:
                return LEAF - edge
            edges = tuple(map(part, _edges_of(nodes, edge).tolist()))
            return self.branch(int(nodes[edge + PLACE]), edges)

        return part(int(root))


def first_where(space: StateSpace, holds: Diagram) -> int:
    """The first state in which a diagram of truth values holds. There must be one."""
    state = 0
    while isinstance(holds, Branch):
        value = next(value for value, edge in enumerate(holds.edges) if edge)
        state, holds = state + value * space.strides[holds.place], holds.edges[value]
    return state


def variables_in(nodes: Ints, roots: Ints) -> set[int]:
    """Those on which any of these packed diagrams depends."""
    return {int(nodes[edge + PLACE]) for edge in _reached(nodes, roots) if edge >= 0}


def values_in(nodes: Ints, roots: Ints) -> list[int]:
    """All that these packed diagrams give in any state, in ascending order."""
    return sorted(LEAF - edge for edge in _reached(nodes, roots) if edge < 0)


def states_where(
    space: StateSpace, nodes: Ints, root: int, view: View, given: int | None = None
) -> Ints:
    """The states of a view in which a packed diagram is true, or would be if the other
    variables were right. They are in order, and have 0 in every variable outside the view.

    If a state is `given`, the other variables count only with the values that they have in it.
    """

    @cache
    def found(edge: int, place: int) -> Ints:
        """Over the variables from this place on."""
        if edge < 0 and (edge != LEAF - 1 or place == len(space.sizes)):
            return np.zeros(int(edge == LEAF - 1), np.int64)
        is_tested = edge >= 0 and nodes[edge + PLACE] == place
        if not is_tested and place not in view:
            return found(edge, place + 1)
        edges = _edges_of(nodes, edge) if is_tested else np.array([edge])
        if place not in view and given is not None:
            return found(int(edges[space.state(given)[place]]), place + 1)
        onward, counts = np.unique(edges, return_counts=True)
        rests = [found(each, place + 1) for each in onward.tolist()]
        if place not in view:
            return np.unique(np.concatenate(rests))
        counts *= space.sizes[place] // len(edges)
        total = sum(count * len(rest) for count, rest in zip(counts.tolist(), rests, strict=True))
        if total == 0:
            return rests[0]
        if total > MAX_FOUND:
            raise TooLarge(f"it holds in over {MAX_FOUND:,} states, which are too many to list")
        order = np.argsort(np.broadcast_to(edges, space.sizes[place]), kind="stable")
        values = np.split(order * space.strides[place], np.cumsum(counts)[:-1])
        parts = [np.add.outer(*pair).ravel() for pair in zip(values, rests, strict=True)]
        return np.sort(np.concatenate(parts), kind="stable")

    return found(int(root), 0)


def _given(diagram: Diagram, place: int, value: int) -> Diagram:
    """What is left of a diagram, which tests no earlier variable, once this one is known."""
    is_tested = isinstance(diagram, Branch) and diagram.place == place
    return diagram.edges[value] if is_tested else diagram


def _edges_of(nodes: Ints, branch: int) -> Ints:
    return nodes[branch + EDGES :][: nodes[branch + SIZE]]


def _reached(nodes: Ints, roots: Ints) -> Iterator[int]:
    pending = set(np.ravel(roots).tolist())
    met = set(pending)
    while pending:
        yield (edge := pending.pop())
        if edge >= 0:
            new = set(_edges_of(nodes, edge).tolist()) - met
            met |= new
            pending |= new
