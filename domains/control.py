"""The control rules of `domains.hierarchy`, compiled, for everything that measures or plays.

A call stack is one integer: the number of the pair (stack below, controller on top). A job that
picks an exit never chooses again, so it leaves the stack at once, like a tail call. Whoever is
then on top is the one that takes a handed-up action.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Ints, helper, kernel
from domains.errors import EhqError
from domains.hierarchy import FORBIDDEN, Hierarchy
from domains.pairs import Pairs, number
from domains.strategy import Strategy

EMPTY = -1  # the stack below the root
NO_ACTION = -1


class ControlRules(NamedTuple):
    """A hierarchy's arrays, and who carries out each of its jobs."""

    actions: int
    done: Bools
    child: Ints
    exits: Bools
    job: Ints  # of each controller
    first_controller: Ints  # of each job


def rules_for(hierarchy: Hierarchy, strategy: Strategy | None = None) -> ControlRules:
    """The strategy's controllers, then a spare one for each job, which has no preferences."""
    job = np.arange(len(hierarchy.done))
    if strategy is not None:
        job = np.concatenate([strategy.job, job])
    first_controller = np.unique(job, return_index=True)[1]
    tables = (hierarchy.done, hierarchy.child, hierarchy.exits)
    return ControlRules(len(hierarchy.actions), *tables, job, first_controller)


def vetted(hierarchy: Hierarchy, strategy: Strategy) -> Strategy:
    """The strategy with the types that kernels expect, if they can follow it within bounds."""
    job, view, first_line, views, choice, callee = strategy = Strategy(
        *(np.require(column, np.int32, ["C", "W"]) for column in strategy)
    )
    if not (
        job.ndim == choice.ndim == 1
        and job.shape == view.shape == first_line.shape
        and choice.shape == callee.shape
        and views.shape[1:] == (len(hierarchy.space),)
        and _within(job, len(hierarchy.done))
        and job[0] == 0
        and _within(view, len(views))
        and _within(views, len(choice))
        and _within(first_line, len(choice) - views.max(axis=1)[view])
    ):
        raise EhqError("the strategy does not fit this hierarchy")
    return strategy


def _within(indices: Ints, limit: int | Ints) -> bool:
    return bool(indices.size and indices.min() >= 0 and (indices < limit).all())


@helper
def pick(rules: ControlRules, stacks: Pairs, stack: int, state: int, slot: int) -> tuple[int, int]:
    """The stack once its top has picked a slot, and the child in that slot."""
    job = rules.job[stacks.right[stack]]
    if rules.exits[job, state, slot]:
        stack = stacks.left[stack]
    return stack, rules.child[job, state, slot]


@helper
def unwind(rules: ControlRules, stacks: Pairs, stack: int, state: int) -> int:
    """The stack once the jobs whose predicates hold have returned, from the top down."""
    while stack != EMPTY and rules.done[rules.job[stacks.right[stack]], state]:
        stack = stacks.left[stack]
    return stack


@kernel
def decide(
    rules: ControlRules, strategy: Strategy, stacks: Pairs, stack: int, state: int
) -> tuple[int, int]:
    """Follow a strategy down to an action, and return the stack that takes it and the action.

    That is NO_ACTION if the root is done, when the stack is EMPTY, or if a job has no choice.
    """
    job, view, first_line, views, choice, callees = strategy  # numba rejects `strategy.view`
    stack = unwind(rules, stacks, stack, state)
    while stack != EMPTY:
        controller = stacks.right[stack]
        slot = callee = -1
        if controller < len(job):
            line = first_line[controller] + views[view[controller], state]
            slot, callee = choice[line], callees[line]
        slot = _allowed(rules.child[rules.job[controller], state], slot)
        if slot == FORBIDDEN:
            break
        stack, child = pick(rules, stacks, stack, state, slot)
        if child < rules.actions:
            return stack, child
        called = child - rules.actions
        if not (0 <= callee < len(job) and job[callee] == called):
            callee = rules.first_controller[called]
        stack = number(stacks, stack, callee)
    return stack, NO_ACTION


@helper
def _allowed(children: Ints, wanted: int) -> int:
    if 0 <= wanted < len(children) and children[wanted] != FORBIDDEN:
        return wanted
    for slot in range(len(children)):
        if children[slot] != FORBIDDEN:
            return slot
    return FORBIDDEN


def dead_end_reward(largest_reward: float) -> float:
    """What each step is worth to a job with no choice: no more than any action could be."""
    return -largest_reward or -1.0
