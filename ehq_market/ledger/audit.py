"""The rules that a sound ledger obeys, each a function that yields what it finds wrong.

The audit shares no sums with the writer: it reads the files again and adds them up in SQL.
Contracts and episodes are taken a window at a time, so memory does not grow with the run.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np

from domains.errors import EhqError
from economy.protocol.accounting import AWARDS, BEST_BID, HOLDER_GAINS, OUTSIDE_KINDS, UNIT, WORLD
from ehq_market.ledger.digest import add_digests, digest_rows
from ehq_market.ledger.index import TABLES, Segment
from ehq_market.ledger.reader import Ledger
from ehq_market.ledger.storage import CODECS, checksum, explained, open_database, rows_of, scan

MOST_FINDINGS = 20  # for each rule
WINDOW_BITS = 19


class Violation(NamedTuple):
    rule: str
    message: str


def audit(ledger: Ledger) -> list[Violation]:
    """Every rule's first findings. If a segment is missing, only the files are checked."""
    rules = FILE_RULES if ledger.index.missing(ledger.folder) else FILE_RULES + ROW_RULES
    violations = []
    for rule in rules:
        try:
            findings = list(islice(rule(ledger), MOST_FINDINGS))
        except EhqError as error:
            findings = [str(error)]
        violations += [Violation(rule.__name__, finding) for finding in findings]
    return violations


def damage(ledger: Ledger) -> Iterator[str]:
    """What is wrong with the files. It is quick, since it decodes only those with no checksum."""
    yield from segments_present(ledger)
    yield from index_adds_up(ledger)
    yield from _altered(ledger, trust_checksums=True)


def segments_present(ledger: Ledger) -> Iterator[str]:
    for segment in ledger.index.missing(ledger.folder):
        yield f"{segment.name} is missing"


def segments_listed(ledger: Ledger) -> Iterator[str]:
    for path in ledger.index.unlisted(ledger.folder):
        yield f"{path.relative_to(ledger.folder)} is not in the index, so it was never committed"


def segments_unaltered(ledger: Ledger) -> Iterator[str]:
    return _altered(ledger, trust_checksums=False)


def index_adds_up(ledger: Ledger) -> Iterator[str]:
    index = ledger.index
    for table in TABLES:
        segments = index.segments_of(table)
        starts = [segment.start for segment in segments] + [index.rows(table)]
        if starts != [0] + [segment.stop for segment in segments]:
            yield f"the segments listed for {table} do not cover its {index.rows(table)} rows"
    if add_digests(segment.digest for segment in index.segments_of("ledger")) != index.digest:
        yield "the digests of the segments do not add up to that of the ledger"


def sequence_unbroken(ledger: Ledger) -> Iterator[str]:
    for segment in ledger.index.segments_of("ledger"):
        query = f"""
            SELECT count(*), count(*) FILTER (seq = file_row_number + $1)
            FROM {scan([ledger.folder / segment.name])}"""
        size = segment.stop - segment.start
        if ledger.rows(query, [segment.start]) != [(size, size)]:
            yield f"{segment.name} does not hold seq {segment.start} to {segment.stop - 1} in order"


def parties_fit_kind(ledger: Ledger) -> Iterator[str]:
    """The world is a party to everything but the dealings of one agent with another."""
    query = f"""
        SELECT seq, kind, payer, payee FROM ledger
        WHERE (payer = $1) != (kind IN ('reward', 'tick', 'endowment', 'grant'))
            OR (payee = $1) != (kind IN ('rent', 'estate') OR kind = 'bid' AND job = 0)
        LIMIT {MOST_FINDINGS}"""
    for seq, kind, payer, payee in ledger.rows(query, [ledger.accounts[WORLD]]):
        yield f"transfer {seq} has the wrong parties for its kind: {kind}, {payer!r} to {payee!r}"


def awards_fit_kind(ledger: Ledger) -> Iterator[str]:
    """A bid says how many bid and why it won, unless it is of format 1. Nothing else does."""
    first = max((each.stop for each in ledger.index.segments if each.lacks_awards), default=0)
    query = f"""
        SELECT seq, kind FROM ledger WHERE seq >= $1 AND if(
            kind = 'bid',
            (award IN {AWARDS[BEST_BID:]} AND bidders >= 0) IS NOT TRUE,
            award NOT NULL OR bidders NOT NULL
        ) LIMIT {MOST_FINDINGS}"""
    for seq, kind in ledger.rows(query, [first]):
        fault = "lacks its award or its bidders" if kind == "bid" else "has an award or bidders"
        yield f"transfer {seq}, of kind {kind}, {fault}"


OUTSIDE_FAULTS = f"""
    WITH outside AS MATERIALIZED (
        SELECT *, if(kind IN ('rent', 'estate'), payer, payee) AS agent
        FROM ledger WHERE kind IN {OUTSIDE_KINDS}
    ), departed AS MATERIALIZED (
        SELECT agent, min(seq) AS closed FROM outside WHERE kind = 'estate' GROUP BY agent
    ), sides AS (
        SELECT agent, closed, seq, -amount::HUGEINT AS gain
        FROM ledger JOIN departed ON payer = agent
        UNION ALL
        SELECT agent, closed, seq, amount FROM ledger JOIN departed ON payee = agent
    )
    SELECT agent, format('has its {{}}, transfer {{}}, inside a contract', kind, seq) FROM outside
    WHERE episode NOT NULL OR contract NOT NULL OR state NOT NULL OR job NOT NULL
    UNION ALL
    SELECT agent, format('has more than one {{}}', kind) FROM outside
    WHERE kind IN ('endowment', 'estate') GROUP BY agent, kind HAVING count(*) > 1
    UNION ALL
    SELECT agent, format('has transfer {{}} after its estate', min(seq)) FROM sides
    WHERE seq > closed GROUP BY agent
    UNION ALL
    SELECT agent, format('has {{}} millionths left after its estate', sum(gain)) FROM sides
    WHERE seq <= closed GROUP BY agent HAVING sum(gain) != 0
    ORDER BY ALL LIMIT {MOST_FINDINGS}
"""


def outside_money_accounted(ledger: Ledger) -> Iterator[str]:
    """An agent is endowed at most once, and its estate empties and closes its account."""
    for agent, fault in ledger.rows(OUTSIDE_FAULTS):
        yield f"{agent!r} {fault}"


# The root's contract is the first of its episode. It alone has no bid to a parent: it has none, or
# one to the world for job 0. A contract with no subsidy must have been open to the last, so nothing
# that it interrupted, on its own effector, can have gone on.
CONTRACT_FAULTS = """
    WITH contracts AS MATERIALIZED (
        SELECT contract, min(episode) AS episode, min(episode) != max(episode) AS strays,
            count_if(kind = 'bid') AS bids, count_if(kind = 'subsidy') AS subsidies,
            min(holder) != max(holder) AS holders, min(parent) != max(parent) AS parents,
            min(own_job) != max(own_job) AS jobs, min(seq) AS opened, min(own_job) = 0 AS for_root,
            max(if(kind = 'bid', seq, NULL)) != min(seq) AS before_bid,
            min(if(kind = 'subsidy', seq, NULL)) != max(seq) AS after_subsidy
        FROM (
            SELECT *, hash(if(kind IN {gains}, payee, payer)) AS holder,
                CASE WHEN kind IN ('bid', 'subsidy', 'hire') THEN job END AS own_job,
                CASE kind WHEN 'bid' THEN hash(payee) WHEN 'subsidy' THEN hash(payer) END AS parent
            FROM ledger WHERE contract BETWEEN $1 AND $2
        ) GROUP BY contract
    ), unpaid AS MATERIALIZED (
        SELECT contract, episode, if(for_root, 0, bids) AS bids, opened
        FROM contracts WHERE subsidies = 0
    )
    SELECT contract, CASE
        WHEN strays THEN 'is in more than one episode'
        WHEN bids > 1 THEN 'has more than one bid'
        WHEN subsidies > 1 THEN 'has more than one subsidy'
        WHEN subsidies > bids THEN 'has a subsidy but no bid'
        WHEN for_root AND subsidies > 0 THEN 'is a whole episode, but has a subsidy'
        WHEN holders THEN 'pays an agent that does not hold it'
        WHEN parents THEN 'has a subsidy from an agent that did not receive its bid'
        WHEN jobs THEN 'is for more than one job'
        WHEN before_bid THEN 'has a transfer before its bid'
        WHEN after_subsidy THEN 'has a transfer after its subsidy'
    END AS fault FROM contracts WHERE fault IS NOT NULL
    UNION
    SELECT contract, 'has no subsidy, though its episode ended'
    FROM episodes JOIN unpaid USING (episode) WHERE bids = 1 AND ending = 'ended'
    UNION
    SELECT unpaid.contract, if(bids = 0, 'has no bid', 'has no subsidy, though it closed')
    FROM ledger JOIN unpaid USING (episode)
    WHERE ledger.contract < unpaid.contract AND (
        bids = 0 OR seq > opened AND kind != 'tick'
            AND ledger.contract % {stacks} = unpaid.contract % {stacks}
    )
"""


def contracts_reconciled(ledger: Ledger) -> Iterator[str]:
    faults = CONTRACT_FAULTS.format(gains=HOLDER_GAINS, stacks=ledger.stacks)
    for contract, fault in _by_window(ledger, "SELECT contract FROM ledger", faults):
        yield f"contract {contract} {fault}"


# An indirect subsidy goes to the holder of the last contract for its job that closed.
UNEARNED = """
    WITH paid AS MATERIALIZED (FROM ledger WHERE kind = 'indirect' AND episode BETWEEN $1 AND $2)
    SELECT paid.seq FROM paid ASOF LEFT JOIN (
        FROM ledger SEMI JOIN paid USING (episode, job) WHERE kind = 'subsidy'
    ) closed USING (episode, job, seq) WHERE closed.payee IS DISTINCT FROM paid.payee
"""


def indirect_subsidies_earned(ledger: Ledger) -> Iterator[str]:
    numbers = "SELECT episode FROM ledger WHERE kind = 'indirect'"
    for (seq,) in _by_window(ledger, numbers, UNEARNED):
        yield f"transfer {seq} is an indirect subsidy to an agent that has not just done that job"


# After a tick's own transfer, each effector that is under contract is hired once. With all the
# compensation, that comes to the price of the tick for each.
TICK_FAULTS = """
    WITH timed AS (
        SELECT *, max(if(kind = 'tick', seq, NULL)) OVER (PARTITION BY episode ORDER BY seq) AS tick
        FROM ledger WHERE episode BETWEEN $1 AND $2 AND kind IN ('tick', 'hire', 'compensation')
    ), ticks AS (
        SELECT coalesce(tick, min(seq)) AS first, count_if(kind = 'hire') AS hires,
            count(DISTINCT contract % {stacks}) FILTER (kind = 'hire') AS effectors,
            count(DISTINCT payee) FILTER (kind != 'compensation') AS roots,
            -sum(amount) FILTER (kind = 'tick') AS price,
            sum(amount) FILTER (kind != 'tick') AS paid
        FROM timed GROUP BY episode, tick
    )
    SELECT first, CASE
        WHEN price IS NULL THEN 'pays for time before any tick'
        WHEN hires != effectors THEN 'is a tick in which an effector is hired twice'
        WHEN roots > 1 THEN 'is a tick whose hire does not all go to the root'
        WHEN abs(paid - hires * price) > hires THEN 'is a tick whose hire does not add up'
    END AS fault FROM ticks WHERE fault IS NOT NULL
"""


def ticks_reconciled(ledger: Ledger) -> Iterator[str]:
    numbers = "SELECT episode FROM ledger WHERE kind IN ('tick', 'hire', 'compensation')"
    for seq, fault in _by_window(ledger, numbers, TICK_FAULTS.format(stacks=ledger.stacks)):
        yield f"transfer {seq} {fault}"


# Each reward is rounded by up to half a millionth, and each addition by a unit in the last place.
EPISODE_FAULTS = f"""
    WITH paid AS (
        SELECT episode, count_if(kind = 'STEP_KIND') AS rewards, count_if(earns) AS parts,
            sum(if(earns, amount, 0)) AS total, sum(if(earns, abs(amount::DOUBLE), 0)) AS size
        FROM (SELECT *, kind IN ('reward', 'tick') AS earns FROM ledger)
        WHERE episode BETWEEN $1 AND $2 GROUP BY episode
    ), recorded AS (
        SELECT episode, count(*) AS records, min(steps) AS steps, min(reward) AS reward
        FROM episodes WHERE episode BETWEEN $1 AND $2 GROUP BY episode
    )
    SELECT episode, CASE
        WHEN records IS NULL THEN 'has transfers but no record'
        WHEN records > 1 THEN 'is recorded more than once'
        WHEN steps IS NULL OR reward IS NULL THEN 'lacks its steps or its return'
        WHEN steps != coalesce(rewards, 0)
            THEN format('took {{}} steps but has {{}} STEP_KINDs', steps, coalesce(rewards, 0))
        WHEN abs(coalesce(total, 0) - reward * {UNIT})
                > coalesce(parts / 2 + (parts + 2) * (size + parts) * {2.0**-52}, 0)
            THEN format('returned {{}} but was paid {{}}', reward, coalesce(total, 0) / {UNIT})
    END AS fault FROM paid FULL JOIN recorded USING (episode) WHERE fault IS NOT NULL
"""


def episodes_reconciled(ledger: Ledger) -> Iterator[str]:
    if len(ledger.accounts) == 1:  # a central learner has episodes, but nobody to pay
        return
    numbers = "SELECT episode FROM ledger UNION ALL SELECT episode FROM episodes"
    faults = EPISODE_FAULTS.replace("STEP_KIND", ledger.step_kind)
    for episode, fault in _by_window(ledger, numbers, faults):
        yield f"episode {episode} {fault}"


def balances_match_index(ledger: Ledger) -> Iterator[str]:
    summed, stated = ledger.balances(), ledger.index.balances
    for account in summed | stated:
        found, expected = summed.get(account, 0), stated.get(account, 0)
        if found != expected:
            yield f"{account!r} has {found} millionths, but {expected} in the index"


Rule = Callable[[Ledger], Iterator[str]]
FILE_RULES: tuple[Rule, ...] = (
    segments_present,
    segments_listed,
    segments_unaltered,
    index_adds_up,
)
ROW_RULES: tuple[Rule, ...] = (
    sequence_unbroken,
    parties_fit_kind,
    awards_fit_kind,
    outside_money_accounted,
    contracts_reconciled,
    indirect_subsidies_earned,
    ticks_reconciled,
    episodes_reconciled,
    balances_match_index,
)


def _altered(ledger: Ledger, trust_checksums: bool) -> Iterator[str]:
    with explained("name the accounts"):
        database = open_database(ledger.accounts)
    with database:
        missing = ledger.index.missing(ledger.folder)
        for segment in (each for each in ledger.index.segments if each not in missing):
            path = ledger.folder / segment.name
            try:
                with explained(f"read {segment.name}"):
                    is_sound = segment.checksum in (None, checksum(path))
                    if is_sound and not (trust_checksums and segment.checksum is not None):
                        is_sound = _has_its_rows(database, ledger.folder, segment)
                if not is_sound:
                    yield f"{segment.name} has been altered"
            except EhqError as error:
                yield str(error)


def _has_its_rows(database: duckdb.DuckDBPyConnection, folder: Path, segment: Segment) -> bool:
    codec, size = CODECS[segment.table], segment.stop - segment.start
    fields = f"{codec.fields}, seq" if segment.table == "ledger" else codec.fields
    query = f"SELECT {fields} FROM ({rows_of(folder, [segment])}) LIMIT {size + 1}"
    columns: dict[str, Any] = database.execute(query).fetchnumpy()
    if any(np.ma.is_masked(each) or each.dtype.kind not in "iuf" for each in columns.values()):
        return False
    places = np.arange(segment.start, segment.stop)
    is_in_order = np.array_equal(columns.get("seq", places), places)
    return is_in_order and digest_rows(columns, codec.dtype, segment.start) == segment.digest


def _by_window(ledger: Ledger, numbers: str, faults: str) -> Iterator[tuple[Any, ...]]:
    """Run the query `faults` on each range from $1 to $2 in which `numbers` has a value."""
    windows = (
        f"SELECT DISTINCT n >> {WINDOW_BITS} FROM ({numbers}) t(n) WHERE n NOT NULL ORDER BY 1"
    )
    for (window,) in ledger.rows(windows):
        bounds = [window << WINDOW_BITS, (window + 1 << WINDOW_BITS) - 1]
        yield from ledger.rows(f"FROM ({faults}) ORDER BY ALL LIMIT {MOST_FINDINGS}", bounds)
