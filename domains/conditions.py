"""Turn a user's function of the state into a diagram, with few calls however many the states are.

The function is traced, and is called once for each combination of the values that it reads. Where
that saves nothing, or the function does not behave alike on traced values, it is called on every
state, if they are few enough.
"""

import random
from collections.abc import Callable, Hashable

import numpy as np

from domains.activity import report
from domains.diagrams import Branch, Diagram, Diagrams, first_where
from domains.errors import DomainError, TooLarge
from domains.space import MAX_LISTED, State
from domains.table import blame
from domains.tracing import TRACED_COST, Tracer

MAX_CALLS = 1_000_000  # traced, of one function
PROBES = 32  # random states, on which a function's cost is estimated and its diagram is tested
FAILED = object()  # the value where a function raises, which matters only if it is needed there

TOO_COSTLY = "reads too many combinations of values"
UNFAITHFUL = "gives other results when the values that it reads are traced"
REMEDIES = {
    TOO_COSTLY: f"the limit is {MAX_CALLS:,}, so let it read fewer variables",
    UNFAITHFUL: "let it depend on the state alone, and apply int() where it needs just that type",
}

type Function = Callable[[State], Hashable]


class _UntraceableError(Exception):
    pass


def diagram_of(
    diagrams: Diagrams,
    function: Function,
    name: str,
    needed: Diagram = True,
    otherwise: Hashable = False,
) -> Diagram:
    """The function's values where they are needed. Errors call it by this name."""
    space = diagrams.space
    try:
        everywhere = _Search(diagrams, function).diagram()
    except _UntraceableError as error:
        if len(space) > MAX_LISTED:
            raise TooLarge(f"{name} {error}: {REMEDIES[str(error)]}") from None
        everywhere = _by_listing(diagrams, function)
    diagram = diagrams.either(needed, everywhere, otherwise)
    if fails := diagrams.replaced(diagram, lambda value: value is FAILED):
        state = first_where(space, fails)
        try:
            function(space.state(state))
        except Exception as error:
            raise blame(f"{name} failed at ({space.describe(state)})", error) from error
        raise DomainError(f"{name} fails only at times: let it depend on the state alone")
    return diagram


def _attempt(function: Function, state: State) -> Hashable:
    try:
        return function(state)
    except Exception:
        return FAILED


def _by_listing(diagrams: Diagrams, function: Function) -> Diagram:
    numbers: dict[Hashable, int] = {}
    values = (_attempt(function, state) for state in diagrams.space.states)
    table = np.array([numbers.setdefault(value, len(numbers)) for value in values])
    return diagrams.of_tables(table[None], list(numbers))[0]


class _Search:
    """Goes through the tree of a function's decisions, with one call for each leaf."""

    def __init__(self, diagrams: Diagrams, function: Function) -> None:
        self.diagrams, self.space, self.function = diagrams, diagrams.space, function
        self.tracer = Tracer(self.space)
        self.values = [0] * len(self.space.sizes)
        is_listable = len(self.space) <= MAX_LISTED
        self.calls, self.most = 0, len(self.space) // TRACED_COST if is_listable else MAX_CALLS

    def diagram(self) -> Diagram:
        if self.most < 2 * PROBES:
            raise _UntraceableError(TOO_COSTLY)
        rng = random.Random(0)
        probes = [self.space.state(rng.randrange(len(self.space))) for _ in range(PROBES)]
        traces = list(map(self._trace, probes))
        # Knuth's estimate of the size of a tree, from random paths through it.
        if sum(self.space.size(reads) for _, reads in traces) > PROBES * self.most:
            raise _UntraceableError(TOO_COSTLY)
        diagram = self._below(known=())
        for state, (value, _) in zip(probes, traces, strict=True):
            if _value_at(diagram, state) != value:
                raise _UntraceableError(UNFAITHFUL)
        return diagram

    def _below(self, known: tuple[int, ...]) -> Diagram:
        """Given the present values of the known variables. The others are 0, and are left so."""
        diagram, reads = self._trace(self.space.make(self.values))
        new = tuple(place for place in reads if place not in known)
        for depth in range(len(new), 0, -1):
            place, path, edges = new[depth - 1], known + new[:depth], [diagram]
            for value in range(1, self.space.sizes[place]):
                self.values[place] = value
                edges.append(self._below(path))
            self.values[place] = 0
            diagram = self.diagrams.branch(place, tuple(edges))
        return diagram

    def _trace(self, state: State) -> tuple[Hashable, tuple[int, ...]]:
        self.calls += 1
        if self.calls > self.most:
            raise _UntraceableError(TOO_COSTLY)
        report("Tracing a condition", self.calls, "calls")
        traced = _attempt(self.function, self.tracer.state(state))
        if traced != (value := _attempt(self.function, state)):
            raise _UntraceableError(UNFAITHFUL)
        return value, tuple(self.tracer.reads)


def _value_at(diagram: Diagram, state: State) -> Hashable:
    while isinstance(diagram, Branch):
        diagram = diagram.edges[state[diagram.place]]
    value: Hashable = diagram
    return value
