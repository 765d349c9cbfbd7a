"""One learner and one seed, driven in this process and measured, with no folder and no ledger."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from functools import partial
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from pydantic import BaseModel

from domains.arrays import Records
from domains.errors import EhqError
from domains.hierarchy import Hierarchy
from domains.strategy import Strategy
from economy.market import Progress
from ehq_market.config.settings import Runtime, Settings
from ehq_market.running.engines import Engine
from ehq_market.running.evaluator import Evaluator, Measure
from ehq_market.running.setups import setup_for
from ehq_market.running.stopping import Pacing, Review, Verdict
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


class Milestone(NamedTuple):
    steps: int
    seconds: float  # of learning so far
    episodes: Records  # since the last milestone
    status: Status


class _Check(NamedTuple):
    steps: int
    seconds: float
    hierarchy: Hierarchy
    strategy: Strategy


@runtime_checkable
class _Counted(Protocol):
    entries: int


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


def milestones(engine: Engine, budget: int | None) -> Iterator[Milestone]:
    """Learn until the budget is spent or the learner has settled, pausing at each milestone."""
    return _milestones(engine, Pacing(Settings.of({"steps": budget})), lambda _: Verdict("settled"))


def _milestones(
    engine: Engine, pacing: Pacing, review: Callable[[Progress], Verdict]
) -> Iterator[Milestone]:
    seconds, episodes, status = 0.0, [], "running"
    while status == "running":
        began = time.perf_counter()
        progress = pacing.advance(engine)
        seconds += time.perf_counter() - began
        episodes.append(progress.entries.episodes.copy())
        status = pacing.status(progress)
        is_check = progress.at_milestone or status != "running"
        if status == "settled":
            status = pacing.conclude(progress, review(progress))
        if is_check:
            yield Milestone(progress.steps, seconds, np.concatenate(episodes), status)
            episodes = []


def run_trial(evaluator: Evaluator, thin: int, settings: Settings) -> Trial:
    """The curve gets one check in `thin`. The settings must ask for the local runtime."""
    domain, judge = evaluator.domain, _Judge(evaluator := evaluator.for_run(settings))
    # Episodes record their rewards undiscounted, which a discounted optimum cannot be set against.
    # Discovery's are not recorded at all, and a regret without them would flatter it.
    has_regret = domain.discount == 1 and not (settings.discover or settings.algorithm == "hexq")
    optimum = evaluator.optima.within_limit if has_regret else None
    regret, curve = None, []
    setup = setup_for(domain, settings)
    with closing(setup.start(lambda *_: None)) as engine:
        stops = _milestones(engine, Pacing(settings), partial(_review, evaluator, engine))
        for count, stop in enumerate(stops):
            if optimum is not None:
                regret = (regret or 0.0) + float((optimum - stop.episodes["reward"]).sum())
            began, is_last = time.perf_counter(), stop.status != "running"
            strategy = engine.strategy()
            seconds = setup.seconds + stop.seconds + time.perf_counter() - began
            judge.held.append(_Check(stop.steps, seconds, engine.hierarchy, strategy))
            if is_last or (count % thin == 0 and evaluator.is_due(stop.steps)):
                measure = judge.review(is_last)
                curve.append(Point(stop.steps, measure.value, regret))
        entries = _entries(engine)
    solved, recursive = judge.since
    return Trial(
        status=stop.status,
        steps=stop.steps,
        value=measure.value,
        value_within_limit=measure.value_within_limit,
        finishes=measure.complete,
        steps_to_optimum=solved.steps if solved else None,
        seconds_to_optimum=solved.seconds if solved else None,
        steps_to_recursive=recursive.steps if recursive else None,
        learn_seconds=setup.seconds + stop.seconds,
        regret=regret,
        entries=entries,
        curve=curve,
    )


def _review(evaluator: Evaluator, engine: Engine, progress: Progress) -> Verdict:
    strategy = engine.strategy()
    measure = evaluator.measure(engine.hierarchy, strategy, True, progress.steps)
    review = Review(evaluator, has_extensions=False, is_unsafe=evaluator.settings.allow_unsafe)
    return review.of(engine.hierarchy, strategy, measure, progress)


class _Judge:
    """Finds since when each optimum has held. A check before one that fails cannot matter, so
    checks are held back and measured from the latest, only as far as they pass."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.held: list[_Check] = []
        self.since: list[_Check | None] = [None, None]  # the hierarchical one, and the recursive

    def review(self, final: bool) -> Measure:
        """Go through the held checks, and return the measure of the latest."""
        evaluator, measures, unbroken = self.evaluator, list[Measure](), [True, True]
        since: list[_Check | None] = [None, None]
        while self.held and any(unbroken):
            check = self.held.pop()
            is_last = final and not measures
            measure = evaluator.measure(check.hierarchy, check.strategy, is_last, check.steps)
            measures.append(measure)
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


def _entries(engine: Engine) -> int:
    if isinstance(engine, _Counted):
        return engine.entries
    tables = (table for own in engine.tables() for table in own or () if table is not None)
    return sum(int(np.count_nonzero(~np.isnan(table))) for table in tables)
