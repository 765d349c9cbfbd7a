"""Every context that can be issued in a hierarchy, laid out as arrays.

A *context* is a kind of contract: a job, the context that calls it, and the values of the variables
that the job cannot see. Within a context an agent's view tells it all that matters, so one schedule
and one table of quotes serve every contract signed under it.

Contexts multiply with depth. In a hierarchy that would have too many, a job with a single exit gets
one *shared* context for all its callers, since no schedule could change what it does. That holds
only without discounting, and while the episode cannot end inside the job.
"""

from contextlib import suppress

import numpy as np

from domains.arrays import Bools, Ints, Records
from domains.errors import TooLarge
from domains.hierarchy import Hierarchy
from domains.space import ALL
from economy.protocol.builder import LayoutBuilder
from economy.protocol.layout import Layout
from economy.protocol.lines import Labels
from economy.protocol.messages import PLANS_PER_EXIT, Given, Terms
from economy.protocol.positions import Positions
from economy.protocol.reach import MAX_CHOICES, Met

# Where every state is a position, contexts are shared once there would be more rows than both.
SHARE_ABOVE_ROWS, SHARE_ABOVE_ROWS_PER_STATE = 200_000, 32


class Contexts:
    """The layout of a hierarchy, and the terms that it offers each subtask's agents."""

    def __init__(self, hierarchy: Hierarchy, met: Met | None = None) -> None:
        """`met` is for a market of planners alone, since only they can take new terms."""
        self.hierarchy, self.positions = hierarchy, Positions(hierarchy, met)
        self.basis, self.met = met, self.positions.met  # the second is None if it cannot grow
        self.layout = self._lay_out(may_stock=met is not None)
        self._sheets: dict[tuple[int, bool], Records] = {}

    def _lay_out(self, may_stock: bool) -> Layout:
        def sharing(jobs: Bools, max_rows: int = MAX_CHOICES) -> Layout:
            return LayoutBuilder(self.positions, jobs, may_stock, max_rows).build()

        hierarchy, exits = self.hierarchy, np.array(list(map(len, self.positions.exits)))
        if self.met is not None:  # it is laid out again if that proves wrong
            may_share = (exits <= 1) & (hierarchy.discount == 1)
            may_share[self.met.endings] = False
            return sharing(may_share)
        single = (exits == 1) & (hierarchy.discount == 1)
        few_rows = max(SHARE_ABOVE_ROWS, SHARE_ABOVE_ROWS_PER_STATE * len(hierarchy.space))
        with suppress(TooLarge):
            return sharing(np.zeros_like(single), few_rows)
        with suppress(TooLarge):  # an episode is least likely to end inside a job with `exits`
            return sharing(
                single & [not len(hierarchy.where_done(j, ())) for j in range(len(single))]
            )
        return sharing(single)

    @property
    def lines(self) -> int:
        """How many values one pricing from the floor works out."""
        spans = self.layout.subtasks
        in_stock = spans["sheets"] * spans["positions"] * spans["stock"] // PLANS_PER_EXIT
        return len(self.layout.is_exit) + int(in_stock.sum())

    def of(self, subtask: int, contextual: bool = True) -> Records:
        """The subtask's contexts; or, for agents that ignore their caller, one of each kind."""
        first, count = self.layout.subtasks[subtask][["first_context", "contexts"]].tolist()
        contexts: Records = self.layout.contexts[first : first + count]
        return contexts if contextual else _firsts(contexts, "plain")

    def sheets(self, subtask: int, contextual: bool = True) -> Records:
        """One context for each sheet that the subtask's agents keep."""
        if (subtask, contextual) not in self._sheets:
            field = "sheet" if contextual else "plain"
            self._sheets[subtask, contextual] = _firsts(self.of(subtask), field)
        return self._sheets[subtask, contextual]

    def choices(self, subtask: int) -> Records:
        """(sheets, positions, slots)."""
        span = self.layout.subtasks[subtask]
        shape = span[["sheets", "positions", "slots"]].tolist()
        choices: Records = self.layout.choices[span["first_choice"] :][: np.prod(shape)]
        return choices.reshape(shape)

    def gates(self, subtask: int) -> Ints:
        """It has none unless it is stocked."""
        span = self.layout.subtasks[subtask]
        return self.layout.gates[span["first_gate"] :][: span["rows"] * (span["stock"] > 0)]

    def labels(self, subtask: int, contextual: bool) -> Labels:
        node, names = self.hierarchy.subtasks[subtask], self.hierarchy.space.names
        jobs = (self.sheets(subtask, contextual)["job"] - node.first_job).tolist()
        arguments = tuple(node.arguments[job] if node.arguments else None for job in jobs)
        return Labels(tuple(names[place] for place in node.view), arguments, node.slots)

    def terms(self, subtask: int, contextual: bool) -> Terms:
        hierarchy, span = self.hierarchy, self.layout.subtasks[subtask]
        view, sheets = hierarchy.subtasks[subtask].view, self.sheets(subtask, contextual)
        choices = self.choices(subtask)
        places = sheets["first_place"][:, None] + np.arange(span["positions"], dtype=np.int32)
        declares = np.array([np.isin(view, own) for own in hierarchy.action_views], np.bool_)
        return Terms(
            choices=(choices if contextual else choices[sheets["sheet"]]).reshape(
                -1, span["slots"]
            ),
            is_exit=self.layout.is_done[places.ravel()],
            width=int(span["positions"]),
            view=np.array(view, np.int64),
            sizes=np.array(hierarchy.space.sizes)[list(view)],
            seen=self.positions.places(subtask).seen,
            listed=ALL if self.positions.is_whole[subtask] else int(span["seen"]),
            declares=declares,
            quotes=int(span["quotes"]),
            discount=hierarchy.discount,
            gates=self.gates(subtask),
            sheet_of=self.of(subtask)["sheet"].astype(np.int64),
            stock=int(span["stock"]),
            given=self._given(subtask, declares),
        )

    def _given(self, subtask: int, declares: Bools) -> Given:
        """It is told to a subtask that takes actions, and has a position for every state."""
        hierarchy, nothing = self.hierarchy, np.zeros(0, np.int64)
        never = np.zeros_like(declares)
        given = Given(
            declares, nothing.astype(np.int8), never.any(1), never, nothing, np.zeros(0), 1
        )
        node = hierarchy.subtasks[subtask]
        if (
            node.callees
            or node.view != hierarchy.space.whole
            or not self.positions.is_whole[subtask]
        ):
            return given
        if hierarchy.feature:
            values, is_read, declares, shifts = hierarchy.feature
            return given._replace(
                declares=declares, feature=values, reads_feature=is_read, shifts=shifts
            )
        if machine := hierarchy.machine:
            landing, reward = machine.read(np.arange(len(hierarchy.space)))
            return given._replace(
                declares=machine.declares,
                landing=landing,
                reward=reward,
                machine_states=machine.size,
            )
        return given


def _firsts(contexts: Records, field: str) -> Records:
    return contexts[np.unique(contexts[field], return_index=True)[1]]
