"""Estimate a strategy's value by playing it in a domain's simulator, or in its table."""

import itertools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from domains.arrays import Floats
from domains.control import NO_ACTION, dead_end_reward
from domains.domain import Domain
from domains.effectors.policy import JointPolicy
from domains.effectors.value import joint_rewards
from domains.errors import EhqError
from domains.hierarchy import Hierarchy
from domains.policy import Policy
from domains.sampling.environments import TableSimulator
from domains.sampling.horizons import HORIZON
from domains.sampling.replay import opened
from domains.simulator import REFUSED, Episode, Simulator, Transition, episode_seed
from domains.strategy import Strategy
from domains.table import ENDED

CONFIDENCE = 0.95
BATCH_SECONDS = 2.0  # between two looks for an interruption, unless episodes are longer
EPISODES_PER_LOOK = 1000  # at the interval
NEGLIGIBLE = 1e-6  # a discount after which the rest of an episode does not count


class Estimate(NamedTuple):
    mean: float
    half_width: float  # of the confidence interval
    complete: bool  # whether every episode was over before the horizon
    mean_within_limit: float  # of what was earned before the domain's step limit
    episodes: int
    calls: int  # resets and steps of the simulator


class Played(NamedTuple):
    """One episode. Each sum is given in all, and then before the step limit."""

    earned: float
    earned_within: float
    stuck: float  # the discounted steps that it is charged as a dead end for
    stuck_within: float
    largest_reward: float
    calls: int
    complete: bool


class Rollouts(NamedTuple):
    """All that it takes to play an episode on a simulator, in any process."""

    hierarchy: Hierarchy
    strategy: Strategy
    horizon: int
    longest: int

    def play(self, simulator: Simulator, seeds: Iterable[int]) -> Generator[Played]:
        if self.hierarchy.effectors is not None:
            yield from map(_JointPlayer(self, simulator).play, seeds)
            return
        with opened(simulator, self.hierarchy) as episode:
            yield from map(_SoloPlayer(self, episode).play, seeds)


# They play some seeds in parallel, on their own copies of the simulator.
type Players = Callable[[Rollouts, list[int]], list[Played]]


def rollout_value(
    domain: Domain,
    strategy: Strategy,
    episodes: int,
    seed: int,
    *,
    hierarchy: Hierarchy | None = None,
    horizon: int = HORIZON,
    max_calls: float = math.inf,
    precision: float = 0.0,
    is_interrupted: Callable[[], object] = bool,
    players: Players | None = None,
) -> Estimate:
    """The mean return of episodes in the domain, each of at most `horizon` steps.

    The simulator gets at most `max_calls`. An episode that would take over half of them is cut, and
    is charged as a dead end up to the horizon, so that cutting cannot flatter it. An action that is
    refused gives way to the first that is not, as in `GymPolicy`. The strategy follows `hierarchy`,
    which by default is the domain's own. Fewer episodes will do once the interval is within
    `precision`, as a share of the mean.
    """
    simulator = domain.measured_on or domain.simulator
    if simulator is None:
        assert domain.table is not None
        simulator = TableSimulator(domain.table)
    if episodes < 2:
        raise EhqError(f"an estimate needs at least 2 episodes, not {episodes}")
    longest = int(max(1, min(horizon, max_calls / 2 - 1)))
    rollouts = Rollouts(hierarchy or domain.hierarchy, strategy, horizon, longest)
    # Numbered below zero, so that none is an episode that was learned from.
    seeds = (episode_seed(seed, -1 - number) for number in range(episodes))
    played, calls = list[Played](), 0
    with closing(
        rollouts.play(simulator, seeds)
        if players is None
        else _in_batches(players, rollouts, seeds, max_calls)
    ) as episodes_played:
        for episode in episodes_played:
            played.append(episode)
            calls += episode.calls
            if len(played) > 1 and (calls + longest >= max_calls or is_interrupted()):
                break
            if precision and len(played) % EPISODES_PER_LOOK == 0:
                so_far = _estimate(played)
                if so_far.half_width < precision * abs(so_far.mean):
                    break
    return _estimate(played)


def _estimate(played: list[Played]) -> Estimate:
    columns = Played._make(np.array(played).T)
    largest = float(np.max(columns.largest_reward))
    returns = np.add(columns.earned, np.multiply(columns.stuck, dead_end_reward(largest)))
    within = np.add(
        columns.earned_within, np.multiply(columns.stuck_within, dead_end_reward(largest))
    )
    return Estimate(
        float(returns.mean()),
        _half_width(returns, largest),
        bool(np.all(columns.complete)),
        float(within.mean()),
        len(returns),
        int(np.sum(columns.calls)),
    )


def _in_batches(
    players: Players, rollouts: Rollouts, seeds: Iterator[int], max_calls: float
) -> Generator[Played]:
    """The same episodes as one player would give. Few are played that will not be wanted."""
    count, calls, size, shortest = 0, 0, 2, math.inf
    while batch := list(itertools.islice(seeds, size)):
        began = time.perf_counter()
        played = players(rollouts, batch)
        shortest = min(shortest, seconds := time.perf_counter() - began)
        yield from played
        count, calls = count + len(played), calls + sum(each.calls for each in played)
        affordable = (max_calls - rollouts.longest - calls) * count / calls + 1
        in_time = size * max(BATCH_SECONDS, 2 * shortest) / seconds
        size = int(np.clip(min(affordable, in_time), 2, 16 * count))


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


class _Player(ABC):
    def __init__(self, rollouts: Rollouts) -> None:
        self.hierarchy, self.longest = rollouts.hierarchy, rollouts.longest
        self.weights = self.hierarchy.discount ** np.arange(rollouts.horizon)

    def play(self, seed: int) -> Played:
        self.calls = 0
        rewards, is_stuck = self._rewards(seed)
        earned = self.weights[: len(rewards)] * rewards
        left = self.weights[len(rewards) :] if is_stuck else self.weights[:0]
        limit = self.hierarchy.step_limit
        left_within = left if limit is None else left[: max(0, limit - len(rewards))]
        sums = (float(each.sum()) for each in (earned, earned[:limit], left, left_within))
        is_cut = is_stuck and len(rewards) == self.longest
        complete = not is_cut or self.weights[self.longest - 1] < NEGLIGIBLE
        return Played._make([*sums, max(map(abs, rewards), default=0), self.calls, bool(complete)])

    @abstractmethod
    def _rewards(self, seed: int) -> tuple[list[float], bool]:
        """Those of an episode, and whether it failed to end."""


class _JointPlayer(_Player):
    def __init__(self, rollouts: Rollouts, simulator: Simulator) -> None:
        super().__init__(rollouts)
        assert isinstance(simulator, TableSimulator)
        self.table = simulator.environment.table
        self.policy = JointPolicy(rollouts.hierarchy, rollouts.strategy)

    def _rewards(self, seed: int) -> tuple[list[float], bool]:
        rewards, has_ended = joint_rewards(self.policy, self.table, seed, self.longest)
        self.calls = 1 + len(rewards)
        return rewards, not has_ended


class _SoloPlayer(_Player):
    def __init__(self, rollouts: Rollouts, episode: Episode) -> None:
        super().__init__(rollouts)
        self.policy, self.episode = Policy(rollouts.hierarchy, rollouts.strategy), episode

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
        return rewards, True

    def _attempt(self, action: int) -> Transition:
        self.calls += 1
        transition = self.episode.step(action)
        for other in range(len(self.hierarchy.actions)):
            if transition.next_state != REFUSED:
                break
            transition = self.episode.step(other)
        return transition
