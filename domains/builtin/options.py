"""Checks on the options of built-in domains."""

from numbers import Integral, Real

from domains.errors import EhqError


def require_whole(name: str, value: object, allowed: range) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) not in allowed:
        kind = "a whole number" if allowed.step == 1 else f"a multiple of {allowed.step}"
        raise EhqError(f"{name} must be {kind} from {allowed[0]} to {allowed[-1]:,}, not {value!r}")


def require_probability(name: str, value: object) -> None:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise EhqError(f"{name} must be a probability from 0 to 1, not {value!r}")


def require_flag(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise EhqError(f"{name} must be true or false, not {value!r}")
