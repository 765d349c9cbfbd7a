"""Add to what the world has met, from the steps that its layout may not allow for."""

from collections.abc import Iterable

import numpy as np

from domains.arrays import Bools, Ints, Records
from domains.hierarchy import Hierarchy
from domains.space import View
from domains.table import ENDED
from economy.learning.snapshots import Snapshot, unnest
from economy.protocol.codes import NO_ACTION
from economy.protocol.reach import ANY, Met


def with_findings(met: Met, hierarchy: Hierarchy, hidden: Bools, findings: Records) -> Met:
    is_step, has_ended = findings["action"] != NO_ACTION, findings["state"] == ENDED
    met = met._replace(endings=np.union1d(met.endings, findings["job"][has_ended]))
    met = _with_effects(met, hierarchy, hidden, np.unique(findings[is_step]))
    return with_starts(met, hierarchy, hidden, findings["state"][~is_step & ~has_ended])


def _with_effects(met: Met, hierarchy: Hierarchy, hidden: Bools, steps: Records) -> Met:
    """An effect is expected wherever the variables that its action declares are as they have been
    every time. So it soon covers all that it should, and seldom much more."""
    sizes, subtasks = hierarchy.space.sizes, hierarchy.subtask_of[steps["job"]]

    def masks(views: Iterable[View]) -> Bools:
        return np.array([np.isin(range(len(sizes)), view) for view in views])

    is_shown = masks(node.view for node in hierarchy.subtasks)[subtasks] & ~hidden
    before, after = (
        np.array(np.unravel_index(steps[at], sizes)).T for at in ("state", "next_state")
    )
    new = np.column_stack([subtasks, steps["action"], (after - before) * is_shown])
    matters = is_shown & masks(hierarchy.action_views)[steps["action"]]
    every = np.concatenate([met.where, np.where(matters, before, ANY)])
    effects, firsts, which = np.unique(
        np.concatenate([met.effects, new]), axis=0, return_index=True, return_inverse=True
    )
    where = every[firsts]
    times, variables = np.nonzero(every != where[which])
    where[which[times], variables] = ANY
    return met._replace(effects=effects, where=where)


def with_starts(met: Met, hierarchy: Hierarchy, hidden: Bools, states: Ints) -> Met:
    """As the root is shown them."""
    shown = hierarchy.space.restrict(tuple(np.flatnonzero(~hidden).tolist()), states)
    return met._replace(starts=np.union1d(met.starts, shown)) if len(states) else met


def saved_met(world: Snapshot, name: str) -> Met | None:
    parts = unnest(name, world)
    return Met(**{field: np.array(parts[field]) for field in Met._fields}) if parts else None
