"""The records that the world emits, and from which the ledger is written.

Money is a 64-bit count of millionths of a reward, so that accounts balance exactly.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Records

UNIT = 1_000_000
MAX_AMOUNT = 2.0**62
WORLD = 0  # the account that pays rewards; agent i has account i + 1

OUTSIDE_KINDS = ("endowment", "grant", "rent", "estate")
KINDS = ("reward", "bid", "subsidy", *OUTSIDE_KINDS, "indirect", "tick", "hire", "compensation")
REWARD, BID, SUBSIDY, ENDOWMENT, GRANT, RENT, ESTATE, INDIRECT, TICK, HIRE, COMPENSATION = range(
    len(KINDS)
)
HOLDER_GAINS = ("reward", "tick", "subsidy")  # the other kinds in a contract are paid by its holder

# A contract goes to the highest bid, to one of several that tie, by lot, to the agent whose turn
# it is to explore, or by a user's own rule. Other transfers have no award.
AWARDS = ("none", "best bid", "tie", "lot", "exploring", "rule")
NO_AWARD, BEST_BID, TIED, BY_LOT, FOR_EXPLORING, BY_RULE = range(len(AWARDS))

# An episode is a contract of the root. It has no subsidy, and a bid, paid to the world, only where
# roots compete. Every other contract opens with a bid from child to parent and closes with a
# subsidy, perhaps of 0, from parent to child, unless its episode is cut short or still under way.
# Episodes and contracts are numbered from 0 as they open. The transfers of one episode are in
# order, but those of different episodes interleave.
#
# An indirect subsidy, a hire and a compensation belong to the payer's contract, and a tick to the
# root's. Contracts skip numbers so that, modulo the count of effectors, each names its own.
#
# The outside kinds belong to no contract: their episode, contract, state and detail are OUTSIDE.
# The world pays endowments and grants, and is paid rents and estates.
OUTSIDE = -1
TRANSFER = np.dtype(
    [
        ("episode", np.int64),
        ("contract", np.int64),  # of a reward: the contract of the agent that acted
        ("amount", np.int64),
        ("state", np.int64),  # where the action was taken or the contract opened or closed; -1: END
        ("detail", np.int16),  # of a reward: the action; otherwise a job, as in docs/run-folder.md
        ("payer", np.int16),
        ("payee", np.int16),
        ("kind", np.int8),
        ("award", np.int8),  # of a bid: why its payer won
        ("bidders", np.int16),  # of a bid: how many had a price
    ],
    align=True,
)

# Every bid made, losing ones too, in a sample of the episodes.
OFFER = np.dtype(
    [
        ("episode", np.int64),
        ("contract", np.int64),
        ("amount", np.int64),
        ("bidder", np.int16),
    ],
    align=True,
)


# How one bidder fared in the open market since the last reckoning.
RECKONING = np.dtype(
    [
        ("steps", np.int64),
        ("tenders", np.int64),  # that it bid for
        ("won", np.int64),
        ("profit", np.float64),  # in units of reward; open contracts count at its own quotes
        ("margin", np.float64),  # by which it now bids under its quotes
        ("funds", np.float64),  # NaN where nobody can go broke
        ("agent", np.int16),
        ("leads", np.bool_),  # whether it is its subtask's incumbent
    ],
    align=True,
)


class Entries(NamedTuple):
    """What a stretch of trading adds to the ledger."""

    transfers: Records
    episodes: Records
    offers: Records
