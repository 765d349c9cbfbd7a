"""Let the compiled market call a user's rule, by its address, without being compiled again.

A hook takes an array of numbers, leaves an amount in the first, and returns an index.
"""

import math
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from domains.annotations import unannotated
from domains.arrays import Floats, helper
from domains.errors import EhqError
from economy.protocol.extensions import Extensions

AUCTION_HOOK, SUBSIDY_HOOK = range(2)
NO_HOOK, FAILED = 0, -1


class Hooks:
    """Keeps the compiled rules alive for as long as their addresses are in use."""

    def __init__(self, extensions: Extensions) -> None:
        self._compiled = [
            extensions.auction and _compile("auction", extensions.auction, _of_bids),
            extensions.subsidy and _compile("subsidy", extensions.subsidy, _of_values),
        ]
        self.addresses = np.array([each.address if each else NO_HOOK for each in self._compiled])


def rule_failed(hook: int) -> EhqError:
    name = "auction" if hook == AUCTION_HOOK else "subsidy"
    return EhqError(f"the {name} rule raised an error, or returned no finite amount or valid index")


@helper
def run_hook(address: int, numbers: Floats, count: int) -> int:
    """The index that the hook returns; FAILED if it raised, or gave no sound answer."""
    index = int(_call(address, numbers.ctypes.data, count))
    return index if 0 <= index < count and math.isfinite(numbers[0]) else FAILED


def _of_bids(rule: Any) -> Callable[[Floats], tuple[int, float]]:
    return lambda bids: rule(bids)


def _of_values(rule: Any) -> Callable[[Floats], tuple[int, float]]:
    return lambda values: (0, rule(values[0], values[1]))


def _compile(name: str, rule: Any, adapter: Callable[[Any], Any]) -> Any:
    def hook(pointer: Any, count: int) -> int:
        numbers = numba.carray(pointer, count)
        try:
            index, numbers[0] = adapted(numbers)
        except Exception:
            return FAILED
        return int(index)

    if not isinstance(function := getattr(rule, "py_func", rule), FunctionType):
        raise EhqError(f"the {name} rule must be a plain function, not {rule!r}")
    try:
        adapted = numba.njit(adapter(numba.njit(boundscheck=True)(unannotated(function))))
        return numba.cfunc(numba.int64(numba.types.CPointer(numba.float64), numba.int64))(hook)
    except (numba.NumbaError, NameError, TypeError) as error:
        lines = [line for line in str(error).splitlines() if line and "Failed in" not in line]
        raise EhqError(f"numba cannot compile the {name} rule: {lines[0]}") from error


@intrinsic  # type: ignore[untyped-decorator]
def _call(context: Any, address: Any, pointer: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        doubles, integer = ir.DoubleType().as_pointer(), ir.IntType(64)
        kind = ir.FunctionType(integer, [doubles, integer]).as_pointer()
        numbers = builder.inttoptr(arguments[1], doubles)
        return builder.call(builder.inttoptr(arguments[0], kind), [numbers, arguments[2]])

    return numba.int64(numba.int64, numba.uint64, numba.int64), emit
