"""An environment's observations and actions in a domain's terms.

This is plain data, so a stored policy plays in the environment with no decoder and no Gymnasium.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from domains.arrays import Ints
from domains.errors import EhqError
from domains.space import StateSpace

NO_STATE = -1


class Translation(NamedTuple):
    """An observation is a row of whole numbers, its *parts*. Observations are numbered as states
    are, with the last part fastest."""

    lows: Ints  # (parts,) the least value of each
    sizes: Ints  # (parts,)
    state_of: Ints  # (observations,) a state, or NO_STATE
    actions: Ints  # (actions,) the environment's number for each
    masked: Ints  # (pairs, 2) a state, and an action that was seen to be masked in it

    def number(self, observation: Any) -> int:
        values, number = list(parts(observation)), 0
        lows, sizes = self.lows.tolist(), self.sizes.tolist()
        if len(values) != len(sizes):
            raise self._foreign(observation)
        for value, low, size in zip(values, lows, sizes, strict=True):
            if value not in range(low, low + size):
                raise self._foreign(observation)
            number = number * size + int(value) - low
        return number

    def _foreign(self, observation: Any) -> EhqError:
        bounds = zip(self.lows, self.lows + self.sizes - 1, strict=True)
        wanted = ", ".join(f"{low} to {high}" for low, high in bounds)
        return EhqError(f"{observation!r} is not in the observation space ({wanted})")


@dataclass(frozen=True)
class ObservedSpace(StateSpace):
    """States, together with the observations that stand for them."""

    translation: Translation = field(compare=False, repr=False)

    @classmethod
    def over(cls, space: StateSpace, translation: Translation) -> ObservedSpace:
        return cls(space.names, space.sizes, space.labels, translation)

    def __reduce__(self) -> tuple[Any, ...]:
        # Agents are sent the states alone: they have to find the masks by trying.
        return StateSpace, (self.names, self.sizes, self.labels)


def parts(observation: Any) -> Iterator[Any]:
    """The numbers in an observation, however they are nested."""
    if isinstance(observation, np.ndarray | np.generic):
        yield from observation.ravel().tolist()
    elif isinstance(observation, tuple | list):
        for part in observation:
            yield from parts(part)
    else:
        yield observation
