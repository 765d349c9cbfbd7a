"""What the states and actions of a plain MDP are called, and which states a user means."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from domains.arrays import Bools, Floats
from domains.errors import DomainError
from domains.plain.matrices import numbers
from domains.space import StateSpace
from domains.table import blame

type Variables = Mapping[str, int | Sequence[str]]


def names_of(given: Iterable[object], count: int, kind: str) -> list[str]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise DomainError(f"{kind} must be a list of names, not {given!r}")
    names = [str(name) for name in given]
    if len(names) != count:
        raise DomainError(f"{kind} has {len(names):,} names, but the arrays have {count:,} {kind}")
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise DomainError(f"{uses} {kind} share the name {name!r}")
    return names


class States:
    """A user gives a state by its number, its name, or a tuple of its variables' values."""

    def __init__(self, given: Variables | Iterable[object] | None, count: int) -> None:
        self.variables: Variables = {"state": count}
        if isinstance(given, Mapping):
            self.variables = given
        elif given is not None:
            self.variables = {"state": names_of(given, count, "states")}
        self.space = StateSpace.of(self.variables)
        if len(self.space) != count:
            raise DomainError(
                f"the variables give {len(self.space):,} states, but the arrays have {count:,}"
            )

    def marked(self, given: Any, role: str) -> Bools:
        """From one state, some states, or a truth value for each state."""
        several = isinstance(given, Iterable) and not self._is_one(given)
        states = list(given) if several else [given]
        if states and all(isinstance(each, bool | np.bool_) for each in states):
            return self._for_each(states, role, "truth value") > 0
        marks = np.zeros(len(self.space), np.bool_)
        marks[[self._index(state, role) for state in states]] = True
        return marks

    def weighed(self, given: Any, role: str) -> Floats:
        """From one state, a mapping from states to weights, or a weight for each state."""
        if isinstance(given, Mapping):
            states = np.array([self._index(state, role) for state in given], np.int64)
            weights = np.zeros(len(self.space))
            np.add.at(weights, states, numbers(list(given.values()), f"the weights of {role}"))
            return weights
        if isinstance(given, set | frozenset) or self._is_one(given):
            return self.marked(given, role).astype(np.float64)
        hint = "; to name some states, give a set, or a mapping from each to its weight"
        try:
            return self._for_each(given, role, "weight")
        except DomainError as error:
            raise DomainError(f"{error}{hint}") from None

    def _is_one(self, given: Any) -> bool:
        if isinstance(given, tuple):
            return len(given) == len(self.variables) and not isinstance(given[0], tuple)
        return isinstance(given, str) or not isinstance(given, Iterable)

    def _for_each(self, given: Any, role: str, noun: str) -> Floats:
        array = numbers(given, role)
        if array.shape not in ((len(self.space),), self.space.sizes):
            raise DomainError(
                f"{role} needs a {noun} for each of the {len(self.space):,} states, but has the "
                f"shape {array.shape}"
            )
        return array.ravel()

    def _index(self, state: Any, role: str) -> int:
        if isinstance(state, int | np.integer) and 0 <= state < len(self.space):
            return int(state)
        if isinstance(state, str) and state in self._named:
            return self._named[state]
        if not isinstance(state, tuple):
            raise DomainError(
                f"{role} has {state!r}, which is neither the name of a state nor a number from 0 "
                f"to {len(self.space) - 1}"
            )
        try:
            return self.space.index(state)
        except DomainError as error:
            raise blame(f"{role} has {state!r}", error) from None

    @cached_property
    def _named(self) -> dict[str, int]:
        labels = self.space.labels.get(self.space.names[0], ()) if len(self.variables) == 1 else ()
        return {label: index for index, label in enumerate(labels)}
