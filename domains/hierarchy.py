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

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from domains.arrays import Bools, Ints
from domains.diagrams import Diagram, Diagrams, states_where, values_in, variables_in
from domains.effector_table import EffectorTable
from domains.machine_table import MachineTable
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

    def job_name(self, job: int) -> str:
        if not self.arguments:
            return self.name
        return f"{self.name}({self.arguments[job - self.first_job]})"


class Conditions(NamedTuple):
    """What a hierarchy's conditions decide, as packed diagrams for `domains.lookup.evaluate`.

    Attributes:
        done: (jobs,). Whether the job's predicate holds.
        child: (jobs, slots). An action, `len(actions)` plus a job, or FORBIDDEN. A job has no
            choices where it is done, and cannot be called where it has none.
        exits: (jobs, slots). Whether the slot is allowed, and choosing it ends the job.
    """

    nodes: Ints
    done: Ints
    child: Ints
    exits: Ints

    @classmethod
    def of(
        cls,
        diagrams: Diagrams,
        done: Sequence[Diagram],
        child: Sequence[Diagram],
        exits: Sequence[Diagram],
    ) -> Self:
        """The last two go by job and then by slot, with as many slots for each job."""
        nodes, roots = diagrams.packed([*done, *child, *exits])
        return cls(nodes, roots[: len(done)], *roots[len(done) :].reshape(2, len(done), -1))

    @classmethod
    def of_tables(cls, space: StateSpace, done: Bools, child: Ints, exits: Bools) -> Self:
        """From arrays by job, state and slot."""
        diagrams, codes = Diagrams(space), range(FORBIDDEN, int(child.max(initial=1)) + 1)
        by_slot = [each.transpose(0, 2, 1).reshape(-1, len(space)) for each in (child, exits)]
        parts = (diagrams.of_tables(each - FORBIDDEN, codes) for each in (done, *by_slot))
        return cls.of(diagrams, *parts)


class Feature(NamedTuple):
    """A known function of the state, such as what lies ahead. An action that reads it depends on
    the variables that it does not declare here through that alone."""

    values: Ints  # by state
    is_read: Bools  # by action
    declares: Bools  # (actions, variables)
    shifts: Bools  # likewise: those that it only adds to, whatever their values


class Payments(NamedTuple):
    """The indirect subsidies that subtasks declare, with an element for each."""

    payer: Ints
    payee: Ints
    variable: Ints


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """All that a learner may know of a domain in advance.

    Attributes:
        action_views: For each action, the variables that it reads or changes.
        subtasks: The root first, and every caller before its callees.
    """

    space: StateSpace
    actions: tuple[str, ...]
    action_views: tuple[View, ...]
    subtasks: tuple[Node, ...]
    conditions: Conditions
    discount: float
    step_limit: int | None
    machine: MachineTable | None = None
    feature: Feature | None = None
    effectors: EffectorTable | None = None
    indirect: Payments | None = None

    @cached_property
    def subtask_of(self) -> Ints:
        """The subtask of each job."""
        counts = [len(node.jobs) for node in self.subtasks]
        return np.repeat(np.arange(len(counts), dtype=np.int32), counts)

    @property
    def jobs(self) -> int:
        return self.subtasks[-1].jobs.stop

    def done(self, jobs: ArrayLike, states: ArrayLike) -> Bools:
        """Whether each job is done in each state, after broadcasting."""
        return self._evaluated(self.conditions.done, jobs, states) > 0

    def child(self, jobs: ArrayLike, states: ArrayLike) -> Ints:
        """Likewise, with a last axis for the slots."""
        return self._evaluated(self.conditions.child, jobs, states)

    def exits(self, jobs: ArrayLike, states: ArrayLike) -> Bools:
        return self._evaluated(self.conditions.exits, jobs, states) > 0

    def _evaluated(self, roots: Ints, jobs: ArrayLike, states: ArrayLike) -> NDArray[Any]:
        from domains.lookup import evaluate_all  # reading a ledger must not load numba

        return evaluate_all(self.conditions.nodes, roots, jobs, states, np.int16)

    def children(self, job: int, slot: int | slice = slice(None)) -> list[int]:
        """All that the job may choose anywhere, or that one of its slots may hold."""
        values = values_in(self.conditions.nodes, self.conditions.child[job, slot])
        return [child for child in values if child != FORBIDDEN]

    def offers(self, job: int) -> list[tuple[int, bool]]:
        """The same, each with whether it is chosen as an exit. Those that are not come first."""
        diagrams, (nodes, _, child, exits) = Diagrams(self.space), self.conditions
        found: set[tuple[bool, int]] = set()
        for roots in zip(child[job], exits[job], strict=True):
            held, is_exit = (diagrams.unpacked(nodes, root) for root in roots)
            for leaves, cases in [(False, (FORBIDDEN, held)), (True, (held, FORBIDDEN))]:
                part = diagrams.either(is_exit, *cases)
                found |= {(leaves, each) for each in values_in(*diagrams.packed([part]))}
        return [(each, leaves) for leaves, each in sorted(found) if each != FORBIDDEN]

    def where_done(self, job: int, view: View, given: int | None = None) -> Ints:
        """The states of the view in which the job may be done, as `states_where` lists them."""
        root = self.conditions.done[job]
        return states_where(self.space, self.conditions.nodes, root, view, given)

    def where_exits(self, job: int, slot: int, view: View, given: int | None = None) -> Ints:
        root = self.conditions.exits[job, slot]
        return states_where(self.space, self.conditions.nodes, root, view, given)

    def seen(self, subtask: int, states: Ints) -> Ints:
        """The index of what the subtask sees of each state."""
        return self.space.project(self.subtasks[subtask].view, states)

    def showing(self, subtask: int, seen: Ints) -> Ints:
        """The states that show the subtask these, and have 0 in every other variable."""
        return self.space.embed(self.subtasks[subtask].view, seen)

    def unseen(self, subtask: int, states: Ints) -> Ints:
        """The states with 0 in every variable that the subtask sees."""
        return states - self.space.restrict(self.subtasks[subtask].view, states)

    def projections(self, hidden: Container[int] = ()) -> Ints:
        """Onto each subtask's view, for `domains.lookup.project`."""
        space = self.space
        return space.projections(space.weights(node.view, hidden) for node in self.subtasks)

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
            for roots in self.conditions[1:]:
                reads[index] |= variables_in(self.conditions.nodes, roots[node.jobs])
        return tuple(tuple(sorted(places)) for places in reads)

    def callers(self, subtask: int) -> set[int]:
        """All from which calls can lead to it."""
        found = {subtask}
        for index, node in reversed(list(enumerate(self.subtasks))):
            if not found.isdisjoint(node.callees):
                found.add(index)
        return found - {subtask}

    def job_name(self, job: int) -> str:
        return self.subtasks[int(self.subtask_of[job])].job_name(job)

    def over_actions(self) -> Hierarchy:
        """One with no subtasks. If it has none already, it keeps its conditions, which then say
        where each action is available."""
        return self.flattened() if self.jobs > 1 else self

    def flattened(self) -> Hierarchy:
        """The same domain under a root that sees everything and may take any action."""
        root = Node(self.subtasks[0].name, self.space.whole, self.actions, (), (), 0)
        diagrams, actions = Diagrams(self.space), range(len(self.actions))
        done = diagrams.unpacked(self.conditions.nodes, self.conditions.done[0])
        child = [diagrams.either(done, FORBIDDEN, action) for action in actions]
        conditions = Conditions.of(diagrams, [done], child, [False] * len(actions))
        return replace(self, subtasks=(root,), conditions=conditions, indirect=None)
