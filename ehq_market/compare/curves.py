"""A comparison's learning curves: medians over seeds, in their bootstrap intervals.

Entrants often share a curve, as all do at the optimum. So each has its own dashes, and they take
turns to place their own symbols.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from typing import Any

import altair as alt
import numpy as np

from ehq_market.compare.statistics import Median, median_curve
from ehq_market.compare.trial import Trial
from ehq_market.ledger.text import counted, figure, printable
from ehq_market.report import style
from ehq_market.report.axes import log_steps, symmetric_log, value_range
from ehq_market.report.markup import shorten, wrapped

Trials = Mapping[str, Sequence[Trial]]
Curves = dict[str, dict[int, Median]]  # by entrant and steps

HEIGHT = 150
SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down")
DASHES = ([1, 0], [6, 3], [2, 2], [8, 2, 2, 2], [4, 5])
SYMBOLS = 36  # along a panel, among all entrants
ROUNDING = 1e-9  # of the optimum
MOST_POWERS = 12  # of ten, on an axis


def curves(name: str, optimum: float | None, trials: Trials, discount: float = 1) -> style.Chart:
    values = _curves(trials, "value")
    steps = [step for curve in values.values() for step in curve]
    x, names = log_steps(min(steps, default=1), max(steps, default=1)), list(values)
    panels = [_returns(values, optimum, x)]
    if optimum is not None:
        gaps = {
            label: {step: _gap(optimum, median) for step, median in curve.items()}
            for label, curve in values.items()
        }
        panels.append(_logarithmic(gaps, "Optimum less that return", x, names))
    if with_regret := {label: own for label, own in trials.items() if own[0].regret is not None}:
        regrets = _curves(with_regret, "regret")
        panels.append(_logarithmic(regrets, "Regret while learning", x, names))
    seeds = counted(max(map(len, trials.values())), "seed")
    notes = [f"Medians of {seeds}, with 95% intervals"]
    if discount < 1:
        notes.append(f"Rewards are discounted by {discount:g} a step")
    title = alt.Title(shorten(name, 34), subtitle=notes)
    return alt.vconcat(*panels, title=title, spacing=14)


def _curves(trials: Trials, name: str) -> Curves:
    return {
        wrapped(printable(label)): {
            steps: median for steps, median in median_curve(own, name).items() if steps > 0
        }
        for label, own in trials.items()
    }


def _gap(optimum: float, value: Median) -> Median:
    median, high, low = (
        0.0 if math.isclose(each, optimum, rel_tol=ROUNDING) else optimum - each for each in value
    )
    return Median(median, low, high)


def _returns(values: Curves, optimum: float | None, x: alt.X) -> alt.LayerChart:
    """Early policies are thousands of times worse than the last, so the axis leaves them out."""
    medians = [[each.median for each in curve.values()] for curve in values.values() if curve]
    finals = [each[-1] for each in medians]
    best = max(finals, default=0.0) if optimum is None else optimum
    low, high = value_range(np.concatenate([[], *medians]), [best, *finals])
    scale = alt.Scale(domain=[low, high], nice=False, zero=False)
    axis = {"scale": scale, "axis": alt.Axis(tickCount=5)}
    panel = _panel(values, "Return with exploration off", x, axis, list(values))
    if optimum is None:
        return panel
    level = style.chart_of([{"median": optimum}]).encode(y="median:Q")
    label = level.mark_text(align="left", x=4, dy=-7, color=style.MUTED)
    panel.layer = [
        level.mark_rule(color=style.MUTED),
        label.encode(text=alt.value(f"optimum, {figure(optimum)}")),
        *panel.layer,
    ]
    return panel


def _logarithmic(curves: Curves, title: str, x: alt.X, names: list[str]) -> alt.LayerChart:
    """The axis reaches down to the smallest median that is not 0, however large the others."""
    every = np.array([each for curve in curves.values() for each in curve.values()]).reshape(-1, 3)
    sizes = np.abs(every[:, 0][every[:, 0] != 0])
    smallest = max(sizes.min(), sizes.max() / 10**MOST_POWERS) if len(sizes) else 1.0
    return _panel(curves, title, x, symmetric_log(every, smallest), names)


def _panel(
    curves: Curves, title: str, x: alt.X, axis: dict[str, Any], names: list[str]
) -> alt.LayerChart:
    """`names` are all the entrants', so that each looks the same in every panel."""

    def scale(looks: Sequence[Any]) -> alt.Scale:
        return alt.Scale(domain=names, range=list(islice(cycle(looks), len(names))))

    legend = alt.Legend(
        title=None,
        orient="bottom",
        columns=2 if max(map(len, names)) < 20 else 1,
        symbolOpacity=1,
        symbolSize=60,
        symbolLimit=0,
        labelExpr=style.LINES,
    )
    colour = alt.Color("entrant:N", scale=scale(style.PALETTE), legend=legend)
    y = alt.Y("median:Q", title=title, **axis)
    floor, ceiling = axis["scale"]["domain"]
    deepest = 2 * floor - ceiling  # what is clipped takes as long to draw as what is shown
    # Dashes have no scale, since the legend would then draw its symbols' outlines with them.
    dashes = dict(zip(names, cycle(DASHES)))
    rows = [
        {"entrant": label, "dashes": dashes[label], "steps": steps}
        | {name: max(each, deepest) for name, each in median._asdict().items()}
        for label, curve in curves.items()
        for steps, median in curve.items()
    ]
    lines = style.chart_of(rows).encode(x=x, color=colour)
    layers = [
        lines.mark_area(opacity=0.12, clip=True).encode(
            y=alt.Y("low:Q", title=title, **axis), y2="high:Q"
        ),
        lines.mark_line(strokeWidth=1.4, clip=True).encode(
            y=y, strokeDash=alt.StrokeDash("dashes:N", scale=None)
        ),
        style.chart_of([row for row in _symbols(curves) if row["median"] >= floor])
        .mark_point(filled=True, size=36, opacity=1)
        .encode(
            x=x, y=y, color=colour, shape=alt.Shape("entrant:N", scale=scale(SHAPES), legend=legend)
        ),
    ]
    return alt.LayerChart(layer=layers, width=style.NARROW, height=HEIGHT)


def _symbols(curves: Curves) -> list[dict[str, Any]]:
    """Entrants take turns along the axis. A symbol sits on a check, so it is a measured value, and
    beyond the one before, so that none hides another where checks are few."""
    checks = {label: np.array(list(curve)) for label, curve in curves.items() if curve}
    if not checks:
        return []
    steps = np.concatenate([*checks.values()])
    turns = np.geomspace(steps.min(), steps.max(), max(SYMBOLS, 2 * len(checks)))
    rows: list[dict[str, Any]] = []
    last = 0
    for turn, (label, own) in zip(turns, cycle(checks.items())):
        free = own[own > last]
        if not len(free) and len(rows) < len(checks):  # everyone gets at least one
            free = own
        if len(free):
            last = int(free[np.abs(np.log(free / turn)).argmin()])
            rows.append({"entrant": label, "steps": last, "median": curves[label][last].median})
    return rows
