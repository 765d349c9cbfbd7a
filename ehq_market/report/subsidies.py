"""Subsidies over time, with a panel for each subtask (as in the thesis's Figures 5.3 and 5.7).

The root's first schedules are saved whole at each check, and are drawn as lines. Payments are dots,
and are all that is known of other prices.
"""

from functools import partial
from typing import Any, NamedTuple

import altair as alt
import numpy as np

from domains.arrays import Floats
from economy.protocol.accounting import UNIT
from ehq_market.ledger.query import Query
from ehq_market.ledger.text import Rows, figure
from ehq_market.report import style
from ehq_market.report.axes import log_steps
from ehq_market.report.exit_labels import Exit, labels_of
from ehq_market.report.figures import Section, drawn
from ehq_market.report.history import Clock
from ehq_market.report.markup import shorten, wrapped
from ehq_market.store.saved_run import SavedRun

MOST_PANELS, MOST_NAMED, MOST_FAINT = 6, 5, 12
CANDIDATES = 200  # exits of each job
HEADROOM = 2  # the axis reaches at most this multiple of the highest usual or latest price
OTHERS = "some other exits"
CAPTION = (
    "An exit is a state in which a child stops, and a subsidy is what its parent pays for that "
    "exit. Lines are the root's offers at each check, with a gap where it had no price. Dots are "
    "a sample of the payments; an exit with no line has no offers on record. Colours are the most "
    "used exits with different prices, and a triangle is a price above the axis."
)

USED_EXITS = f"""
    SELECT job, state, count(*) AS times, arg_max(amount, seq) / {UNIT} AS latest,
        max(abs(amount)) > 0 AS priced
    FROM ledger WHERE kind = 'subsidy' GROUP BY job, state
    QUALIFY row_number() OVER (PARTITION BY job ORDER BY times DESC, state) <= {CANDIDATES}
    ORDER BY times DESC, job, state
"""
# The periods are far enough apart on a logarithmic axis that dots do not merge into a line.
PAYMENTS = f"""
    SELECT job, state, max(seq) AS seq, arg_max(amount, seq) / {UNIT} AS amount
    FROM ledger SEMI JOIN (SELECT unnest($jobs) AS job, unnest($states) AS state) USING (job, state)
    WHERE kind = 'subsidy' GROUP BY job, state, floor(ln(seq + 1) * 3) ORDER BY 3
"""


class Series(NamedTuple):
    steps: Floats
    amounts: Floats  # NaN where there was no price

    def points(self) -> list[tuple[float, float]]:
        return list(zip(self.steps.tolist(), self.amounts.tolist(), strict=True))


class Prices(NamedTuple):
    """One subtask's, by the labels of its exits."""

    subtask: str
    heading: str
    offered: dict[str, Series]
    paid: dict[str, Series]
    others: list[Series]  # offers


def subsidy_section(run: SavedRun, clock: Clock) -> Section | None:
    """None if every subsidy that was paid was 0."""
    offered = _offered(run)
    named = _named_exits(run, offered)
    if not named:
        return None
    paid = _paid(run, clock, [each for exits in named.values() for each in exits])
    priced = [*paid.values(), *(offered[each] for each in paid if each in offered)]
    x = log_steps(min(each.steps[np.isfinite(each.amounts)][0] for each in priced), run.steps)
    figures = []
    for subtask, exits in named.items():
        heading, labels = labels_of(run.domain, exits)
        labelled, jobs = dict(zip(labels, exits, strict=True)), {each.job for each in exits}
        rest = [offered[each] for each in offered if each.job in jobs and each not in exits]
        prices = Prices(
            subtask,
            heading,
            {label: offered[each] for label, each in labelled.items() if each in offered},
            {label: paid[each] for label, each in labelled.items()},
            rest[:: 1 + len(rest) // (MOST_FAINT + 1)],
        )
        chart, name = partial(_chart, prices, x), f"subsidies-{subtask}"
        figures.append(drawn(name, chart, _values(prices), also_wide=len(named) == 1))
    return Section("subsidies", "Subsidies over time", CAPTION, figures)


def _named_exits(run: SavedRun, offered: dict[Exit, Series]) -> dict[str, list[Exit]]:
    used, named = run.sql(USED_EXITS).records(), dict[str, list[Exit]]()
    for node in run.domain.hierarchy.subtasks:
        own = {Exit(row["job"], row["state"]): row for row in used if row["job"] in node.jobs}
        watched = {each: offered[each].amounts[-1] for each in own if each in offered}
        paid = {each: row["latest"] for each, row in own.items() if each not in watched}
        if any(row["priced"] for row in own.values()) and len(named) < MOST_PANELS:
            named[node.name] = _varied(watched | paid)
    return named


def _offered(run: SavedRun) -> dict[Exit, Series]:
    saved, steps = run.schedules(), run.curve()["steps"]
    exits = map(Exit, saved["job"].tolist(), saved["state"].tolist(), strict=True)
    return {
        each: Series(steps, np.where(known, amounts.astype(np.float64), np.nan))
        for each, amounts in zip(exits, saved["amount"].T, strict=True)
        if (known := np.isfinite(amounts)).any()
    }


def _paid(run: SavedRun, clock: Clock, exits: list[Exit]) -> dict[Exit, Series]:
    """The last payment of each period."""
    wanted = {"jobs": [each.job for each in exits], "states": [each.state for each in exits]}
    found = Query(run.named_ledger(), PAYMENTS, wanted).frame()
    series = {}
    for each in exits:
        own = found.where((found["job"] == each.job) & (found["state"] == each.state))
        series[each] = Series(np.maximum(clock.steps_at(own["seq"]).round(), 1), own["amount"])
    return series


def _varied(prices: dict[Exit, float]) -> list[Exit]:
    """The first exit at each price, since lines that end together would hide one another."""
    firsts: dict[str, Exit] = {}
    for each, price in prices.items():
        firsts.setdefault(f"{round(price, 2):.2g}", each)
    return list(firsts.values())[:MOST_NAMED] if len(firsts) > 1 else list(prices)[:MOST_NAMED]


def _chart(prices: Prices, x: alt.X, is_wide: bool) -> alt.LayerChart:
    bottom, top = _range([*prices.offered.values(), *prices.paid.values(), *prices.others])
    scale = alt.Scale(domain=[bottom, top], nice=False, clamp=True)
    y = alt.Y("amount:Q", title="Subsidy", scale=scale, axis=alt.Axis(tickCount=5))
    colour = _colour(prices, is_wide)

    def layer(rows: list[dict[str, Any]]) -> alt.Chart:
        return style.chart_of(rows).encode(x=x, y=y, color=colour)

    faint = [
        row | {"line": number}
        for number, each in enumerate(prices.others)
        for row in held(OTHERS, each)
    ]
    offers = [row for label, each in prices.offered.items() for row in held(label, each)]
    payments: list[dict[str, Any]] = [
        {"exit": wrapped(label), "steps": steps, "amount": amount}
        | {"label": f"Step {steps:,.0f}: paid {figure(amount)}"}
        for label, each in prices.paid.items()
        for steps, amount in each.points()
    ]
    too_high = [row for row in offers + payments if (row["amount"] or 0) > top]
    layers = [
        layer(faint).mark_line(interpolate="step-after", strokeWidth=0.8).encode(detail="line:N"),
        layer(offers).mark_line(interpolate="step-after", strokeWidth=1.3, strokeCap="square"),
        layer([row for row in payments if row["amount"] <= top])
        .mark_circle(size=22, opacity=1)
        .encode(description="label:N"),
        layer(too_high).mark_point(shape="triangle-up", size=24, aria=False),
    ]
    key = "Lines are offers, and dots are payments" if prices.offered else "Dots are payments"
    title = alt.Title(shorten(prices.subtask, 34), subtitle=key)
    width, height = (style.WIDE - style.NARROW, 230) if is_wide else (style.NARROW, 160)
    return alt.LayerChart(layer=layers, title=title, width=width, height=height)


def held(label: str, offers: Series) -> list[dict[str, Any]]:
    """Rows for a line. An offer stands until the next check, and breaks off if that has none."""
    rows: list[dict[str, Any]] = []
    before = None
    for steps, amount in offers.points():
        now = None if np.isnan(amount) else amount
        amounts = [before, None] if now is None and before is not None else [now]
        rows += [{"exit": wrapped(label), "steps": steps, "amount": each} for each in amounts]
        before = now
    return rows


def _range(every: list[Series]) -> tuple[float, float]:
    known = [each.amounts[np.isfinite(each.amounts)] for each in every]
    usual = max(max(np.median(each), each[-1]) for each in known)
    highest = max(each.max() for each in known)
    top = float(min(highest, HEADROOM * usual) if usual > 0 else highest)
    bottom = min(0.0, *(float(each.min()) for each in known))
    margin = 0.05 * (top - bottom) or 1.0
    return bottom - margin, top + margin


def _colour(prices: Prices, is_wide: bool) -> alt.Color:
    names = [*map(wrapped, prices.paid), *[OTHERS] * bool(prices.others)]
    colours = [*style.PALETTE[: len(prices.paid)], style.FAINT]
    legend = alt.Legend(
        title=wrapped(prices.heading).splitlines(),
        orient="right" if is_wide else "bottom",
        direction="vertical",
        offset=16 if is_wide else 8,
        symbolType="square",
        symbolOpacity=1,
        labelExpr=style.LINES,
        titleLimit=style.NARROW,
    )
    return alt.Color("exit:N", scale=alt.Scale(domain=names, range=colours), legend=legend)


def _values(prices: Prices) -> Rows:
    """Each payment that is drawn, and each change in an offer."""
    rows: list[tuple[str, float, str, str]] = []
    for label, payments in prices.paid.items():
        own, before = [(steps, "", figure(amount)) for steps, amount in payments.points()], ""
        for steps, amount in prices.offered[label].points() if label in prices.offered else ():
            if (now := "no price" if np.isnan(amount) else figure(amount)) != before:
                own.append((steps, before := now, ""))
        rows += [(label, *row) for row in sorted(own)]
    return Rows(("Exit", "Step", "Offered", "Paid"), rows)
