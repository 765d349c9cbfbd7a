"""Live copies of an environment, as the simulator that the world steps."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np

from domains.errors import DomainError
from domains.gym.answers import diagnosed, of_reset, of_step
from domains.simulator import REFUSED, ImportPath, Transition
from domains.space import State, StateSpace
from domains.table import ENDED, blame
from domains.translation import NO_STATE, Translation

Env = gymnasium.Env[Any, Any]
Decoder = Callable[[Any], State]


@contextmanager
def hushed() -> Iterator[None]:
    """Gymnasium's warnings are for the authors of environments. Others still get through."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*WARN: ")
        yield


@dataclass(frozen=True, eq=False)
class GymSimulator:
    """It holds the means to make an environment, so it pickles even if the environment cannot."""

    make: Callable[[], Env]
    decode: Decoder
    translation: Translation
    imports: ImportPath = field(default_factory=ImportPath, repr=False)

    def open(self, space: StateSpace, actions: Sequence[str]) -> GymEpisode:
        self.imports.restore()
        try:
            with hushed():
                return GymEpisode(self, self.make(), space, actions)
        except Exception as error:
            raise blame("making the environment", error) from error


class GymEpisode:
    state: int
    mask: list[bool] | None  # whether each action is allowed now, if the environment says

    def __init__(
        self, simulator: GymSimulator, env: Env, space: StateSpace, actions: Sequence[str]
    ) -> None:
        self.env, self.space, self.actions = env, space, actions
        self.decode, self.translation = simulator.decode, simulator.translation

    def reset(self, seed: int) -> int:
        try:
            with hushed():
                self._observe(*of_reset(self.env.reset(seed=seed)))
        except Exception as error:
            raise blame("the environment's reset", diagnosed(error)) from error
        return self.state

    def step(self, action: int) -> Transition:
        if self.mask is not None and not self.mask[action]:
            return Transition(REFUSED, 0.0)
        try:
            with hushed():
                answer = self.env.step(int(self.translation.actions[action]))
            observation, reward, terminated, truncated, info = of_step(answer)
            if terminated:  # even if it is truncated too: nothing follows
                return Transition(ENDED, reward)
            self._observe(observation, info)
        except Exception as error:
            where = f"({self.space.describe(self.state)}) with {self.actions[action]}"
            raise blame(f"the environment's step at {where}", diagnosed(error)) from error
        return Transition(self.state, reward, truncated)

    def close(self) -> None:
        try:
            self.env.close()
        except Exception as error:
            raise blame("closing the environment", error) from error

    def _observe(self, observation: Any, info: Mapping[str, Any]) -> None:
        state = int(self.translation.state_of[self.translation.number(observation)])
        if state == NO_STATE:  # decoding it again raises the reason
            state = decoded(self.decode, observation, self.space)
        mask = info.get("action_mask")
        if mask is not None and np.shape(mask) != (len(self.actions),):
            raise DomainError(f"action_mask needs one entry for each action, not {mask!r}")
        self.state, self.mask = state, None if mask is None else np.asarray(mask, bool).tolist()


def decoded(decode: Decoder, observation: Any, space: StateSpace) -> int:
    try:
        return space.index(decode(observation))
    except Exception as error:
        raise blame(f"decoding the observation {observation!r}", error) from error
