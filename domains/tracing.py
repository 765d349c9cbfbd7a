"""Find which variables a user's function reads, by calling it on values that record their use.

A function that has read only some variables of a state must do the same in every state that agrees
on those. Merely moving a value about, as in `row, col, *rest = s`, is no use of it.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, SupportsIndex

import numpy as np

from domains.space import State, StateSpace

TRACED_COST = 8  # in plain calls

type Reads = dict[int, None]  # the places of variables, in the order in which they were first read


class Traced:
    """Stands in for the value of one variable. It is no `int`, since C code would read that
    unnoticed, but `isinstance` takes it for one."""

    __slots__ = ("_place", "_reads", "_value")

    def __init__(self, value: int, place: int, reads: Reads) -> None:
        self._value, self._place, self._reads = value, place, reads

    def __index__(self) -> int:
        self._reads[self._place] = None
        return self._value

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__index__(), name)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return int, (self.__index__(),)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self.__index__(), dtype)

    @property  # type: ignore[misc]
    def __class__(self) -> type[int]:  # type: ignore[override]
        return int


def _forward(name: str, operation: Callable[..., Any], is_reflected: bool = False) -> None:
    def method(self: Traced, *others: Any) -> Any:
        self._reads[self._place] = None
        return operation(*others, self._value) if is_reflected else operation(self._value, *others)

    setattr(Traced, f"__{'r' * is_reflected}{name}__", method)


_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
_BITWISE = ("lshift", "rshift", "and", "or", "xor")
_OF_INT = ("bool", "int", "float", "hash", "repr", "format", "round", "trunc", "floor", "ceil")

for _name in (*_ARITHMETIC, *_BITWISE, "divmod"):
    _forward(_name, _operation := getattr(operator, f"__{_name}__", divmod))
    _forward(_name, _operation, is_reflected=True)
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert"):
    _forward(_name, getattr(operator, _name))
for _name in _OF_INT:
    _forward(_name, getattr(int, f"__{_name}__"))


class Tracer:
    """Makes states of traced values. `reads` has the variables used since it made the last."""

    def __init__(self, space: StateSpace) -> None:
        self.reads: Reads = {}
        self._make = space.make
        self._values = [
            _Values(place, self.reads if size > 1 else {}) for place, size in enumerate(space.sizes)
        ]

    def state(self, values: Sequence[int]) -> State:
        self.reads.clear()
        return self._make(map(operator.getitem, self._values, values, strict=True))


class _Values(dict[int, Traced]):
    """Those of one variable, each made when it is first needed."""

    def __init__(self, place: int, reads: Reads) -> None:
        self.place, self.reads = place, reads

    def __missing__(self, value: int) -> Traced:
        return self.setdefault(value, Traced(value, self.place, self.reads))
