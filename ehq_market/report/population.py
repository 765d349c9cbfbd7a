"""How the population differs and changes: lives, funds and margins, where a run has any."""

from typing import Any

import altair as alt
import numpy as np

from domains.arrays import Floats
from ehq_market.ledger.frame import Frame
from ehq_market.report import style
from ehq_market.report.history import PERIODS
from ehq_market.report.lives import lives_figure
from ehq_market.report.markup import Figure
from ehq_market.report.panels import drawn_populations, grid, lines, symmetric_log
from ehq_market.store.saved_run import SavedRun

CAPTIONS = {
    "funds": "What each agent had at each reckoning, after its open-market trade and its rent.",
    "margin": "How far under its quotes each agent bid after each reckoning; below 0, it overbid.",
}
DEEP_DEBT = 10  # times the most that anyone had
TRAITS = ("kind", "sees", "bidding", "firm", "origin", "entered", "left", "fate")


def population_figures(run: SavedRun, contracts: Floats) -> list[Figure]:
    """`contracts` are by (period, agent), so that these panels name the same agents as the rest."""
    agents, reckonings = run.manifest.agents, run.reckonings()
    shown, note = drawn_populations(agents, contracts)
    lives = lives_figure(run, shown)
    figures = [lives] if lives else []
    for name, title in (("funds", "Funds"), ("margin", "Margins")):
        steps, values = by_reckoning(reckonings, name, run.manifest.accounts[1:])
        drawn = [each for each in shown if np.nan_to_num(values[:, each.members]).any()]
        if drawn:
            panels = [
                lines(each, steps, values, _axis(name, values[:, each.members])) for each in drawn
            ]
            figures.append(Figure(title.lower(), title, CAPTIONS[name] + note, grid(panels)))
    return figures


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


def traits_of(run: SavedRun) -> dict[str, list[Any]]:
    """Columns for the table of agents: those in which their records differ."""
    agents, listed = run.manifest.agents, run.agents()
    return {
        name.capitalize(): listed[name].tolist()
        for name in TRAITS
        if any(getattr(agent, name) != getattr(agents[0], name) for agent in agents)
    }
