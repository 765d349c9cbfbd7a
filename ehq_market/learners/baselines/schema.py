"""Where each learner keeps its values. The algorithms differ as much in this as in their updates.

A *context* is a job with a table of its own. A *closed* one serves every caller and sees what the
job sees. An *open* one belongs to one call stack, which starts at its *anchor*, the nearest closed
context above it, and it sees what the anchor sees. A context has a *line* for each state that it
can tell apart, and a line has an *choice* for each slot. Choices point to *entries*, which hold
the values, and several share one wherever a state abstraction says that they must be equal.
"""

from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from domains.arrays import Bools, Ints, Records
from domains.errors import TooLarge
from domains.hierarchy import FORBIDDEN, Hierarchy
from domains.space import MAX_LISTED, View
from ehq_market.learners.baselines.funnels import view_of

MAX_CHOICES = 20_000_000
NONE = -1

# The jobs that are closed, besides the root. With "none" the root sees everything, too.
Closing = Literal["all", "funnels", "none"]

CONTEXT = np.dtype(
    [
        ("job", np.int64),
        ("anchor", np.int64),
        ("height", np.int64),  # calls between the anchor and this context: 0 if it is closed
        ("sight", np.int64),  # a row of `views` and `hidden`
        ("slots", np.int64),
        ("first_line", np.int64),
        ("lines", np.int64),
        ("first_choice", np.int64),
        ("first_entry", np.int64),
        ("entries", np.int64),
        ("first_relative", np.int64),
        ("relatives", np.int64),
        ("funnel", np.bool_),
    ],
    align=True,
)

CHOICE = np.dtype(
    [
        ("entry", np.int32),  # NONE if the slot is forbidden
        ("callee", np.int32),  # a context, or NONE
        ("leaf", np.int32),  # where Q_V is kept, if the job takes the action itself; or NONE
        ("action", np.int16),
        ("leaves", np.bool_),  # whether it is an exit
        ("opens", np.bool_),  # whether the callee is open
    ],
    align=True,
)


class Schema(NamedTuple):
    contexts: Records  # the root's first
    choices: Records
    families: Ints  # for each context: itself and all that it may lead to, callers first
    done: Bools  # by line
    states: Ints  # by line: one state that it stands for
    views: Ints  # (views, states): the state's place among a context's lines
    projections: Ints
    hidden: Ints  # (views, states): the state with 0 in every variable of the view


class _Place(NamedTuple):
    """What tells one context from another."""

    job: int
    caller: int = NONE  # a context, if this one is open
    leaving: bool = False  # whether the call is one of the caller's exits


def schema_of(hierarchy: Hierarchy, closing: Closing, funnels: Bools) -> Schema:
    return _Builder(hierarchy, closing, funnels).schema()


class _Builder:
    def __init__(self, hierarchy: Hierarchy, closing: Closing, funnels: Bools) -> None:
        self.hierarchy, self.funnels, self.closing = hierarchy, funnels, closing
        self.space, self.actions = hierarchy.space, len(hierarchy.actions)
        self.embed, self.calls = cache(self.space.embed), cache(self._calls)
        if len(self.space) > MAX_LISTED:
            raise TooLarge(f"the central learners take at most {MAX_LISTED:,} states")
        self.first_leaf: dict[tuple[int, View, int], int] = {}
        self.leaves = 0
        self.places, self.numbers = [_Place(0)], {_Place(0): 0}
        self.views = [self.space.whole if closing == "none" else view_of(hierarchy, 0)]
        self._find_places()

    def schema(self) -> Schema:
        contexts = np.zeros(len(self.places), CONTEXT)
        views = list(dict.fromkeys(self.views))
        states = np.concatenate([self.embed(view) for view in self.views])
        blocks: list[Records] = []
        families = self._families()
        every_state = self.embed(self.space.whole)
        lines = choices = entries = relatives = 0
        for index, (job, caller, _) in enumerate(self.places):
            blocks.append(block := self._choices(index, entries))
            own = max(int(block["entry"].max(initial=NONE)) + 1 - entries, 0)
            above = contexts[caller]
            anchor = (index, 0) if caller == NONE else (above["anchor"], above["height"] + 1)
            contexts[index] = (
                *(job, *anchor, views.index(self.views[index]), block.shape[1]),
                *(lines, len(block), choices, entries, own),
                *(relatives, len(families[index]), self.funnels[job]),
            )
            lines, choices, entries = lines + len(block), choices + block.size, entries + own
            relatives += len(families[index])
        return Schema(
            contexts,
            choices=np.concatenate([block.ravel() for block in blocks], dtype=CHOICE),
            families=np.concatenate(families),
            done=self.hierarchy.done(np.repeat(contexts["job"], contexts["lines"]), states),
            states=states.astype(np.int64),
            views=np.stack([self.space.project(view, every_state) for view in views]),
            projections=self.space.projections(map(self.space.weights, views)),
            hidden=np.stack(
                [every_state - self.space.restrict(view, every_state) for view in views]
            ),
        )

    def _find_places(self) -> None:
        choices = 0
        for index, place in enumerate(self.places):  # which grows meanwhile
            choices += self.space.size(self.views[index]) * self._slots(place.job)
            if choices > MAX_CHOICES:
                raise TooLarge(
                    f"the tables would have over {MAX_CHOICES:,} entries: use an algorithm that "
                    "shares more among call stacks and states, such as maxq or planner"
                )
            for job, leaving in self.calls(place.job):
                callee = self._place(index, job, leaving)
                if callee not in self.numbers:
                    self.numbers[callee] = len(self.places)
                    self.places.append(callee)
                    is_open = callee.caller != NONE
                    self.views.append(
                        self.views[index] if is_open else view_of(self.hierarchy, job)
                    )

    def _families(self) -> list[Ints]:
        """A caller's job comes before its callees', so that order serves for contexts too."""
        jobs = np.array([place.job for place in self.places])
        families: dict[int, Ints] = {}
        for index in np.argsort(-jobs).tolist():
            callees = (self._place(index, *call) for call in self.calls(self.places[index].job))
            below = [families[self.numbers[callee]] for callee in callees]
            members = np.unique(np.concatenate([[index], *below]))
            families[index] = members[np.argsort(jobs[members], kind="stable")]
        return [families[index] for index in range(len(jobs))]

    def _place(self, caller: int, job: int, leaving: bool) -> _Place:
        closed = self.closing == "all" or (self.closing == "funnels" and self.funnels[job])
        return _Place(job) if closed else _Place(job, caller, leaving)

    def _slots(self, job: int) -> int:
        return len(self.hierarchy.subtasks[self.hierarchy.subtask_of[job]].slots)

    def _calls(self, job: int) -> list[tuple[int, bool]]:
        """Each job that this one may call, and whether as an exit."""
        states = self.embed(view_of(self.hierarchy, job))
        child, exits = self.hierarchy.child(job, states), self.hierarchy.exits(job, states)
        return [
            (callee - self.actions, leaving)
            for leaving in (False, True)
            for callee in np.unique(child[(child >= self.actions) & (exits == leaving)]).tolist()
        ]

    def _choices(self, context: int, first_entry: int) -> Records:
        """(lines, slots)."""
        job, states = self.places[context].job, self.embed(self.views[context])
        child = self.hierarchy.child(job, states)[:, : self._slots(job)]
        block = np.zeros(child.shape, CHOICE)
        block["entry"] = block["callee"] = block["leaf"] = NONE
        block["action"] = np.where(child < self.actions, child, NONE)
        block["leaves"] = exits = self.hierarchy.exits(job, states)[:, : self._slots(job)]
        state = np.broadcast_to(states[:, None], child.shape).astype(np.int64)
        for action in np.unique(block["action"][(block["action"] >= 0) & ~exits]).tolist():
            taken = (child == action) & ~exits
            block["leaf"][taken] = self._leaves(job, action, state[taken])
        for callee, leaving in self.calls(job):
            called = (child == self.actions + callee) & (exits == leaving)
            place = self._place(context, callee, leaving)
            block["callee"][called] = self.numbers[place]
            block["opens"][called] = place.caller != NONE
            if self.funnels[callee]:  # result distribution irrelevance
                state[called] -= self.space.restrict(view_of(self.hierarchy, callee), state[called])
        allowed = child != FORBIDDEN
        keys = (state * (self.actions + len(self.funnels)) + child) * 2 + exits
        block["entry"][allowed] = first_entry + np.unique(keys[allowed], return_inverse=True)[1]
        return block

    def _leaves(self, job: int, action: int, states: Ints) -> Ints:
        """Leaf irrelevance. Jobs that see all that an action declares share its rewards."""
        declared, seen = self.hierarchy.action_views[action], view_of(self.hierarchy, job)
        view = tuple(place for place in declared if place in seen)
        key = (action, view, NONE if view == declared else int(self.hierarchy.subtask_of[job]))
        if key not in self.first_leaf:
            self.first_leaf[key] = self.leaves
            self.leaves += len(self.embed(view))
        leaves: Ints = self.first_leaf[key] + self.space.project(view, states)
        return leaves
