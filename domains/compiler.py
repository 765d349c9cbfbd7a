"""Check a user's subtasks and tabulate their conditions into a `Hierarchy`."""

import dataclasses
import graphlib
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from domains.arrays import Bools, Ints
from domains.errors import DomainError
from domains.hierarchy import FORBIDDEN, Hierarchy, Node
from domains.space import StateSpace, View
from domains.subtask import Call, Child, Subtask
from domains.table import blame

MAX_DEPTH = 16
MAX_CHOICES = 200_000_000  # jobs x states x slots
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
    shape = (nodes[-1].jobs.stop, len(space), max(map(len, slots.values())))
    if shape[0] * shape[1] * shape[2] > MAX_CHOICES or shape[0] + len(actions) > MAX_CODES:
        raise DomainError(
            f"the hierarchy has {shape[0]:,} subtasks and arguments, with up to {shape[2]} "
            f"children, over {shape[1]:,} states; the limits are {MAX_CODES:,} subtasks, "
            f"arguments and actions, and {MAX_CHOICES:,} combinations"
        )
    hierarchy = Hierarchy(
        space,
        actions,
        tuple(action_views.values()),
        nodes,
        done=np.zeros(shape[:2], np.bool_),
        child=np.full(shape, FORBIDDEN, np.int16),
        exits=np.zeros(shape, np.bool_),
        discount=float(discount),
        step_limit=step_limit,
    )
    if max(hierarchy.levels) >= MAX_DEPTH:
        raise DomainError(f"the hierarchy is more than {MAX_DEPTH} subtasks deep")
    first_job = {subtask: node.first_job for subtask, node in zip(slots, nodes, strict=True)}
    for subtask in reversed(slots):
        for offset in range(len(subtask.arguments or [None])):
            _Job(hierarchy, subtask, offset, first_job).tabulate(slots[subtask])
    # No caller can tell the root of a variable that some condition reads, so it has to see it.
    view = tuple(sorted({*nodes[0].view, *hierarchy.reads[0]}))
    top = dataclasses.replace(nodes[0], view=view)
    return dataclasses.replace(hierarchy, subtasks=(top, *nodes[1:]))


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


class _Job:
    """Fills in one job's rows of a hierarchy whose callees are already filled in."""

    def __init__(
        self, hierarchy: Hierarchy, subtask: Subtask, offset: int, first_job: dict[Subtask, int]
    ) -> None:
        self.hierarchy = hierarchy
        self.first_job = first_job
        self.until = subtask.until
        self.index = first_job[subtask] + offset
        self.name = hierarchy.job_name(self.index)
        self.argument = (subtask.arguments[offset],) if subtask.arguments else ()

    def tabulate(self, slots: list[Child]) -> None:
        hierarchy, job = self.hierarchy, self.index
        if self.until is not None:
            hierarchy.done[job] = self._holds(self.until, np.arange(len(hierarchy.space)), "until")
        for slot, child in enumerate(slots):
            states = np.flatnonzero(~hierarchy.done[job])
            if child.when is not None:
                states = states[self._holds(child.when, states, f"when of {_label(child)}")]
            if isinstance(child.what, Call):
                callees = self._bind(child.what, states)
                can_start = (hierarchy.child[callees, states] != FORBIDDEN).any(axis=1)
                states = states[can_start]
                hierarchy.child[job, states, slot] = len(hierarchy.actions) + callees[can_start]
            else:
                hierarchy.child[job, states, slot] = hierarchy.actions.index(str(child.what))
            if child.exits is not None:
                exits = self._holds(child.exits, states, f"exits of {_label(child)}")
                hierarchy.exits[job, states, slot] = exits

    def _bind(self, call: Call, states: Ints) -> Ints:
        """The job that a call starts in each of the states."""
        callee, bound = call.subtask, call.argument
        values: Sequence[Hashable] = callee.arguments or [None]
        jobs = {value: self.first_job[callee] + offset for offset, value in enumerate(values)}

        def job_for(*state_and_argument: Any) -> int:
            value = bound(*state_and_argument) if callable(bound) else bound
            if value not in jobs:
                raise DomainError(f"{value!r} is not one of the arguments of {callee.name}")
            return jobs[value]

        asked = states if callable(bound) else states[:1]
        found = np.array(self._apply(job_for, asked, f"call of {callee.name}", int), np.int32)
        return np.broadcast_to(found, states.shape)

    def _holds(self, condition: Callable[..., Any], states: Ints, role: str) -> Bools:
        return np.array(self._apply(condition, states, role, bool), np.bool_)

    def _apply(
        self, function: Callable[..., Any], states: Ints, role: str, kind: type
    ) -> list[Any]:
        every_state, argument = self.hierarchy.space.states, self.argument
        results: list[Any] = []
        try:
            for state in states.tolist():
                results.append(kind(function(every_state[state], *argument)))
        except Exception as error:
            where = self.hierarchy.space.describe(states[len(results)])
            raise blame(f"in {self.name}, the {role} failed at ({where})", error) from error
        return results
