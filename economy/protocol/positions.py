"""The positions of a subtask that are not simply states of its view.

An exit is completed in two moves: the subtask reaches a *leaving* position, and the action that it
hands up is taken by a caller at a position where that is the only choice. Each is coded as one
integer, from the view state, the action in hand, and whether the subtask is leaving.
"""

from typing import Any, NamedTuple

import numpy as np

from domains.arrays import Bools, Ints, kernel
from domains.hierarchy import Hierarchy

NO_ACTION = -1


@kernel
def encode(seen: Any, action: Any, leaving: Any, actions: int) -> Any:
    return (seen * (actions + 1) + action + 1) * 2 + leaving


class Places(NamedTuple):
    """Decoded positions."""

    seen: Ints
    action: Ints
    leaving: Bools


class Positions:
    """The positions of every subtask of a hierarchy, and the exits of every job."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.hierarchy = hierarchy
        self.embed = [hierarchy.space.embed(node.view) for node in hierarchy.subtasks]
        self.extra: dict[int, Ints] = {}  # by subtask: the sorted codes of its extra positions
        self.exits: dict[int, Ints] = {}  # by job: its exits, all coded as leaving
        for subtask, node in reversed(list(enumerate(hierarchy.subtasks))):
            codes = [self._survey(subtask, job) for job in node.jobs]
            self.extra[subtask] = np.unique(np.concatenate(codes))

    def width(self, subtask: int) -> int:
        return len(self.embed[subtask]) + len(self.extra[subtask]) + 1

    def seen(self, subtask: int, states: Ints) -> Ints:
        """The index of what the subtask sees of each state."""
        return self.hierarchy.space.project(self.hierarchy.subtasks[subtask].view, states)

    def hidden(self, subtask: int, states: Ints) -> Ints:
        """The states with 0 in every variable that the subtask sees."""
        return states - self.hierarchy.space.restrict(self.hierarchy.subtasks[subtask].view, states)

    def code(self, subtask: int, states: Ints, action: Any, leaving: Any) -> Ints:
        seen = self.seen(subtask, states)
        return np.asarray(encode.py_func(seen, action, leaving, len(self.hierarchy.actions)))  # type: ignore[attr-defined]

    def decode(self, codes: Ints) -> Places:
        seen, action = np.divmod(codes // 2, len(self.hierarchy.actions) + 1)
        return Places(seen, action - 1, codes % 2 == 1)

    def places(self, subtask: int) -> Places:
        """Every position of a subtask but END."""
        plain = self.code(subtask, self.embed[subtask], NO_ACTION, False)
        return self.decode(np.concatenate([plain, self.extra[subtask]]))

    def locate(self, subtask: int, states: Ints, action: Any, leaving: Any) -> Ints:
        """The position of a subtask that gets control in these states with an action in hand."""
        extra = np.searchsorted(self.extra[subtask], self.code(subtask, states, action, leaving))
        is_plain = np.equal(action, NO_ACTION) & np.logical_not(leaving)
        plain = self.seen(subtask, states)
        return np.where(is_plain, plain, len(self.embed[subtask]) + extra)

    def _survey(self, subtask: int, job: int) -> Ints:
        """Record the job's exits, and return the extra positions that it can be at."""
        hierarchy, actions = self.hierarchy, len(self.hierarchy.actions)
        view = hierarchy.subtasks[subtask].view
        states = hierarchy.space.embed(tuple(sorted({*view, *hierarchy.reads[subtask]})))
        child, exits = hierarchy.child(job, states), hierarchy.exits(job, states)
        at, slots = np.nonzero(exits & (child < actions))
        found = [self.code(subtask, states[at], child[at, slots], True)]
        for callee_job in np.unique(child[child >= actions]) - actions:
            callee = hierarchy.subtask_of[callee_job]
            ends = self.decode(self.exits[callee_job])
            for leaving in (False, True):
                calls = (child == actions + callee_job) & (exits == leaving)
                unseen = np.unique(self.hidden(callee, states[calls.any(axis=1)]))
                is_extra = (ends.action != NO_ACTION) | leaving
                returns = unseen[:, None] + self.embed[callee][ends.seen[is_extra]]
                found.append(self.code(subtask, returns, ends.action[is_extra], leaving).ravel())
        codes = np.unique(np.concatenate(found))
        done = self.code(subtask, hierarchy.where_done(job, view), NO_ACTION, True)
        self.exits[job] = np.union1d(codes[codes % 2 == 1], done)
        return codes
