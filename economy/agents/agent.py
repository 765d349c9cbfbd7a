"""What the world and the driver ask of any agent."""

from typing import NamedTuple, Protocol

import numpy as np

from domains.arrays import Floats, Ints
from economy.learning.snapshots import Restorable, Snapshot
from economy.protocol.messages import Notice, Posting

PARTS = ("q_v", "q_c", "q_s")


class Tables(NamedTuple):
    """An agent's value of each (line, slot), in parts; NaN or left out where it has none."""

    q_v: Floats  # what the choice itself brings in
    q_c: Floats  # what completing the contract brings in after it
    q_s: Floats | None = None  # the subsidy that it expects, if that is kept out of the other two
    cells: Ints | None = None  # if the others are flat lists: the (line, slot) of each value
    distinct: Ints | None = None  # if lines share rows: one line for each

    @property
    def entries(self) -> int:
        lines = slice(None) if self.distinct is None else self.distinct
        return sum(int((~np.isnan(each[lines])).sum()) for each in self[:3] if each is not None)


class Agent(Restorable, Protocol):
    def receive(self, notice: Notice) -> Posting:
        """Learn, and post what has changed."""

    def bids(self, lines: Ints) -> Floats: ...

    def choices(self, lines: Ints) -> Ints: ...

    def rankings(self, lines: Ints) -> Floats:
        """By line and slot, as in `Answers`. This changes nothing."""

    def tables(self) -> Tables | None: ...

    def warm_start(self) -> Snapshot:
        """What it has learned, for a copy of it to start from."""

    def inherit(self, warm_start: Snapshot) -> None: ...
