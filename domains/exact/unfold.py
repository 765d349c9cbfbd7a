"""Lay out a job and all that it may call as one process.

Call stacks multiply with depth. But a call that can end in only one way is the same whoever makes
it, so it is solved once and *collapsed* into a single choice. That does not hold with a discount,
where the caller's prospects decide how much the time taken matters.

Where the table is not listed, only what can be reached from the starts is laid out. A job is then
solved over its *scope*: the variables that its conditions and its actions are found to use. No
declared view is trusted for this.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from domains.arrays import Floats, Ints, Records, helper, kernel
from domains.control import (
    EMPTY,
    NO_ACTION,
    ControlRules,
    child_at,
    is_done,
    pick,
    rules_for,
    unwind,
)
from domains.errors import DomainError, TooLarge
from domains.exact.budget import USUAL, Budget, Effort
from domains.exact.calls import ANY, Calls, CallTable, blank_rows, call_at
from domains.exact.process import (
    EXPANDED,
    NONE,
    NOWHERE,
    SEVERAL,
    STRETCH,
    Draft,
    Process,
    add_choice,
    add_move,
    add_outcomes,
    build,
    exit_by,
    next_node,
)
from domains.exact.reach import exits_reached
from domains.exact.solve import solve
from domains.hierarchy import FORBIDDEN, Hierarchy
from domains.memo import variables_used
from domains.pairs import number
from domains.space import View
from domains.table import ENDED, Table

FEW_STACKS = 32  # up to here, collapsing a listed table's calls takes longer than it saves
MAX_SCOPE = 1 << 18  # jobs x states of one subtask


class Scoped(NamedTuple):
    """A job's process from some states of a view, whose nodes come first."""

    job: int
    view: View
    states: Ints
    process: Process


class Unfolder:
    """Builds the processes of one hierarchy. No call is collapsed until it is told so.

    Attributes:
        states: Those in which the root is valued: all if the table is listed, else the starts.
    """

    def __init__(self, hierarchy: Hierarchy, table: Table, effort: Effort = USUAL) -> None:
        self.hierarchy, self.table, self.space = hierarchy, table, hierarchy.space
        self.rules, self.budget = rules_for(hierarchy), Budget.of(table, effort)
        self.calls = CallTable(self.space, hierarchy.jobs)
        self.states = np.arange(len(self.space)) if table.is_listed else table.starts.states
        self.callees_first = range(hierarchy.jobs - 1, 0, -1)
        self._scopes: dict[int, View | None] = {}  # by subtask

    def unfold(self, job: int, entries: Ints) -> Process:
        def explore(draft: Draft) -> None:
            _expand(draft, self.rules, self.table, self.calls.calls)

        discount = self.hierarchy.discount
        return build(self.rules, self.table, discount, job, entries, explore, self.budget)

    def scoped(self, job: int) -> Scoped | None:
        """The job's process from every state of its scope, if they are few. Callees come first."""
        if self.table.is_listed:
            return Scoped(job, self.space.whole, self.states, self.unfold(job, self.states))
        subtask = int(self.hierarchy.subtask_of[job])
        node = self.hierarchy.subtasks[subtask]
        known = [self._scopes.get(each, ()) for each in (subtask, *node.callees)]
        self._scopes[subtask] = None
        if None in known:
            return None
        used = set(self.hierarchy.reads[subtask]).union(*filter(None, known))
        while len(node.jobs) * self.space.size(view := tuple(sorted(used))) <= MAX_SCOPE:
            try:
                process = self.unfold(job, states := self.space.embed(view))
            except TooLarge:
                raise
            except DomainError:  # `step` need not cope with states that cannot be reached
                break
            acts = process.choices[process.choices["taker"] != NONE]
            used |= variables_used(self.table, acts["state"], acts["action"])
            if len(used) == len(view):
                self._scopes[subtask] = view
                return Scoped(job, view, states, process)
        return None

    def collapse(self, job: int, *, valued: bool = True) -> bool:
        """Collapse the calls of a job that have one exit at most, if it has a scope. Returns
        whether it has. Callees must come first."""
        if scoped := self.scoped(job):
            exits = exits_reached(scoped.process)
            is_valued = valued and (exits != SEVERAL).any()
            values = solve(scoped.process, among=exits != SEVERAL).values if is_valued else None
            self.record(scoped, exits, values)
        return scoped is not None

    def record(
        self, scoped: Scoped, exits: Ints | None, values: Floats | None, slots: Ints | int = ANY
    ) -> None:
        """Note the exit and value of each call, and the only slot to pick. All go by node."""
        job, view, states, process = scoped
        rows: Records = blank_rows(len(states))
        rows["slot"] = np.broadcast_to(slots, len(process.state))[: len(states)]
        if values is not None:
            rows["value"] = values[: len(states)]
        if exits is not None:
            rows["exit"] = exits = exits[: len(states)]
            returns = exits >= 0
            rows["shift"][returns] = process.exit_state[exits[returns]] - states[returns]
            rows["action"][returns] = process.exit_action[exits[returns]]
        self.calls.add(job, view, states, rows)

    def pieces(self) -> Iterator[Process]:
        """All that can be reached from the start: the root's process, then the collapsed calls."""
        called: list[list[Ints]] = [[self.table.starts.states], *([] for _ in self.callees_first)]
        for job, entries in enumerate(called):
            if entries:
                process = self.unfold(job, np.unique(np.concatenate(entries)))
                yield process
                for callee, states in self._collapsed_calls(process):
                    called[callee].append(states)

    def _collapsed_calls(self, process: Process) -> Iterator[tuple[int, Ints]]:
        choices = process.choices[process.choices["slot"] != NONE]
        children = self.hierarchy.child(process.job, process.state)
        callee = children[choices["node"], choices["slot"]] - self.rules.actions
        callee, state = callee[callee >= 0], process.state[choices["node"][callee >= 0]]
        is_collapsed = self.calls.at(callee, state)["exit"] != SEVERAL
        for job in np.unique(callee[is_collapsed]).tolist():
            yield job, state[is_collapsed & (callee == job)]


def unfolder_for_optimum(
    hierarchy: Hierarchy, table: Table, effort: Effort = USUAL, within: int | None = None
) -> Unfolder:
    """One whose processes have the values of the hierarchical optimum, `within` any time limit."""
    unfolder = Unfolder(hierarchy, table, effort)
    is_timeless = hierarchy.discount == 1 and within is None
    if is_timeless and (_stacks(hierarchy) > FEW_STACKS or not table.is_listed):
        for job in unfolder.callees_first:
            unfolder.collapse(job)
    return unfolder


def _stacks(hierarchy: Hierarchy) -> int:
    """A bound on the number of call stacks."""
    stacks = [1] + [0] * (len(hierarchy.subtasks) - 1)
    for caller, node in enumerate(hierarchy.subtasks):
        for callee in node.callees:
            stacks[callee] += stacks[caller] * len(hierarchy.subtasks[callee].jobs)
    return sum(stacks)


@kernel
def _expand(draft: Draft, rules: ControlRules, table: Table, calls: Calls) -> None:
    stop = draft.used[EXPANDED] + STRETCH
    node = next_node(draft, table, stop)
    while node != NONE:
        job, state = draft.stacks.right[draft.nodes.left[node]], draft.nodes.right[node]
        if is_done(rules, job, state):
            add_choice(draft, node, NONE, 0.0, exit_by(draft, state, NO_ACTION))
        only = call_at(calls, job, state).slot
        for slot in range(rules.child.shape[1]):
            child = child_at(rules, job, state, slot) if only in (ANY, slot) else FORBIDDEN
            if child != FORBIDDEN:
                _add_slot(draft, rules, table, calls, node, slot, child)
        node = next_node(draft, table, stop)


@helper
def _add_slot(
    draft: Draft, rules: ControlRules, table: Table, calls: Calls, node: int, slot: int, child: int
) -> None:
    state = draft.nodes.right[node]
    stack, action = pick(rules, draft.stacks, draft.nodes.left[node], state, slot), child
    reward = 0.0
    if child >= rules.actions:
        call = call_at(calls, child - rules.actions, state)
        if call.exit == SEVERAL:
            add_choice(draft, node, slot, 0.0, NOWHERE)
            add_move(draft, number(draft.stacks, stack, child - rules.actions), state, 1.0)
            return
        if call.exit in (ENDED, NOWHERE):
            add_choice(draft, node, slot, call.value, int(call.exit))
            return
        state, action, reward = state + call.shift, call.action, call.value
        if action == NO_ACTION:
            stack = unwind(rules, draft.stacks, stack, state)
    if stack == EMPTY:
        add_choice(draft, node, slot, reward, exit_by(draft, state, action))
        return
    add_choice(draft, node, slot, reward, NOWHERE)
    if action == NO_ACTION:
        add_move(draft, stack, state, 1.0)
    else:
        add_outcomes(draft, rules, table, stack, state, action)
