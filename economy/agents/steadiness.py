"""Whether a user's agent is still learning, judged by what it posts as the steps double.

Learning moves a bid or a choice and leaves it there, while noise moves it back and forth. So the
agent is learning if the net change is at least half of all the changes, and is not small. Lines
count by their use, and bids by the squares of their changes.
"""

import numpy as np

from domains.arrays import Floats, Ints, Records
from economy.learning.snapshots import Saved, Stateful
from economy.protocol.messages import NO_BID, ORDER

FIRST_DOUBLING = 1000  # steps
SMALL = 0.01  # of the choices, or of how far the bids have come from the first


class Steadiness(Stateful):
    is_learning: Saved[bool] = False
    ends: Saved[int] = FIRST_DOUBLING  # the step at which this doubling does
    first: Saved[Records]  # by line, as are the rest: the order that it posted first
    before: Saved[Records]  # and last before this doubling
    latest: Saved[Records]
    changes: Saved[Floats]  # of bids and of choices, in this doubling

    def __init__(self, lines: int) -> None:
        self.first, self.before, self.latest = np.zeros((3, lines), ORDER)
        self.changes = np.zeros((2, lines))

    def note(self, orders: Records, steps: int, uses: Ints) -> None:
        lines = orders["line"]
        firsts = orders[self.first["uses"][lines] == 0]  # an order has at least one use
        for each in (self.first, self.before, self.latest):
            each[firsts["line"]] = firsts
        self.changes[:, lines] += _differences(orders, self.latest[lines])
        self.latest[lines] = orders
        if steps >= self.ends:
            net, distance = (
                _differences(self.latest, self.before),
                _differences(self.latest, self.first),
            )
            small = SMALL**2 * distance[0] @ uses, SMALL * uses.sum()
            self.is_learning = bool((net @ uses > np.maximum(self.changes @ uses / 2, small)).any())
            self.before[:], self.changes[:], self.ends = self.latest, 0, 2 * steps


def _differences(new: Records, old: Records) -> Floats:
    are_bids = (new["quote"] > NO_BID) & (old["quote"] > NO_BID)
    return np.array(
        [((new["quote"] - old["quote"]) * are_bids) ** 2, new["choice"] != old["choice"]]
    )
