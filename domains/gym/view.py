"""A domain as a Gymnasium environment, so that any other learner can be tried on it."""

from functools import lru_cache, partial
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from domains.control import dead_end_reward
from domains.domain import Domain
from domains.effectors.joint import joint_task
from domains.errors import EhqError
from domains.sampling.environments import open_environment
from domains.sampling.generator import stream
from domains.simulator import REFUSED
from domains.table import ENDED


def to_gymnasium(domain: Domain) -> DomainEnv:
    """Observations are the indices of `domain.space`, and actions those of `domain.actions`."""
    if not isinstance(domain, Domain):
        raise EhqError(f"to_gymnasium takes a Domain, not {domain!r}")
    return DomainEnv(joint_task(domain))


class DomainEnv(gymnasium.Env[Any, Any]):
    """The flat task: of the hierarchy, only the root's `until` has a part, in ending episodes.

    END has no index, so the last observation of an episode repeats the one before. An action that
    a simulator refuses changes nothing, and loses the size of the largest reward so far.
    """

    def __init__(self, domain: Domain) -> None:
        self.domain, self._actions = domain, len(domain.actions)
        self.observation_space = gymnasium.spaces.Discrete(len(domain.space))
        self.action_space = gymnasium.spaces.Discrete(self._actions)
        self.spec = EnvSpec(
            "ehq/Domain-v0", partial(_remade, domain), max_episode_steps=domain.step_limit
        )
        self._is_final = lru_cache(1 << 16)(lambda state: bool(domain.hierarchy.done(0, state)))
        self._environment = open_environment(domain.source, domain.hierarchy, worlds=1, seed=0)
        self._stream = stream(0)[0]
        self._state = ENDED
        self._steps, self._largest_reward = 0, 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._stream["random"] = number = self.np_random.bit_generator.random_raw()
        self._state = self._environment.start(0, self._stream, episode=number)
        self._steps = 0
        return self._state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        before = self._state
        if before == ENDED:
            raise gymnasium.error.ResetNeeded("no episode is under way: call reset first")
        if not 0 <= action < self._actions:
            raise EhqError(f"an action is from 0 to {self._actions - 1}, not {action}")
        if self._is_final(before):  # it started there
            self._state = ENDED
            return before, 0.0, True, False, {}
        state, reward, cut_short = self._environment.take(0, self._stream, before, int(action))
        self._steps += 1
        if state == REFUSED:
            state, reward = before, dead_end_reward(self._largest_reward)
        elif abs(reward) > self._largest_reward:
            self._largest_reward = abs(reward)
        if state == ENDED or self._is_final(state):
            self._state = ENDED
            return before if state == ENDED else state, float(reward), True, False, {}
        self._state = state
        return state, float(reward), False, cut_short or self._steps == self.domain.step_limit, {}

    def close(self) -> None:
        self._environment.close()


def _remade(domain: Domain, **_: Any) -> DomainEnv:
    return DomainEnv(domain)
