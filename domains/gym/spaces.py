"""Gymnasium's discrete spaces, as rows of whole numbers."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from domains.errors import DomainError


def ranges(space: spaces.Space[Any]) -> list[range]:
    """The values of each part of an observation."""
    if isinstance(space, spaces.Tuple):
        return [values for part in space.spaces for values in ranges(part)]
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        bounds = zip(np.ravel(space.start).tolist(), np.ravel(sizes).tolist(), strict=True)
        return [range(low, low + size) for low, size in bounds]
    raise DomainError(
        f"its observations are {_kind(space)}, but a table needs Discrete, MultiDiscrete or a "
        "Tuple of those: wrap the environment to make them so"
    )


def action_range(space: spaces.Space[Any]) -> range:
    if not isinstance(space, spaces.Discrete):
        raise DomainError(
            f"its actions are {_kind(space)}, but must be Discrete: wrap the environment to make "
            "them so"
        )
    return ranges(space)[0]


def observations(space: spaces.Space[Any]) -> Iterator[Any]:
    """Every observation as the environment would give it, with the last part fastest."""
    return (_assembled(space, iter(row)) for row in itertools.product(*ranges(space)))


def _assembled(space: spaces.Space[Any], row: Iterator[int]) -> Any:
    if isinstance(space, spaces.Tuple):
        return tuple(_assembled(part, row) for part in space.spaces)
    if isinstance(space, spaces.MultiDiscrete):
        return np.fromiter(row, space.dtype, space.nvec.size).reshape(space.nvec.shape)
    return next(row)


def _kind(space: spaces.Space[Any]) -> str:
    if type(space).__module__.startswith("gym."):
        return f"a {type(space).__name__} of the old Gym API, not of gymnasium.spaces"
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        return f"continuous (a Box of shape {space.shape})"
    return f"a {type(space).__name__}"
