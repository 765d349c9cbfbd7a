"""A bidder that learns how far to bid under its quotes, or over them (thesis 6.7.2).

The world makes some of its bids a step higher or lower, and tells it what each margin brought in.
It moves to the one that has lately earned most for each tender.
"""

import numpy as np

from domains.arrays import Floats, Records
from economy.learning.snapshots import Saved, Stateful
from economy.protocol.messages import SHADE_STEP

MOST_STEPS = 10  # either way; with no rival, nothing else would bound the margin
DECAY = 0.7  # the weight that a reckoning leaves to those before it, as rivals learn too
NOISE = 1e-4  # in steps: earnings this close are equal


class Shader(Stateful):
    shade: Saved[int]
    tenders: Saved[Floats]
    profit: Saved[Floats]

    def __init__(self) -> None:
        self.shade = 0
        self.tenders, self.profit = np.zeros((2, 2 * MOST_STEPS + 3))

    def learn(self, takings: Records, scale: float) -> int:
        shades = self.shade + np.arange(-1, 2)
        arms = shades + MOST_STEPS + 1
        self.tenders *= DECAY
        self.profit *= DECAY
        self.tenders[arms] += takings["tenders"]
        self.profit[arms] += takings["profit"]
        if not takings["profit"].any():  # it is outbid, or its callers have gone elsewhere
            self.shade -= int(np.sign(self.shade))
        elif (self.tenders[arms] > 0).all():
            earnings = self.profit[arms] / self.tenders[arms]
            earnings[abs(shades) > MOST_STEPS] = -np.inf
            best = shades[earnings >= earnings.max() - NOISE * SHADE_STEP * scale]
            self.shade = int(min(best, key=abs))  # one that wins nothing drifts back to the truth
        return self.shade
