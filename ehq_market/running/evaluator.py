"""How good a policy is, and how much to spend on finding out."""

import copy
import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from domains import activity
from domains.control import dead_end_reward
from domains.domain import Domain
from domains.effectors.value import joint_chain
from domains.errors import TooLarge
from domains.exact.value import chain_of, value_of
from domains.hierarchy import Hierarchy
from domains.rollouts import Players, rollout_value
from domains.sampling.horizons import HORIZON, horizon
from domains.strategy import Strategy
from domains.table import Table
from ehq_market.config.settings import Settings
from ehq_market.running.optima import Optima
from ehq_market.store.manifest import FORMAT, Check, Manifest

# The most roll-outs for a check along the way, and for the last one.
PASSING_EPISODES, FINAL_EPISODES = 200, 20_000
# Calls of the simulator. A check along the way waits until it can afford enough to mean something.
PASSING_CALLS, FINAL_CALLS = (100, 4_000), (30_000, 400_000)
FINAL_CALLS_PER_STEP = 10
PRECISION = 0.001  # a tenth of the usual tolerance: no check needs a narrower interval
# The work of an exact check is its transitions, and a share of the policy's lines. After one that
# is dear, the steps must grow in proportion before the next, by doubling for so much work.
LINES_PER_TRANSITION, DEAR, WORK_PER_DOUBLING, MOST_GROWTH = 128, 100_000, 400_000, 4


class Measure(NamedTuple):
    """The fields of a `Check` that describe the policy."""

    value: float
    margin: float | None
    complete: bool
    solved: bool
    value_within_limit: float | None = None
    rollouts: int = 0
    rollout_calls: int = 0


class Evaluator:
    """Measures the policies of one run."""

    def __init__(self, domain: Domain, seed: int) -> None:
        self.domain, self.optima = domain, Optima(domain)
        self.settings = Settings.of({"seed": seed})
        self.is_interrupted: Callable[[], object] = bool  # if so, fewer roll-outs will do
        self.players: Players | None = None  # for roll-outs, in place of this process
        self._spent = self._checked_at = self._work = 0
        self._last: tuple[Strategy, object, Measure] | None = None

    def for_run(self, settings: Settings, checks: Sequence[Check] = ()) -> Evaluator:
        """One for a run that has made these checks. It shares the optima."""
        own = copy.copy(self)
        own.settings, own._last, own._work = settings, None, 0
        own._spent = sum(check.rollout_calls for check in checks)
        own._checked_at = checks[-1].steps if checks else 0
        return own

    @property
    def optimum(self) -> float | None:
        return self.optima.hierarchical

    @property
    def recursive_optimum(self) -> float | None:
        return self.optima.recursive

    @property
    def tolerance(self) -> float:
        chosen = self.settings.tolerance
        return self.optima.default_tolerance if chosen is None else chosen

    def reaches(self, value: float, optimum: float | None) -> bool:
        return optimum is not None and value >= self.optima.threshold(optimum, self.tolerance)

    def record_standards(self, manifest: Manifest) -> None:
        """Note what the run is measured against, as of this release's format."""
        manifest.format, manifest.tolerance = FORMAT, self.tolerance
        manifest.optimum, manifest.recursive_optimum = self.optimum, self.recursive_optimum
        manifest.step_limit, manifest.time_limit = self.domain.step_limit, self.domain.time_limit
        if effectors := self.domain.hierarchy.effectors:
            manifest.effectors = len(effectors.starts)
        if self.optimum is not None:
            manifest.threshold = self.optima.threshold(self.optimum, self.tolerance)

    def is_due(self, steps: int) -> bool:
        """Whether to measure at this milestone. Roll-outs are paid for by steps of learning."""
        if every := self.settings.measure_every:
            return steps // every > self._checked_at // every
        if self._work > DEAR:
            return steps >= self._checked_at * min(1 + self._work / WORK_PER_DOUBLING, MOST_GROWTH)
        is_free = self.optima.table is not None or self.settings.measure_episodes is not None
        return is_free or steps - self._spent >= int(np.clip(steps // 2, *PASSING_CALLS))

    def measure(
        self, hierarchy: Hierarchy, strategy: Strategy, final: bool, steps: int = 0
    ) -> Measure:
        """Exactly if the domain lists its outcomes and the policy meets few enough of them, else
        by seeded roll-outs."""
        table = self.domain.table if hierarchy.effectors else self.optima.table
        self._checked_at = max(self._checked_at, steps)
        if self._last is not None:
            known, effort, measure = self._last
            is_enough = effort == (final, steps) or not (measure.rollouts or self._has_limit(final))
            if is_enough and all(map(np.array_equal, strategy, known, strict=True)):
                return measure
        activity.begin()
        exact = None if table is None else self._exactly(hierarchy, table, strategy, final)
        measure = exact or self._by_rollouts(hierarchy, strategy, final, steps)
        self._last = strategy, (final, steps), measure
        return measure

    def _has_limit(self, final: bool) -> bool:
        """Whether to say too what an exactly valued policy earns within the step limit."""
        return final and self.domain.step_limit is not None and self.domain.time_limit is None

    def _exactly(
        self, hierarchy: Hierarchy, table: Table, strategy: Strategy, final: bool
    ) -> Measure | None:
        domain, optima, optimum = self.domain, self.optima, self.optimum
        try:
            chain = (joint_chain if hierarchy.effectors else chain_of)(hierarchy, table, strategy)
        except TooLarge:
            self._work = MOST_GROWTH * WORK_PER_DOUBLING
            return None
        self._work = chain.moves.nnz + len(strategy.choice) // LINES_PER_TRANSITION
        value, complete = value_of(chain, table, domain.time_limit)
        if not complete and optimum is not None and value >= optima.threshold(optimum, 0):
            # Cutting it short has flattered it, so it is charged as a dead end is.
            value = optimum + HORIZON * dead_end_reward(optima.largest_reward)
        measure = Measure(value, None, complete, complete and self.reaches(value, optimum))
        if not self._has_limit(final):
            return measure
        return _with_limit(measure, value_of(chain, table, domain.step_limit).value)

    def _by_rollouts(
        self, hierarchy: Hierarchy, strategy: Strategy, final: bool, steps: int
    ) -> Measure:
        longest = horizon(dataclasses.replace(hierarchy, step_limit=self.domain.time_limit))
        episodes, calls = self._effort(final, steps)
        domain = self.domain if hierarchy.effectors else self.optima.domain
        estimate = rollout_value(
            *(domain, strategy, episodes, self.settings.seed),
            hierarchy=hierarchy,
            horizon=longest,
            max_calls=calls,
            precision=PRECISION * (self.settings.measure_episodes is None),
            is_interrupted=self.is_interrupted,
            players=self.players,
        )
        self._spent += estimate.calls
        measure = Measure(estimate.mean, estimate.half_width, estimate.complete, solved=False)
        measure = measure._replace(rollouts=estimate.episodes, rollout_calls=estimate.calls)
        return _with_limit(measure, estimate.mean_within_limit)

    def _effort(self, final: bool, steps: int) -> tuple[int, float]:
        """The most episodes, and calls of the simulator, that a check may take."""
        if self.settings.measure_episodes is not None:
            return self.settings.measure_episodes, math.inf
        if final:
            return FINAL_EPISODES, int(np.clip(FINAL_CALLS_PER_STEP * steps, *FINAL_CALLS))
        if self.optima.table is not None:  # how often these come does not depend on their calls
            return PASSING_EPISODES, PASSING_CALLS[1]
        return PASSING_EPISODES, steps - self._spent


@dataclasses.dataclass(frozen=True)
class Reading:
    """A policy as it was at one step. It is measured only when asked."""

    evaluator: Evaluator
    hierarchy: Hierarchy
    strategy: Strategy
    steps: int
    seconds: float  # of learning, with the time to draw this policy from the learner
    final: bool

    @cached_property
    def measure(self) -> Measure:
        return self.evaluator.measure(self.hierarchy, self.strategy, self.final, self.steps)


def _with_limit(measure: Measure, within_limit: float) -> Measure:
    is_same = math.isclose(within_limit, measure.value, rel_tol=1e-6, abs_tol=1e-12)
    return measure if is_same else measure._replace(value_within_limit=within_limit)
