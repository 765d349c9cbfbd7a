"""The states and edges of a reward machine, apart from any world."""

import math
from collections.abc import Collection, Hashable, Iterable, Set
from numbers import Real
from os import PathLike
from typing import NamedTuple

from domains.errors import DomainError
from domains.machines.formulas import Formula


class Edge(NamedTuple):
    formula: Formula
    following: Hashable
    reward: float


class Automaton:
    def __init__(
        self,
        edges: Iterable[tuple[Hashable, str, Hashable, float]],
        *,
        initial: Hashable = 0,
        terminal: Collection[Hashable] = (),
    ) -> None:
        if isinstance(terminal, str) or not isinstance(terminal, Collection):
            raise DomainError(f"terminal must be a list of states, not {terminal!r}")
        if isinstance(edges, str | PathLike) or not isinstance(edges, Iterable):
            raise DomainError(
                f"give a list of edges, not {edges!r}; RewardMachine.load reads files"
            )
        self.initial, self.terminal = initial, list(terminal)
        self.edges: dict[Hashable, list[Edge]] = {}  # by state
        for state, edge in map(_checked, edges):
            if state not in self.terminal:
                self.edges.setdefault(state, []).append(edge)
        if initial not in list(self.edges):
            lack = "is terminal" if initial in self.terminal else "has no edge"
            raise DomainError(f"the initial state {initial!r} {lack}")
        self.states = [initial]  # those that can be reached
        for state in self.states:
            if state not in self.edges and state not in self.terminal:
                raise DomainError(f"the state {state!r} has no edge, and is not listed as terminal")
            onward = dict.fromkeys(edge.following for edge in self.edges.get(state, ()))
            self.states += [each for each in onward if each not in self.states]
        # A policy reads a number as a place in this list, so each number goes in its own place.
        places = dict[Hashable, int]((number, number) for number in range(len(self.states)))
        self.states[1:] = sorted(self.states[1:], key=lambda each: places.get(each, len(places)))

    @property
    def labels(self) -> set[str]:
        """Those that its formulas name."""
        return set().union(*(edge.formula.labels for own in self.edges.values() for edge in own))

    def edge(self, state: Hashable, labels: Set[str]) -> Edge | None:
        return next((e for e in self.edges.get(state, ()) if e.formula.holds(labels)), None)


def _checked(given: object) -> tuple[Hashable, Edge]:
    match given:
        case [Hashable() as state, formula, Hashable() as following, Real() as reward]:
            if math.isfinite(reward):
                return state, Edge(Formula.of(formula), following, float(reward))
    raise DomainError(f"an edge is (state, formula, next state, finite reward), not {given!r}")
