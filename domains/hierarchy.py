"""A hierarchy as plain arrays: the one form that the world, the solvers and all learners share.

A *job* is a subtask with its argument bound, and job 0 is the root. The job in control picks one
of its *slots*, which `child` turns into an action or another job. Control moves by these rules:

1. After an action, only the predicate of the job in control is tested. When a job returns, its
   caller's is.
2. A job that picks a slot marked in `exits` returns as soon as that slot is done. If the slot is an
   action, the job returns *before* taking it. The action is handed up past every caller that is
   itself exiting, and the first that is not takes it.
3. The episode ends when the domain says so, or when the root's predicate holds.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from domains.arrays import Bools, Ints
from domains.space import StateSpace, View

FORBIDDEN = -1


@dataclass(frozen=True)
class Node:
    """One subtask of a hierarchy."""

    name: str
    view: View
    slots: tuple[str, ...]  # a label for each
    arguments: tuple[str, ...]  # a label for each; empty if it takes none
    callees: tuple[int, ...]  # the subtasks among its children
    first_job: int

    @property
    def jobs(self) -> range:
        return range(self.first_job, self.first_job + max(1, len(self.arguments)))


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """All that a learner may know of a domain in advance.

    Attributes:
        action_views: For each action, the variables that it reads or changes.
        subtasks: The root first, and every caller before its callees.
        done: (jobs, states). Whether the job's predicate holds.
        child: (jobs, states, slots). An action, `len(actions)` plus a job, or FORBIDDEN. A job has
            no choices where it is done, and cannot be called where it has none.
        exits: (jobs, states, slots). Whether choosing the slot there ends the job.
    """

    space: StateSpace
    actions: tuple[str, ...]
    action_views: tuple[View, ...]
    subtasks: tuple[Node, ...]
    done: Bools
    child: Ints
    exits: Bools
    discount: float
    step_limit: int | None

    @cached_property
    def subtask_of(self) -> Ints:
        """The subtask of each job."""
        counts = [len(node.jobs) for node in self.subtasks]
        return np.repeat(np.arange(len(counts), dtype=np.int32), counts)

    @cached_property
    def views(self) -> Ints:
        """(subtasks, states). The index of what each subtask sees of each state."""
        return np.stack([self.space.project(node.view) for node in self.subtasks])

    @cached_property
    def levels(self) -> tuple[int, ...]:
        """For each subtask, the length of the longest chain of calls from the root to it."""
        levels = [0] * len(self.subtasks)
        for caller, node in enumerate(self.subtasks):
            for callee in node.callees:
                levels[callee] = max(levels[callee], levels[caller] + 1)
        return tuple(levels)

    @cached_property
    def reads(self) -> tuple[View, ...]:
        """For each subtask, the variables that its conditions or its descendants' depend on."""
        reads: list[set[int]] = [set() for _ in self.subtasks]
        for index, node in reversed(list(enumerate(self.subtasks))):
            reads[index].update(*(reads[callee] for callee in node.callees))
            for table in (self.done, self.child, self.exits):
                grid = table[node.jobs].reshape(len(node.jobs), *self.space.sizes, -1)
                reads[index].update(
                    place
                    for place in self.space.whole
                    if (grid != grid.take([0], axis=place + 1)).any()
                )
        return tuple(tuple(sorted(places)) for places in reads)

    def job_name(self, job: int) -> str:
        node = self.subtasks[self.subtask_of[job]]
        return (
            f"{node.name}({node.arguments[job - node.first_job]})" if node.arguments else node.name
        )

    def flattened(self) -> Hierarchy:
        """The same domain under a root that sees everything and may take any action."""
        root = Node(self.subtasks[0].name, self.space.whole, self.actions, (), (), 0)
        done = self.done[:1]
        child = np.where(done[..., None], FORBIDDEN, np.arange(len(self.actions))).astype(np.int16)
        exits = np.zeros(child.shape, np.bool_)
        return replace(self, subtasks=(root,), done=done, child=child, exits=exits)
