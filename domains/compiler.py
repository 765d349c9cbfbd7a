"""Check a user's subtasks and tabulate their conditions into a `Hierarchy`."""

import dataclasses
import graphlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from domains.conditions import diagram_of
from domains.diagrams import Diagram, Diagrams
from domains.errors import DomainError
from domains.hierarchy import FORBIDDEN, Conditions, Hierarchy, Node, Payments
from domains.space import State, StateSpace, View
from domains.subtask import Call, Child, Condition, Subtask

MAX_DEPTH = 16
MAX_CHOICES = 1_000_000  # jobs x slots
MAX_CODES = np.iinfo(np.int16).max  # actions + jobs


def compile_hierarchy(
    root: Subtask,
    space: StateSpace,
    action_views: Mapping[str, View],
    discount: float,
    step_limit: int | None,
) -> Hierarchy:
    actions = tuple(action_views)
    slots = _find_subtasks(root, actions)
    nodes = _nodes(slots, space)
    jobs, widest = nodes[-1].jobs.stop, max(map(len, slots.values()))
    if jobs * widest > MAX_CHOICES or jobs + len(actions) > MAX_CODES:
        raise DomainError(
            f"the hierarchy has {jobs:,} subtasks and arguments, with up to {widest:,} children; "
            f"the limits are {MAX_CODES:,} subtasks, arguments and actions, and {MAX_CHOICES:,} "
            "combinations"
        )
    conditions = _Tabulator(space, actions, slots, nodes).conditions(widest)
    views = tuple(action_views.values())
    hierarchy = Hierarchy(space, actions, views, nodes, conditions, float(discount), step_limit)
    if max(hierarchy.levels) >= MAX_DEPTH:
        raise DomainError(f"the hierarchy is more than {MAX_DEPTH} subtasks deep")
    # No caller can tell the root of a variable that some condition reads, so it has to see it.
    view = tuple(sorted({*nodes[0].view, *hierarchy.reads[0]}))
    top = dataclasses.replace(nodes[0], view=view)
    indirect = _payments(hierarchy, list(slots))
    return dataclasses.replace(hierarchy, subtasks=(top, *nodes[1:]), indirect=indirect)


def _payments(hierarchy: Hierarchy, subtasks: list[Subtask]) -> Payments | None:
    found: list[tuple[int, int, int]] = []
    for payer, subtask in enumerate(subtasks):
        if not isinstance(declared := subtask.pays_for or {}, Mapping):
            raise DomainError(f"the pays_for of {subtask.name} must map variables to subtasks")
        for name, other in declared.items():
            [place] = hierarchy.space.view([name], f"the pays_for of {subtask.name}")
            pays = f"{subtask.name} pays {getattr(other, 'name', repr(other))} for {name}"
            if not any(other is each for each in subtasks):
                raise DomainError(f"{pays}, but that is no Subtask of this hierarchy")
            payee = subtasks.index(other)
            if payer in {payee, *hierarchy.callers(payee)} or payee in hierarchy.callers(payer):
                raise DomainError(f"{pays}, but one must return before the other is called")
            if any(place not in hierarchy.subtasks[each].view for each in (payer, payee)):
                raise DomainError(f"{pays}, so both must see it")
            if any(place == earlier for *_, earlier in found):
                raise DomainError(f"{pays}, but only one subtask may pay for a variable")
            found.append((payer, payee, place))
    return Payments(*np.array(found).T.copy()) if found else None


def _find_subtasks(root: Subtask, actions: Sequence[str]) -> dict[Subtask, list[Child]]:
    """Every subtask with its slots, callers before callees."""
    slots: dict[Subtask, list[Child]] = {}
    callers: dict[Subtask, list[Subtask]] = {root: []}
    found = [root]
    for subtask in found:
        _check_subtask(subtask, [other.name for other in slots])
        slots[subtask] = list(_slots(subtask, actions))
        for callee in _callees(slots[subtask]):
            if callee not in callers:
                found.append(callee)
            callers.setdefault(callee, []).append(subtask)
    if root.arguments is not None or any(slot.exits for slot in slots[root]):
        raise DomainError(f"{root.name} is the root, so it can have neither arguments nor exits")
    try:
        return {each: slots[each] for each in graphlib.TopologicalSorter(callers).static_order()}
    except graphlib.CycleError as cycle:
        names = " -> ".join(subtask.name for subtask in cycle.args[1])
        raise DomainError(f"the hierarchy has a cycle: {names}") from None


def _check_subtask(subtask: Subtask, taken: list[str]) -> None:
    if not isinstance(subtask.name, str) or not subtask.name:
        raise DomainError(f"a subtask needs a name, not {subtask.name!r}")
    if subtask.name in taken:
        raise DomainError(f"two different subtasks are named {subtask.name}")
    if not isinstance(subtask.children, list | tuple) or not subtask.children:
        raise DomainError(f"{subtask.name} needs a list of children, not {subtask.children!r}")
    arguments = subtask.arguments
    if arguments is not None and not (
        isinstance(arguments, Sequence)
        and all(isinstance(argument, Hashable) for argument in arguments)
        and 0 < len(arguments) == len(set(arguments))
    ):
        raise DomainError(
            f"the arguments of {subtask.name} must be a list of distinct, hashable values"
        )


def _slots(subtask: Subtask, actions: Sequence[str]) -> Iterator[Child]:
    """The children, each wrapped in `Child` and holding an action or a `Call`."""
    for listed in subtask.children:
        child = listed if isinstance(listed, Child) else Child(listed)
        what = child.what
        if isinstance(what, Subtask):
            _check_subtask(what, taken=[])
            for argument in what.arguments or [None]:
                yield dataclasses.replace(child, what=Call(what, argument))
        elif isinstance(what, Call) and what.subtask.arguments is None:
            raise DomainError(f"{subtask.name} passes an argument that {what.subtask.name} lacks")
        elif isinstance(what, Call) or what in actions:
            yield child
        else:
            raise DomainError(
                f"{subtask.name} has the child {what!r}, which is neither a Subtask nor one of "
                f"the actions {', '.join(actions)}"
            )


def _callees(slots: list[Child]) -> list[Subtask]:
    return list(dict.fromkeys(slot.what.subtask for slot in slots if isinstance(slot.what, Call)))


def _nodes(slots: dict[Subtask, list[Child]], space: StateSpace) -> tuple[Node, ...]:
    views: dict[Subtask, set[int]] = {}
    for subtask in reversed(slots):
        own = space.view(subtask.sees, subtask.name)
        views[subtask] = set(own).union(*(views[callee] for callee in _callees(slots[subtask])))
    order = list(slots)
    nodes: list[Node] = []
    for subtask in order:
        nodes.append(
            Node(
                subtask.name,
                view=tuple(sorted(views[subtask])),
                slots=tuple(map(_label, slots[subtask])),
                arguments=tuple(map(str, subtask.arguments or ())),
                callees=tuple(map(order.index, _callees(slots[subtask]))),
                first_job=nodes[-1].jobs.stop if nodes else 0,
            )
        )
    return tuple(nodes)


def _label(slot: Child) -> str:
    if not isinstance(slot.what, Call):
        return str(slot.what)
    callee, argument = slot.what.subtask, slot.what.argument
    fixed = callee.arguments is not None and not callable(argument)
    return f"{callee.name}({argument})" if fixed else callee.name


class _Job(NamedTuple):
    name: str
    argument: tuple[Hashable, ...]  # what its conditions get besides the state


class _Tabulator:
    """Makes the diagrams of one job after another, callees first."""

    def __init__(
        self,
        space: StateSpace,
        actions: Sequence[str],
        slots: dict[Subtask, list[Child]],
        nodes: Sequence[Node],
    ) -> None:
        self.diagrams, self.actions, self.slots = Diagrams(space), actions, slots
        self.nodes = dict(zip(slots, nodes, strict=True))
        self.startable: dict[int, Diagram] = {}  # by job: its code where it can start

    def conditions(self, widest: int) -> Conditions:
        done, choices = {}, {}
        for subtask, node in reversed(self.nodes.items()):
            for offset, index in enumerate(node.jobs):
                job = _Job(node.job_name(index), tuple(subtask.arguments or ())[offset:][:1])
                done[index] = self._holds(job, subtask.until, "until", True) if subtask.until else 0
                goes_on = self.diagrams.either(done[index], False, True)
                own = [self._slot(job, child, goes_on) for child in self.slots[subtask]]
                choices[index] = own + [(FORBIDDEN, False)] * (widest - len(own))
                if index > 0:
                    self.startable[index] = self._startable(index, [child for child, _ in own])
        jobs = sorted(done)
        child, exits = zip(*(choice for job in jobs for choice in choices[job]), strict=True)
        return Conditions.of(self.diagrams, [done[job] for job in jobs], child, exits)

    def _slot(self, job: _Job, child: Child, offered: Diagram) -> tuple[Diagram, Diagram]:
        """What the slot holds, and whether it is an exit."""
        if child.when is not None:
            offered = self._holds(job, child.when, f"when of {_label(child)}", offered)
        if isinstance(child.what, Call):
            callees = self._callees(job, child.what, offered)
            held = self.diagrams.replaced(callees, lambda it: self.startable.get(it, FORBIDDEN))
        else:
            held = self.diagrams.either(offered, self.actions.index(str(child.what)), FORBIDDEN)
        if child.exits is None:
            return held, False
        return held, self._holds(job, child.exits, f"exits of {_label(child)}", self._allowed(held))

    def _callees(self, job: _Job, call: Call, offered: Diagram) -> Diagram:
        """The job that a call starts."""
        callee, bound = call.subtask, call.argument
        jobs = dict(zip(callee.arguments or [None], self.nodes[callee].jobs, strict=True))

        def job_for(state: State) -> int:
            value = bound(state, *job.argument) if callable(bound) else bound
            if value not in jobs:
                raise DomainError(f"{value!r} is not one of the arguments of {callee.name}")
            return jobs[value]

        if not callable(bound) and isinstance(bound, Hashable) and bound in jobs:
            return self.diagrams.either(offered, jobs[bound], FORBIDDEN)
        name = f"in {job.name}, the call of {callee.name}"
        return diagram_of(self.diagrams, job_for, name, offered, FORBIDDEN)

    def _holds(self, job: _Job, condition: Condition, role: str, needed: Diagram) -> Diagram:
        name = f"in {job.name}, the {role}"
        return diagram_of(self.diagrams, lambda s: bool(condition(s, *job.argument)), name, needed)

    def _startable(self, job: int, children: list[Diagram]) -> Diagram:
        code, startable = len(self.actions) + job, FORBIDDEN
        for allowed in dict.fromkeys(map(self._allowed, children)):
            startable = self.diagrams.either(allowed, code, startable)
        return startable

    def _allowed(self, child: Diagram) -> Diagram:
        return self.diagrams.replaced(child, lambda held: held != FORBIDDEN)
