"""The standard questions about a ledger. Each is one pass or two over it, in bounded memory.

They use the names that `define_names` and `define_agents` add.
"""

import difflib
from collections.abc import Sequence
from typing import Literal, get_args

from domains.errors import EhqError
from domains.hierarchy import Hierarchy
from economy.protocol.accounting import KINDS, UNIT
from ehq_market.ledger.query import Query
from ehq_market.ledger.reader import Ledger

Grouping = Literal["agent", "subtask", "firm"]

MOST_SUGGESTED = 12

# Grouping by each side apart keeps the groups as few as the agents, where pairs would square them.
BALANCES = """
    WITH sides AS (
        SELECT coalesce(payer, payee) AS agent, payer IS NOT NULL AS pays, kind,
            count(*) AS transfers, sum(amount) AS amount
        FROM ledger GROUP BY GROUPING SETS ((kind, payer), (kind, payee))
    ), members AS (
        SELECT id, agent, subtask, coalesce(firm, agent) AS firm FROM agents
    )
    SELECT {columns},
        sum(if(kind = 'bid' AND pays, transfers, 0))::BIGINT AS contracts,
        money(sum(if(kind IN ('reward', 'tick'), amount, 0))) AS rewards,
        money(sum(if(kind = 'bid' AND pays, amount, 0))) AS bids_paid,
        money(sum(if(kind = 'bid' AND NOT pays, amount, 0))) AS bids_received,
        money(sum(if(kind = 'subsidy' AND pays, amount, 0))) AS subsidies_paid,
        money(sum(if(kind = 'subsidy' AND NOT pays, amount, 0))) AS subsidies_received,
        money(sum(if(kind = 'indirect', if(pays, -amount, amount), 0))) AS indirect,
        money(sum(if(kind = 'hire', if(pays, -amount, amount), 0))) AS hire,
        money(sum(if(kind = 'compensation', if(pays, -amount, amount), 0))) AS compensation,
        money(sum(if(kind = 'endowment', amount, 0))) AS endowment,
        money(sum(if(kind = 'grant', amount, 0))) AS grants,
        money(sum(if(kind = 'rent', amount, 0))) AS rent,
        money(sum(if(kind = 'estate', amount, 0))) AS estate,
        money(coalesce(sum(if(pays, -amount, amount)), 0)) AS balance
    FROM members LEFT JOIN sides USING (agent) GROUP BY {by} ORDER BY min(id)
"""
# Shown only where they are used.
OPTIONAL_COLUMNS = ("indirect", "hire", "compensation", "endowment", "grants", "rent", "estate")
ABOUT_GRANTS = (
    "Grants cover what exploring cost and contracts still open, so a balance shows how an agent "
    "did in the open market. A lone root gets none."
)


def balances(ledger: Ledger, by: Grouping) -> Query:
    """By firm, an agent that is in none has a row of its own."""
    require_among(by, get_args(Grouping), "grouping")
    columns = "agent" if by == "agent" else f"{by}, count(DISTINCT agent) AS agents"
    return Query(ledger, BALANCES.format(columns=columns, by=by))


def grants(ledger: Ledger) -> dict[str, float]:
    """The total of each agent that has had any. The test for null skips most row groups."""
    query = "SELECT payee, sum(amount) FROM ledger WHERE episode IS NULL AND kind = 'grant'"
    return {agent: total / UNIT for agent, total in ledger.rows(f"{query} GROUP BY payee")}


def has_outside_money(ledger: Ledger) -> bool:
    """Whether any transfer is outside a contract. Parquet counts nulls, so this is no full pass."""
    return bool(ledger.rows("SELECT 1 FROM ledger WHERE episode IS NULL LIMIT 1"))


AGENTS = """
    SELECT agent, kind, if(len(sees) = 0, 'nothing', array_to_string(sees, ', ')) AS sees,
        bidding, firm, origin, entered, "left", fate, won, profit::DECIMAL(38, 6) AS profit,
        coalesce(latest_margin, margin)::DECIMAL(38, 6) AS margin, funds::DECIMAL(38, 6) AS funds
    FROM agents LEFT JOIN (
        SELECT agent, sum(won)::BIGINT AS won, sum(profit) AS profit,
            arg_max(margin, steps) AS latest_margin, arg_max(funds, steps) AS funds
        FROM reckonings GROUP BY agent
    ) USING (agent) ORDER BY id
"""


def agents(ledger: Ledger) -> Query:
    """Who took part, and what each won and made in the open market."""
    return Query(ledger, AGENTS)


RECKONINGS = """
    SELECT steps, agent, tenders, won, COLUMNS(['profit', 'margin', 'funds'])::DECIMAL(38, 6), leads
    FROM reckonings WHERE $all OR agent IN $agents
"""


def reckonings(ledger: Ledger, name: str | None = None) -> Query:
    """Those of an agent, of the agents of a subtask or firm, or of everyone."""
    chosen = [] if name is None else _accounts_named(ledger, name)
    return Query(ledger, RECKONINGS, {"all": name is None, "agents": chosen})


TRANSFER_COLUMNS = """
    SELECT seq, episode, contract, kind::TEXT AS kind, payer::TEXT AS payer, payee::TEXT AS payee,
        money(amount) AS amount, coalesce(action_name(action), job_name(job)) AS "for",
        state_name(state) AS state, bidders, award::TEXT AS award
"""
OFFERS = "SELECT episode, contract, bidder::TEXT AS bidder, money(amount) AS amount FROM offers"


def transfers_sql(effectors: int | None) -> str:
    effector = f", if(kind != 'tick', contract % {effectors}, NULL) AS effector"
    return f"{TRANSFER_COLUMNS}{effector * bool(effectors)} FROM ledger"


def transfers(ledger: Ledger) -> Query:
    return Query(ledger, transfers_sql(ledger.effectors))


# One agent may hold both contracts of a compensation.
POSTINGS = """
    SELECT * REPLACE (amount * ((payee = $agent)::INT - (payer = $agent)::INT) AS amount),
        if(payee = $agent, payer, payee) AS counterparty
    FROM ledger WHERE (payer = $agent OR payee = $agent) {filters}
"""
# Files are read in the order of `seq`, so the running sum needs no sort and can be streamed.
REGISTER = """
    SELECT seq, episode, contract, kind, counterparty,
        coalesce(action_name(action), job_name(job)) AS "for", state_name(state) AS state,
        money(amount) AS amount,
        money({opening} + sum(amount) OVER (ROWS UNBOUNDED PRECEDING)) AS balance, bidders, award
    FROM ({postings}) WHERE seq >= {first}
"""


def register(
    ledger: Ledger,
    agent: str,
    episode: int | None = None,
    kind: str | None = None,
    counterparty: str | None = None,
    last: int | None = None,
) -> Query:
    """An agent's transfers, as gains to it. The balance runs over all that pass the filters."""
    require_among(agent, ledger.accounts, "agent")
    parameters: dict[str, object] = {"agent": agent}
    filters = ""
    if episode is not None:
        require_episode(ledger, episode)
        parameters["episode"] = int(episode)
        filters += " AND episode = $episode"
    if kind is not None:
        require_among(kind, KINDS, "kind")
        parameters["kind"] = kind
        filters += " AND kind = $kind"
    if counterparty is not None:
        parameters["others"] = _accounts_named(ledger, counterparty)
        filters += " AND counterparty IN $others"
    postings, first, opening = POSTINGS.format(filters=filters), 0, 0
    if last is not None:
        first, opening = _brought_forward(ledger, postings, parameters, last)
    return Query(
        ledger, REGISTER.format(postings=postings, first=first, opening=opening), parameters
    )


EXITS = """
    SELECT job_name(job) AS job, state_name(state) AS exit, times, money(latest) AS latest,
        money(lowest) AS lowest, money(highest) AS highest, money(total) AS total
    FROM (
        SELECT job, state, count(*) AS times, arg_max(amount, seq) AS latest,
            min(amount) AS lowest, max(amount) AS highest, sum(amount) AS total
        FROM ledger WHERE kind = 'subsidy' AND job IN ({jobs}) GROUP BY ALL
    ) paid ORDER BY paid.job, times DESC, paid.state
"""


def exits(ledger: Ledger, hierarchy: Hierarchy, subtask: str | None = None) -> Query:
    """The subsidies paid at each exit, with the most used exits of a job first."""
    if subtask is not None:
        require_among(subtask, [node.name for node in hierarchy.subtasks], "subtask")
    jobs = "SELECT job FROM jobs WHERE subtask = coalesce(?, subtask)"
    return Query(ledger, EXITS.format(jobs=jobs), [subtask])


def require_among(name: str, known: Sequence[str], what: str) -> None:
    if name not in known:
        near = difflib.get_close_matches(str(name), known) if len(known) > MOST_SUGGESTED else []
        hints = ", ".join(near or known[:MOST_SUGGESTED])
        raise EhqError(f"there is no {what} {name!r}; try {hints}")


def require_episode(ledger: Ledger, episode: int) -> None:
    begun = ledger.index.episodes + len(ledger.index.open_episodes)
    if episode not in range(begun):
        raise EhqError(f"there is no episode {episode!r}: the run has {begun:,}, counted from 0")


def _accounts_named(ledger: Ledger, name: str) -> list[str]:
    """The account of this name, or else the agents of the subtask or firm."""
    if name in ledger.accounts:
        return [name]
    members = [
        each
        for (each,) in ledger.rows("SELECT agent FROM agents WHERE ? IN (subtask, firm)", [name])
    ]
    if not members:
        require_among(name, ledger.accounts, "account, subtask or firm")
    return members


def _brought_forward(
    ledger: Ledger, postings: str, parameters: dict[str, object], last: int
) -> tuple[int, int]:
    """The `seq` at which the last postings start, and the sum of those before."""
    if last < 1:
        raise EhqError(f"last is a number of rows, from 1 up, not {last!r}")
    count = min(int(last), ledger.index.transfers)
    latest = f"SELECT seq FROM ({postings}) ORDER BY seq DESC LIMIT {count}"
    [(first,)] = ledger.rows(f"SELECT coalesce(min(seq), 0) FROM ({latest})", parameters)
    before = f"SELECT coalesce(sum(amount), 0) FROM ({postings}) WHERE seq < {first}"
    [(opening,)] = ledger.rows(before, parameters)
    return first, opening


def has_indirect_subsidies(ledger: Ledger) -> bool:
    return bool(ledger.rows("SELECT 1 FROM ledger WHERE kind = 'indirect' AND amount != 0 LIMIT 1"))
