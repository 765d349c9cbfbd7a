"""The three optima (thesis 3.1). They use whole states, whatever the subtasks see.

Without a discount, only policies that finish with certainty count. With or without one, a policy
that may reach a dead end does not. Given a time limit, `within`, an optimum is instead the most
that can be earned in so many steps.
"""

from dataclasses import dataclass

import numpy as np

from domains.arrays import Floats
from domains.errors import DomainError
from domains.exact.budget import USUAL, Effort
from domains.exact.limits import values_within
from domains.exact.process import NONE, Process
from domains.exact.reach import exits_reached
from domains.exact.solve import best_choices, made_to_finish, solve, taken_choices
from domains.exact.unfold import Scoped, Unfolder, unfolder_for_optimum
from domains.hierarchy import Hierarchy
from domains.table import Table


@dataclass(frozen=True, eq=False)
class Optimum:
    """`values` are the root's: in each state if the table is listed, and else in each start. They
    are 0 where it is done, and -inf where it cannot finish."""

    value: float  # over the start distribution
    values: Floats


def flat_optimum(
    hierarchy: Hierarchy, table: Table, within: int | None = None, effort: Effort = USUAL
) -> Optimum:
    """The best of all policies over the actions."""
    return hierarchical_optimum(hierarchy.flattened(), table, within, effort)


def hierarchical_optimum(
    hierarchy: Hierarchy, table: Table, within: int | None = None, effort: Effort = USUAL
) -> Optimum:
    """The best policy that obeys the hierarchy, when each choice may depend on the call stack."""
    values = hierarchical_values(hierarchy, table, within, effort)
    doomed = table.starts.states[np.isneginf(at_starts(table, values))]
    if len(doomed):
        aim = "finish" if hierarchy.discount == 1 else "avoid a dead end"
        where = hierarchy.space.describe(doomed[0])
        raise DomainError(f"no policy is certain to {aim} from the start state ({where})")
    return weighed(hierarchy, table, values)


def hierarchical_values(
    hierarchy: Hierarchy, table: Table, within: int | None = None, effort: Effort = USUAL
) -> Floats:
    """The `values` of the hierarchical optimum, even if a start state's is infinite."""
    return _root_values(unfolder_for_optimum(hierarchy, table, effort, within), within)


def recursive_optimum(
    hierarchy: Hierarchy, table: Table, within: int | None = None, effort: Effort = USUAL
) -> Optimum:
    """The result when each job, callees first, maximises what it earns until it returns.

    An exit action's reward belongs to the caller that takes it. Ties go to the child listed
    first, unless the job would then never return.
    """
    unfolder, unscoped = Unfolder(hierarchy, table, effort), []
    for job in unfolder.callees_first:
        if scoped := unfolder.scoped(job):
            _commit(unfolder, scoped)
        else:
            unscoped.append(job)
    if unscoped:
        reached = unfolder.unfold(0, unfolder.states)
        for job in unscoped:
            if len(states := np.unique(reached.state[reached.job == job])):
                process = unfolder.unfold(job, states)
                _commit(unfolder, Scoped(job, hierarchy.space.whole, states, process))
    if within is not None:
        unfolder.calls.expand_all()
    return weighed(hierarchy, table, _root_values(unfolder, within))


def _commit(unfolder: Unfolder, scoped: Scoped) -> None:
    """Forbid all but the job's best slot in each state, and collapse what calls of it can be."""
    process = scoped.process
    values, fallback = solve(process)
    policy = made_to_finish(process, process.first(best_choices(process, values)), fallback)
    slots = np.append(process.choices["slot"], NONE)[policy]
    exits = None
    if not process.discounted:
        is_free = process.job[process.owner] != scoped.job  # a callee has committed already
        exits = exits_reached(process, taken_choices(process, policy) | is_free)
    unfolder.record(scoped, exits, np.where(slots == NONE, -np.inf, values), slots)


def _root_values(unfolder: Unfolder, within: int | None) -> Floats:
    process = unfolder.unfold(0, unfolder.states)
    return best_values(process, within)[: len(unfolder.states)]


def best_values(process: Process, within: int | None) -> Floats:
    return solve(process).values if within is None else values_within(process, within)


def at_starts(table: Table, values: Floats) -> Floats:
    return values[table.starts.states] if table.is_listed else values


def weighed(hierarchy: Hierarchy, table: Table, values: Floats) -> Optimum:
    """The root's values, with their mean over the start distribution."""
    unbounded = table.starts.states[np.isposinf(at_starts(table, values))]
    if len(unbounded):
        raise DomainError(
            f"the return from ({hierarchy.space.describe(unbounded[0])}) has no bound, as a cycle "
            "earns a positive reward: use a discount below 1"
        )
    return Optimum(float(table.starts.probability @ at_starts(table, values)), values)
