"""Jobs that can end in only one way (thesis 2.6), as far as the hierarchy can tell.

Without a discount, what follows a call of such a *funnel* does not depend on where it began, and
what is best inside it does not depend on who called it. Play can still prove the hierarchy wrong,
by ending the episode inside the job or by changing a variable that the job does not see.
"""

from contextlib import suppress

import numpy as np

from domains.arrays import Bools
from domains.control import NO_ACTION
from domains.errors import TooLarge
from domains.hierarchy import Hierarchy
from domains.space import View

Way = tuple[int, int]  # a state as the job sees it, and the action that it hands up


def view_of(hierarchy: Hierarchy, job: int) -> View:
    """What a job sees, and what its conditions read."""
    subtask = hierarchy.subtask_of[job]
    return tuple(sorted({*hierarchy.subtasks[subtask].view, *hierarchy.reads[subtask]}))


def find_funnels(hierarchy: Hierarchy, disproved: Bools) -> Bools:
    """For each job, whether it is a funnel."""
    only_way: dict[int, Way] = {}
    for job in range(len(disproved) - 1, 0, -1):
        if hierarchy.discount == 1 and not disproved[job]:
            with suppress(TooLarge):  # it ends in too many states to list
                if len(ways := _ways_out(hierarchy, job, only_way)) == 1:
                    only_way[job] = ways.pop()
    return np.isin(np.arange(len(disproved)), list(only_way))


def _ways_out(hierarchy: Hierarchy, job: int, only_way: dict[int, Way]) -> set[Way]:
    """Two stand for any more. Empty if the job may leave through a callee that is no funnel."""
    space, actions, view = hierarchy.space, len(hierarchy.actions), view_of(hierarchy, job)
    ways = {(state, NO_ACTION) for state in hierarchy.where_done(job, view)[:2].tolist()}
    for slot, _ in enumerate(hierarchy.subtasks[hierarchy.subtask_of[job]].slots):
        states = hierarchy.where_exits(job, slot, view)
        children = hierarchy.child(job, states)[:, slot]
        for child in np.unique(children).tolist():
            ends, action = states[children == child], child
            if child >= actions:
                if child - actions not in only_way:
                    return set()
                end, action = only_way[child - actions]
                ends = ends - space.restrict(view_of(hierarchy, child - actions), ends) + end
            ways.update((state, action) for state in np.unique(ends)[:2].tolist())
    return ways
