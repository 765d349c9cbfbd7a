"""The *form* of a finite Gymnasium space: plain data that numbers its values, and rebuilds them.

A value is made of whole numbers, its *parts*. Values are numbered as states are, with the last part
fastest, and nothing is listed to do so.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

type Key = str | int | float | bool | tuple[Key, ...] | None
type Form = Numbers | Nest | Alternatives


class Part(NamedTuple):
    path: tuple[Key, ...]  # the keys and indices that lead to it, from the first key on
    values: range


class ForeignError(Exception):
    """A value is not in the space."""


@dataclass(frozen=True)
class Numbers:
    """`Discrete`, `MultiDiscrete`, `MultiBinary`, or a `Box` of whole numbers."""

    lows: tuple[int, ...]
    sizes: tuple[int, ...]
    shape: tuple[int, ...] | None = None  # none for a plain int
    dtype: str = "int64"

    @cached_property
    def count(self) -> int:
        return math.prod(self.sizes)

    def parts(self, path: tuple[Key, ...] = ()) -> Iterator[Part]:
        is_indexed = path and len(self.sizes) > 1
        for index, low, size in zip(
            np.ndindex(self.shape or ()), self.lows, self.sizes, strict=True
        ):
            yield Part(path + index if is_indexed else path, range(low, low + size))

    def number(self, value: Any) -> int:
        number = 0
        try:
            for part, low, size in zip(flattened(value), self.lows, self.sizes, strict=True):
                if not (low <= part < low + size and part == int(part)):
                    raise ForeignError
                number = number * size + int(part) - low
        except TypeError, ValueError:
            raise ForeignError from None
        return number

    def value(self, number: int) -> Any:
        if self.shape is None:
            return self.lows[0] + number
        row = [low + at for low, at in zip(self.lows, _digits(number, self.sizes), strict=True)]
        return np.array(row, self.dtype).reshape(self.shape)


@dataclass(frozen=True)
class Nest:
    """A `Tuple`, or with keys a `Dict`."""

    members: tuple[Form, ...]
    keys: tuple[Key, ...] | None = None

    @cached_property
    def count(self) -> int:
        return math.prod(member.count for member in self.members)

    def parts(self, path: tuple[Key, ...] = ()) -> Iterator[Part]:
        for place, member in enumerate(self.members):
            if self.keys is not None:
                yield from member.parts((*path, self.keys[place]))
            else:
                yield from member.parts((*path, place) if path else ())

    def split(self, value: Any) -> list[Any]:
        """What a value holds for each member."""
        if self.keys is not None:
            if isinstance(value, Mapping) and value.keys() == set(self.keys):
                return [value[key] for key in self.keys]
        elif len(items := _items(value)) == len(self.members):
            return items
        raise ForeignError

    def number(self, value: Any) -> int:
        number = 0
        for member, item in zip(self.members, self.split(value), strict=True):
            number = number * member.count + member.number(item)
        return number

    def value(self, number: int) -> Any:
        digits = _digits(number, tuple(member.count for member in self.members))
        items = tuple(member.value(at) for member, at in zip(self.members, digits, strict=True))
        return items if self.keys is None else dict(zip(self.keys, items, strict=True))


@dataclass(frozen=True)
class Alternatives:
    """A `OneOf`. It is a single part, which counts through each alternative in turn."""

    alternatives: tuple[Form, ...]

    @cached_property
    def count(self) -> int:
        return sum(each.count for each in self.alternatives)

    def parts(self, path: tuple[Key, ...] = ()) -> Iterator[Part]:
        yield Part(path, range(self.count))

    def number(self, value: Any) -> int:
        if len(items := _items(value)) != 2:
            raise ForeignError
        chosen = Numbers((0,), (len(self.alternatives),)).number(items[0])
        before = sum(each.count for each in self.alternatives[:chosen])
        return before + self.alternatives[chosen].number(items[1])

    def value(self, number: int) -> Any:
        chosen = 0
        while number >= self.alternatives[chosen].count:
            number -= self.alternatives[chosen].count
            chosen += 1
        return chosen, self.alternatives[chosen].value(number)


def values_of(form: Form) -> Iterator[Any]:
    """Every value as the environment would give it, in the order of its number."""
    return map(form.value, range(form.count))


def flattened(value: Any) -> list[Any]:
    """The numbers in arrays, tuples and lists, however they are nested."""
    if isinstance(value, np.ndarray | np.generic):
        return list(value.ravel().tolist())
    if isinstance(value, tuple | list):
        return [number for item in value for number in flattened(item)]
    return [value]


def _items(value: Any) -> list[Any]:
    if isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim):
        return list(value)
    raise ForeignError


def _digits(number: int, sizes: tuple[int, ...]) -> list[int]:
    digits = []
    for size in reversed(sizes):
        number, digit = divmod(number, size)
        digits.append(digit)
    return digits[::-1]
