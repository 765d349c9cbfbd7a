"""The positions of each subtask: where it can be in control, or finish.

The *plain* ones come first, and are states of its view. The *extra* ones are the points at which an
exit is completed. The last is END.
"""

from typing import Any

import numpy as np

from domains.arrays import Ints
from domains.hierarchy import Hierarchy
from economy.protocol.codes import NO_ACTION, Places, decode, encode
from economy.protocol.reach import Met, Reach


class Positions:
    def __init__(self, hierarchy: Hierarchy, met: Met | None) -> None:
        reach = Reach(hierarchy, met)
        self.hierarchy, self.actions = hierarchy, len(hierarchy.actions)
        self.met = reach.met  # None unless the positions follow from it, and so can grow
        self.is_whole = reach.is_whole  # by subtask: whether every view state is a position
        self.plain = [each.ascending() for each in reach.plain]  # by subtask: view states
        self.extra = [each.ascending() for each in reach.extra]  # by subtask: codes
        self.exits = [each.ascending() for each in reach.exits]  # by job: leaving codes

    def count(self, subtask: int) -> int:
        return len(self.plain[subtask]) + len(self.extra[subtask]) + 1

    def places(self, subtask: int) -> Places:
        """Every position of a subtask but END."""
        plain = encode(self.plain[subtask], NO_ACTION, 0, self.actions)
        return decode(np.concatenate([plain, self.extra[subtask]]), self.actions)

    def locate(self, subtask: int, states: Ints, action: Any = NO_ACTION, leaving: Any = 0) -> Ints:
        """The position of a subtask that gets control in these states with an action in hand."""
        seen, plain = self.hierarchy.seen(subtask, states), self.plain[subtask]
        positions = seen if self.is_whole[subtask] else np.searchsorted(plain, seen)
        if not np.any(is_extra := np.not_equal(action, NO_ACTION) | np.not_equal(leaving, 0)):
            return positions
        extra = np.searchsorted(self.extra[subtask], encode(seen, action, leaving, self.actions))
        return np.where(is_extra, len(plain) + extra, positions)
