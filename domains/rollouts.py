"""Estimate a strategy's value by playing it in a domain's simulator, or in its table."""

import math
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import numpy as np

from domains.arrays import Floats
from domains.control import NO_ACTION, dead_end_reward
from domains.domain import Domain
from domains.errors import EhqError
from domains.hierarchy import Hierarchy
from domains.policy import Policy
from domains.sampling.environments import TableSimulator
from domains.sampling.horizons import HORIZON
from domains.simulator import REFUSED, Episode, Transition, episode_seed
from domains.strategy import Strategy
from domains.table import ENDED

CONFIDENCE = 0.95
NEGLIGIBLE = 1e-6  # a discount after which the rest of an episode does not count


class Estimate(NamedTuple):
    mean: float
    half_width: float  # of the confidence interval
    complete: bool  # whether every episode was over before the horizon
    mean_within_limit: float  # of what was earned before the domain's step limit
    episodes: int
    calls: int  # resets and steps of the simulator


def rollout_value(
    domain: Domain,
    strategy: Strategy,
    episodes: int,
    seed: int,
    *,
    hierarchy: Hierarchy | None = None,
    horizon: int = HORIZON,
    max_calls: float = math.inf,
    is_interrupted: Callable[[], object] = bool,
) -> Estimate:
    """The mean return of episodes in the domain, each of at most `horizon` steps.

    The simulator gets at most `max_calls`. An episode that would take over half of them is cut, and
    is charged as a dead end up to the horizon, so that cutting cannot flatter it. An action that is
    refused gives way to the first that is not, as in `GymPolicy`. The strategy follows `hierarchy`,
    which by default is the domain's own.
    """
    simulator = domain.measured_on or domain.simulator
    if simulator is None:
        assert domain.table is not None
        simulator = TableSimulator(domain.table)
    if episodes < 2:
        raise EhqError(f"an estimate needs at least 2 episodes, not {episodes}")
    policy = Policy(hierarchy or domain.hierarchy, strategy)
    longest = int(max(1, min(horizon, max_calls / 2 - 1)))
    played: list[tuple[float, ...]] = []
    with closing(simulator.open(domain.space, list(domain.actions))) as episode:
        player = _Player(policy, episode, horizon, longest)
        while len(played) < 2 or (
            len(played) < episodes and player.calls + longest < max_calls and not is_interrupted()
        ):
            # Numbered below zero, so that none is an episode that was learned from.
            played.append(player.play(episode_seed(seed, -1 - len(played))))
    earned, stuck = np.split(np.array(played).T, 2)
    returns, within_limit = earned + stuck * dead_end_reward(player.largest_reward)
    return Estimate(
        float(returns.mean()),
        _half_width(returns, player.largest_reward),
        player.complete,
        float(within_limit.mean()),
        len(returns),
        player.calls,
    )


def _half_width(returns: Floats, largest_reward: float) -> float:
    """Student's interval, but never narrower than what an outcome that was missed could shift.

    So many episodes miss an outcome with a chance of about 3 / n one time in twenty. Its size is
    unknown, and is taken to be that of the largest return or reward that they did meet.
    """
    from scipy.special import stdtrit

    count = len(returns)
    spread = stdtrit(count - 1, (1 + CONFIDENCE) / 2) * returns.std(ddof=1) / math.sqrt(count)
    missed = 1 - (1 - CONFIDENCE) ** (1 / count)
    return float(max(spread, missed * (max(np.abs(returns).max(), largest_reward) or 1.0)))


class _Player:
    def __init__(self, policy: Policy, episode: Episode, horizon: int, longest: int) -> None:
        self.policy, self.episode, self.longest = policy, episode, longest
        self.weights = policy.hierarchy.discount ** np.arange(horizon)
        self.calls, self.complete = 0, True
        self.largest_reward = 0.0

    def play(self, seed: int) -> tuple[float, ...]:
        """An episode's return, and the discounted steps that it is charged as a dead end for. Each
        comes in all, and then before the step limit."""
        rewards, is_stuck = self._rewards(seed)
        self.largest_reward = max(self.largest_reward, *map(abs, rewards), 0.0)
        earned = self.weights[: len(rewards)] * rewards
        left = self.weights[len(rewards) :] if is_stuck else self.weights[:0]
        limit = self.policy.hierarchy.step_limit
        left_within = left if limit is None else left[: max(0, limit - len(rewards))]
        return earned.sum(), earned[:limit].sum(), left.sum(), left_within.sum()

    def _rewards(self, seed: int) -> tuple[list[float], bool]:
        self.policy.reset()
        self.calls += 1
        state, rewards = self.episode.reset(seed), list[float]()
        for _ in range(self.longest):
            action = self.policy.decide(state)
            if action == NO_ACTION:
                return rewards, not self.policy.has_ended
            state, reward, cut_short = self._attempt(action)
            if state == REFUSED:
                return rewards, True
            rewards.append(reward)
            if state == ENDED or cut_short:
                return rewards, False
        self.complete &= bool(self.weights[self.longest - 1] < NEGLIGIBLE)
        return rewards, True

    def _attempt(self, action: int) -> Transition:
        self.calls += 1
        transition = self.episode.step(action)
        for other in range(len(self.policy.hierarchy.actions)):
            if transition.next_state != REFUSED:
                break
            transition = self.episode.step(other)
        return transition
