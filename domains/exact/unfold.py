"""Lay out a job and all that it may call as one process.

Call stacks multiply with depth. But a call that can end in only one way is the same whoever makes
it, so it is solved once and *collapsed* into a single choice. That does not hold with a discount,
where the caller's prospects decide how much the time taken matters.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from domains.arrays import Floats, Ints, helper, kernel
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
from domains.errors import TooLarge
from domains.exact.process import (
    NONE,
    NOWHERE,
    SEVERAL,
    Draft,
    Process,
    add_choice,
    add_move,
    add_outcomes,
    build,
    exit_code,
    is_full,
)
from domains.exact.reach import exits_reached
from domains.exact.solve import solve
from domains.hierarchy import FORBIDDEN, Hierarchy
from domains.pairs import number
from domains.table import ENDED, Table

ANY = -2  # in place of a slot
FEW_STACKS = 32  # up to here, collapsing takes longer than it saves


class Calls(NamedTuple):
    """(jobs, states). Where a call ends, and its value if it is collapsed: if not at SEVERAL."""

    exit: Ints
    value: Floats
    slot: Ints  # the only one that the job may pick, or ANY


class Unfolder:
    """Builds the processes of one hierarchy. No call is collapsed until it is told so."""

    def __init__(self, hierarchy: Hierarchy, table: Table) -> None:
        self.hierarchy, self.table = hierarchy, table
        self.rules = rules_for(hierarchy)
        if not table.is_listed:
            raise TooLarge("the transitions are too many to list")
        shape = hierarchy.jobs, len(hierarchy.space)
        self.calls = Calls(np.full(shape, SEVERAL), np.zeros(shape), np.full(shape, ANY, np.int16))
        self.states = np.arange(len(hierarchy.space))
        self.callees_first = range(hierarchy.jobs - 1, 0, -1)

    def unfold(self, job: int, entries: Ints) -> Process:
        return build(
            self.rules,
            self.table,
            self.hierarchy.discount,
            job,
            entries,
            explore=lambda draft: _expand(draft, self.rules, self.table, self.calls),
        )

    def collapse(self, job: int, *, valued: bool = True) -> None:
        """Collapse the calls of a job that have one exit at most. Callees must come first."""
        process = self.unfold(job, self.states)
        exits = exits_reached(process)
        self.calls.exit[job] = exits[self.states]
        if valued:
            self.calls.value[job] = solve(process, among=exits != SEVERAL).values[self.states]

    def pieces(self) -> Iterator[Process]:
        """All that can be reached from the start: the root's process, then the collapsed calls."""
        called = np.zeros(self.calls.exit.shape, np.bool_)
        called[0, self.table.starts.states] = True
        for job, entries in enumerate(called):
            if entries.any():
                process = self.unfold(job, np.flatnonzero(entries))
                yield process
                choices = process.choices[process.choices["slot"] != NONE]
                caller, state = process.job[choices["node"]], process.state[choices["node"]]
                children = self.hierarchy.child(caller, state)
                callee = children[np.arange(len(state)), choices["slot"]] - self.rules.actions
                callee, state = callee[callee >= 0], state[callee >= 0]
                called[callee, state] |= self.calls.exit[callee, state] != SEVERAL


def unfolder_for_optimum(hierarchy: Hierarchy, table: Table) -> Unfolder:
    """One whose processes have the values of the hierarchical optimum."""
    unfolder = Unfolder(hierarchy, table)
    if hierarchy.discount == 1 and _stacks(hierarchy) > FEW_STACKS:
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
def _expand(draft: Draft, rules: ControlRules, table: Table, calls: Calls) -> bool:
    node = 0
    while node < draft.nodes.used[0]:
        if is_full(draft):
            return False
        job = draft.stacks.right[draft.nodes.left[node]]
        state = draft.nodes.right[node]
        if is_done(rules, job, state):
            add_choice(draft, node, NONE, 0.0, exit_code(rules.actions, state, NO_ACTION))
        for slot in range(rules.child.shape[1]):
            child = child_at(rules, job, state, slot)
            if child != FORBIDDEN and calls.slot[job, state] in (ANY, slot):
                _add_slot(draft, rules, table, calls, node, slot, child)
        node += 1
    return True


@helper
def _add_slot(
    draft: Draft, rules: ControlRules, table: Table, calls: Calls, node: int, slot: int, child: int
) -> None:
    state = draft.nodes.right[node]
    stack, action = pick(rules, draft.stacks, draft.nodes.left[node], state, slot), child
    reward = 0.0
    if action >= rules.actions:
        callee = action - rules.actions
        exit, reward = calls.exit[callee, state], calls.value[callee, state]
        if exit == SEVERAL:
            add_choice(draft, node, slot, 0.0, NOWHERE)
            add_move(draft, number(draft.stacks, stack, callee), state, 1.0)
            return
        if exit in (ENDED, NOWHERE):
            add_choice(draft, node, slot, reward, exit)
            return
        state, action = exit // (rules.actions + 1), exit % (rules.actions + 1) - 1
        if action == NO_ACTION:
            stack = unwind(rules, draft.stacks, stack, state)
    if stack == EMPTY:
        add_choice(draft, node, slot, reward, exit_code(rules.actions, state, action))
        return
    add_choice(draft, node, slot, reward, NOWHERE)
    if action == NO_ACTION:
        add_move(draft, stack, state, 1.0)
    else:
        add_outcomes(draft, rules, table, stack, state, action)
