"""The report: figures drawn here as SVG, in one page whose only script works its controls.

The page holds sums over about a hundred periods and a few episodes, so its size does not grow with
the ledger's.
"""

import base64
from pathlib import Path
from typing import Any, NamedTuple

from domains.errors import EhqError
from ehq_market.ledger.statements import ABOUT_GRANTS, grants, has_indirect_subsidies
from ehq_market.ledger.storage import explained
from ehq_market.ledger.text import distinct
from ehq_market.report import history, style
from ehq_market.report.agents import agent_sections, agent_table
from ehq_market.report.departures import Departure, departures_of
from ehq_market.report.figures import Figure, Section
from ehq_market.report.flows import flow_sections
from ehq_market.report.markup import render
from ehq_market.report.opening import what_subsidies_gained, what_was_reached
from ehq_market.report.player import Replay, replays_of
from ehq_market.report.population import population_sections, traits_of
from ehq_market.report.subsidies import subsidy_section
from ehq_market.report.summary import facts_of, settings_of
from ehq_market.report.value import value_section
from ehq_market.store.folder import file_word
from ehq_market.store.rarity import missable
from ehq_market.store.saved_run import SavedRun

LONGEST_WORD = 40  # letters of a file's name, for the run and again for the figure


class Market(NamedTuple):
    """The parts of a report that need money to have changed hands."""

    subsidies: Section | None
    paid_indirectly: bool
    flows: list[Section]
    agents: list[Section]
    departures: list[Departure]
    table: list[dict[str, Any]]
    grants: dict[str, float]
    traits: dict[str, list[Any]]  # the table's further columns
    replays: list[Replay]

    @property
    def figures(self) -> list[Figure]:
        sections = filter(None, [self.subsidies, *self.flows, *self.agents])
        maps = [each.map for each in self.replays if each.map]
        return [*(figure for each in sections for figure in each.figures), *maps]


def write_report(run: SavedRun, path: Path, folder: Path | None = None) -> None:
    """Write the page to `path`, and each figure in every format to `folder` if one is given."""
    if path.suffix.lower() not in (".html", ".htm"):  # so that no slip replaces a file of the run
        raise EhqError(f"cannot write {path}: a report's name ends in .html")
    manifest, hierarchy = run.manifest, run.domain.hierarchy
    market = _market(run) if run.ledger.index.transfers else None
    value = value_section(manifest, run.curve()) if manifest.checks else None
    figures = [*(value.figures if value else ()), *(market.figures if market else ())]
    files = _file_names(run, figures)
    opening = [what_was_reached(manifest, hierarchy.discount)]
    if market and len(hierarchy.subtasks) > 1:
        were_paid = market.subsidies is not None
        opening.append(what_subsidies_gained(manifest, were_paid, market.paid_indirectly))
    page = render(
        "page.html",
        manifest=manifest,
        opening=opening,
        facts=facts_of(manifest),
        settings=settings_of(manifest),
        caveat=missable(manifest).describe(),
        variables=hierarchy.space.names,
        value=value,
        market=market,
        about_grants=ABOUT_GRANTS,
        files=files,
        pdfs={
            each.name: base64.b64encode(style.FORMATS["pdf"](each.svg)).decode() for each in figures
        },
        style=style,
    )
    with explained(f"write {path}"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    if folder is not None:
        for figure in figures:
            style.save_all(figure.svg, folder / files[figure.name])
            if figure.wide:
                style.save_all(figure.wide, folder / f"{files[figure.name]}-wide")


def _file_names(run: SavedRun, figures: list[Figure]) -> dict[str, str]:
    """By figure, without a suffix."""
    names = [each.name for each in figures]
    own, *words = (
        file_word(name, "-")[:LONGEST_WORD] for name in (run.folder.resolve().name, *names)
    )
    return dict(zip(names, distinct(f"{own}-{word}" for word in words), strict=True))


def _market(run: SavedRun) -> Market:
    ledger, agents = run.named_ledger(), run.manifest.agents
    clock, departures = history.clock_of(ledger, run.steps), departures_of(run)
    taken, made = history.takings(ledger, clock), history.profits(ledger, clock)
    return Market(
        subsidy_section(run, clock),
        bool(run.manifest.settings.get("indirect_subsidies")) and has_indirect_subsidies(ledger),
        flow_sections(run),
        population_sections(run, taken.contracts, departures) + agent_sections(agents, taken, made),
        list(departures.values()),
        agent_table(agents, taken, made),
        grants(ledger),
        traits_of(run, departures),
        replays_of(run),
    )
