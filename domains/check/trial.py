"""A short seeded play of a simulator under its hierarchy, and the table that it suggests."""

import random
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from domains.arrays import Floats, Ints
from domains.hierarchy import FORBIDDEN, Hierarchy
from domains.simulator import REFUSED, Simulator
from domains.table import ENDED, Table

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
        return Table(
            first=np.append(0, np.cumsum(counts)),
            probability=1 / counts[sites[order]],
            next_state=np.append(after, np.full(len(untried), ENDED)).astype(np.int32)[order],
            reward=np.append(self.reward, np.zeros(len(untried)))[order],
            start=np.bincount(self.first_state, minlength=states) / len(self.first_state),
        )


def play(hierarchy: Hierarchy, simulator: Simulator, steps: int) -> Trial:
    """A simulator that breaks its contract raises in the attempt."""
    rows = np.array(list(_rows(hierarchy, simulator, steps))).reshape(-1, len(Trial._fields))
    return Trial._make((*rows[:, :-1].T.astype(np.int64), rows[:, -1]))


def _rows(hierarchy: Hierarchy, simulator: Simulator, steps: int) -> Iterator[tuple[float, ...]]:
    episode, chooser = simulator.open(hierarchy.space, hierarchy.actions), _Chooser(hierarchy)
    seed = 0
    while steps > 0:
        first = state = episode.reset(seed := seed + 1)
        jobs = [0]
        for _ in range(min(steps, EPISODE_STEPS)):
            steps -= 1
            action = chooser.action(jobs, state)
            if action is None:
                break
            after, reward, cut_short = episode.step(action)
            yield first, hierarchy.subtask_of[jobs[-1]], state, action, after, reward
            if after == ENDED or cut_short:
                break
            state = state if after == REFUSED else after


class _Chooser:
    """Each job goes through its allowed slots in a random order, afresh in each state."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.hierarchy, self.rng = hierarchy, random.Random(0)
        self.remaining: dict[tuple[int, int], list[int]] = defaultdict(list)

    def action(self, jobs: list[int], state: int) -> int | None:
        """Call and return until a job acts, and leave that job on top. None if none can."""
        hierarchy = self.hierarchy
        while jobs and hierarchy.done[jobs[-1], state]:
            jobs.pop()
        while jobs:
            children = hierarchy.child[jobs[-1], state].tolist()
            slots = self.remaining[jobs[-1], state]
            if not slots:
                slots += (slot for slot, child in enumerate(children) if child != FORBIDDEN)
            if not slots:
                break
            slot = slots.pop(self.rng.randrange(len(slots)))
            if hierarchy.exits[jobs[-1], state, slot]:
                jobs.pop()
            if children[slot] < len(hierarchy.actions):
                return int(children[slot])
            jobs.append(children[slot] - len(hierarchy.actions))
        return None
