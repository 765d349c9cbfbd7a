"""One run as the thesis recorded it: the return of every episode, and the root's subsidies."""

from contextlib import closing
from functools import cache
from typing import NamedTuple

import numpy as np

from ehq_market.config.loading import find_domain
from ehq_market.config.settings import Settings
from ehq_market.running.course import Course
from ehq_market.running.evaluator import Evaluator
from ehq_market.running.setups import setup_for

SUBSIDISED = "LeaveLeftRoom"


class Experiment(NamedTuple):
    domain: str
    settings_json: str  # as text, so that equal experiments hash alike

    @property
    def settings(self) -> Settings:
        return Settings.model_validate_json(self.settings_json)


class Trace(NamedTuple):
    ends: list[int]  # the step at which each episode was over
    returns: list[float]
    subsidies: dict[int, dict[int, float]]  # by step, and then by exit of SUBSIDISED
    value: float  # of the final policy, with exploration off


@cache
def evaluator_of(domain: str) -> Evaluator:
    return Evaluator(find_domain(domain, {}), seed=0)


def trace(run: tuple[Experiment, int]) -> Trace:
    experiment, seed = run
    evaluator, settings = evaluator_of(experiment.domain), experiment.settings
    setup = setup_for(evaluator.domain, settings.model_copy(update={"seed": seed}))
    jobs = [
        node.first_job for node in evaluator.domain.hierarchy.subtasks if node.name == SUBSIDISED
    ]
    parts, subsidies = [], {}
    with closing(setup.start()) as engine:
        for progress, _, reading in Course(engine, evaluator.for_run(settings)):
            parts.append(progress.entries.episodes.copy())
            if reading or progress.at_milestone:
                prices = engine.subsidies().tolist()
                subsidies[progress.steps] = {at: price for job, at, price in prices if job in jobs}
    assert reading is not None
    value = reading.measure.value
    episodes = np.concatenate(parts)
    return Trace(
        np.cumsum(episodes["steps"]).tolist(), episodes["reward"].tolist(), subsidies, value
    )
