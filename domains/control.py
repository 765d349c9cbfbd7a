"""The control rules of `domains.hierarchy`, compiled, for everything that measures or plays.

A call stack is one integer: the number of the pair (stack below, controller on top). A job that
picks an exit never chooses again, so it leaves the stack at once, like a tail call. Whoever is
then on top is the one that takes a handed-up action.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from domains.arrays import Ints, helper, kernel
from domains.errors import EhqError
from domains.hierarchy import FORBIDDEN, Hierarchy
from domains.lookup import UNLISTED, evaluate, line_of
from domains.pairs import Pairs, number
from domains.space import ALL
from domains.strategy import COLUMN_TYPES, NO_FORECAST, NONE, STUCK, Strategy

EMPTY = -1  # the stack below the root
NO_ACTION = -1


class ControlRules(NamedTuple):
    """A hierarchy's arrays, and who carries out each of its jobs."""

    actions: int
    nodes: Ints  # this and the next three are the hierarchy's `Conditions`
    done: Ints
    child: Ints
    exits: Ints
    job: Ints  # of each controller
    first_controller: Ints  # of each job


def rules_for(hierarchy: Hierarchy, strategy: Strategy | None = None) -> ControlRules:
    """The strategy's controllers, then a spare one for each job, which has no preferences."""
    job = np.arange(hierarchy.jobs)
    if strategy is not None:
        job = np.concatenate([strategy.job, job])
    first_controller = np.unique(job, return_index=True)[1]
    return ControlRules(len(hierarchy.actions), *hierarchy.conditions, job, first_controller)


def vetted(hierarchy: Hierarchy, strategy: Strategy) -> Strategy:
    """The strategy with the types that kernels expect, if they can follow it within bounds."""
    typed = zip(strategy, COLUMN_TYPES, strict=True)
    strategy = Strategy(*(np.require(column, kind, ["C", "W"]) for column, kind in typed))
    is_sound = _is_well_shaped(strategy) and _stays_within(hierarchy, strategy)
    if not (is_sound and (hierarchy.effectors is None or _has_forecasts(hierarchy, strategy))):
        raise EhqError("the strategy does not fit this hierarchy")
    return strategy


def _is_well_shaped(strategy: Strategy) -> bool:
    job, view, first_line, first_callee, projections, spans, listed, choice, callee = strategy[:9]
    return (
        job.ndim == listed.ndim == choice.ndim == callee.ndim == 1
        and job.shape == view.shape == first_line.shape == first_callee.shape
        and projections.shape[2:] == (3,)
        and spans.shape == (len(projections), 2)
        and strategy.polls.shape == (1,)
    )


def _stays_within(hierarchy: Hierarchy, strategy: Strategy) -> bool:
    strides, sizes, weights = strategy.projections.astype(np.float64).transpose(2, 0, 1)
    first, stop = strategy.spans.T
    lines = np.where(first == ALL, 1 + ((sizes - 1) * weights).sum(axis=1), stop - first)
    if not (_within(strategy.view, len(lines)) and strategy.job[:1].tolist() == [0]):
        return False
    lines, calls = lines[strategy.view], strategy.first_callee != NONE
    return (
        _within(strategy.job, hierarchy.jobs)
        and _within(np.stack([strides - 1, sizes - 1, weights]), np.inf)
        and _within(strategy.spans[first != ALL], len(strategy.listed) + 1)
        and _within(strategy.first_line, len(strategy.choice) - lines + 1)
        and _within(strategy.first_callee[calls], len(strategy.callee) - lines[calls] + 1)
    )


def _has_forecasts(hierarchy: Hierarchy, strategy: Strategy) -> bool:
    forecasts, states = strategy.forecasts, len(hierarchy.space)
    return (
        forecasts.shape == (hierarchy.jobs, states)
        and _within(forecasts["next_state"] - NO_FORECAST, states - NO_FORECAST)
        and _within(forecasts["next_state"][0], states)
        and _within(forecasts["callee"][forecasts["value"] > -np.inf], len(strategy.job))
    )


def _within(indices: NDArray[Any], limit: ArrayLike) -> bool:
    return bool(((indices >= 0) & (indices < limit)).all())


@helper
def is_done(rules: ControlRules, job: int, state: int) -> bool:
    return evaluate(rules.nodes, rules.done[job], state) > 0


@helper
def child_at(rules: ControlRules, job: int, state: int, slot: int) -> int:
    return evaluate(rules.nodes, rules.child[job, slot], state)


@helper
def pick(rules: ControlRules, stacks: Pairs, stack: int, state: int, slot: int) -> int:
    """The stack once its top has picked a slot."""
    is_exit = evaluate(rules.nodes, rules.exits[rules.job[stacks.right[stack]], slot], state)
    return stacks.left[stack] if is_exit else stack


@helper
def unwind(rules: ControlRules, stacks: Pairs, stack: int, state: int) -> int:
    """The stack once the jobs whose predicates hold have returned, from the top down."""
    while stack != EMPTY and is_done(rules, rules.job[stacks.right[stack]], state):
        stack = stacks.left[stack]
    return stack


@kernel
def decide(
    rules: ControlRules, strategy: Strategy, stacks: Pairs, stack: int, state: int
) -> tuple[int, int]:
    """Follow a strategy down to an action, and return the stack that takes it and the action.

    That is NO_ACTION if the root is done, when the stack is EMPTY, or if a job has no choice.
    """
    stack = chooser = unwind(rules, stacks, stack, state)
    while stack != EMPTY:
        controller = stacks.right[stack]
        wanted, callee = _preference(strategy, controller, state)
        slot, child = _allowed(rules, rules.job[controller], state, wanted)
        if child == FORBIDDEN or wanted == STUCK:
            break
        stack = pick(rules, stacks, stack, state, slot)
        if child < rules.actions:
            return chooser if strategy.polls[0] else stack, child
        called = child - rules.actions
        if not (0 <= callee < len(strategy.job) and rules.job[callee] == called):
            callee = rules.first_controller[called]
        stack = number(stacks, stack, callee)
    return stack, NO_ACTION


@helper
def _preference(strategy: Strategy, controller: int, state: int) -> tuple[int, int]:
    """The slot and the callee on a controller's line."""
    if controller >= len(strategy.job):
        return NONE, NONE
    view = strategy[1][controller]  # numba rejects `strategy.view`
    line = line_of(strategy.projections, strategy.spans, strategy.listed, view, state)
    if line == UNLISTED:
        return NONE, NONE
    first = strategy.first_callee[controller]
    callee = NONE if first == NONE else strategy.callee[first + line]
    return np.int64(strategy.choice[strategy.first_line[controller] + line]), np.int64(callee)  # type: ignore[return-value]


@helper
def _allowed(rules: ControlRules, job: int, state: int, wanted: int) -> tuple[int, int]:
    """The wanted slot if it is allowed, or else the first that is; and its child."""
    slots = rules.child.shape[1]
    slot, child = wanted, child_at(rules, job, state, wanted) if 0 <= wanted < slots else FORBIDDEN
    for other in range(slots):
        if child != FORBIDDEN:
            break
        slot, child = other, child_at(rules, job, state, other)
    return slot, child


def dead_end_reward(largest_reward: float) -> float:
    """What each step is worth to a job with no choice: no more than any action could be."""
    return -largest_reward or -1.0
