"""Chapter 6 of the thesis, put to the test: auctions, entry and exit, firms, reuse, populations,
concurrent markets and indirect subsidies.

Every figure comes from an ordinary run, with its ledger. A measure is given as the median over
seeds with a 95% bootstrap interval, or as the number of seeds in which it holds.
"""

import math
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import altair as alt

from domains.domain import Domain
from ehq_market.api import run
from ehq_market.compare.statistics import median_of
from ehq_market.config.loading import builtin
from ehq_market.ledger.text import Rows, write_rows
from ehq_market.report.style import SHORT_NUMBERS, chart_of
from ehq_market.reproduce import Bench
from ehq_market.reproduce.market_cases import Case, cases
from ehq_market.reproduce.seeds import results_of

SEEDS = 20

Outcome = dict[str, bool | int | float | None]  # by measure


class Finding(NamedTuple):
    topic: str
    case: str
    measure: str
    samples: Sequence[float | bool | None]  # by seed

    @property
    def is_tally(self) -> bool:
        return isinstance(self.samples[0], bool)

    def row(self) -> tuple[object, ...]:
        if self.is_tally:
            return *self[:3], f"{sum(map(bool, self.samples))}/{len(self.samples)}", "", ""
        return *self[:3], *map(_short, median_of(self.samples))


def reproduce(bench: Bench, topics: Sequence[str] | None = None, seeds: int = SEEDS) -> Rows:
    chosen = {n: case for n, case in enumerate(cases()) if topics is None or case.topic in topics}
    results = results_of(
        bench, _trial, Outcome, [(n, seed) for n in chosen for seed in range(seeds)]
    )
    outcomes = {case[:2]: [results[n, seed] for seed in range(seeds)] for n, case in chosen.items()}
    findings = [each for case in chosen.values() for each in _findings(case, outcomes)]
    samples = [(*each[:3], *sample) for each in findings for sample in enumerate(each.samples)]
    write_rows(bench.folder / "seeds.csv", (*Finding._fields[:3], "seed", "value"), samples)
    _draw(findings, bench)
    columns = (*Finding._fields[:3], "median", "low", "high")
    return Rows(columns, [finding.row() for finding in findings])


def _trial(which: tuple[int, int]) -> Outcome:
    case, seed = cases()[which[0]], which[1]
    with tempfile.TemporaryDirectory(prefix="ehq-") as folder:
        settings = {**case.settings, "seed": seed, "runtime": "local"}
        if case.teacher is not None:
            teacher = {**case.teacher, "seed": seed, "runtime": "local"}
            settings["reuse"] = run(_domain(case.domain), out=Path(folder, "old"), **teacher).folder
        domain = _domain(case.domain, **settings.pop("option", {}))
        result = run(domain, out=Path(folder, "run"), **settings)
        with result.ledger:
            return {name: measure(result) for name, measure in case.measures.items()}


@cache
def _domain(name: str, **options: object) -> Domain:
    return builtin(name, **options)


def _findings(case: Case, outcomes: Mapping[tuple[str, str], list[Outcome]]) -> Iterator[Finding]:
    for measure in case.measures:
        samples = [outcome[measure] for outcome in outcomes[case.topic, case.label]]
        yield Finding(case.topic, case.label, measure, samples)
        if case.baseline is not None and measure == next(iter(case.measures)):
            others = [outcome[measure] for outcome in outcomes[case.topic, case.baseline]]
            ratios = list(map(_ratio, samples, others, strict=True))
            yield Finding(case.topic, case.label, f"ratio to {case.baseline}", ratios)


def _ratio(own: float | None, other: float | None) -> float | None:
    """Two seeds that never got there are equal."""
    if own is None or other is None:
        return 1.0 if own == other else None if own is None else 0.0
    return own / other


def _short(number: float) -> str:
    if math.isinf(number):
        return "never"
    return f"{number:.0f}" if abs(number) >= 100 else f"{number:.3g}"


def _draw(findings: Sequence[Finding], bench: Bench) -> None:
    """A panel for each topic that sets several cases side by side."""
    panels: dict[tuple[str, str], list[dict[str, object]]] = {}
    for each in findings:
        if not (each.is_tally or each.measure.startswith("ratio")):
            figures = median_of(each.samples)._asdict().items()
            row = {name: figure for name, figure in figures if math.isfinite(figure)}
            panels.setdefault((each.topic, each.measure), []).append({"case": each.case, **row})
    charts = []
    for (topic, measure), rows in panels.items():
        if len(rows) > 1 and topic != "overbidder":
            base = chart_of(rows).encode(y=alt.Y("case:N", sort=None, title=None))
            x = alt.X("median:Q", title=measure).axis(labelExpr=SHORT_NUMBERS, tickCount=4)
            marks = (
                base.mark_rule().encode(x="low:Q", x2="high:Q"),
                base.mark_circle(size=50, opacity=1).encode(x=x),
            )
            charts.append(alt.LayerChart(layer=marks[::-1], title=topic, width=190, height=100))
    if charts:
        bench.on_chart(alt.concat(*charts, columns=3, spacing=24), bench.folder / "markets.svg")
