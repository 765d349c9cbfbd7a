"""The report: figures drawn here as SVG, in one page whose only script works its controls.

The page holds sums over about a hundred periods and a few episodes, so its size does not grow with
the ledger's.
"""

import base64
from pathlib import Path
from typing import Any, NamedTuple

from domains.errors import EhqError
from ehq_market.ledger.statements import ABOUT_GRANTS, grants
from ehq_market.ledger.storage import explained
from ehq_market.report import history, style
from ehq_market.report.agents import agent_figures, agent_table
from ehq_market.report.flows import flow_figures
from ehq_market.report.markup import Figure, render
from ehq_market.report.player import Replay, replays_of
from ehq_market.report.population import population_figures, traits_of
from ehq_market.report.subsidies import subsidy_figure
from ehq_market.report.summary import facts_of
from ehq_market.report.value import value_figure
from ehq_market.store.rarity import missable
from ehq_market.store.saved_run import SavedRun


class Market(NamedTuple):
    """The parts of a report that need money to have changed hands."""

    subsidies: Figure | None
    flows: list[Figure]
    agents: list[Figure]
    population: list[Figure]
    table: list[dict[str, Any]]
    grants: dict[str, float]
    traits: dict[str, list[Any]]  # the table's further columns
    replays: list[Replay]

    @property
    def figures(self) -> list[Figure | None]:
        maps = [each.map for each in self.replays]
        return [self.subsidies, *self.flows, *self.population, *self.agents, *maps]


def write_report(run: SavedRun, path: Path, folder: Path | None = None) -> None:
    """Write the page to `path`, and each figure in every format to `folder` if one is given."""
    if path.suffix.lower() not in (".html", ".htm"):  # so that no slip replaces a file of the run
        raise EhqError(f"cannot write {path}: a report's name ends in .html")
    manifest = run.manifest
    market = _market(run) if run.ledger.index.transfers else None
    value = value_figure(manifest, run.curve()) if manifest.checks else None
    figures = [each for each in (value, *(market.figures if market else ())) if each]
    page = render(
        "page.html",
        manifest=manifest,
        facts=facts_of(manifest),
        caveat=missable(manifest).describe(),
        variables=run.domain.hierarchy.space.names,
        value=value,
        market=market,
        about_grants=ABOUT_GRANTS,
        pdfs={
            each.name: base64.b64encode(style.FORMATS["pdf"](each.svg)).decode() for each in figures
        },
        png_scale=style.PNG_SCALE,
    )
    with explained(f"write {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    if folder is not None:
        for figure in figures:
            for suffix in style.FORMATS:
                style.save(figure.svg, folder / f"{figure.name}.{suffix}")


def _market(run: SavedRun) -> Market:
    ledger, agents = run.named_ledger(), run.manifest.agents
    clock = history.clock_of(ledger, run.steps)
    taken, made = history.takings(ledger, clock), history.profits(ledger, clock)
    return Market(
        subsidy_figure(run, clock),
        flow_figures(run),
        agent_figures(agents, taken, made),
        population_figures(run, taken.contracts),
        agent_table(agents, taken, made),
        grants(ledger),
        traits_of(run),
        replays_of(run),
    )
