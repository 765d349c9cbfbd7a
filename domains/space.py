"""States as tuples of named variables, and as the single integers that tables are indexed by."""

import itertools
import keyword
import math
import operator
from collections import namedtuple
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from domains.arrays import Ints
from domains.errors import DomainError, TooLarge

MAX_STATES = 2**62
MAX_LISTED = 2_000_000  # the most states that anything goes through one by one
ALL = -1  # in place of a list of a view's states

# A named tuple of integers, whose fields are known only once a domain is defined.
State = Any
# The positions of some of a domain's variables, in ascending order.
View = tuple[int, ...]
# Adjacent variables taken as one: their stride, their size, and their weight in another index.
Run = tuple[int, int, int]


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
            raise DomainError(f"the variables give {math.prod(sizes):,} states; the limit is 2^62")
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
    def make(self) -> Callable[[Iterable[Any]], State]:
        """Makes a state of its values, and checks nothing."""
        return partial(tuple.__new__, namedtuple("State", self.names))

    @cached_property
    def strides(self) -> tuple[int, ...]:
        """What one more of each variable adds to a state's index."""
        return tuple(math.prod(self.sizes[place + 1 :]) for place in range(len(self.sizes)))

    @cached_property
    def states(self) -> list[State]:
        """Every state, in the order of its index."""
        if len(self) > MAX_LISTED:
            raise TooLarge(f"{len(self):,} states are too many to list")
        return list(map(self.make, itertools.product(*map(range, self.sizes))))

    def state(self, index: int) -> State:
        index, layout = int(index), zip(self.strides, self.sizes, strict=True)
        return self.make([index // stride % size for stride, size in layout])

    def index(self, state: Iterable[int | str]) -> int:
        """The index of a state whose values are given as numbers or labels."""
        values = tuple(state) if isinstance(state, Iterable) else ()
        if len(values) != len(self.names):
            raise DomainError(f"{state!r} is not a state: give a tuple ({', '.join(self.names)})")
        return sum(
            self.number(place, value) * self.strides[place] for place, value in enumerate(values)
        )

    def position(self, state: State) -> int:
        """The index of a state that is known to be one. It checks nothing, and so is quick."""
        return int(math.sumprod(state, self.strides))

    def number(self, place: int, value: int | str) -> int:
        """One variable's value, given as a number or a label."""
        name, size = self.names[place], self.sizes[place]
        if isinstance(value, str):
            if value in self.labels.get(name, ()):
                return self.labels[name].index(value)
        # A range is searched from end to end for anything but an `int`.
        elif (int(value) if isinstance(value, np.integer) else value) in range(size):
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

    @cached_property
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

    def size(self, view: View) -> int:
        """How many states the view tells apart."""
        return math.prod(self.sizes[place] for place in view)

    def project(self, view: View, states: ArrayLike) -> Ints:
        """For each of the states, the index of what the view shows of it."""
        return _weighed(states, self._runs_of(view))

    def embed(self, view: View, seen: ArrayLike | None = None) -> Ints:
        """For each index of the view, or these, the state that shows it and has 0 elsewhere.

        Indices add: the embeddings of two disjoint views sum to the state that shows both.
        """
        runs = [run[::-1] for run in self._runs_of(view)]
        return _weighed(np.arange(self.size(view)) if seen is None else seen, runs)

    def restrict(self, view: View, states: ArrayLike) -> Ints:
        """Each of the states with 0 in every variable outside the view."""
        return _weighed(states, [(stride, size, stride) for stride, size, _ in self._runs_of(view)])

    def weights(self, view: View, hidden: Container[int] = ()) -> list[int]:
        """What one more of each variable adds to the view's index. A hidden one adds nothing."""
        return [
            self.size(view[view.index(place) + 1 :]) if place in view and place not in hidden else 0
            for place in self.whole
        ]

    def projections(self, weights: Iterable[Sequence[int]]) -> Ints:
        """(views, runs, 3). The `weights` of some views, as `domains.lookup.project` takes them."""
        runs = list(map(self._runs, weights))
        longest = max(map(len, runs))
        padded = [own + [(1, 1, 0)] * (longest - len(own)) for own in runs]
        return np.array(padded, np.int64).reshape(len(runs), longest, 3)

    @cached_property
    def _runs_of(self) -> Callable[[View], list[Run]]:
        return cache(lambda view: self._runs(self.weights(view)))

    def _runs(self, weights: Sequence[int]) -> list[Run]:
        runs: list[Run] = []
        for stride, size, weight in zip(self.strides, self.sizes, weights, strict=True):
            if weight and size > 1:
                is_adjacent = runs and runs[-1][::2] == (stride * size, weight * size)
                runs.append((stride, size * runs.pop()[1] if is_adjacent else size, weight))
        return runs


def _weighed(indices: ArrayLike, runs: list[Run]) -> Ints:
    given = np.asarray(indices, np.int64)
    total = np.zeros_like(given)
    for stride, size, weight in runs:
        above = given // stride
        total += (above - above // size * size) * weight  # NumPy divides far faster than it takes %
    return total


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
