"""Subsidies over time, with a panel for each subtask (as in the thesis's Figures 5.3 and 5.7).

The root's whole schedules are saved at each check. Deeper prices show only when they are paid.
"""

from typing import Any, NamedTuple

import altair as alt
import numpy as np

from domains.arrays import Floats
from domains.hierarchy import Hierarchy
from economy.protocol.accounting import UNIT
from ehq_market.ledger.names import END
from ehq_market.ledger.query import Query
from ehq_market.ledger.text import distinct, figure
from ehq_market.report import style
from ehq_market.report.history import LOG_PERIOD, Clock
from ehq_market.report.markup import Figure, shorten
from ehq_market.report.value import log_steps
from ehq_market.store.saved_run import SavedRun

MOST_PANELS, MOST_NAMED, MOST_FAINT = 6, 5, 12
CANDIDATES = 200  # exits of each job
HEADROOM = 2  # the axis reaches at most this multiple of the highest usual or latest price

USED_EXITS = f"""
    SELECT job, state, count(*) AS times, arg_max(amount, seq) / {UNIT} AS latest,
        max(abs(amount)) > 0 AS priced
    FROM ledger WHERE kind = 'subsidy' GROUP BY job, state
    QUALIFY row_number() OVER (PARTITION BY job ORDER BY times DESC, state) <= {CANDIDATES}
    ORDER BY times DESC, job, state
"""
PAYMENTS = f"""
    SELECT job, state, max(seq) AS seq, arg_max(amount, seq) / {UNIT} AS amount
    FROM ledger SEMI JOIN (SELECT unnest($jobs) AS job, unnest($states) AS state) USING (job, state)
    WHERE kind = 'subsidy' GROUP BY job, state, {LOG_PERIOD} ORDER BY 3
"""


class Exit(NamedTuple):
    job: int
    state: int


class Series(NamedTuple):
    steps: Floats
    amounts: Floats


def subsidy_figure(run: SavedRun, clock: Clock) -> Figure | None:
    hierarchy, offered = run.domain.hierarchy, _offered(run)
    used = run.sql(USED_EXITS).records()
    named: dict[str, list[Exit]] = {}
    for node in hierarchy.subtasks:
        own = {Exit(row["job"], row["state"]): row for row in used if row["job"] in node.jobs}
        watched = {each: offered[each].amounts[-1] for each in own if each in offered}
        paid = {each: row["latest"] for each, row in own.items()}
        if any(row["priced"] for row in own.values()) and len(named) < MOST_PANELS:
            named[node.name] = _varied(watched or paid)
    if not named:
        return None
    deeper = [each for exits in named.values() for each in exits if each not in offered]
    series = offered | _paid(run, clock, deeper)
    began = min(series[each].steps[0] for exits in named.values() for each in exits)
    x, is_alone = log_steps(began, run.steps), len(named) == 1
    panels = []
    for name, exits in named.items():
        is_offered, jobs = exits[0] in offered, {each.job for each in exits}
        rest = [offered[each] for each in offered if each.job in jobs and each not in exits]
        heading, labels = _labels(hierarchy, exits)
        lines = {label: series[each] for label, each in zip(labels, exits, strict=True)}
        legend = alt.Legend(
            title=heading,
            orient="right" if is_alone else "bottom",
            direction="vertical",
            symbolType="stroke",
            labelLimit=400,
            titleLimit=400,
        )
        source = "offered by the root at each check" if is_offered else "as paid in the ledger"
        panel = _panel(lines, rest[:: 1 + len(rest) // (MOST_FAINT + 1)], x, legend)
        size = {"width": 760, "height": 230} if is_alone else {"width": 410, "height": 170}
        panels.append(panel.properties(title=alt.Title(shorten(name, 40), subtitle=source), **size))
    chart = alt.concat(*panels, columns=2, spacing=32).resolve_scale(color="independent")
    caption = (
        "What a parent pays its child for stopping in each exit state. Coloured lines are the most "
        "used exits with different prices; grey ones are a sample of the root's other offers. "
        "A triangle marks a price above the axis."
    )
    return Figure("subsidies", "Subsidies over time", caption, style.to_svg(chart))


def _offered(run: SavedRun) -> dict[Exit, Series]:
    saved, steps = run.schedules(), run.curve()["steps"]
    exits = map(Exit, saved["job"].tolist(), saved["state"].tolist(), strict=True)
    return {
        each: Series(steps[known], amounts[known].astype(np.float64))
        for each, amounts in zip(exits, saved["amount"].T, strict=True)
        if (known := np.isfinite(amounts)).any()
    }


def _paid(run: SavedRun, clock: Clock, exits: list[Exit]) -> dict[Exit, Series]:
    """The last payment of each period."""
    if not exits:
        return {}
    wanted = {"jobs": [each.job for each in exits], "states": [each.state for each in exits]}
    found = Query(run.ledger, PAYMENTS, wanted).frame()
    series = {}
    for each in exits:
        own = found.where((found["job"] == each.job) & (found["state"] == each.state))
        series[each] = Series(np.maximum(clock.steps_at(own["seq"]), 1), own["amount"])
    return series


def _varied(prices: dict[Exit, float]) -> list[Exit]:
    """The first exit at each price, since lines that end together would hide one another."""
    firsts: dict[str, Exit] = {}
    for each, price in prices.items():
        firsts.setdefault(f"{round(price, 2):.2g}", each)
    return list(firsts.values())[:MOST_NAMED] if len(firsts) > 1 else list(prices)[:MOST_NAMED]


def _labels(hierarchy: Hierarchy, exits: list[Exit]) -> tuple[str, list[str]]:
    """A heading with what the exits have in common, and for each what tells it from the others."""
    space, places = hierarchy.space, hierarchy.space.whole
    states = [space.state(each.state) for each in exits if each.state >= 0]
    varying = tuple(place for place in places if len({state[place] for state in states}) > 1)
    if not varying or len(places) <= 3 or len(states) < len(exits):
        varying = places
    common = space.describe(exits[0].state, space.outside(varying))
    has_arguments = hierarchy.subtasks[hierarchy.subtask_of[exits[0].job]].arguments
    labels = [
        (f"{hierarchy.job_name(job)}: " if has_arguments else "")
        + (END if state < 0 else space.describe(state, varying))
        for job, state in exits
    ]
    heading = shorten(f"Exits with {common}" if common else "Exits", 64)
    return heading, distinct(shorten(label, 72) for label in labels)


def _panel(
    named: dict[str, Series], faint: list[Series], x: alt.X, legend: alt.Legend
) -> alt.LayerChart:
    every = [*named.values(), *faint]
    usual = max(max(np.median(each.amounts), each.amounts[-1]) for each in every)
    highest = max(each.amounts.max() for each in every)
    top = float(min(highest, HEADROOM * usual) if usual > 0 else highest)
    bottom = min(0.0, *(float(each.amounts.min()) for each in every))
    top += 0.05 * (top - bottom) or 1.0
    scale = alt.Scale(domain=[bottom, top], nice=False, clamp=True)
    y = alt.Y("amount:Q", title="Subsidy", scale=scale, axis=alt.Axis(tickCount=5))
    colour = alt.Color("exit:N", scale=alt.Scale(domain=list(named)), legend=legend)
    others = style.chart_of(_rows({str(place): each for place, each in enumerate(faint)}))
    lines = style.chart_of(_rows(named)).encode(x=x, y=y, color=colour)
    layers = [
        others.mark_line(color=style.FAINT, strokeWidth=0.8).encode(x=x, y=y, detail="exit:N"),
        lines.mark_line(),
        lines.transform_filter(f"datum.amount > {top}").mark_point(shape="triangle-up", size=24),
        # A dot marks the latest price, which may be the only one.
        style.chart_of([_rows({name: each})[-1] for name, each in named.items()])
        .mark_point(size=14, opacity=1)
        .encode(x=x, y=y, color=colour, description="label:N"),
    ]
    return alt.LayerChart(layer=layers)


def _rows(series: dict[str, Series]) -> list[dict[str, Any]]:
    return [
        {"exit": name, "steps": steps, "amount": amount}
        | {"label": f"Step {steps:,.0f}: {figure(amount)}"}
        for name, each in series.items()
        for steps, amount in zip(each.steps.tolist(), each.amounts.tolist(), strict=True)
    ]
