"""Live copies of an environment, as the simulator that the world steps."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import gymnasium

from domains.errors import DomainError
from domains.gym.answers import diagnosed, of_reset, of_step
from domains.simulator import REFUSED, ImportPath, Transition
from domains.space import StateSpace
from domains.table import ENDED, blame
from domains.translation import NO_STATE, Decoder, Translation

Env = gymnasium.Env[Any, Any]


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
    decode: Decoder | None
    translation: Translation
    reset_options: Mapping[str, Any] | None = None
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
        options = simulator.reset_options
        self._reset_keywords = {} if options is None else {"options": dict(options)}
        self._called: set[str] = set()
        self._final: list[Any] = []  # the observation at which the episode terminated, if it has

    @property
    def final_state(self) -> int:
        """The state at which the episode terminated. NO_STATE if it has not, or if that last
        observation cannot be decoded, as is common: a pole has fallen, or a hand is bust."""
        for observation in self._final:
            with suppress(DomainError):
                return self.translation.state(observation, self.space, self.decode)
        return NO_STATE

    def reset(self, seed: int) -> int:
        self._final = []
        try:
            with self._hushed_once("reset"):
                keywords = deepcopy(self._reset_keywords)  # in case it changes them
                self._observe(*of_reset(self.env.reset(seed=seed, **keywords)))
        except Exception as error:
            raise blame("the environment's reset", diagnosed(error)) from error
        return self.state

    def step(self, action: int) -> Transition:
        if self.mask is not None and not self.mask[action]:
            return Transition(REFUSED, 0.0)
        try:
            with self._hushed_once("step"):
                answer = self.env.step(self.translation.actions.value(int(action)))
            observation, reward, terminated, truncated, info = of_step(answer)
            if terminated:  # even if it is truncated too: nothing follows
                self._final = [observation]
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

    def _hushed_once(self, method: str) -> AbstractContextManager[None]:
        """Gymnasium checks only the first call, and hushing takes as long as many a step."""
        is_first = method not in self._called
        self._called.add(method)
        return hushed() if is_first else nullcontext()

    def _observe(self, observation: Any, info: Mapping[str, Any]) -> None:
        state = self.translation.state(observation, self.space, self.decode)
        mask = info.get("action_mask")
        self.state, self.mask = state, None if mask is None else self.translation.allowed(mask)
