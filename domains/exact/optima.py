"""The three optima (thesis 3.1). They use whole states, whatever the subtasks see.

Without a discount, only policies that finish with certainty count. With or without one, a policy
that may reach a dead end does not. Given a time limit, `within`, an optimum is instead the most
that can be earned in so many steps.
"""

from dataclasses import dataclass

import numpy as np

from domains.arrays import Floats
from domains.errors import DomainError
from domains.exact.limits import values_within
from domains.exact.process import NONE, SEVERAL
from domains.exact.reach import exits_reached
from domains.exact.solve import best_choices, made_to_finish, solve
from domains.exact.unfold import Unfolder, unfolder_for_optimum
from domains.hierarchy import Hierarchy
from domains.table import Table


@dataclass(frozen=True, eq=False)
class Optimum:
    value: float  # over the start distribution
    values: Floats  # the root's, in each state: 0 where it is done, -inf where it cannot finish


def flat_optimum(hierarchy: Hierarchy, table: Table, within: int | None = None) -> Optimum:
    """The best of all policies over the actions."""
    return hierarchical_optimum(hierarchy.flattened(), table, within)


def hierarchical_optimum(hierarchy: Hierarchy, table: Table, within: int | None = None) -> Optimum:
    """The best policy that obeys the hierarchy, when each choice may depend on the call stack."""
    values = hierarchical_values(hierarchy, table, within)
    doomed = table.starts.states[np.isneginf(values[table.starts.states])]
    if len(doomed):
        aim = "finish" if hierarchy.discount == 1 else "avoid a dead end"
        where = hierarchy.space.describe(doomed[0])
        raise DomainError(f"no policy is certain to {aim} from the start state ({where})")
    return weighed(hierarchy, table, values)


def hierarchical_values(hierarchy: Hierarchy, table: Table, within: int | None = None) -> Floats:
    """The `values` of the hierarchical optimum, even if a start state's is infinite."""
    if within is None:
        return _root_values(unfolder_for_optimum(hierarchy, table))
    return _root_values(Unfolder(hierarchy, table), within)


def recursive_optimum(hierarchy: Hierarchy, table: Table, within: int | None = None) -> Optimum:
    """The result when each job, callees first, maximises what it earns until it returns.

    An exit action's reward belongs to the caller that takes it. Ties go to the child listed
    first, unless the job would then never return.
    """
    unfolder = Unfolder(hierarchy, table)
    for job in unfolder.callees_first:
        _commit(unfolder, job)
    if within is not None:
        unfolder.calls.exit[:] = SEVERAL
    return weighed(hierarchy, table, _root_values(unfolder, within))


def _commit(unfolder: Unfolder, job: int) -> None:
    """Forbid all but the job's best slot in each state, and collapse what calls of it can be."""
    hierarchy, states = unfolder.hierarchy, unfolder.states
    process = unfolder.unfold(job, states)
    values, fallback = solve(process)
    policy = made_to_finish(process, process.first(best_choices(process, values)), fallback)
    chosen = np.append(process.choices["slot"], NONE)[policy[states]]
    unfolder.calls.slot[job] = chosen
    if hierarchy.discount == 1:
        unfolder.calls.exit[job] = exits_reached(unfolder.unfold(job, states))[states]
        unfolder.calls.value[job] = np.where(chosen == NONE, -np.inf, values[states])


def _root_values(unfolder: Unfolder, within: int | None = None) -> Floats:
    process = unfolder.unfold(0, unfolder.states)
    values = solve(process).values if within is None else values_within(process, within)
    return values[unfolder.states]


def weighed(hierarchy: Hierarchy, table: Table, values: Floats) -> Optimum:
    """The root's values, with their mean over the start distribution."""
    starts, chances = table.starts
    unbounded = starts[np.isposinf(values[starts])]
    if len(unbounded):
        raise DomainError(
            f"the return from ({hierarchy.space.describe(unbounded[0])}) has no bound, as a cycle "
            "earns a positive reward: use a discount below 1"
        )
    return Optimum(float(chances @ values[starts]), values)
