"""The one loop that drives a learner: for a run, a comparison or an experiment.

Learners say when they have settled. One that is known to be short of what its algorithm can reach
goes on regardless, and is reviewed again once its steps have doubled. So a known optimum may
prolong a run, but never shortens one, and no learner hears of it.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from economy.market import Progress
from ehq_market.config.settings import STEP_CAP
from ehq_market.running.engines import Engine
from ehq_market.running.evaluator import Evaluator, Reading
from ehq_market.running.review import Review
from ehq_market.store.manifest import Status

PHASES_IN_CAP = 100  # where those are so long that the usual cap would hold few


class Stretch(NamedTuple):
    """A short while of learning, and where it leaves the run."""

    progress: Progress
    status: Status
    reading: Reading | None  # taken whenever the run might have ended


@dataclass
class Course:
    """Iterate over it to learn. The budget is in the evaluator's settings."""

    engine: Engine
    evaluator: Evaluator
    review: Review | None = None  # without one, the learner's word is final
    record: Callable[[Progress], None] = lambda progress: None  # is timed as learning is
    steps: int = 0
    seconds: float = 0.0  # of learning
    review_at: int = 0  # it goes on at least this far
    shortest_phase: int | None = None  # once the engine has said

    def __iter__(self) -> Iterator[Stretch]:
        status: Status = "running"
        while status == "running":
            progress = self._advance()
            status = self._status(progress)
            reading = None if status == "running" else self.read(final=True)
            if status == "settled" and reading and self.review:
                status = self.review.of(reading, progress).status
                if status == "running":
                    self.review_at = 2 * self.steps + 1
                    status = self._status(progress)
            yield Stretch(progress, status, reading)

    def finish(self) -> Reading:
        for stretch in self:
            reading = stretch.reading
        assert reading is not None
        return reading

    def read(self, final: bool = False) -> Reading:
        began, engine = time.perf_counter(), self.engine
        strategy, self.evaluator.players = engine.strategy(), engine.players
        seconds = self.seconds + time.perf_counter() - began
        return Reading(self.evaluator, engine.hierarchy, strategy, self.steps, seconds, final)

    @property
    def _cap(self) -> int:
        return max(STEP_CAP, PHASES_IN_CAP * (self.shortest_phase or 0))

    def _advance(self) -> Progress:
        settings, began = self.evaluator.settings, time.perf_counter()
        stop = min(
            [settings.steps or self._cap, *(at for at in settings.pauses if at > self.steps)]
        )
        if self.shortest_phase is None and not settings.steps and 2 * self.steps > STEP_CAP:
            stop = self.steps  # a resumed run must know its cap before it can meet it
        progress = self.engine.advance(stop, stop_if_settled=not (settings.steps or self.review_at))
        self.record(progress)
        self.shortest_phase = progress.shortest_phase
        self.steps, self.seconds = progress.steps, self.seconds + time.perf_counter() - began
        return progress

    def _status(self, progress: Progress) -> Status:
        budget = self.evaluator.settings.steps
        # Where else `advance` returns depends on the clock, and the run's last step must not.
        is_review = progress.at_milestone and progress.steps >= self.review_at
        if progress.settled and not budget and (is_review or not self.review_at):
            return "settled"
        if progress.steps >= (budget or self._cap):
            return "budget" if budget else "cap"
        return "running"
