"""Charts with a panel for each subtask and a line for each of its agents.

A panel names the few agents that won most. The rest are drawn together, so a thousand are no
harder to read than ten.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import altair as alt
import numpy as np

from domains.arrays import Floats, Ints
from ehq_market.ledger.agents import AgentRecord
from ehq_market.ledger.text import Rows
from ehq_market.report import style
from ehq_market.report.axes import steps_axis
from ehq_market.report.figures import Figure
from ehq_market.report.markup import shorten

MOST_PANELS, MOST_NAMED = 12, 5
POOLED = "all together"
HEIGHT = 140


class Population(NamedTuple):
    subtask: str
    named: dict[str, int]  # the agents that are drawn singly
    others: Ints

    @property
    def others_label(self) -> str:
        return f"{len(self.others):,} others"

    @property
    def members(self) -> list[int]:
        return [*self.named.values(), *self.others]


def populations_of(agents: Sequence[AgentRecord], contracts: Floats) -> list[Population]:
    """The root's first. `contracts` are by (period, agent).

    Winners that are still there are named first. Shares rank them, not counts, since a poor agent
    may run through many contracts in a short life.
    """
    members: dict[str, list[int]] = {}
    for number, agent in enumerate(agents):
        members.setdefault(agent.subtask, []).append(number)
    populations = []
    for subtask, own in members.items():
        won = contracts[:, own]
        shares = (won / np.maximum(won.sum(axis=1, keepdims=True), 1)).sum(axis=0)
        is_out = (shares == 0) | [agents[number].left is not None for number in own]
        ranked = [own[place] for place in np.lexsort((-shares, is_out))]
        winners = int(np.count_nonzero(shares))
        count = len(own) if len(own) <= MOST_NAMED + 1 else min(max(winners, 1), MOST_NAMED)
        prefix = f"{shorten(subtask, 14)}/"
        named = {
            prefix + agents[each].name.rpartition("/")[2]: each for each in sorted(ranked[:count])
        }
        populations.append(Population(subtask, named, np.array(ranked[count:], np.int64)))
    return populations


def drawn_populations(
    agents: Sequence[AgentRecord], contracts: Floats
) -> tuple[list[Population], str]:
    """The root's and the busiest, and what a caption must say of those left out."""
    root, *rest = populations_of(agents, contracts)
    busiest = sorted(rest, key=lambda each: -contracts[:, each.members].sum())[: MOST_PANELS - 1]
    shown = [each for each in rest if any(each is busy for busy in busiest)]
    note = f" Only the {len(shown)} busiest subtasks are drawn." if len(shown) < len(rest) else ""
    if any(len(each.others) for each in (root, *shown)):
        note += " The chief winners are named, and grey covers all the others."
    return [root, *shown], note


def lines(
    name: str,
    population: Population,
    steps: Floats,
    values: Floats,
    y: alt.Y,
    pooled: Floats | None = None,
) -> Figure:
    """A line for each named agent, broken where it has no value, over the range of the others.

    Given `pooled`, that is the only line, and the agents are dots.
    """
    colour = agent_colour(population, "stroke", pooled is not None)

    def series(columns: dict[str, Floats]) -> alt.Chart:
        rows = [
            {"agent": agent, "steps": step, "value": known(value)}
            for agent, column in columns.items()
            for step, value in zip(steps, column, strict=True)
        ]
        return style.chart_of(rows).encode(x=steps_axis(), y=y, color=colour)

    own = {agent: values[:, number] for agent, number in population.named.items()}
    layers, columns = [], own | ({} if pooled is None else {POOLED: pooled})
    if len(population.others):
        others = values[:, population.others]
        lows, highs = np.fmin.reduce(others, axis=1), np.fmax.reduce(others, axis=1)
        columns |= {"Lowest other": lows, "Highest other": highs}
        spans = [
            {"agent": population.others_label, "steps": step, "value": low, "high": high}
            for step, low, high in zip(steps, lows, highs, strict=True)
            if not math.isnan(low)
        ]
        band = style.chart_of(spans).mark_area(opacity=0.5, stroke=style.FAINT)
        layers.append(band.encode(x=steps_axis(), y=y, y2="high:Q", color=colour))
    dots, size = own, 1
    if pooled is None:
        dots, size = {agent: _lone(column) for agent, column in own.items()}, 14
    if not np.isnan([*dots.values()]).all():
        layers.append(series(dots).mark_point(size=size, strokeWidth=1.6, opacity=1, aria=False))
    layers.append(series(own if pooled is None else {POOLED: pooled}).mark_line(strokeWidth=1.4))
    chart = alt.LayerChart(layer=layers, title=shorten(population.subtask, 30))
    return figure_of(name, population, chart, by_step(steps, columns))


def _lone(values: Floats) -> Floats:
    """Only those with a gap on both sides, which make no line."""
    gaps = np.pad(np.isnan(values), 1, constant_values=True)
    return np.where(gaps[:-2] & gaps[2:], values, np.nan)


def agent_colour(population: Population, symbol: str, pooled: bool = False) -> alt.Color:
    names, colours = list(population.named), list(style.PALETTE[: len(population.named)])
    if len(population.others):
        names, colours = [*names, population.others_label], [*colours, style.FAINT]
    if pooled:
        names, colours = [*names, POOLED], [*colours, style.INK]
    columns = 3 if max(map(len, names)) < 12 else 2
    legend = alt.Legend(
        title=None, orient="bottom", columns=columns, symbolType=symbol, symbolOpacity=1, offset=8
    )
    return alt.Color("agent:N", scale=alt.Scale(domain=names, range=colours), legend=legend)


def figure_of(name: str, population: Population, chart: alt.LayerChart, values: Rows) -> Figure:
    sized = chart.properties(width=style.NARROW, height=HEIGHT)
    return Figure(f"{name}-{population.subtask}", style.to_svg(sized), values=values)


def by_step(steps: Floats, columns: dict[str, Floats]) -> Rows:
    """A row for each step at which there is any value."""
    rows = zip(steps.round(), *columns.values(), strict=True)
    kept = [[*map(known, row)] for row in rows if not np.isnan(row[1:]).all()]
    return Rows(("Step", *columns), kept)


def known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
