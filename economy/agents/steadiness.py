"""Whether a user's agent is still learning, judged by what it posts as the steps double.

Learning moves a bid or a choice and leaves it there, while noise moves it back and forth. So the
agent is learning if the net change is at least half of all the changes, and is not small. Lines
count by their use, and bids by the squares of their changes.
"""

import numpy as np

from domains.arrays import Ints, Records, kernel
from economy.learning.snapshots import Saved, Stateful
from economy.protocol.messages import NO_BID

FIRST_DOUBLING = 1000  # steps
SMALL = 0.01  # of the choices, or of how far the bids have come from the first


LINE = np.dtype(
    [
        # The bid that it posted first, last before this doubling, and last of all.
        *((name, np.float64) for name in ("first_bid", "old_bid", "bid")),
        *((name, np.float64) for name in ("bid_changes", "choice_changes")),  # in this doubling
        *((name, np.int16) for name in ("old_choice", "choice")),
        ("has_bid", np.bool_),
    ],
    align=True,
)


class Steadiness(Stateful):
    is_learning: Saved[bool] = False
    ends: Saved[int] = FIRST_DOUBLING  # the step at which this doubling does
    lines: Saved[Records]

    def __init__(self, lines: int) -> None:
        self.lines = np.zeros(lines, LINE)

    @property
    def learns_until(self) -> int:
        """A verdict lapses if the agent is not called on for a further doubling."""
        return 2 * self.ends * self.is_learning

    def note(self, orders: Records, steps: int, uses: Ints) -> None:
        _note(lines := self.lines, orders)
        if steps < self.ends:
            return
        bids, distance = (
            (lines["bid"] - lines[each]) ** 2 @ uses for each in ("old_bid", "first_bid")
        )
        choices = (lines["choice"] != lines["old_choice"]) @ uses
        self.is_learning = bool(
            bids > max(lines["bid_changes"] @ uses / 2, SMALL**2 * distance)
            or choices > max(lines["choice_changes"] @ uses / 2, SMALL * uses.sum())
        )
        lines["old_bid"], lines["old_choice"], self.ends = lines["bid"], lines["choice"], 2 * steps
        lines["bid_changes"] = lines["choice_changes"] = 0


@kernel
def _note(lines: Records, orders: Records) -> None:
    for order in orders:
        line = lines[order.line]
        if order.quote > NO_BID:
            if not line.has_bid:
                line.first_bid = line.old_bid = line.bid = order.quote
                line.old_choice, line.choice, line.has_bid = order.choice, order.choice, True
            line.bid_changes += (order.quote - line.bid) ** 2
            line.choice_changes += order.choice != line.choice
            line.bid, line.choice = order.quote, order.choice
