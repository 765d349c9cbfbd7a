"""How much work exact solving may take before a task counts as too large."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from domains.hierarchy import Hierarchy
from domains.space import MAX_LISTED
from domains.table import Table

# With a listed table, the limit is a multiple of its own transitions, kept between two bounds.
MAX_GROWTH = 16
ALWAYS_ALLOWED = 4_000_000
MAX_TRANSITIONS = 32_000_000


class Effort(NamedTuple):
    """For a table that is not listed."""

    transitions: int  # between call stacks and states
    calls: int  # of `step`


USUAL = Effort(6_000_000, 100_000)
UTMOST = Effort(MAX_TRANSITIONS, 1_000_000)


def effort_when_asked(hierarchy: Hierarchy) -> Effort:
    """When solving is all that the user wants. A refusal must still be quick where it is likely."""
    return UTMOST if len(hierarchy.space) <= MAX_LISTED else USUAL


@dataclass
class Budget:
    """What is left. With a listed table the limit is on each process, and otherwise on them all."""

    limits: Effort
    transitions: int
    calls: int
    is_shared: bool
    spent: int = 0  # transitions, in all

    @classmethod
    def of(cls, table: Table, effort: Effort) -> Budget:
        if table.is_listed:
            most = np.clip(MAX_GROWTH * len(table.probability), ALWAYS_ALLOWED, MAX_TRANSITIONS)
            effort = Effort(int(most), 0)
        return cls(effort, *effort, is_shared=not table.is_listed)

    def spend(self, transitions: int, calls: int) -> None:
        self.spent += transitions
        if self.is_shared:
            self.transitions -= transitions
            self.calls -= calls
