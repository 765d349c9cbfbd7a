"""Value against steps, with both optima marked."""

from functools import partial
from typing import Any

import altair as alt
import numpy as np

from ehq_market.ledger.frame import Frame
from ehq_market.ledger.text import Rows, figure
from ehq_market.report import style
from ehq_market.report.axes import log_steps, value_range
from ehq_market.report.figures import Section, drawn
from ehq_market.store.manifest import Manifest

LEARNED = "Learned policy"


def value_section(manifest: Manifest, curve: Frame) -> Section:
    curve = curve.where(np.isfinite(curve["value"]) & (curve["steps"] > 0))
    named = {
        manifest.kind_of_optimum.title(): manifest.optimum,
        "Recursive": manifest.recursive_optimum,
    }
    optima = {
        f"{kind} optimum, {figure(value)}": value
        for kind, value in named.items()
        if value is not None
    }
    low, high = value_range(curve["value"], [*optima.values(), *curve["value"][-1:]])
    rows = [_point(check, low) for check in curve.records()]
    for place, row in enumerate(rows):  # the line runs to the edge, but not along it
        is_near = any(each["shown"] for each in rows[max(place - 1, 0) : place + 2])
        row["line"] = row["value"] if is_near else None
    caption = (
        "A step is one action in the task. At each check the policy is measured with exploration "
        "off, and its value is the reward that it can expect from an episode."
    )
    if optima and not manifest.effectors:
        caption += (
            " The hierarchical optimum is the best that the subtasks can do together, and the "
            "recursive optimum is what they earn if each seeks only its own rewards."
        )
    if not all(row["shown"] for row in rows):
        caption += " Triangles mark values below the axis."
    if any(row["shown"] and not row["complete"] for row in rows):
        caption += " A hollow point is a policy that may never finish, valued up to a horizon."
    if np.isfinite(curve["margin"]).any():
        caption += " The band is the 95% interval of the episodes played to measure it."
    x = log_steps(curve["steps"].min(initial=manifest.steps), manifest.steps)
    values = Rows(
        ("Step", "Value", "Always finishes"),
        [(row["steps"], row["value"], "yes" if row["complete"] else "no") for row in rows],
    )
    chart = partial(_chart, rows, optima, x, low, high)
    return Section("value", "Value against steps", caption, [drawn("value", chart, values)])


def _chart(
    rows: list[dict[str, Any]],
    optima: dict[str, float],
    x: alt.X,
    low: float,
    high: float,
    is_wide: bool,
) -> alt.LayerChart:
    scale = alt.Scale(domain=[low, high], nice=False, zero=False, clamp=True)
    y = alt.Y("value:Q", title="Value", scale=scale, axis=alt.Axis(tickCount=6))
    names = [LEARNED, *optima]
    legend = alt.Legend(orient="top", title=None, symbolType="stroke", columns=3 if is_wide else 1)
    colours = [style.PALETTE[0], style.INK, style.PALETTE[1]]
    dashes = [[1, 0], [6, 3], [2, 3]]
    series = {
        "color": alt.Color("series:N", scale=alt.Scale(domain=names, range=colours), legend=legend),
        "strokeDash": alt.StrokeDash(
            "series:N", scale=alt.Scale(domain=names, range=dashes), legend=legend
        ),
    }
    checks = style.chart_of(rows).encode(x=x, y=y)
    dots = checks.encode(description="label:N")
    levels = style.chart_of([{"series": name, "value": value} for name, value in optima.items()])
    layers = [
        checks.mark_area(opacity=0.15).encode(
            y=alt.Y("low:Q", title="Value", scale=scale), y2="high:Q"
        ),
        levels.mark_rule(strokeWidth=1.3).encode(y=y, **series),
        checks.mark_line().encode(y=alt.Y("line:Q", title="Value", scale=scale), **series),
        dots.transform_filter("datum.shown && datum.complete").mark_circle(
            size=16 if is_wide else 8, opacity=1
        ),
        dots.transform_filter("datum.shown && !datum.complete").mark_point(
            size=22, fill=style.PAPER, strokeWidth=1.2, opacity=1
        ),
        dots.transform_filter("!datum.shown").mark_point(
            shape="triangle-down", size=36, filled=True, opacity=1, color=style.MUTED, yOffset=-5
        ),
    ]
    width, height = (style.WIDE, 250) if is_wide else (style.NARROW, 180)
    return alt.LayerChart(layer=layers, width=width, height=height)


def _point(check: dict[str, float], floor: float) -> dict[str, Any]:
    value, margin = check["value"], float(np.nan_to_num(check["margin"]))
    return {
        "series": LEARNED,
        "steps": check["steps"],
        "value": value,
        "low": value - margin,
        "high": value + margin,
        "complete": check["complete"],
        "shown": value >= floor,
        "label": f"Step {check['steps']:,}: {figure(value, 3)}",
    }
