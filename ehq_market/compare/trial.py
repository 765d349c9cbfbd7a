"""One learner and one seed, driven in this process and measured, with no folder and no ledger."""

import itertools
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple

from pydantic import BaseModel

from domains.errors import EhqError
from economy.market import Progress
from ehq_market.compare.regret import Regret
from ehq_market.config.settings import Runtime, Settings
from ehq_market.running import census
from ehq_market.running.course import Course
from ehq_market.running.evaluator import Evaluator, Measure, Reading
from ehq_market.running.review import Review
from ehq_market.running.safety import still_unsafe, unsafe_views
from ehq_market.running.setups import setup_for
from ehq_market.running.watcher import Watcher
from ehq_market.store.manifest import Status


class Point(NamedTuple):
    steps: int
    value: float
    regret: float | None


class Trial(BaseModel, frozen=True):
    """The figures named as in a run are the same as that run's."""

    status: Status
    steps: int
    value: float
    value_within_limit: float | None
    finishes: bool
    steps_to_optimum: int | None
    seconds_to_optimum: float | None
    steps_to_recursive: int | None  # until it was at least as good as the recursive optimum
    learn_seconds: float
    regret: float | None  # the optimum less the return, summed over the episodes that are over
    entries: int
    curve: list[Point]


def require_runtime(runtime: Runtime, address: str | None) -> None:
    if runtime not in ("ray", "local") or (runtime == "local" and address):
        raise EhqError("the runtime is ray, which may have an address, or local, which has none")


def each_result[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], runtime: Runtime, address: str | None
) -> Generator[tuple[int, Result]]:
    """Each item's place and result, from Ray tasks or from this process."""
    if runtime == "local" or not items:
        return ((place, function(item)) for place, item in enumerate(items))
    from actors.tasks import spread

    return spread(function, items, address)


def run_trial(evaluator: Evaluator, thin: int, settings: Settings) -> Trial:
    """The curve gets one check in `thin`. The settings must ask for the local runtime."""
    evaluator = evaluator.for_run(settings)
    domain, judge = evaluator.domain, _Judge(evaluator)
    # Discovery's episodes are not recorded, and a regret without them would flatter it.
    has_regret = not (settings.discover or settings.algorithm == "hexq")
    optimum = evaluator.optima.within_limit if has_regret else None
    curve, checks = [], itertools.count()
    setup = setup_for(domain, settings)
    agents = list(setup.agents)
    # Without this setting, only agents that can fail may be unsafe, and those are judged later.
    unsafe = unsafe_views(domain, settings, Watcher(), agents) if settings.allow_unsafe else []
    with closing(setup.start()) as engine:

        def take_census(progress: Progress) -> None:
            if progress.members:
                agents[:] = census.updated(agents, progress.members, engine.hierarchy)

        review = Review(evaluator, False, partial(still_unsafe, unsafe, domain, settings, agents))
        course = Course(engine, evaluator, review, take_census, seconds=setup.seconds)
        tally = None if optimum is None else Regret(engine, optimum)
        for progress, status, reading in course:
            regret = tally.after(progress) if tally else None
            if reading or progress.at_milestone:
                judge.held.append(reading or course.read())
                is_shown = next(checks) % thin == 0 and evaluator.is_due(course.steps)
                if is_shown or status != "running":
                    measure = judge.review()
                    curve.append(Point(course.steps, measure.value, regret))
        entries = engine.count_entries()
    solved, recursive = judge.since
    return Trial(
        status=status,
        steps=course.steps,
        value=measure.value,
        value_within_limit=measure.value_within_limit,
        finishes=measure.complete,
        steps_to_optimum=solved.steps if solved else None,
        seconds_to_optimum=solved.seconds if solved else None,
        steps_to_recursive=recursive.steps if recursive else None,
        learn_seconds=course.seconds,
        regret=regret,
        entries=entries,
        curve=curve,
    )


class _Judge:
    """Finds since when each optimum has held. A check before one that fails cannot matter, so
    checks are held back and measured from the latest, only as far as they pass."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.held: list[Reading] = []
        self.since: list[Reading | None] = [None, None]  # the hierarchical one, and the recursive

    def review(self) -> Measure:
        """Go through the held checks, and return the measure of the latest."""
        evaluator, measures, unbroken = self.evaluator, list[Measure](), [True, True]
        since: list[Reading | None] = [None, None]
        while self.held and any(unbroken):
            check = self.held.pop()
            measures.append(measure := check.measure)
            is_recursive = evaluator.reaches(measure.value, evaluator.recursive_optimum)
            passes = (measure.solved, measure.complete and is_recursive)
            unbroken = [was and is_ for was, is_ in zip(unbroken, passes, strict=True)]
            since = [check if holds else was for holds, was in zip(unbroken, since, strict=True)]
        self.since = [
            (earlier or now) if holds else now
            for earlier, now, holds in zip(self.since, since, unbroken, strict=True)
        ]
        self.held.clear()
        return measures[0]
