"""Every context that can be issued in a hierarchy, laid out as arrays.

A *context* is a kind of contract: a job, the context that calls it, and the values of the variables
that the job cannot see. Within a context an agent's view tells it all that matters, so one schedule
and one table of quotes serve every contract signed under it.

Contexts multiply with depth. In a hierarchy that would have too many, a job with a single exit gets
one *shared* context for all its callers, since no schedule could change what it does. That holds
only without discounting, and while the episode cannot end inside the job.
"""

import numpy as np

from domains.arrays import Ints, Records
from domains.errors import DomainError
from domains.hierarchy import Hierarchy
from economy.protocol.layout import MAX_CHOICES, Layout, LayoutBuilder
from economy.protocol.messages import Terms
from economy.protocol.positions import Positions

# Jobs that end on exits share their contexts once there would be more rows than both of these.
SHARE_ABOVE_ROWS = 200_000
SHARE_ABOVE_ROWS_PER_STATE = 32


class Contexts:
    """The layout of a hierarchy, and the terms that it offers each subtask's agents."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        self.hierarchy = hierarchy
        self.positions = positions = Positions(hierarchy)
        single = np.array([len(positions.exits[job]) == 1 for job in range(hierarchy.jobs)])
        single &= hierarchy.discount == 1
        # An episode is least likely to end inside a job that was written with exits.
        on_exits = single & [not len(hierarchy.where_done(job, ())) for job in range(len(single))]
        few_rows = max(SHARE_ABOVE_ROWS, SHARE_ABOVE_ROWS_PER_STATE * len(hierarchy.space))
        layout = (
            LayoutBuilder(positions, np.zeros_like(single), few_rows).build()
            or LayoutBuilder(positions, on_exits).build()
            or LayoutBuilder(positions, single).build()
        )
        if layout is None:
            raise DomainError(
                f"the hierarchy has more than {MAX_CHOICES:,} combinations of call stack, state "
                "and child; make it shallower, or give its subtasks a single exit each"
            )
        self.layout: Layout = layout

    def of(self, subtask: int, contextual: bool = True) -> Records:
        """The subtask's contexts; or, for agents that ignore their caller, one of each kind."""
        contexts: Records = self.layout.contexts[self.layout.contexts["subtask"] == subtask]
        kinds: Ints = contexts["index" if contextual else "plain"]
        return contexts[np.unique(kinds, return_index=True)[1]]

    def rows(self, subtask: int, contextual: bool = True) -> Ints:
        """The row of each line."""
        first_rows: Ints = self.of(subtask, contextual)["first_row"]
        return (first_rows[:, None] + np.arange(self.positions.width(subtask))).ravel()

    def choices(self, subtask: int) -> Records:
        """(rows of the subtask, slots)."""
        span = self.layout.subtasks[subtask]
        size = span["contexts"] * span["width"] * span["slots"]
        choices: Records = self.layout.choices[span["first_choice"] :][:size]
        return choices.reshape(-1, int(span["slots"]))

    def terms(self, subtask: int, contextual: bool) -> Terms:
        hierarchy, span = self.hierarchy, self.layout.subtasks[subtask]
        rows, embed = self.rows(subtask, contextual), self.positions.embed[subtask]
        declared = [hierarchy.space.restrict(view, embed) for view in hierarchy.action_views]
        choices = self.choices(subtask)
        return Terms(
            choices=choices if contextual else choices[rows - span["first_row"]],
            is_exit=self.layout.is_exit[rows],
            width=int(span["width"]),
            view=np.array(hierarchy.subtasks[subtask].view, np.int64),
            sizes=np.array(hierarchy.space.sizes)[list(hierarchy.subtasks[subtask].view)],
            seen=self.positions.places(subtask).seen.astype(np.int32),
            declared=self.positions.seen(subtask, np.stack(declared, axis=1)).astype(np.int32),
            quotes=int(span["quotes"]),
            discount=hierarchy.discount,
        )
