"""Seeded random play of a simulator. It keeps to the hierarchy, as a run does, since a simulator
need not cope with an action where no subtask can take it."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator

from domains.hierarchy import FORBIDDEN, Hierarchy
from domains.simulator import REFUSED, Episode
from domains.table import ENDED


def random_steps(
    hierarchy: Hierarchy, episode: Episode, calls: int, lengths: Iterable[int]
) -> Iterator[tuple[float, ...]]:
    """For each step: its episode's first state, the subtask, state, action, next state and reward.

    Args:
        calls: How many resets and steps there may be in all.
        lengths: The most steps of each episode in turn, over and over.
    """
    chooser = _Chooser(hierarchy)
    for seed, length in enumerate(itertools.cycle(lengths), 1):
        if calls <= 0:
            return
        calls -= 1
        first = state = episode.reset(seed)
        jobs = [0]
        for _ in range(min(calls, length, hierarchy.step_limit or length)):
            action = chooser.action(jobs, state)
            if action is None:
                break
            calls -= 1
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
