"""Where each subtask can be in control, and by which exits each job can leave.

In a small task that is taken to be every state of every view. In a large one it follows from what
the world has *met*: the starts, and the effects that actions have been seen to have. A subtask is
then in control only where it is called, where a child returns, and where such an effect leads.
Nothing here reads the dynamics.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from domains.arrays import Bools, Ints
from domains.errors import TooLarge
from domains.hierarchy import Hierarchy
from domains.lookup import evaluate_all
from domains.space import MAX_LISTED
from economy.protocol.codes import NO_ACTION, decode, encode

SMALL_VIEW = 2**16  # of the root; up to this, all of every view is taken
MAX_CHOICES = 100_000_000  # positions x slots x contexts, over all subtasks
ANY = -1


class Met(NamedTuple):
    starts: Ints
    # By effect: a subtask, one of its actions, and what that has added to each variable.
    effects: Ints
    where: Ints  # by effect and variable: its value each time, or ANY if it has had several
    endings: Ints  # the jobs inside which an episode has ended

    @classmethod
    def at_first(cls, hierarchy: Hierarchy, starts: Ints) -> Met:
        variables = len(hierarchy.space.sizes)
        effects, where = (
            np.zeros((0, columns), np.int64) for columns in (2 + variables, variables)
        )
        return cls(np.array(starts, np.int64), effects, where, np.zeros(0, np.int64))


def choices_in(
    hierarchy: Hierarchy, subtask: int, jobs: ArrayLike, states: Ints
) -> tuple[Ints, Bools]:
    """The child in each of the subtask's slots, and whether it exits."""
    nodes, _, child, exits = hierarchy.conditions
    slots = len(hierarchy.subtasks[subtask].slots)
    return (
        evaluate_all(nodes, child[:, :slots], jobs, states, np.int16),
        evaluate_all(nodes, exits[:, :slots], jobs, states, np.int16) > 0,
    )


def too_wide(hierarchy: Hierarchy, subtask: int, what: str) -> TooLarge:
    name = hierarchy.subtasks[subtask].name
    return TooLarge(
        f"{name} {what}, which takes the market past its limit of {MAX_CHOICES:,} choices: narrow "
        f"what {name} sees, give it fewer children, or give its children fewer exits"
    )


class _Set:
    """Integers, in the order in which they were found."""

    def __init__(self) -> None:
        self._found = self._ascending = np.zeros(0, np.int64)
        self._added: list[Ints] = []

    def add(self, numbers: Ints) -> None:
        if numbers.size:
            self._added.append(numbers.ravel())

    def found(self) -> Ints:
        if self._added:
            added, self._added = np.sort(np.concatenate(self._added)), []
            places = np.searchsorted(self._ascending, added)
            is_new = places == np.searchsorted(self._ascending, added, side="right")
            is_new[1:] &= added[1:] != added[:-1]
            self._ascending = np.insert(self._ascending, places[is_new], added[is_new])
            self._found = np.concatenate([self._found, added[is_new]])
        return self._found

    def ascending(self) -> Ints:
        self.found()
        return self._ascending


class Reach:
    def __init__(self, hierarchy: Hierarchy, met: Met | None) -> None:
        """With nothing `met`, all of every view is taken."""
        self.hierarchy, self.space = hierarchy, hierarchy.space
        self.actions = len(hierarchy.actions)
        nodes, sizes = hierarchy.subtasks, [self.space.size(n.view) for n in hierarchy.subtasks]
        if sizes[0] * (2 * self.actions + 2) >= 2**63:
            raise too_wide(hierarchy, 0, f"sees {sizes[0]:,} states")
        self.met = met = None if sizes[0] <= SMALL_VIEW else met
        # A subtask that calls none moves by many small effects, and most of its view is in reach.
        self.is_whole = [
            met is None or (not node.callees and size <= MAX_LISTED)
            for node, size in zip(nodes, sizes, strict=True)
        ]
        self.plain, self.extra = [_Set() for _ in nodes], [_Set() for _ in nodes]
        self.exits = [_Set() for _ in range(hierarchy.jobs)]
        self._unseen = [_Set() for _ in range(hierarchy.jobs)]  # as far as its conditions read it
        # By job, and by callee and whether the job is leaving: what the callee cannot see.
        self._calls = [defaultdict[tuple[int, bool], _Set](_Set) for _ in range(hierarchy.jobs)]
        self._paired: dict[tuple[_Set, _Set], tuple[int, int]] = {}
        self._children, self._choices = cache(hierarchy.children), 0
        self._seed(sizes)
        while sum(map(self._extend, range(hierarchy.jobs))):
            pass

    def _seed(self, sizes: list[int]) -> None:
        for subtask, node in enumerate(self.hierarchy.subtasks):
            read = tuple(set(self.hierarchy.reads[subtask]) - set(node.view))
            if self.is_whole[subtask]:
                combinations = sizes[subtask] * (1 if self.met else self.space.size(read))
                if combinations * len(node.slots) > MAX_CHOICES:
                    raise too_wide(self.hierarchy, subtask, f"tells {combinations:,} states apart")
                self.plain[subtask].add(np.arange(sizes[subtask]))
            for job in node.jobs if self.met is None or subtask == 0 else ():
                self._unseen[job].add(self.space.embed(tuple(sorted(read))))
        if self.met is not None:
            self._arrive(0, self.hierarchy.seen(0, self.met.starts))

    def _extend(self, job: int) -> int:
        """Follow all that is new to the job by one move, and count the blocks of that."""
        subtask, blocks = int(self.hierarchy.subtask_of[job]), 0
        for unseen, seen in self._new_pairs(self._unseen[job], self.plain[subtask]):
            self._count(subtask, len(unseen) * len(seen))
            states = unseen[:, None] + self.hierarchy.showing(subtask, seen)
            self._choose(subtask, job, states.ravel())
            blocks += 1
        for (callee, leaving), calls in self._calls[job].items():
            for unseen, exits in self._new_pairs(calls, self.exits[callee]):
                self._return(subtask, job, callee, leaving, unseen, exits)
                blocks += 1
        return blocks

    def _new_pairs(self, left: _Set, right: _Set) -> Iterator[tuple[Ints, Ints]]:
        """Blocks whose products hold every pair that has not been given before."""
        rows, columns = self._paired.get((left, right), (0, 0))
        lefts, rights = left.found(), right.found()
        self._paired[left, right] = len(lefts), len(rights)
        blocks = (lefts[rows:], rights), (lefts[:rows], rights[columns:])
        return (block for block in blocks if all(map(len, block)))

    def _choose(self, subtask: int, job: int, states: Ints) -> None:
        hierarchy, seen = self.hierarchy, self.hierarchy.seen(subtask, states)
        self.exits[job].add(encode(seen[hierarchy.done(job, states)], NO_ACTION, 1, self.actions))
        children, exits = (each.T for each in choices_in(hierarchy, subtask, job, states))
        for slot in range(len(hierarchy.subtasks[subtask].slots)):
            for child in self._children(job, slot):
                at = np.flatnonzero(children[slot] == child)
                for leaving in (False, True):
                    if not len(chosen := at[exits[slot, at] == leaving]):
                        continue
                    if child >= self.actions:
                        self._call(subtask, job, child - self.actions, leaving, states[chosen])
                    elif leaving:
                        self._leave(subtask, job, encode(seen[chosen], child, 1, self.actions))
                    else:
                        self._act(subtask, child, seen[chosen])

    def _call(self, subtask: int, job: int, callee: int, leaving: bool, states: Ints) -> None:
        hierarchy, called = self.hierarchy, int(self.hierarchy.subtask_of[callee])
        unseen = hierarchy.unseen(called, states)
        self._unseen[callee].add(self.space.restrict(hierarchy.reads[called], unseen))
        self._arrive(called, hierarchy.seen(called, states))
        self._calls[job][callee, leaving].add(
            self.space.restrict(hierarchy.subtasks[subtask].view, unseen)
        )

    def _return(
        self, subtask: int, job: int, callee: int, leaving: bool, unseen: Ints, exits: Ints
    ) -> None:
        if (count := len(unseen) * len(exits)) > MAX_CHOICES:
            raise too_wide(self.hierarchy, subtask, f"can get control back in {count:,} states")
        hierarchy, ends = self.hierarchy, decode(exits, self.actions)
        states = unseen[:, None] + hierarchy.showing(int(hierarchy.subtask_of[callee]), ends.seen)
        seen = hierarchy.seen(subtask, states)
        if leaving:
            self._leave(subtask, job, encode(seen, ends.action, 1, self.actions))
            return
        for action in np.unique(ends.action).tolist():
            own = seen[:, ends.action == action].ravel()
            self._arrive(subtask, own)  # an action in hand may change nothing
            if action != NO_ACTION:
                self.extra[subtask].add(encode(own, action, 0, self.actions))
                self._act(subtask, action, own)

    def _leave(self, subtask: int, job: int, codes: Ints) -> None:
        self.extra[subtask].add(codes)
        self.exits[job].add(codes)

    def _act(self, subtask: int, action: int, seen: Ints) -> None:
        if self.met is None or self.is_whole[subtask]:
            return
        effects, sizes = self.met.effects, self.space.sizes
        is_own = (effects[:, 0] == subtask) & (effects[:, 1] == action)
        weights = self.space.weights(self.hierarchy.subtasks[subtask].view)
        for changes, where in zip(effects[is_own, 2:], self.met.where[is_own], strict=True):
            before = seen
            for place in np.flatnonzero((changes != 0) | (where != ANY)):
                values = before // weights[place] % sizes[place]
                fits = (values + changes[place] >= 0) & (values + changes[place] < sizes[place])
                before = before[fits if where[place] == ANY else values == where[place]]
            self._arrive(subtask, before + changes @ weights)

    def _arrive(self, subtask: int, seen: Ints) -> None:
        if not self.is_whole[subtask]:
            self.plain[subtask].add(seen)

    def _count(self, subtask: int, positions: int) -> None:
        self._choices += positions * len(self.hierarchy.subtasks[subtask].slots)
        if self._choices > MAX_CHOICES:
            count = len(self.plain[subtask].found())
            raise too_wide(
                self.hierarchy, subtask, f"can be in control in over {count - 1:,} states"
            )
