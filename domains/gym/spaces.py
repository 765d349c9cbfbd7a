"""Read the form of a Gymnasium space, or say why it has none."""

from enum import Enum
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from domains.errors import DomainError
from domains.forms import Alternatives, Form, Key, Nest, Numbers
from domains.space import MAX_STATES

MAX_PARTS = 1_000  # of one array. Nothing with more is few enough to number, unless it is constant.


class FormlessError(DomainError):
    """The message completes "its observations are" or "its actions are"."""


def form_of(space: spaces.Space[Any]) -> Form:
    form = _form(space, "")
    if form.count > MAX_STATES:
        raise FormlessError("too many to number (over 2^62)")
    if not any(form.parts()):
        raise FormlessError("empty")
    return form


def _form(space: spaces.Space[Any], path: str) -> Form:
    where = f" at {path}" if path else ""
    match space:
        case spaces.Discrete():
            return Numbers((int(space.start),), (int(space.n),))
        case spaces.MultiDiscrete():
            return _array(space, space.start, space.start + (space.nvec - 1), where)
        case spaces.MultiBinary():
            return _array(space, 0, 1, where)
        case spaces.Box() if np.issubdtype(space.dtype, np.floating):
            raise FormlessError(f"continuous (a Box of {space.dtype}, shape {space.shape}{where})")
        case spaces.Box() if not space.is_bounded():
            raise FormlessError(f"unbounded (a Box of shape {space.shape}{where})")
        case spaces.Box():
            return _array(space, space.low, space.high, where)
        case spaces.Dict():
            members = tuple(_form(each, f"{path}[{key!r}]") for key, each in space.items())
            return Nest(members, tuple(map(_key, space.keys())))
        case spaces.Tuple() | spaces.OneOf():
            members = tuple(_form(each, f"{path}[{at}]") for at, each in enumerate(space.spaces))
            return Nest(members) if isinstance(space, spaces.Tuple) else Alternatives(members)
    if type(space).__module__.startswith("gym."):
        raise FormlessError(f"a {type(space).__name__} of the old Gym API, not of gymnasium.spaces")
    raise FormlessError(f"not a fixed set of whole numbers (a {type(space).__name__}{where})")


def _array(space: spaces.Space[Any], low: ArrayLike, high: ArrayLike, where: str) -> Numbers:
    shape = tuple(map(int, space.shape or ()))
    if np.prod(shape) > MAX_PARTS:
        raise FormlessError(f"too many to number (an array of shape {shape}{where})")
    lows, highs = (tuple(map(int, np.broadcast_to(each, shape).flat)) for each in (low, high))
    sizes = tuple(last - first + 1 for first, last in zip(lows, highs, strict=True))
    return Numbers(lows, sizes, shape, str(space.dtype))


def _key(key: object) -> Key:
    """An equal key that can be stored without the user's classes."""
    if isinstance(key, tuple):
        return tuple(map(_key, key))
    plain = key.item() if isinstance(key, np.generic) else key
    plain = plain.value if isinstance(plain, Enum) else plain
    if plain == key and (plain is None or isinstance(plain, str | int | float)):
        return plain
    raise FormlessError(f"a Dict whose key {key!r} is not text, a number or a tuple of those")
