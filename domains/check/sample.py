"""A short seeded play of a simulator under its hierarchy."""

from typing import NamedTuple

import numpy as np

from domains.arrays import Floats, Ints
from domains.check.survey import by_job
from domains.hierarchy import Hierarchy
from domains.sampling.random_play import Chooser, random_steps
from domains.sampling.replay import opened
from domains.simulator import Simulator

EPISODE_STEPS = 300


class Trial(NamedTuple):
    """A row for each step."""

    subtask: Ints  # that took the action
    state: Ints
    action: Ints
    next_state: Ints  # or ENDED, or REFUSED
    reward: Floats

    def where(self, subtask: int | None, action: int) -> Trial:
        rows = (self.action == action) & (subtask is None or self.subtask == subtask)
        return Trial._make(column[rows] for column in self)


def play(hierarchy: Hierarchy, simulator: Simulator, calls: int) -> tuple[Trial, list[Ints]]:
    """The steps, and where each job chose. A simulator that breaks its contract raises."""
    chooser = Chooser(hierarchy, calls)
    with opened(simulator, hierarchy) as episode:
        steps = list(random_steps(chooser, episode, calls, [EPISODE_STEPS]))
    numbers = np.array([step[:-1] for step in steps], np.int64).reshape(-1, len(Trial._fields) - 1)
    trial = Trial._make((*numbers.T, np.array([step[-1] for step in steps], np.float64)))
    return trial, by_job(hierarchy, *np.array(list(chooser.remaining), np.int64).reshape(-1, 2).T)
