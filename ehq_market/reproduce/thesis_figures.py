"""The thesis's two kinds of figure: returns averaged over the latest episodes, and subsidies."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import altair as alt
import numpy as np

from domains.arrays import Floats, Ints
from ehq_market.ledger.text import Rows
from ehq_market.reproduce import Bench
from ehq_market.reproduce.seeds import Sample, draw_seeds
from ehq_market.reproduce.traces import Experiment, Trace, evaluator_of

POINTS = 150

Traces = Mapping[Experiment, list[Trace]]


class Series(NamedTuple):
    label: str
    experiment: Experiment
    seeds: int


class Figure(NamedTuple):
    number: str
    title: str
    series: list[Series]
    window: int = 0  # episodes
    exits: Mapping[str, tuple[int, ...]] = {}  # if any, their subsidies are drawn


def recent_mean(trace: Trace, window: int, steps: Ints) -> Floats:
    """At each of these steps, the mean return of the latest episodes; NaN before the first."""
    over = np.searchsorted(trace.ends, steps, side="right")
    first, totals = np.maximum(over - window, 0), np.append(0, np.cumsum(trace.returns))
    means: Floats = (totals[over] - totals[first]) / np.where(over, over - first, np.nan)
    return means


def draw(figure: Figure, traces: Traces, bench: Bench) -> None:
    note, optima = f"{figure.series[0].seeds} seeds and their median", []
    y = alt.Y("amount:Q", title="subsidy")
    if not figure.exits:
        ticks = [0, *(sign * 10**power for power in range(1, 7) for sign in (1, -1))]
        y = alt.Y("amount:Q", title=f"mean return of the last {figure.window} episodes")
        y = y.scale(type="symlog", constant=10, nice=False).axis(values=ticks, format=",d")
        evaluator = evaluator_of(figure.series[0].experiment.domain)
        optima = [evaluator.optimum, evaluator.recursive_optimum]
        note += "; dashed: the optima"
    draw_seeds(
        bench,
        f"figure-{figure.number}",
        _samples(figure, traces),
        alt.Title(f"Figure {figure.number}: {figure.title}", subtitle=note),
        axes=(alt.X("steps:Q").axis(format="~s"), y),
        dashed=optima,
    )


def findings(figures: Sequence[Figure], traces: Traces) -> Rows:
    """How each series ended: its median over seeds, and how many final policies were optimal."""
    rows: list[list[Any]] = []
    for figure in figures:
        samples = _samples(figure, traces)
        last = max(sample.steps for sample in samples)
        ends: dict[str, list[float]] = {}
        for sample in samples:
            if sample.steps == last:
                ends.setdefault(sample.series, []).append(sample.amount)
        policies = {series.label: _policies(series, traces) for series in figure.series}
        for label, amounts in ends.items():
            median = round(float(np.median(amounts)), 2)
            rows.append([figure.number, label, median, *policies.get(label, (None, None))])
    return Rows(["figure", "series", "at the end", "greedy value", "optimal"], rows)


def _policies(series: Series, traces: Traces) -> tuple[float, str]:
    values = np.array([each.value for each in traces[series.experiment]])
    optimal = np.isclose(values, evaluator_of(series.experiment.domain).optimum or 0.0)
    return round(float(np.median(values)), 2), f"{optimal.sum()}/{len(values)}"


def _samples(figure: Figure, traces: Traces) -> list[Sample]:
    return _subsidies(figure, traces) if figure.exits else _returns(figure, traces)


def _returns(figure: Figure, traces: Traces) -> list[Sample]:
    steps = np.linspace(0, figure.series[0].experiment.settings.steps or 0, POINTS + 1).astype(int)
    return [
        Sample(series.label, seed, step, amount)
        for series in figure.series
        for seed, trace in enumerate(traces[series.experiment])
        for step, amount in zip(
            steps.tolist(), recent_mean(trace, figure.window, steps).tolist(), strict=True
        )
    ]


def _subsidies(figure: Figure, traces: Traces) -> list[Sample]:
    [series] = figure.series
    space = evaluator_of(series.experiment.domain).domain.hierarchy.space
    return [
        Sample(label, seed, step, prices[space.index(state)])
        for label, state in figure.exits.items()
        for seed, trace in enumerate(traces[series.experiment])
        for step, prices in trace.subsidies.items()
        if space.index(state) in prices
    ]
