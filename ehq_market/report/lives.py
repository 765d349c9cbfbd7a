"""A timeline of who was in each subtask's market, with a bar for each agent.

A row is a seat, which an entrant takes over, so a panel is no taller however many pass through.
"""

from collections import Counter
from functools import partial
from typing import Any

import altair as alt

from ehq_market.ledger.agents import AgentRecord
from ehq_market.ledger.text import Rows, printable
from ehq_market.report import style
from ehq_market.report.axes import steps_axis
from ehq_market.report.departures import Departure
from ehq_market.report.figures import Section, drawn
from ehq_market.report.markup import shorten, wrapped
from ehq_market.report.panels import Population
from ehq_market.store.saved_run import SavedRun

MOST_LIVES = 1500  # in all panels; those that lasted longest
MOST_COLOURS = 6
ROW, TALLEST, LETTER = 22, 264, 6.5  # pixels
OTHER = "other"
MARKS = {"bankrupt": "M-1,-1L1,1M-1,1L1,-1", "outbid": "circle"}


def lives_section(
    run: SavedRun, populations: list[Population], departures: dict[str, Departure]
) -> Section | None:
    views = run.sql("SELECT coalesce(sees, []) AS sees FROM agents ORDER BY id")["sees"]
    agents = [
        agent.model_copy(update={"sees": list(view)})
        for agent, view in zip(run.manifest.agents, views, strict=True)
    ]
    markets = [
        [agents[number] for number in sorted(each.members) if agents[number].entered <= run.steps]
        for each in populations
    ]
    changing = [each for each in markets if any(agent.entered or agent.fate for agent in each)]
    if not changing:
        return None
    most, leads = MOST_LIVES // len(changing), _terms(run)
    figures = []
    for market in changing:
        bars = _bars(market, most, run.steps, departures)
        values = Rows(("Agent", "Life"), [(bar["agent"], bar["story"]) for bar in bars])
        chart = partial(_panel, market, bars, _colours(bars), leads, run.steps)
        figures.append(drawn(f"lives-{market[0].subtask}", chart, values))
    caption = (
        "A row is a seat in a subtask's market, and a bar is the agent that held it. One that "
        "leaves is replaced by the next in its row."
    )
    if leads:
        caption += " A line under a bar marks the incumbent, whose values set the subtask's prices."
    if any(len(market) > most for market in changing):
        caption += f" Only the {most} longest lives of a subtask are drawn."
    return Section("lives", "Entry and exit", caption, figures)


def _terms(run: SavedRun) -> dict[str, list[tuple[int, int]]]:
    """When each agent led: from the reckoning before each one at which it was the incumbent."""
    query = """
        SELECT agent, greatest(entered, lag(steps) OVER (PARTITION BY subtask ORDER BY steps)),
            steps
        FROM reckonings JOIN agents USING (agent) WHERE leads ORDER BY steps"""
    terms: dict[str, list[tuple[int, int]]] = {}
    for agent, start, stop in run.named_ledger().rows(query):
        own = terms.setdefault(agent, [])
        own.append((own.pop()[0] if own and own[-1][1] == start else start, stop))
    return terms


def _sorts(market: list[AgentRecord]) -> dict[str, str]:
    """For each agent, what sets it apart from its rivals."""
    traits = [
        [agent.kind for agent in market],
        [f"{agent.bidding} bids" for agent in market],
        [f"sees {', '.join(agent.sees or ['nothing'])}" for agent in market],
    ]
    varied = [each for each in traits if len(set(each)) > 1] or traits[:1]
    return {
        agent.name: wrapped(shorten("; ".join(own), 80))
        for agent, *own in zip(market, *varied, strict=True)
    }


def _bars(
    market: list[AgentRecord], most: int, end: int, departures: dict[str, Departure]
) -> list[dict[str, Any]]:
    spans = {each.name: (each.entered, end if each.left is None else each.left) for each in market}
    longest = set(sorted(spans, key=lambda name: spans[name][0] - spans[name][1])[:most])
    shown, sorts = [agent for agent in market if agent.name in longest], _sorts(market)
    bars = []
    for agent in shown:
        (start, stop), sort = spans[agent.name], sorts[agent.name]
        story = f"Entered at step {start:,}. {departures.get(agent.name, 'Still there.')}"
        bars.append(
            {"agent": agent.name, "seat": agent.seat, "steps": start, "stop": stop}
            | {"sort": sort, "fate": agent.fate, "story": story}
            | {"label": printable(f"{agent.name}, {' '.join(sort.split())}. {story}")}
        )
    return bars


def _colours(bars: list[dict[str, Any]]) -> alt.Scale:
    """The sorts that were in the market longest get colours, and the others are renamed."""
    time = Counter[str]()
    for bar in bars:
        time[bar["sort"]] += bar["stop"] - bar["steps"]
    names = [name for name, _ in time.most_common(MOST_COLOURS)]
    for bar in bars:
        bar["sort"] = bar["sort"] if bar["sort"] in names else OTHER
    colours = [*style.PALETTE[: len(names)], style.FAINT]
    return alt.Scale(domain=names + [OTHER] * (len(time) > len(names)), range=colours)


def _panel(
    market: list[AgentRecord],
    bars: list[dict[str, Any]],
    colours: alt.Scale,
    terms: dict[str, list[tuple[int, int]]],
    end: int,
    is_wide: bool,
) -> alt.LayerChart:
    width, seats = style.WIDE if is_wide else style.NARROW, len({bar["seat"] for bar in bars})
    key = alt.Legend(
        title=None,
        orient="bottom",
        symbolType="square",
        offset=8,
        labelExpr=style.LINES,
        columns=3 if is_wide else 1,
    )
    colour = alt.Color("sort:N", scale=colours, legend=key)
    row = min(ROW, TALLEST / seats)
    x, y = steps_axis(), alt.Y("seat:O", axis=None)
    led = [
        {"seat": bar["seat"], "steps": start, "stop": stop}
        for bar in bars
        for start, stop in terms.get(bar["agent"], ())
    ]
    numbers = [
        bar | {"number": number}
        for bar in bars
        if row > 2 * LETTER
        and (bar["stop"] - bar["steps"]) * width / end
        > LETTER * (2 + len(number := bar["agent"].rpartition("/")[2]))
    ]
    shape = alt.Shape(
        "fate:N",
        scale=alt.Scale(domain=list(MARKS), range=list(MARKS.values())),
        legend=alt.Legend(title=None, orient="top", offset=4),
    )
    layers = [
        style.chart_of(bars)
        .mark_bar(height=0.7 * row, opacity=0.6, stroke=style.PAPER, strokeWidth=0.5)
        .encode(x=x, x2="stop:Q", y=y, color=colour, description="label:N"),
        style.chart_of(led)
        .mark_rule(color=style.INK, strokeWidth=2.5, yOffset=0.35 * row, aria=False)
        .encode(x=x, x2="stop:Q", y=y),
        style.chart_of(numbers)
        .mark_text(align="left", dx=6, aria=False)
        .encode(x=x, y=y, text="number:N"),
        style.chart_of([bar | {"steps": bar["stop"]} for bar in bars if bar["fate"]])
        .mark_point(color=style.INK, size=min(row, 5) ** 2, strokeWidth=1, opacity=1, aria=False)
        .encode(x=x, y=y, shape=shape),
    ]
    fates = Counter(agent.fate or "still there" for agent in market)
    counts = ", ".join(f"{count:,} {fate}" for fate, count in sorted(fates.items()))
    title = alt.Title(shorten(market[0].subtask, 30), subtitle=counts)
    return alt.LayerChart(layer=layers, title=title, width=width, height=row * seats)
