"""Seeded random play of a simulator. It keeps to the hierarchy, as a run does, since a simulator
need not cope with an action where no subtask can take it."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

import numpy as np

from domains.compiler import MAX_DEPTH
from domains.control import EMPTY, pick, rules_for, unwind
from domains.hierarchy import FORBIDDEN, Hierarchy
from domains.pairs import empty_pairs, number
from domains.simulator import REFUSED, Episode
from domains.table import ENDED


def random_steps(
    chooser: Chooser, episode: Episode, calls: int, lengths: Iterable[int]
) -> Iterator[tuple[float, ...]]:
    """For each step: the subtask, state, action, next state and reward.

    Args:
        calls: How many resets and steps there may be in all.
        lengths: The most steps of each episode in turn, over and over.
    """
    hierarchy = chooser.hierarchy
    for seed, length in enumerate(itertools.cycle(lengths), 1):
        if calls <= 0:
            return
        calls -= 1
        state = episode.reset(seed)
        chooser.reset()
        for _ in range(min(calls, length, hierarchy.step_limit or length)):
            action = chooser.action(state)
            if action is None:
                break
            calls -= 1
            after, reward, cut_short = episode.step(action)
            yield hierarchy.subtask_of[chooser.job], state, action, after, reward
            if after == ENDED or cut_short:
                break
            state = state if after == REFUSED else after


class Chooser:
    """Each job goes through its allowed slots in a random order, afresh in each state."""

    def __init__(self, hierarchy: Hierarchy, steps: int) -> None:
        self.rules, self.rng = rules_for(hierarchy), random.Random(0)
        self.hierarchy, self.children = hierarchy, cache(hierarchy.child)
        self.stacks, self.stack = empty_pairs(steps * MAX_DEPTH + 1), EMPTY
        # By each job and state in which there was a choice to make.
        self.remaining: dict[tuple[int, int], list[int]] = defaultdict(list)

    @property
    def job(self) -> int:
        return int(self.stacks.right[self.stack])

    def reset(self) -> None:
        self.stack = number(self.stacks, EMPTY, 0)

    def action(self, state: int) -> int | None:
        """Call and return until a job acts, and leave that job on top. None if none can."""
        rules = self.rules
        self.stack = unwind(rules, self.stacks, self.stack, state)
        while self.stack != EMPTY:
            slots, children = self.remaining[self.job, state], self.children(self.job, state)
            if not slots:
                slots += np.flatnonzero(children != FORBIDDEN).tolist()
            if not slots:
                break
            slot = slots.pop(self.rng.randrange(len(slots)))
            self.stack, child = pick(rules, self.stacks, self.stack, state, slot), children[slot]
            if child < rules.actions:
                return int(child)
            self.stack = number(self.stacks, self.stack, int(child) - rules.actions)
        return None
