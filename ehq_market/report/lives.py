"""A timeline of who was in each subtask's market, with a bar for each agent.

A row is a seat, which an entrant takes over, so a panel is no taller however many pass through.
"""

from collections import Counter
from typing import Any

import altair as alt

from ehq_market.ledger.agents import AgentRecord
from ehq_market.report import style
from ehq_market.report.markup import Figure, shorten
from ehq_market.report.panels import Population, steps_axis
from ehq_market.store.saved_run import SavedRun

MOST_LIVES = 1500  # in all panels; those that lasted longest
MOST_COLOURS = 6
WIDTH, ROW, TALLEST, LETTER = 920, 22, 264, 6.5  # pixels
OTHER = "other"
MARKS = {"bankrupt": "M-1,-1L1,1M-1,1L1,-1", "outbid": "circle"}


def lives_figure(run: SavedRun, populations: list[Population]) -> Figure | None:
    views = run.sql("SELECT sees FROM agents ORDER BY id")["sees"]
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
    panels = [_panel(market, most, leads, run.steps) for market in changing]
    chart = alt.vconcat(*panels, spacing=24).resolve_scale(color="independent", shape="independent")
    caption = "A row is a seat, and a bar runs from an agent's entry to its exit."
    if leads:
        caption += " A dark line under a bar marks the incumbent, up to the last reckoning."
    if any(len(market) > most for market in changing):
        caption += f" Only the {most} longest lives of a subtask are drawn."
    return Figure("lives", "Entry and exit", caption, style.to_svg(chart))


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
        agent.name: shorten("; ".join(own), 80) for agent, *own in zip(market, *varied, strict=True)
    }


def _bars(market: list[AgentRecord], most: int, end: int) -> list[dict[str, Any]]:
    spans = {each.name: (each.entered, end if each.left is None else each.left) for each in market}
    longest = set(sorted(spans, key=lambda name: spans[name][0] - spans[name][1])[:most])
    drawn, sorts = [agent for agent in market if agent.name in longest], _sorts(market)
    bars = []
    for agent in drawn:
        (start, stop), sort = spans[agent.name], sorts[agent.name]
        story = f"{agent.fate} at step {stop:,}" if agent.fate else "still there"
        bars.append(
            {"agent": agent.name, "seat": agent.seat, "steps": start, "stop": stop}
            | {"sort": sort, "fate": agent.fate}
            | {"label": f"{shorten(agent.name, 40)}, {sort}: entered at step {start:,}, {story}"}
        )
    return bars


def _colour(bars: list[dict[str, Any]]) -> alt.Color:
    """The sorts that were in the market longest get colours, and the others are renamed."""
    time = Counter[str]()
    for bar in bars:
        time[bar["sort"]] += bar["stop"] - bar["steps"]
    names = [name for name, _ in time.most_common(MOST_COLOURS)]
    for bar in bars:
        bar["sort"] = bar["sort"] if bar["sort"] in names else OTHER
    colours = [*style.PALETTE[: len(names)], style.FAINT]
    scale = alt.Scale(domain=names + [OTHER] * (len(time) > len(names)), range=colours)
    legend = alt.Legend(title=None, orient="bottom", columns=4, symbolType="square", offset=8)
    return alt.Color("sort:N", scale=scale, legend=legend)


def _panel(
    market: list[AgentRecord], most: int, terms: dict[str, list[tuple[int, int]]], end: int
) -> alt.LayerChart:
    bars = _bars(market, most, end)
    colour, seats = _colour(bars), len({bar["seat"] for bar in bars})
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
        and (bar["stop"] - bar["steps"]) * WIDTH / end
        > LETTER * (2 + len(number := bar["agent"].rpartition("/")[2]))
    ]
    shape = alt.Shape(
        "fate:N",
        scale=alt.Scale(domain=list(MARKS), range=list(MARKS.values())),
        legend=alt.Legend(title=None, orient="bottom", offset=8),
    )
    layers = [
        style.chart_of(bars)
        .mark_bar(height=0.7 * row, opacity=0.6, stroke="white", strokeWidth=0.5)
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
    return alt.LayerChart(layer=layers, title=title, width=WIDTH, height=row * seats)
