"""Find the contexts that a method has in a hierarchy, and how their choices lead to one another."""

from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from domains.arrays import Bools, Ints, Records
from domains.errors import TooLarge
from domains.hierarchy import Hierarchy
from domains.pairs import empty_pairs
from domains.space import View
from ehq_market.learners.baselines.funnels import view_of
from ehq_market.learners.baselines.pseudo_rewards import PseudoReward
from ehq_market.learners.baselines.schema import BONUS, CHOICE, CONTEXT, LINE, NONE, Schema

MAX_AT_ONCE = 20_000_000  # choices; tables that would have more grow instead
MAX_GROWING_CONTEXTS = 4096

# The jobs that are closed, besides the root. With "none" the root sees everything, too.
Closing = Literal["all", "funnels", "none"]

# Where the rewards of one action are kept, for the jobs that share them.
LEAVES = np.dtype([("sight", np.int64), ("first", np.int64)])


class Wiring(NamedTuple):
    """What it takes to work out the choices of a line."""

    actions: int
    child: Ints  # this and the next are the hierarchy's diagrams
    exits: Ints
    calls: Ints  # ascending keys of a context, a job that it calls, and whether as an exit
    callees: Ints  # the context of each
    leaves: Records  # (jobs, actions)


class Outline(NamedTuple):
    schema: Schema  # with no lines
    wiring: Wiring
    views: list[View]  # by context
    is_small: bool


class _Place(NamedTuple):
    """What tells one context from another."""

    job: int
    caller: int = NONE  # a context, if this one is open
    leaving: bool = False  # whether the call is one of the caller's exits


def outline_of(
    hierarchy: Hierarchy, closing: Closing, funnels: Bools, rewards: Sequence[PseudoReward]
) -> Outline:
    return _Builder(hierarchy, closing, funnels).outline(rewards)


class _Builder:
    def __init__(self, hierarchy: Hierarchy, closing: Closing, funnels: Bools) -> None:
        self.hierarchy, self.funnels, self.closing = hierarchy, funnels, closing
        self.space, self.actions = hierarchy.space, len(hierarchy.actions)
        self.offers = cache(hierarchy.offers)
        self.weights: dict[tuple[int, ...], int] = {}  # numbers the projections
        self.places, self.numbers = [_Place(0)], {_Place(0): 0}
        self.views = [self.space.whole if closing == "none" else view_of(hierarchy, 0)]
        self.calls: dict[int, int] = {}
        self.is_small = self._find_places()

    def outline(self, rewards: Sequence[PseudoReward]) -> Outline:
        hierarchy, families = self.hierarchy, self._families()
        contexts, leaves = self._contexts(families), self._leaves()
        bonuses = [
            (job, self._sight(each.view), self.space.project(each.view, each.state), each.amount)
            for each in rewards
            for job in hierarchy.subtasks[each.subtask].jobs
        ]
        schema = Schema(
            contexts,
            families=np.concatenate(families),
            projections=self.space.projections(self.weights),
            nodes=hierarchy.conditions.nodes,
            bonuses=np.array(bonuses, BONUS),
            lines=np.zeros(0, LINE),
            choices=np.zeros(0, CHOICE),
            owners=np.zeros(0, np.int32),
            numbers=empty_pairs(0),
        )
        calls, callees = np.array(sorted(self.calls.items()), np.int64).reshape(-1, 2).T.copy()
        wiring = Wiring(self.actions, *hierarchy.conditions[2:], calls, callees, leaves)
        return Outline(schema, wiring, self.views, self.is_small)

    def _find_places(self) -> bool:
        """Returns whether all their choices are few enough to have at once."""
        choices = 0
        for index, place in enumerate(self.places):  # which grows meanwhile
            choices += self.space.size(self.views[index]) * self._slots(place.job)
            if choices > MAX_AT_ONCE and len(self.places) > MAX_GROWING_CONTEXTS:
                raise TooLarge(
                    f"it would have large tables for over {MAX_GROWING_CONTEXTS:,} jobs and call "
                    "stacks: use an algorithm that shares more among them, such as maxq or planner"
                )
            for job, leaving in self._calls(place.job):
                callee = self._place(index, job, leaving)
                if callee not in self.numbers:
                    self.numbers[callee] = len(self.places)
                    self.places.append(callee)
                    is_open = callee.caller != NONE
                    self.views.append(
                        self.views[index] if is_open else view_of(self.hierarchy, job)
                    )
                self.calls[(index * len(self.funnels) + job) * 2 + leaving] = self.numbers[callee]
        return choices <= MAX_AT_ONCE

    def _contexts(self, families: list[Ints]) -> Records:
        contexts = np.zeros(len(self.places), CONTEXT)
        lines = choices = relatives = 0
        for index, ((job, caller, _), view) in enumerate(zip(self.places, self.views, strict=True)):
            above, slots = contexts[caller], self._slots(job)
            anchor = (index, 0) if caller == NONE else (above["anchor"], above["height"] + 1)
            mask = [stride * (place in view) for place, stride in enumerate(self.space.strides)]
            contexts[index] = (
                *(job, *anchor, self._sight(view), self._projection(mask)),
                *(self.hierarchy.conditions.done[job], slots, lines, choices),
                *(relatives, len(families[index]), self.funnels[job]),
            )
            own = self.space.size(view) * self.is_small
            lines, choices = lines + own, choices + own * slots
            relatives += len(families[index])
        return contexts

    def _families(self) -> list[Ints]:
        """A caller's job comes before its callees', so that order serves for contexts too."""
        jobs = np.array([place.job for place in self.places])
        families: dict[int, Ints] = {}
        for index in np.argsort(-jobs).tolist():
            callees = (self._place(index, *call) for call in self._calls(self.places[index].job))
            below = [families[self.numbers[callee]] for callee in callees]
            members = np.unique(np.concatenate([[index], *below]))
            families[index] = members[np.argsort(jobs[members], kind="stable")]
        return [families[index] for index in range(len(jobs))]

    def _leaves(self) -> Records:
        """Leaf irrelevance. Jobs that see all that an action declares share its rewards."""
        hierarchy = self.hierarchy
        leaves = np.zeros((hierarchy.jobs, self.actions), LEAVES)
        firsts: dict[tuple[int, View, int], int] = {}
        count = 0
        for job in dict.fromkeys(place.job for place in self.places):
            for action, leaving in self.offers(job):
                if action >= self.actions or leaving:
                    continue
                declared, seen = hierarchy.action_views[action], view_of(hierarchy, job)
                view = tuple(place for place in declared if place in seen)
                key = (action, view, NONE if view == declared else int(hierarchy.subtask_of[job]))
                if key not in firsts:
                    firsts[key] = count
                    count += self.space.size(view) if self.is_small else 1
                leaves[job, action] = self._sight(view), firsts[key]
        return leaves

    def _sight(self, view: View) -> int:
        return self._projection(self.space.weights(view))

    def _projection(self, weights: list[int]) -> int:
        return self.weights.setdefault(tuple(weights), len(self.weights))

    def _place(self, caller: int, job: int, leaving: bool) -> _Place:
        closed = self.closing == "all" or (self.closing == "funnels" and self.funnels[job])
        return _Place(job) if closed else _Place(job, caller, leaving)

    def _slots(self, job: int) -> int:
        return len(self.hierarchy.subtasks[self.hierarchy.subtask_of[job]].slots)

    def _calls(self, job: int) -> list[tuple[int, bool]]:
        """Each job that this one may call, and whether as an exit."""
        calls = [(child - self.actions, leaving) for child, leaving in self.offers(job)]
        return [(callee, leaving) for callee, leaving in calls if callee >= 0]
