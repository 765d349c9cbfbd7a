"""The arrays that describe every context of a hierarchy, and how they are built.

A *row* is a position of a context, numbered across all subtasks. A *quote* is a row of some child
at which a subtask can open a contract.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Ints, Records
from domains.hierarchy import FORBIDDEN
from economy.protocol.messages import ACT, CALL, CHOICE, LEAVE, NOWHERE
from economy.protocol.positions import NO_ACTION, Positions

MAX_CHOICES = 80_000_000  # rows x slots

SUBTASK = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("seen", "width", "slots"),  # how many view states, positions and slots
            *("first_context", "contexts", "first_row", "first_choice"),
            *("first_quote", "quotes", "first_extra", "extras"),
        )
    ]
)
CONTEXT = np.dtype(
    [
        ("unseen", np.int64),  # a state with the values of the variables that the job cannot see
        *(
            (name, np.int32)
            for name in (
                *("subtask", "job", "first_row"),
                *("first_exit", "exits"),  # into `exit_rows`, with END last
                "caller",  # a context; NOWHERE for the root and for a shared context
                "index",  # among its subtask's contexts
                "plain",  # the same, counting as one those that differ only in their schedules
                "leaving",  # whether the caller exits when this returns
            )
        ),
    ],
    align=True,
)


class Layout(NamedTuple):
    subtasks: Records
    contexts: Records
    choices: Records  # by row and slot
    callee_context: Ints  # by quote
    callee_row: Ints
    is_exit: Bools  # by row
    origin: Ints  # by row: the caller's row to which an exit returns, or NOWHERE
    exit_rows: Ints
    extras: Ints  # the codes of the extra positions, by subtask
    projections: Ints  # by subtask
    nodes: Ints  # this and the next are from the hierarchy's `Conditions`
    done: Ints
    actions: int


class _Calls(NamedTuple):
    """The choices of one subtask that call another."""

    caller: int
    choices: Ints  # indices into the caller's flattened choices
    states: Ints
    keys: Ints


class LayoutBuilder:
    """Lays out one subtask after another, each from the calls that those above it make."""

    def __init__(self, positions: Positions, shared: Bools, max_rows: int = MAX_CHOICES) -> None:
        self.positions, self.shared, self.max_rows = positions, shared, max_rows
        self.hierarchy = hierarchy = positions.hierarchy
        self.key_shape = (MAX_CHOICES // 8, hierarchy.jobs, len(hierarchy.space), 2)
        self.spans = np.zeros(len(hierarchy.subtasks), SUBTASK)
        self.calls: list[list[_Calls]] = [[] for _ in hierarchy.subtasks]
        self.contexts = np.zeros(0, CONTEXT)
        self.choices: list[Records] = []
        self.is_exit: list[Bools] = []
        self.origin: list[Ints] = []
        self.rows = 0

    def build(self) -> Layout | None:
        """The layout, or None if it is too large."""
        for subtask, node in enumerate(self.hierarchy.subtasks):
            asked = [calls.keys for calls in self.calls[subtask]] or [np.zeros(1, np.int64)]
            keys = np.unique(np.concatenate(asked))
            rows = len(keys) * self.positions.width(subtask)
            choices = rows * len(node.slots) + sum(each.size for each in self.choices)
            if self.rows + rows > self.max_rows or choices > MAX_CHOICES:
                return None
            contexts = self._add_contexts(subtask, keys)
            for calls in self.calls[subtask]:
                first_rows = contexts["first_row"][np.searchsorted(keys, calls.keys)]
                entries = first_rows + self.positions.seen(subtask, calls.states)
                self.choices[calls.caller].reshape(-1)["target"][calls.choices] = entries
            self._add_choices(subtask, contexts)
            self._add_exits(subtask, contexts)
            self.rows += rows
        return self._finish()

    def _read(self, subtask: int, unseen: Ints) -> Ints:
        """The part of the unseen on which the subtask's choices depend."""
        return self.hierarchy.space.restrict(self.hierarchy.reads[subtask], unseen)

    def _add_contexts(self, subtask: int, keys: Ints) -> Records:
        contexts = np.zeros(len(keys), CONTEXT)
        callers, jobs, unseen, leaving = np.unravel_index(keys, self.key_shape)
        kinds = jobs * len(self.hierarchy.space) + self._read(subtask, unseen)
        contexts["subtask"], contexts["job"], contexts["caller"] = subtask, jobs, callers - 1
        contexts["unseen"], contexts["leaving"] = unseen, leaving
        contexts["index"] = np.arange(len(keys))
        contexts["plain"] = np.unique(kinds, return_inverse=True)[1]
        contexts["first_row"] = self.rows + contexts["index"] * self.positions.width(subtask)
        span = self.spans[subtask]
        span["first_context"], span["contexts"] = len(self.contexts), len(keys)
        span["first_row"], span["width"] = self.rows, self.positions.width(subtask)
        span["seen"] = len(self.positions.embed[subtask])
        span["slots"] = len(self.hierarchy.subtasks[subtask].slots)
        self.contexts = np.concatenate([self.contexts, contexts])
        return contexts

    def _add_choices(self, subtask: int, contexts: Records) -> None:
        hierarchy, positions, span = self.hierarchy, self.positions, self.spans[subtask]
        choices = np.zeros((len(contexts), span["width"], span["slots"]), CHOICE)
        choices["resume"] = NOWHERE
        self.choices.append(choices)
        places = positions.places(subtask)
        handed_up = np.flatnonzero((places.action != NO_ACTION) & ~places.leaving)
        choices["kind"][:, handed_up, 0] = ACT
        choices["target"][:, handed_up, 0] = places.action[handed_up]

        every_state = contexts["unseen"][:, None] + positions.embed[subtask]
        children = hierarchy.child(contexts["job"][:, None], every_state)
        context, seen, slot = np.nonzero(children != FORBIDDEN)
        where = np.asarray(np.ravel_multi_index((context, seen, slot), choices.shape))
        child, states = children[context, seen, slot], every_state[context, seen]
        leaving = hierarchy.exits(contexts["job"][:, None], every_state)[context, seen, slot]
        job = child.astype(np.int64) - len(hierarchy.actions)
        flat = choices.reshape(-1)
        flat["kind"][where] = np.where(job >= 0, CALL, np.where(leaving, LEAVE, ACT))
        flat["target"][where] = child
        out = leaving & (job < 0)
        flat["target"][where[out]] = positions.locate(subtask, states[out], child[out], True)
        for callee in hierarchy.subtasks[subtask].callees:
            at = (job >= 0) & (hierarchy.subtask_of[np.maximum(job, 0)] == callee)
            callers = span["first_context"] + context[at]
            self._add_calls(subtask, callee, where[at], callers, job[at], states[at], leaving[at])

    def _add_calls(
        self,
        subtask: int,
        callee: int,
        choices: Ints,
        callers: Ints,
        jobs: Ints,
        states: Ints,
        leaving: Bools,
    ) -> None:
        positions, shared = self.positions, self.shared[jobs]
        unseen = positions.hidden(callee, states)
        for job in np.unique(jobs[shared]):
            at, end = jobs == job, positions.decode(positions.exits[job])
            returns = unseen[at] + positions.embed[callee][end.seen]
            resume = positions.locate(subtask, returns, end.action, leaving[at])
            self.choices[subtask].reshape(-1)["resume"][choices[at]] = resume
        key = (
            np.where(shared, 0, callers + 1),
            jobs,
            np.where(shared, self._read(callee, unseen), unseen),
            leaving & ~shared,
        )
        keys = np.ravel_multi_index(key, self.key_shape)
        self.calls[callee].append(_Calls(subtask, choices, states, keys))

    def _add_exits(self, subtask: int, contexts: Records) -> None:
        positions, span = self.positions, self.spans[subtask]
        places, embed = positions.places(subtask), positions.embed[subtask]
        states = contexts["unseen"][:, None] + embed[places.seen]
        is_exit = np.ones((len(contexts), span["width"]), np.bool_)
        is_exit[:, :-1] = self.hierarchy.done(contexts["job"][:, None], states)
        for job in np.unique(contexts["job"]):
            leaves = np.isin(positions.extra[subtask], positions.exits[job])
            is_exit[contexts["job"] == job, span["seen"] : -1] = leaves
        origin = np.full(is_exit.shape, NOWHERE, np.int32)
        callers = self.contexts[contexts["caller"]]
        for calls in self.calls[subtask]:
            called = (contexts["caller"] != NOWHERE) & (callers["subtask"] == calls.caller)
            context, end = np.nonzero(is_exit[:, :-1] & called[:, None])
            leaving = contexts["leaving"][context] == 1
            back = positions.locate(calls.caller, states[context, end], places.action[end], leaving)
            origin[context, end] = callers["first_row"][context] + back
            origin[called, -1] = callers["first_row"][called] + positions.width(calls.caller) - 1
        self.is_exit.append(is_exit.reshape(-1))
        self.origin.append(origin.reshape(-1))

    def _finish(self) -> Layout:
        callee_rows = []
        for choices in self.choices:
            calls = choices["kind"] == CALL
            rows, choices["target"][calls] = np.unique(
                choices["target"][calls], return_inverse=True
            )
            callee_rows.append(rows)
        extras = [self.positions.extra[subtask] for subtask in range(len(self.spans))]
        spans, contexts = self.spans, self.contexts
        spans["quotes"], spans["extras"] = list(map(len, callee_rows)), list(map(len, extras))
        spans["first_quote"], spans["first_extra"] = (
            _firsts(spans["quotes"]),
            _firsts(spans["extras"]),
        )
        spans["first_choice"] = _firsts(np.array([choices.size for choices in self.choices]))
        is_exit, callee_row = np.concatenate(self.is_exit), np.concatenate(callee_rows)
        exit_rows = np.flatnonzero(is_exit).astype(np.int32)
        contexts["first_exit"] = np.searchsorted(exit_rows, contexts["first_row"])
        contexts["exits"] = np.diff(contexts["first_exit"], append=len(exit_rows))
        callee_context = np.searchsorted(contexts["first_row"], callee_row, side="right") - 1
        return Layout(
            subtasks=spans,
            contexts=contexts,
            choices=np.concatenate([each.reshape(-1) for each in self.choices], dtype=CHOICE),
            callee_context=callee_context.astype(np.int32),
            callee_row=callee_row,
            is_exit=is_exit,
            origin=np.concatenate(self.origin),
            exit_rows=exit_rows,
            extras=np.concatenate(extras),
            projections=self.hierarchy.projections(),
            nodes=self.hierarchy.conditions.nodes,
            done=self.hierarchy.conditions.done,
            actions=len(self.hierarchy.actions),
        )


def _firsts(counts: Ints) -> Ints:
    return np.cumsum(counts) - counts
