"""How the population differs and changes: lives, funds and margins, where a run has any."""

from typing import Any

import altair as alt
import numpy as np

from domains.arrays import Floats
from ehq_market.ledger.frame import Frame
from ehq_market.report import style
from ehq_market.report.axes import symmetric_log
from ehq_market.report.departures import Departure
from ehq_market.report.figures import Section
from ehq_market.report.history import PERIODS
from ehq_market.report.lives import lives_section
from ehq_market.report.panels import drawn_populations, lines
from ehq_market.store.saved_run import SavedRun

CAPTIONS = {
    "funds": "Funds are the money that an agent started with, plus its profit when it was not "
    "exploring, less any rent for the size of its tables. One whose funds run out can go bankrupt.",
    "margin": "A margin is how far an agent bids under what it expects to earn; below 0, it "
    "overbids.",
}
RECKONINGS = " Each point is a reckoning, when profits are totalled and acted on."
DEEP_DEBT = 10  # times the most that anyone had
TRAITS = ("kind", "sees", "bidding", "firm", "origin", "entered", "left", "fate")


def population_sections(
    run: SavedRun, contracts: Floats, departures: dict[str, Departure]
) -> list[Section]:
    """`contracts` are by (period, agent), so that these panels name the same agents as the rest."""
    agents, reckonings = run.manifest.agents, run.reckonings()
    shown, note = drawn_populations(agents, contracts)
    lives = lives_section(run, shown, departures)
    sections = [lives] if lives else []
    for column, name in (("funds", "funds"), ("margin", "margins")):
        steps, values = by_reckoning(reckonings, column, run.manifest.accounts[1:])
        panels = [
            lines(name, each, steps, values, _axis(column, values[:, each.members]))
            for each in shown
            if np.nan_to_num(values[:, each.members]).any()
        ]
        if panels:
            caption = CAPTIONS[column] + RECKONINGS + note
            sections.append(Section(name, name.capitalize(), caption, panels))
    return sections


def _axis(name: str, values: Floats) -> alt.Y:
    """Logarithmic away from zero where one bankrupt's debts would flatten everything else."""
    scale: dict[str, Any] = {"axis": alt.Axis(labelExpr=style.SHORT_NUMBERS, tickCount=4)}
    if name == "funds" and -np.nanmin(values) > DEEP_DEBT * abs(np.nanmax(values)):
        scale = symmetric_log(values)
    return alt.Y("value:Q", title=name.capitalize(), **scale)


def by_reckoning(reckonings: Frame, column: str, names: list[str]) -> tuple[Floats, Floats]:
    """The steps of an even sample of the reckonings, and the column by (reckoning, agent)."""
    every = np.unique(reckonings["steps"])
    steps = every[np.linspace(0, len(every) - 1, min(len(every), PERIODS)).round().astype(int)]
    rows = reckonings.where(np.isin(reckonings["steps"], steps))
    numbers = {name: number for number, name in enumerate(names)}
    values = np.full((len(steps), len(names)), np.nan)
    values[steps.searchsorted(rows["steps"]), [numbers[each] for each in rows["agent"]]] = rows[
        column
    ]
    return steps.astype(np.float64), values


def traits_of(run: SavedRun, departures: dict[str, Departure]) -> dict[str, list[Any]]:
    """Columns for the table of agents: those in which their records differ."""
    agents, listed = run.manifest.agents, run.agents()
    columns = {
        name.capitalize(): listed[name].tolist()
        for name in TRAITS
        if any(getattr(agent, name) != getattr(agents[0], name) for agent in agents)
    }
    if departures:
        own = [departures.get(agent.name) for agent in agents]
        columns["Replaced by"] = [each and each.successor and each.successor.name for each in own]
        columns["Why it left"] = [each and each.cause for each in own]
    return columns
