"""States as tuples of named variables, and as the single integers that tables are indexed by."""

import itertools
import keyword
import math
import operator
from collections import namedtuple
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from domains.arrays import Ints
from domains.errors import DomainError

MAX_STATES = 2_000_000

# A named tuple of integers, whose fields are known only once a domain is defined.
State = Any
# The positions of some of a domain's variables, in ascending order.
View = tuple[int, ...]


@dataclass(frozen=True)
class StateSpace:
    """Every combination of the variables' values, numbered with the last variable fastest."""

    names: tuple[str, ...]
    sizes: tuple[int, ...]
    labels: Mapping[str, Sequence[str]]

    @classmethod
    def of(cls, variables: Mapping[str, int | Sequence[str]]) -> Self:
        """Build the space from each variable's number of values, or its labels."""
        if not isinstance(variables, Mapping) or not variables:
            raise DomainError("variables must map each name to a number of values or to labels")
        sizes = tuple(_size(name, values) for name, values in variables.items())
        if math.prod(sizes) > MAX_STATES:
            raise DomainError(
                f"the variables give {math.prod(sizes):,} states; the limit is {MAX_STATES:,}"
            )
        labels = {
            name: [str(label) for label in values]
            for name, values in variables.items()
            if isinstance(values, Sequence)
        }
        return cls(tuple(variables), sizes, labels)

    def __len__(self) -> int:
        return math.prod(self.sizes)

    def __reduce__(self) -> tuple[Any, ...]:
        # The cached states are large, and their class cannot be found by name.
        return type(self), (self.names, self.sizes, self.labels)

    @cached_property
    def _state_type(self) -> Any:
        return namedtuple("State", self.names)

    @cached_property
    def _strides(self) -> tuple[int, ...]:
        return tuple(math.prod(self.sizes[place + 1 :]) for place in range(len(self.sizes)))

    @cached_property
    def states(self) -> list[State]:
        """Every state, in the order of its index."""
        return list(map(self._state_type._make, itertools.product(*map(range, self.sizes))))

    def state(self, index: int) -> State:
        values = zip(self._strides, self.sizes, strict=True)
        return self._state_type._make(int(index) // stride % size for stride, size in values)

    def index(self, state: Iterable[int | str]) -> int:
        """The index of a state whose values are given as numbers or labels."""
        values = tuple(state) if isinstance(state, Iterable) else ()
        if len(values) != len(self.names):
            raise DomainError(f"{state!r} is not a state: give a tuple ({', '.join(self.names)})")
        return sum(
            self._number(place, value) * self._strides[place] for place, value in enumerate(values)
        )

    def _number(self, place: int, value: int | str) -> int:
        name, size = self.names[place], self.sizes[place]
        if isinstance(value, str):
            if value in self.labels.get(name, ()):
                return self.labels[name].index(value)
        elif value in range(size):
            return int(value)
        raise DomainError(f"{name} is {value!r}, but its values are 0 to {size - 1}")

    def describe(self, index: int, view: View | None = None) -> str:
        """A state as `name=value` pairs, with labels where there are any."""
        state = self.state(index)
        return ", ".join(
            f"{name}={self.labels[name][value] if name in self.labels else value}"
            for place, (name, value) in enumerate(zip(self.names, state, strict=True))
            if view is None or place in view
        )

    @property
    def whole(self) -> View:
        """The view that holds every variable."""
        return tuple(range(len(self.names)))

    def outside(self, view: View) -> View:
        """The variables that the view lacks."""
        return tuple(place for place in self.whole if place not in view)

    def view(self, names: Iterable[str] | None, owner: str) -> View:
        """The view that holds these variables, or all of them. Errors name `owner`."""
        if names is None:
            return self.whole
        wanted = [names] if isinstance(names, str) else list(names)
        for name in wanted:
            if name not in self.names:
                raise DomainError(
                    f"{owner} names the variable {name!r}, but there are only "
                    f"{', '.join(self.names)}"
                )
        return tuple(place for place, name in enumerate(self.names) if name in wanted)

    def project(self, view: View) -> Ints:
        """For each state, the index of what the view shows of it."""
        shape = [size if place in view else 1 for place, size in enumerate(self.sizes)]
        seen = np.arange(math.prod(shape), dtype=np.int32).reshape(shape)
        return np.broadcast_to(seen, self.sizes).flatten()

    def embed(self, view: View) -> Ints:
        """For each index of the view, the state that shows it and has 0 in every other variable.

        Indices add: the embeddings of two disjoint views sum to the state that shows both.
        """
        corner = tuple(slice(None) if place in view else 0 for place in range(len(self.sizes)))
        return np.arange(len(self), dtype=np.int32).reshape(self.sizes)[corner].flatten()

    def restrict(self, view: View) -> Ints:
        """For each state, the same state with 0 in every variable outside the view."""
        return self.embed(view)[self.project(view)]


def _size(name: str, values: int | Sequence[str]) -> int:
    if not (isinstance(name, str) and name.isidentifier()) or keyword.iskeyword(name):
        raise DomainError(f"the variable name {name!r} must be a Python identifier")
    if name.startswith("_"):
        raise DomainError(f"the variable name {name!r} must not start with an underscore")
    if isinstance(values, range) and values != range(len(values)):
        raise DomainError(f"the values of {name} count from 0, so {values!r} cannot be used")
    if isinstance(values, Sequence) and not isinstance(values, str):
        size = len(values)
    else:
        size = operator.index(values) if isinstance(values, int | np.integer) else 0
    if size < 1:
        raise DomainError(f"the variable {name} needs a positive size or labels, not {values!r}")
    return size
