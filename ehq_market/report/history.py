"""A ledger of any length, reduced to a hundred or so points in time.

Time in a ledger is `seq`. Each step has one reward or tick, so counting those turns `seq` into
steps.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Floats, Ints
from economy.protocol.accounting import UNIT, WORLD
from ehq_market.ledger.frame import Frame
from ehq_market.ledger.query import Query
from ehq_market.ledger.reader import Ledger

PERIODS = 100
LOG_PERIOD = "floor(ln(seq + 1) * 10)"  # periods that each end a tenth later than the last


class Clock(NamedTuple):
    """The steps taken by some points of the ledger, among them the end of every period."""

    seq: Ints
    steps: Ints

    def steps_at(self, seq: Ints | Floats) -> Floats:
        return np.asarray(np.interp(seq, self.seq, self.steps))


class Periods(NamedTuple):
    """Money and contracts, by (period, agent)."""

    steps: Floats  # by period
    gains: Floats
    contracts: Floats


def clock_of(ledger: Ledger, steps: int) -> Clock:
    """Those of the run's `steps` that have no reward were discovery's, and are counted first."""
    query = f"""
        SELECT max(seq) AS seq, count_if(kind = '{ledger.step_kind}')::BIGINT AS steps FROM ledger
        GROUP BY seq // {_length(ledger.index.transfers)}, {LOG_PERIOD} ORDER BY 1"""
    found = Query(ledger, query).frame()
    return Clock(found["seq"], steps - found["steps"].sum() + np.cumsum(found["steps"]))


BY_PERIOD = """
    SELECT period, enum_code(coalesce(payer, payee)::account) AS account,
        if(payer IS NULL, sum(amount), -sum(amount))::DOUBLE AS gain,
        if(payer IS NULL, 0, count_if(kind = 'bid'))::BIGINT AS contracts,
        payer NOT NULL AS pays, max(seq) AS last, avg(seq) AS middle
    FROM (SELECT *, {period} AS period FROM ledger) WHERE period NOT NULL
    GROUP BY GROUPING SETS ((period, payer), (period, payee))
"""
# What each agent has made since its last bid, in episodes that stopped before its subsidy or,
# for a root that bid, before their end.
UNSETTLED = """
    WITH unfinished AS NOT MATERIALIZED (
        FROM ledger SEMI JOIN (FROM episodes WHERE ending != 'ended') USING (episode)
    ), held AS (
        SELECT episode, if(kind = 'bid', payer, payee) AS holder, max(seq) AS since,
            contract % {stacks} AS effector
        FROM unfinished WHERE kind IN ('bid', 'subsidy') GROUP BY ALL HAVING count(*) % 2 = 1
    )
    SELECT {period} AS period, enum_code(holder::account) AS account,
        sum(if(payee = holder, amount, -amount))::DOUBLE AS gain,
        count_if(seq = since)::BIGINT AS contracts
    FROM ledger JOIN held USING (episode)
    WHERE seq >= since AND (payer = holder OR payee = holder) AND contract % {stacks} = effector
    GROUP BY ALL
"""


def takings(ledger: Ledger, clock: Clock) -> Periods:
    """What each agent gained and won in equal stretches of the ledger, placed at their ends."""
    period = f"seq // {_length(ledger.index.transfers)}"
    found = Query(ledger, BY_PERIOD.format(period=period)).frame()
    ends = np.zeros(PERIODS)
    np.maximum.at(ends, found["period"], found["last"])
    used = np.unique(found["period"])
    gains, contracts = _by_agent(ledger, found)
    return Periods(clock.steps_at(ends[used]), gains[used], contracts[used])


def profits(ledger: Ledger, clock: Clock) -> Periods:
    """Gains on closed contracts, and their number.

    These periods are batches of whole episodes, so that no contract is split between two. Money
    that is outside any episode is in none.
    """
    period = f"episode // {_length(ledger.index.episodes + len(ledger.index.open_episodes))}"
    found = Query(ledger, BY_PERIOD.format(period=period)).frame()
    unsettled = Query(ledger, UNSETTLED.format(period=period, stacks=ledger.stacks)).frame()
    gains, contracts = _by_agent(ledger, found) - _by_agent(ledger, unsettled)
    paid_by_world = found.where((found["account"] == WORLD) & found["pays"])
    placed = paid_by_world.where(np.argsort(paid_by_world["middle"]))
    used = placed["period"]
    return Periods(clock.steps_at(placed["middle"]), gains[used], contracts[used])


def _by_agent(ledger: Ledger, found: Frame) -> Floats:
    """(2, period, agent): gains, then contracts."""
    sums = np.zeros((2, PERIODS, len(ledger.accounts)))
    for table, column in zip(sums, (found["gain"] / UNIT, found["contracts"]), strict=True):
        np.add.at(table, (found["period"], found["account"]), column)
    return sums[:, :, 1:]


def _length(total: int) -> int:
    return max(1, -(-total // PERIODS))
