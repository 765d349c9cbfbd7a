"""Let the compiled market call a user's rule, by its address, without being compiled again.

A hook takes an array of numbers, leaves an amount in the first, and returns an index.
"""

import math
import re
import traceback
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
NO_HOOK, FAILED, REFUSED = 0, -1, -2
NAMES = ("auction", "subsidy")
SHOWN_NUMBERS = 8


class Hooks:
    """Keeps the compiled rules alive for as long as their addresses are in use."""

    def __init__(self, extensions: Extensions) -> None:
        self._rules = [_plain(name, getattr(extensions, name)) for name in NAMES]
        parts = zip(NAMES, self._rules, (_of_bids, _of_values), strict=True)
        self._compiled = [rule and _compile(name, rule, adapter) for name, rule, adapter in parts]
        self.addresses = np.array([each.address if each else NO_HOOK for each in self._compiled])

    def failure(self, hook: int, numbers: Floats) -> EhqError:
        """Compiled code says only that a rule has failed, so it is run again in Python."""
        rule, is_auction = self._rules[hook], hook == AUCTION_HOOK
        shown = ", ".join(f"{each:g}" for each in numbers[:SHOWN_NUMBERS])
        given = f"the bids [{shown}{', ...' * (len(numbers) > SHOWN_NUMBERS)}]"
        wanted = f"None, or an index below {len(numbers)} and a finite price"
        if not is_auction:
            given, wanted = f"the value and the lowest value {shown}", "a finite amount"
        try:
            with np.errstate(all="ignore"):
                answer = rule(numbers.copy()) if is_auction else rule(*numbers.tolist())
            outcome = f"returned {np.asarray(answer, object).tolist()}, where it must give {wanted}"
        except Exception as error:
            line = traceback.extract_tb(error.__traceback__)[1].lineno
            outcome = f"raised {type(error).__name__} on line {line} ({error})"
        return EhqError(f"the {NAMES[hook]} rule {outcome}, given {given}")


@helper
def run_hook(address: int, given: Floats, least: float, numbers: Floats) -> int:
    """Call it on those of the given numbers that are above the least, of which there must be one.

    Returns an index into `given`, or REFUSED; FAILED if it raised, or gave no sound answer.
    """
    count = 0
    for number in given:
        numbers[count], count = number, count + (number > least)
    index = int(_call(address, numbers.ctypes.data, count))
    for place in range(len(given) * (index >= 0)):
        index -= given[place] > least
        if index < 0:
            return place
    return index


def _of_bids(rule: Any) -> Callable[[Floats], tuple[int, float] | None]:
    return lambda bids: rule(bids)


def _of_values(rule: Any) -> Callable[[Floats], tuple[int, float]]:
    return lambda values: (0, float(rule(values[0], values[1])))


def _plain(name: str, rule: Any) -> Any:
    if rule is None or isinstance(function := getattr(rule, "py_func", rule), FunctionType):
        return rule and unannotated(function)
    raise EhqError(f"the {name} rule must be a plain function, not {rule!r}")


def _compile(name: str, rule: Any, adapter: Callable[[Any], Any]) -> Any:
    def hook(pointer: Any, count: int) -> int:
        numbers = numba.carray(pointer, count)
        try:
            answer = adapted(numbers)
        except Exception:
            return FAILED
        if answer is None:
            return REFUSED
        index, numbers[0] = present(answer)
        return int(index) if 0 <= index < count and math.isfinite(numbers[0]) else FAILED

    try:
        sale, floats = numba.types.Tuple((numba.int64, numba.float64)), numba.float64[::1]
        present = numba.njit(sale(sale))(lambda answer: answer)
        compiled = numba.njit(boundscheck=True)(rule)
        adapted = numba.njit(numba.optional(sale)(floats))(adapter(compiled))
        return numba.cfunc(numba.int64(numba.types.CPointer(numba.float64), numba.int64))(hook)
    except (numba.NumbaError, NameError, TypeError) as error:
        raise EhqError(f"numba cannot compile the {name} rule: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    text = re.sub(r"\x1b\[\d+m", "", str(error))  # numba may colour it
    lines = [line for line in text.splitlines() if line and "Failed in" not in line]
    if lines[0].startswith("No conversion"):
        return f"it must return the winner's index and a price, or None ({lines[0]})"
    where = re.search(r'File "[^"]*", (line \d+)', text)
    return lines[0] + (f" ({where[1]})" if where else "")


@intrinsic  # type: ignore[untyped-decorator]
def _call(context: Any, address: Any, pointer: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        doubles, integer = ir.DoubleType().as_pointer(), ir.IntType(64)
        kind = ir.FunctionType(integer, [doubles, integer]).as_pointer()
        numbers = builder.inttoptr(arguments[1], doubles)
        return builder.call(builder.inttoptr(arguments[0], kind), [numbers, arguments[2]])

    return numba.int64(numba.int64, numba.uint64, numba.int64), emit
