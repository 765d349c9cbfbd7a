"""Hold a policy against all that is known of its task: is it done, and if not, what to try?"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from domains.errors import DomainError
from domains.exact.optima import hierarchical_optimum, recursive_optimum
from domains.exact.value import appraise
from domains.hierarchy import Hierarchy
from domains.strategy import Strategy
from economy.market import Progress
from ehq_market.config.settings import Settings
from ehq_market.running.evaluator import Evaluator, Measure, Reading
from ehq_market.store.manifest import MAY_NEVER_FINISH, Status

FLAT = ("q", "rmax", "crm")
RECURSIVE = ("rehq", "hsmq", "maxq", "hexq")


class Verdict(NamedTuple):
    status: Status  # that the run should have if its learner has settled
    shortfall: str | None = None


class Review:
    def __init__(
        self, evaluator: Evaluator, has_extensions: bool, unsafe_views: Callable[[int], list[str]]
    ) -> None:
        self.evaluator, self.settings = evaluator, evaluator.settings
        self.has_extensions, self._unsafe_views = has_extensions, unsafe_views
        self._target = cache(self._reachable)

    def of(self, reading: Reading, progress: Progress) -> Verdict:
        hierarchy, strategy, measure = reading.hierarchy, reading.strategy, reading.measure
        if hierarchy.effectors is not None and measure.complete:
            return _cut_off(None) if progress.capped else self._against_joint_optimum(measure)
        flaw = self._flaw(hierarchy, strategy, measure)
        unsafe = self._unsafe_views(progress.steps) if flaw else []
        if flaw and (own := _own_causes(self.settings, self.has_extensions, unsafe)):
            causes = " and ".join(own)
            return Verdict("stalled", f"{flaw} Try it without {causes}, which can cause that.")
        if flaw and measure.complete and self.settings.algorithm == "hrm":
            cause = "Its options take no account of what follows them."
            return Verdict("stalled", f"hrm has levelled off. {cause} Try the algorithm planner.")
        if progress.capped:
            return _cut_off(flaw)
        if measure.rollouts and not measure.complete:
            # Under a discount, an episode need not end, so more learning is no cure.
            return Verdict(
                "running" if flaw else "settled",
                f"Roll-outs were cut short: the {MAY_NEVER_FINISH}, or its episodes are too "
                "long to measure. Try more steps, or give --measure-episodes.",
            )
        if flaw:
            return Verdict("running", f"{flaw} Try more steps, or another seed or algorithm.")
        return self._at_its_best(measure)

    def _against_joint_optimum(self, measure: Measure) -> Verdict:
        optimum = self.evaluator.optimum
        if optimum is None or self.evaluator.reaches(
            measure.value + (measure.margin or 0), optimum
        ):
            return Verdict("settled")
        return Verdict(
            "stalled",
            f"The policy is {optimum - measure.value:.4g} short of the joint optimum. Prices need "
            "not reach that: effectors work only in whole jobs, each as if it were alone.",
        )

    def _flaw(self, hierarchy: Hierarchy, strategy: Strategy, measure: Measure) -> str | None:
        """What more learning could mend."""
        evaluator, domain = self.evaluator, self.evaluator.domain
        value, complete, table = measure.value, measure.complete, evaluator.optima.table
        if table is None or measure.rollouts:
            complete |= domain.discount < 1
        elif domain.time_limit is not None:
            if measure.solved:
                return None
            value, complete = appraise(hierarchy, table, strategy)
        if not complete:
            return f"The {MAY_NEVER_FINISH}."
        if evaluator.optimum is None or evaluator.reaches(value, self._target(hierarchy)):
            return None
        return f"The policy is short of what {self.settings.algorithm} can reach."

    def _reachable(self, followed: Hierarchy) -> float | None:
        """The value that the algorithm can reach, or else the hierarchical optimum."""
        optima, own = self.evaluator.optima, self.evaluator.optima.domain.hierarchy
        solver = recursive_optimum if self._is_recursive else hierarchical_optimum
        is_its_own = self._discovers or self.settings.algorithm in FLAT
        usual = optima.learnable(hierarchical_optimum, own)
        try:
            target = optima.learnable(solver, followed if is_its_own else own)
        except DomainError:  # the hierarchy that it follows has no best way to finish
            return usual
        if target is None or usual is None:
            return usual
        return min(target, usual) if self._discovers else target

    def _at_its_best(self, measure: Measure) -> Verdict:
        """The algorithm has done all that it can, which may be less than the optimum."""
        evaluator = self.evaluator
        if measure.solved or evaluator.optimum is None:
            return Verdict("settled")
        if self._discovers:
            advice = "Try another seed, or write the hierarchy yourself."
            return Verdict("stalled", f"The discovered hierarchy allows no better. {advice}")
        limit = evaluator.domain.step_limit
        is_recursive = self._is_recursive and (
            limit is None or evaluator.reaches(measure.value, evaluator.recursive_optimum)
        )
        if is_recursive:
            return Verdict(
                "settled",
                "This is the recursive optimum, the best that subtasks reach without subsidies. "
                "Try the algorithm planner.",
            )
        return Verdict(
            "stalled",
            f"Episodes are cut after {limit:,} steps, and learners see neither the clock nor what "
            "lies beyond. Try a longer limit, or put the time into the state.",
        )

    @property
    def _discovers(self) -> bool:
        return self.settings.discover or self.settings.algorithm == "hexq"

    @property
    def _is_recursive(self) -> bool:
        kinds = {self.settings.algorithm, *(cohort.kind for cohort in self.settings.cohorts)}
        return not kinds.isdisjoint(RECURSIVE)


def _cut_off(flaw: str | None) -> Verdict:
    return Verdict(
        "running" if flaw else "stalled",
        f"{flaw or 'The policy may not be the best.'} Planning reached its limit of work before "
        "prices came to rest. Look for a loop that earns for ever, or try a discount further "
        "from 1.",
    )


def _own_causes(settings: Settings, has_extensions: bool, unsafe: list[str]) -> list[str]:
    """The user's choices that can keep a run off the optimum however long it learns."""
    depths = (settings.search_depth, settings.merge_depth, settings.combine_depth)
    biddings = {settings.bidding, *(cohort.bidding for cohort in settings.cohorts)}
    causes = {
        "your own agents and rules": has_extensions,
        "unsafe views": bool(unsafe),
        "margins": "learned" in biddings or any(cohort.margin for cohort in settings.cohorts),
        "second prices": settings.auction == "second",
        "rent": bool(settings.rent),
        "pseudo-rewards": bool(settings.pseudo_reward),
        "limited depths": any(depth is not None for depth in depths),
    }
    return [cause for cause, applies in causes.items() if applies]
