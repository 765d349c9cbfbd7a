"""The hierarchy, with the money that passed along each edge.

Subtasks and the labels of edges take alternate rows. An edge that skips a level keeps a place of
its own in each row that it crosses, so nothing is drawn over anything else. Where that is too wide
for a column, the narrow drawing lists each subtask with its edges beneath it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

from domains.hierarchy import Hierarchy
from economy.protocol.accounting import UNIT
from ehq_market.ledger.statements import has_outside_money
from ehq_market.ledger.text import counted
from ehq_market.report import style
from ehq_market.report.figures import Figure, Section
from ehq_market.report.markup import render
from ehq_market.report.summary import agents_present
from ehq_market.store.saved_run import SavedRun

MOST_EDGES = 40
COLUMN, ROW, MARGIN, LINE = 194, 82, 44, 18
LIST_WIDTH, LIST_ROW = 340, 62
LATE_SHARE, FEWEST_LATE = 0.01, 10  # of the episodes that ended

FLOWS = """
    SELECT paid.kind, agents.subtask, jobs.subtask, sum(transfers)::BIGINT, sum(amount)::DOUBLE
    FROM (
        SELECT kind, if(kind = 'subsidy', payer, payee) AS agent, job,
            count(*) AS transfers, sum(amount) AS amount
        FROM ledger WHERE {where} AND kind NOT IN {across} GROUP BY ALL
    ) paid LEFT JOIN agents USING (agent) LEFT JOIN jobs USING (job) GROUP BY ALL
"""
# The payments that follow no edge.
ACROSS = {"indirect": "indirect subsidies", "hire": "hire", "compensation": "compensation"}
FLOWS_ACROSS = """
    SELECT ledger.kind, payers.subtask, payees.subtask, sum(amount)::DOUBLE
    FROM ledger JOIN agents payers ON payer = payers.agent
        JOIN agents payees ON payee = payees.agent
    WHERE {where} AND ledger.kind IN {across} GROUP BY ALL ORDER BY ALL
"""
ENDED = "SELECT episode FROM episodes WHERE ending = 'ended'"

Edge = tuple[str, str]  # caller and callee
Point = tuple[float, float]


class Flows(NamedTuple):
    rewards: dict[str, float]  # by subtask
    to_world: dict[str, float]  # likewise: the bids of competing roots
    contracts: dict[Edge, float]
    bids: dict[Edge, float]
    subsidies: dict[Edge, float]
    across: dict[tuple[str, str, str], float]  # by its kind, payer and payee

    def net(self, subtask: str) -> float:
        from_world = self.rewards[subtask] - self.to_world.get(subtask, 0)
        across = sum(
            amount * ((payee == subtask) - (payer == subtask))
            for (_, payer, payee), amount in self.across.items()
        )
        return (
            from_world
            + across
            + sum(
                (self.bids[edge] - self.subsidies[edge])
                * ((edge[0] == subtask) - (edge[1] == subtask))
                for edge in self.contracts
            )
        )


class Layout(NamedTuple):
    boxes: dict[str, Point]
    paths: dict[Edge, str]
    labels: dict[Edge, Point]
    width: float
    is_list: bool = False  # so an edge must name its callee


def flow_sections(run: SavedRun) -> list[Section]:
    legend = (
        " A child pays its bid up to its parent, which pays a subsidy down when the child stops."
        " Rewards come from the world, and net is what a subtask's agents keep. Thicker edges"
        " carry more contracts."
    )
    if run.manifest.effectors:
        legend += (
            " The root's rewards are the cost of the ticks. Holders pay it for the hire of their"
            " effectors, and one that goes first pays compensation to those that give way."
        )
    if has_outside_money(run.ledger):
        legend += " A net leaves out money that belongs to no contract, such as grants and rent."
    sections = []
    [(ended,)] = run.ledger.rows(f"SELECT count(*) FROM ({ENDED})")
    if late := min(ended, max(FEWEST_LATE, int(LATE_SHARE * ended))):
        [(first,)] = run.ledger.rows(f"{ENDED} ORDER BY episode DESC LIMIT 1 OFFSET {late - 1}")
        where = f"episode >= {first} AND episode IN ({ENDED} AND episode >= {first})"
        caption = f"Means per episode, over the last {counted(late, 'episode')} that ended.{legend}"
        figure = _figure("flows", run, flows_of(run, where, late))
        sections.append(Section("flows", "Per episode, at the end", caption, [figure]))
    figure = _figure("flows-total", run, flows_of(run))
    caption = f"Totals over the whole run.{legend}"
    return [*sections, Section("flows-total", "Whole run", caption, [figure])]


def flows_of(run: SavedRun, where: str = "episode NOT NULL", episodes: int = 1) -> Flows:
    flows = Flows(*(defaultdict[Any, float](float) for _ in Flows._fields))
    ledger, terms = run.named_ledger(), {"where": where, "across": tuple(ACROSS)}
    for kind, payer, payee, total in ledger.rows(FLOWS_ACROSS.format(**terms)):
        flows.across[ACROSS[kind], payer, payee] = total / UNIT / episodes
    for kind, subtask, callee, transfers, total in ledger.rows(FLOWS.format(**terms)):
        amount = total / UNIT / episodes
        if kind in ("reward", "tick"):
            flows.rewards[subtask] += amount
            continue
        edge = subtask, callee
        if subtask is None:
            flows.to_world[callee] += amount
            continue
        if kind == "bid":
            flows.contracts[edge] += transfers / episodes
        (flows.bids if kind == "bid" else flows.subsidies)[edge] += amount
    return flows


def _figure(name: str, run: SavedRun, flows: Flows) -> Figure:
    hierarchy, nodes = run.domain.hierarchy, run.domain.hierarchy.subtasks
    every = [(node.name, nodes[callee].name) for node in nodes for callee in node.callees]
    busiest = set(sorted(every, key=lambda edge: -flows.contracts.get(edge, 0))[:MOST_EDGES])
    edges = [edge for edge in every if edge in busiest]

    def draw(layout: Layout) -> str:
        return render(
            "flows.svg",
            style=style,
            flows=flows,
            layout=layout,
            most=max(flows.contracts.values(), default=0) or 1,
            omitted=len(every) - len(edges),
            agents=Counter(agent.subtask for agent in agents_present(run.manifest)),
            height=max(y for _, y in (*layout.boxes.values(), *layout.labels.values()))
            + MARGIN
            + 12
            + LINE * len(flows.across),
            line=LINE,
        )

    graph = _as_graph(hierarchy, edges)
    if graph.width <= 2 * COLUMN:
        return Figure(name, draw(graph))
    return Figure(name, draw(_as_list(graph.boxes, edges)), wide=draw(graph))


def _as_graph(hierarchy: Hierarchy, edges: list[Edge]) -> Layout:
    """Row by row, each thing goes in the order of the mean place of what leads to it."""
    names = [node.name for node in hierarchy.subtasks]
    row_of = {name: 2 * level for name, level in zip(names, hierarchy.levels, strict=True)}
    kept = {names[0], *(name for edge in edges for name in edge)}
    rows: dict[int, list[Any]] = defaultdict(list)
    for name in filter(kept.__contains__, names):
        rows[row_of[name]].append(name)
    stops, above = {}, defaultdict(list)
    for edge in edges:
        crossed = [(edge, row) for row in range(row_of[edge[0]] + 1, row_of[edge[1]])]
        stops[edge] = [edge[0], *crossed, edge[1]]
        for stop in crossed:
            rows[stop[1]].append(stop)
        for upper, lower in pairwise(stops[edge]):
            above[lower].append(upper)
    widest = max(map(len, rows.values()))
    places: dict[Any, Point] = {}
    for depth, (_, row) in enumerate(sorted(rows.items())):
        row.sort(
            key=lambda each: sum(places[up][0] for up in above[each]) / (len(above[each]) or 1)
        )
        for column, each in enumerate(row):
            x = COLUMN * (column + (widest - len(row) + 1) / 2)
            places[each] = x, MARGIN + ROW * depth
    return Layout(
        {name: places[name] for name in names if name in kept},
        {edge: _curve([places[stop] for stop in stops[edge]]) for edge in edges},
        {edge: places[stops[edge][1]] for edge in edges},
        COLUMN * widest,
    )


def _as_list(names: Iterable[str], edges: list[Edge]) -> Layout:
    layout, y = Layout({}, {}, {}, LIST_WIDTH, is_list=True), MARGIN
    for name in names:
        layout.boxes[name], top = (COLUMN / 2, y), y
        for edge in edges:
            if edge[0] == name:
                y += LIST_ROW
                layout.paths[edge], layout.labels[edge] = f"M22,{top}V{y}H108", (108, y)
        y += LIST_ROW + 8
    return layout


def _curve(points: list[Point]) -> str:
    path = "M{:g},{:g}".format(*points[0])
    for (x, y), (to_x, to_y) in pairwise(points):
        middle = (y + to_y) / 2
        path += f"C{x:g},{middle:g} {to_x:g},{middle:g} {to_x:g},{to_y:g}"
    return path
