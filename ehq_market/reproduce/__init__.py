"""Experiments, each run by one function that fills a folder."""

from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from domains.errors import EhqError
from ehq_market.config.settings import Runtime

if TYPE_CHECKING:
    from ehq_market.ledger.text import Rows
    from ehq_market.report.style import Chart


def _save(chart: Chart, path: Path) -> None:
    from ehq_market.report.style import save

    save(chart, path)


class Bench(NamedTuple):
    """Where an experiment runs, and where its figures go."""

    folder: Path
    runtime: Runtime = "ray"
    address: str | None = None
    on_progress: Callable[[Path, int, int], None] = lambda folder, done, total: None
    on_chart: Callable[[Chart, Path], None] = _save


Experiment = Callable[[Bench], "Rows"]  # returns its headline figures

# By name, so that only the one asked for is imported.
EXPERIMENTS = {
    "thesis": "ehq_market.reproduce.thesis:reproduce",
    "hexq": "ehq_market.reproduce.hexq:reproduce",
    "markets": "ehq_market.reproduce.markets:reproduce",
    "machines": "ehq_market.reproduce.machines:reproduce",
}


def experiment(name: str) -> Experiment:
    if name not in EXPERIMENTS:
        raise EhqError(f"there is no experiment {name!r}; there are {', '.join(EXPERIMENTS)}")
    found: Experiment = resolve_name(EXPERIMENTS[name])
    return found
