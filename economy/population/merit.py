"""What an open market has shown of each bidder."""

from typing import NamedTuple

import numpy as np

from domains.arrays import Record

DEVIATIONS = 3.0  # a loss within this many is put down to luck
ROUNDING = 1e-6  # in scales, for each contract


class Merit(NamedTuple):
    worth: float  # its mean bid less the mean highest one, and less any loss on each contract
    tenders: int
    bids: bool  # whether it has named a price at all
    loses: bool
    has_won: bool

    @property
    def is_credible(self) -> bool:
        return self.bids and not self.loses

    @property
    def is_proven(self) -> bool:
        return self.is_credible and self.has_won


def merit_of(score: Record, scale: float) -> Merit:
    """Its profit is taken at its own bids, so that a second price hides no broken promise."""
    won, profit = int(score["won"]), score["earned"].sum() - score["surplus"]
    loses = bool(profit < -DEVIATIONS * np.sqrt(score["squares"]) - ROUNDING * scale * won)
    worth = -score["behind"] / max(score["tenders"], 1) + (profit / max(won, 1) if loses else 0)
    return Merit(float(worth), int(score["tenders"]), bool(score["bids"]), loses, won > 0)
