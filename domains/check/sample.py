"""A short seeded play of a simulator under its hierarchy, and the table that it suggests."""

from typing import NamedTuple

import numpy as np

from domains.arrays import Floats, Ints
from domains.hierarchy import Hierarchy
from domains.memo import listed_table
from domains.sampling.random_play import random_steps
from domains.sampling.replay import opened
from domains.simulator import REFUSED, Simulator
from domains.table import ENDED, Starts, Table

EPISODE_STEPS = 300


class Trial(NamedTuple):
    """A row for each step."""

    first_state: Ints  # of its episode
    subtask: Ints  # that took the action
    state: Ints
    action: Ints
    next_state: Ints  # or ENDED, or REFUSED
    reward: Floats

    def where(self, subtask: int | None, action: int) -> Trial:
        rows = (self.action == action) & (subtask is None or self.subtask == subtask)
        return Trial._make(column[rows] for column in self)

    def table(self, hierarchy: Hierarchy) -> Table:
        """An action that was never tried leads to END, so that all else in it can really happen."""
        states, actions = len(hierarchy.space), len(hierarchy.actions)
        tried = self.state * actions + self.action
        untried = np.flatnonzero(np.bincount(tried, minlength=states * actions) == 0)
        after = np.where(self.next_state == REFUSED, self.state, self.next_state)
        sites = np.append(tried, untried)
        order, counts = np.argsort(sites, kind="stable"), np.bincount(sites)
        columns = (
            np.append(0, np.cumsum(counts)),
            1 / counts[sites[order]],
            np.append(after, np.full(len(untried), ENDED))[order],
            np.append(self.reward, np.zeros(len(untried)))[order],
        )
        starts, times = np.unique(self.first_state, return_counts=True)
        return listed_table(columns, Starts(starts, times / times.sum()), actions)


def play(hierarchy: Hierarchy, simulator: Simulator, calls: int) -> Trial:
    """A simulator that breaks its contract raises in the attempt."""
    with opened(simulator, hierarchy) as episode:
        steps = list(random_steps(hierarchy, episode, calls, [EPISODE_STEPS]))
    rows = np.array(steps).reshape(-1, len(Trial._fields))
    return Trial._make((*rows[:, :-1].T.astype(np.int64), rows[:, -1]))
