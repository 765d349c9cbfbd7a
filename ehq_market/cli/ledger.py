"""Commands that read a run's ledger."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from domains.errors import EhqError
from ehq_market.cli.console import while_read
from ehq_market.ledger import text

TABLE_ROWS = 40  # of a register, unless more are asked for
# A table leaves these columns out where the run makes no use of them.
OPTIONAL = ("firm", "origin", "entered", "left", "fate", "margin", "funds")

Kind = Literal[
    "reward",
    "bid",
    "subsidy",
    "endowment",
    "grant",
    "rent",
    "estate",
    "indirect",
    "tick",
    "hire",
    "compensation",
]
Csv = Annotated[bool, Parameter(help="Print CSV.")]
Json = Annotated[bool, Parameter(help="Print JSON.")]

app = App(name="ledger", help="Follow the money in a run.")


@app.command
def balance(
    run: Path,
    /,
    *,
    by: Literal["agent", "subtask", "firm"] = "agent",
    csv: Csv = False,
    json: Json = False,
) -> None:
    """Who earned what: contracts won, rewards, bids and subsidies paid and received, and grants.

    Parameters
    ----------
    run
        The run's folder.
    by
        Give a row to each agent, each subtask or each firm.
    """
    from ehq_market.ledger import statements
    from ehq_market.results import load

    write, loaded = _writer(csv, json), load(run)
    with loaded.named_ledger() as ledger:
        rows = statements.balances(ledger, by).rows()
        if not (csv or json):
            rows = text.without_unused(rows, statements.OPTIONAL_COLUMNS)
        write(rows, sys.stdout)
    if "grants" in rows.columns and not (csv or json):
        print(statements.ABOUT_GRANTS)
    if not loaded.manifest.agents:
        print("This run's learner is central: it has no agents, and no money.", file=sys.stderr)


@app.command
def agents(run: Path, /, *, csv: Csv = False, json: Json = False) -> None:
    """Who took part: each agent's kind and view, its entry and exit, and its open-market trade.

    Parameters
    ----------
    run
        The run's folder.
    """
    from ehq_market.ledger import statements
    from ehq_market.results import load

    write, loaded = _writer(csv, json), load(run)
    optional = OPTIONAL if loaded.reckonings().height else (*OPTIONAL, "won", "profit")
    with loaded.named_ledger() as ledger:
        rows = statements.agents(ledger).rows()
        write(rows if csv or json else text.without_unused(rows, optional), sys.stdout)


@app.command
def reckonings(
    run: Path, name: str | None = None, /, *, csv: Csv = False, json: Json = False
) -> None:
    """How each bidder fared in each open market: tenders won, profit, margin and funds.

    Parameters
    ----------
    run
        The run's folder.
    name
        Only this agent, or the agents of this subtask or firm.
    """
    from ehq_market.ledger import statements
    from ehq_market.results import load

    write = _writer(csv, json)
    with load(run).named_ledger() as ledger:
        rows = statements.reckonings(ledger, name).rows()
        write(rows if csv or json else text.without_unused(rows, OPTIONAL), sys.stdout)


@app.command
def register(
    run: Path,
    agent: str,
    /,
    *,
    episode: int | None = None,
    kind: Kind | None = None,
    counterparty: str | None = None,
    last: int | None = None,
    all: bool = False,
    csv: Csv = False,
    json: Json = False,
) -> None:
    """One agent's transfers, with a running balance over those that pass the filters.

    Parameters
    ----------
    run
        The run's folder.
    agent
        Such as Navigate/0.
    episode
        Only this episode.
    kind
        Only this kind of transfer.
    counterparty
        Only transfers with this agent, with any agent of this subtask or firm, or with world.
    last
        Show only so many of the last rows. By default a table shows 40, and CSV and JSON all.
    all
        Show every row in the table.
    """
    from ehq_market.ledger import statements
    from ehq_market.results import load

    write, is_abridged = _writer(csv, json), last is None and not (all or csv or json)
    with load(run).named_ledger() as ledger:
        most = TABLE_ROWS + 1 if is_abridged else last
        rows = statements.register(ledger, agent, episode, kind, counterparty, most).rows()
        if is_abridged:
            latest = list(rows.values)
            rows = rows._replace(values=latest[-TABLE_ROWS:])
            if len(latest) > TABLE_ROWS:
                print(f"The last {TABLE_ROWS} rows. For more: --last N, or --all", file=sys.stderr)
        write(rows, sys.stdout)


@app.command
def episode(
    run: Path, number: int | None = None, /, *, csv: Csv = False, json: Json = False
) -> None:
    """One episode as a tree of tenders, bids, actions and subsidies.

    Parameters
    ----------
    run
        The run's folder.
    number
        The episode, counted from 0. By default, a late one whose losing bids were recorded.
    """
    from json import dumps

    from ehq_market.results import load

    _writer(csv, json)
    loaded = load(run)
    with loaded.ledger:
        replayed = loaded.episode(number)
    if csv:
        text.write_csv(replayed.rows(), sys.stdout)
    else:
        print(dumps(replayed.as_json()) if json else replayed)


@app.command
def exits(
    run: Path, subtask: str | None = None, /, *, csv: Csv = False, json: Json = False
) -> None:
    """What parents paid for each exit: how often, and the latest, lowest and highest subsidy.

    Parameters
    ----------
    run
        The run's folder.
    subtask
        Only the exits of this subtask.
    """
    from ehq_market.ledger import statements
    from ehq_market.results import load

    write, loaded = _writer(csv, json), load(run)
    with loaded.named_ledger() as ledger:
        write(statements.exits(ledger, loaded.domain.hierarchy, subtask).rows(), sys.stdout)


@app.command
def sql(
    run: Path,
    query: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    csv: Csv = False,
    json: Json = False,
) -> None:
    """Ask anything else, in one read-only SELECT, PIVOT or UNPIVOT of DuckDB's SQL.

    The tables are ledger, episodes, offers, agents, reckonings, jobs and states: try
    "DESCRIBE ledger". Amounts are in millionths. money(amount), state_name(state),
    action_name(action) and job_name(job) make them readable.

    Parameters
    ----------
    run
        The run's folder.
    query
        Such as "SELECT kind, money(sum(amount)) FROM ledger GROUP BY kind".
    """
    from ehq_market.ledger.query import Query
    from ehq_market.results import load

    write = _writer(csv, json)
    with load(run).named_ledger() as ledger:
        write(Query(ledger, query).rows(), sys.stdout)


@app.command
def check(run: Path, /) -> int:
    """Audit the ledger: its files, each contract, episode and estate, and the balances."""
    from ehq_market.ledger.audit import audit, segments_listed
    from ehq_market.results import load

    loaded = load(run)
    with loaded.ledger as ledger:
        violations = audit(ledger)
    if (
        loaded.manifest.status == "running"
    ):  # it writes segments ahead of the commit that lists them
        violations = [each for each in violations if each.rule != segments_listed.__name__]
    for violation in violations:
        print(text.printable(violation.message))
    if not violations:
        print(f"The ledger is sound: {ledger.index.transfers:,} transfers.")
    return 1 if violations else 0


def report(run: Path, /, *, out: Path | None = None, figures: Path | None = None) -> None:
    """Write a run's report: one HTML file that works offline.

    Parameters
    ----------
    run
        The run's folder.
    out
        The file to write; report.html in the run's folder by default.
    figures
        A folder in which to save each figure too, as SVG, PNG and PDF.
    """
    from ehq_market.results import load

    loaded = load(run)
    with loaded.ledger:
        print(loaded.report(out, figures=figures))


def _writer(csv: bool, json: bool) -> text.Writer:
    if csv and json:
        raise EhqError("give --csv or --json, not both")
    write = text.write_csv if csv else text.write_json if json else text.write_table
    return lambda rows, out: write(rows._replace(values=while_read(rows.values)), out)


COMMANDS = (app, report)
