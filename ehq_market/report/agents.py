"""Each agent's wealth, share of contracts and profit per contract: in panels, and as a table."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np

from domains.arrays import Bools, Floats
from ehq_market.ledger.agents import AgentRecord
from ehq_market.report import style
from ehq_market.report.axes import steps_axis, symmetric_log
from ehq_market.report.figures import Figure, Section
from ehq_market.report.history import Periods
from ehq_market.report.markup import shorten
from ehq_market.report.panels import (
    Population,
    agent_colour,
    by_step,
    drawn_populations,
    figure_of,
    known,
    lines,
    populations_of,
)


def agent_sections(agents: Sequence[AgentRecord], taken: Periods, made: Periods) -> list[Section]:
    won, steps = taken.contracts.sum(axis=0), np.append(0, taken.steps)
    shown, note = drawn_populations(agents, taken.contracts)
    wealth = np.vstack([np.zeros(len(agents)), taken.gains.cumsum(axis=0)])
    wealth[~_present(agents, steps)] = np.nan
    y = alt.Y("value:Q", title="Balance", axis=alt.Axis(labelExpr=style.SHORT_NUMBERS, tickCount=4))
    panels = [lines("wealth", each, steps, wealth, y) for each in shown]
    caption = (
        "An agent's balance is all that it has received, less all that it has paid. It swings "
        "with the contracts that are open. A grant is money from the world that undoes those "
        "swings, and what exploring cost. A root with no rival gets none."
    )
    sections = [Section("wealth", "Wealth", caption + note, panels)]
    if not won.any():
        return sections
    shown = [each for each in shown if each is not shown[0] or won[each.members].any()]
    panels = [_shares(each, steps, taken.contracts) for each in shown]
    caption = (
        "Who won a subtask's auctions. A solid block is a stretch in which one agent outbids the "
        "rest, or is given every contract so that it can explore. A blank one had no auction."
    )
    sections.append(Section("share", "Share of contracts", caption + note, panels))
    panels = _profits(shown, made)
    caption = (
        "Profit is what a contract brought in, less the price paid for it. An agent that bids its "
        "true value makes nothing, unless rewards are discounted. One that explores pays the "
        "market's price, so what exploring cost shows here, before any grant. The scale is linear "
        "near zero and logarithmic beyond."
    )
    return [*sections, Section("profit", "Profit per contract", caption + note, panels)]


def agent_table(
    agents: Sequence[AgentRecord], taken: Periods, made: Periods
) -> list[dict[str, Any]]:
    won, profit = taken.contracts.sum(axis=0), per_contract(made.gains, made.contracts)
    tendered = np.zeros(len(agents))
    for population in populations_of(agents, taken.contracts):
        tendered[population.members] = won[population.members].sum()
    latest = np.full(len(agents), np.nan)
    for period in profit:
        latest = np.where(np.isnan(period), latest, period)
    columns = {
        "contracts": won,
        "share": 100 * per_contract(won, tendered),
        "balance": taken.gains.sum(axis=0),
        "profit": per_contract(made.gains.sum(axis=0), made.contracts.sum(axis=0)),
        "latest": latest,
    }
    return [
        {"agent": agent.name} | {name: known(column[number]) for name, column in columns.items()}
        for number, agent in enumerate(agents)
    ]


def per_contract(amounts: Floats, contracts: Floats) -> Floats:
    """NaN where there were none."""
    return amounts / np.where(contracts > 0, contracts, np.nan)


def _present(agents: Sequence[AgentRecord], steps: Floats) -> Bools:
    """By (step, agent): from the last of the steps before it entered to the first after it left."""
    entered = [agent.entered for agent in agents]
    left = [np.inf if agent.left is None else agent.left for agent in agents]
    before, after = np.append(-1, steps[:-1]), np.append(steps[1:], np.inf)
    return (after[:, None] >= entered) & (before[:, None] <= left)


def _profits(populations: list[Population], made: Periods) -> list[Figure]:
    profit = per_contract(made.gains, made.contracts)
    axis = symmetric_log(profit[:, [number for each in populations for number in each.members]])
    y = alt.Y("value:Q", title="Profit per contract", **axis)
    panels = []
    for each in populations:
        gains, contracts = made.gains[:, each.members], made.contracts[:, each.members]
        # One of a crowd closes few contracts in a period, so its own figure is mostly noise.
        pooled = per_contract(gains.sum(axis=1), contracts.sum(axis=1))
        panels.append(
            lines("profit", each, made.steps, profit, y, pooled if len(each.others) else None)
        )
    return panels


def _shares(population: Population, steps: Floats, contracts: Floats) -> Figure:
    won = {name: contracts[:, number] for name, number in population.named.items()}
    if len(population.others):
        won[population.others_label] = contracts[:, population.others].sum(axis=1)
    total = np.maximum(sum(won.values()), 1)
    rows = [
        {"agent": name, "order": order, "steps": step, "share": share}
        for order, (name, counts) in enumerate(won.items())
        for step, share in zip(steps, np.append(0, counts / total), strict=True)
    ]
    y = alt.Y(
        "share:Q",
        title="Share of contracts",
        scale=alt.Scale(domain=[0, 1]),
        axis=alt.Axis(format="%", values=[0, 0.5, 1]),
    )
    area = style.chart_of(rows).mark_area(interpolate="step-before", opacity=0.9)
    layer = area.encode(
        x=steps_axis(), y=y, color=agent_colour(population, "square"), order="order:Q"
    )
    title = alt.Title(shorten(population.subtask, 30))
    if len(population.others):
        totals = contracts[:, population.members].sum(axis=0)
        largest = totals.max() / max(totals.sum(), 1)
        title["subtitle"] = (
            f"{np.count_nonzero(totals):,} winners; the largest share is {largest:.1%}"
        )
    percentages = {f"{name}, %": 100 * counts / total for name, counts in won.items()}
    chart = alt.LayerChart(layer=[layer], title=title)
    return figure_of("share", population, chart, by_step(steps[1:], percentages))
