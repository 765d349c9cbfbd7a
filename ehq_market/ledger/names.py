"""SQL that turns the numbers in a ledger into the names that its domain gave them."""

import json
import math
from collections.abc import Iterable, Sequence

import duckdb
import numpy as np

from domains.arrays import Ints, Records
from domains.hierarchy import Hierarchy
from domains.space import MAX_LISTED, StateSpace, View
from economy.protocol.accounting import RECKONING, UNIT
from ehq_market.ledger.agents import AgentRecord
from ehq_market.ledger.frame import Frame
from ehq_market.ledger.reader import Ledger
from ehq_market.ledger.storage import explained, literal

END = "END"
STATES_MET = "(SELECT DISTINCT state FROM ledger WHERE state >= 0 ORDER BY state)"

AGENTS = """
    CREATE TABLE agents AS SELECT unnest(from_json($1, '[{
        "id": "BIGINT", "agent": "TEXT", "subtask": "TEXT", "seat": "BIGINT", "kind": "TEXT",
        "sees": "TEXT[]", "bidding": "TEXT", "margin": "DOUBLE", "firm": "TEXT", "origin": "TEXT",
        "entered": "BIGINT", "left": "BIGINT", "fate": "TEXT"
    }]'), max_depth := 2)
"""
RECKONINGS = """
    CREATE TABLE reckonings AS
    SELECT steps, agents.agent, tenders, won, profit, records.margin, funds, leads
    FROM records JOIN agents ON records.agent = id ORDER BY steps, id
"""


def define_names(ledger: Ledger, hierarchy: Hierarchy) -> None:
    """Add the table `states`, and the functions."""
    space = hierarchy.space
    columns = (f"{_value(space, at)} AS {_identifier(name)}" for at, name in enumerate(space.names))
    listed = f"range({len(space)})" if len(space) <= MAX_LISTED else STATES_MET
    with explained(f"read the ledger in {ledger.folder}"):
        define_functions(ledger.connection, hierarchy)
        view = f"CREATE VIEW states AS SELECT state, {', '.join(columns)} FROM {listed} t(state)"
        ledger.connection.execute(view)


def define_functions(database: duckdb.DuckDBPyConnection, hierarchy: Hierarchy) -> None:
    """`money(amount)`, `state_name(state)`, `action_name(action)` and `job_name(job)`."""
    space, jobs = hierarchy.space, map(hierarchy.job_name, range(len(hierarchy.subtask_of)))
    values = {name: _value(space, place) for place, name in enumerate(space.names)}
    pairs = ", ".join(f"{literal(name + '=')} || {value}" for name, value in values.items())
    definitions = (
        f"MACRO money(amount) AS amount::DECIMAL(32, 0) * {1 / UNIT:.6f}",
        f"MACRO action_name(action) AS {_texts(hierarchy.actions)}[action + 1]",
        f"MACRO job_name(job) AS {_texts(jobs)}[job + 1]",
        f"""MACRO state_name(state) AS
            CASE WHEN state < 0 THEN '{END}' WHEN state >= 0 THEN concat_ws(', ', {pairs}) END""",
    )
    for definition in definitions:
        database.execute(f"CREATE {definition}")


def define_agents(
    ledger: Ledger, hierarchy: Hierarchy, agents: Sequence[AgentRecord], reckonings: Records
) -> None:
    """Add the tables `agents`, in which every view is spelled out, and `reckonings`."""
    names, database = hierarchy.space.names, ledger.connection
    views = {node.name: [names[place] for place in node.view] for node in hierarchy.subtasks}
    rows = [
        dict(agent, id=number, agent=agent.name)
        | {"sees": views.get(agent.subtask) if agent.sees is None else agent.sees}
        for number, agent in enumerate(agents)
    ]
    with explained(f"read the ledger in {ledger.folder}"):
        database.execute(AGENTS, [json.dumps(rows)])
        database.register("records", {name: reckonings[name] for name in RECKONING.names or ()})
        database.execute(RECKONINGS)
        database.unregister("records")


def state_name(space: StateSpace, state: int) -> str:
    return END if state < 0 else space.describe(state)


def variables_of(space: StateSpace, view: View, seen: Ints | None = None) -> Frame:
    """A row for each state of a view or each of these, and a column for each of its variables."""
    states, columns = space.embed(view, seen), Frame()
    for place in view:
        name, values = space.names[place], states // space.strides[place] % space.sizes[place]
        labels = space.labels.get(name)
        columns[name] = np.array(labels, object)[values] if labels else values
    return columns


def _value(space: StateSpace, place: int) -> str:
    number = f"((state) // {math.prod(space.sizes[place + 1 :])} % {space.sizes[place]})"
    labels = space.labels.get(space.names[place])
    return f"{_texts(labels)}[{number} + 1]" if labels else number


def _texts(texts: Iterable[str]) -> str:
    return f"([{', '.join(map(literal, texts))}]::VARCHAR[])"


def _identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
