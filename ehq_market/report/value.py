"""Value against steps, with both optima marked."""

import math

import altair as alt
import numpy as np

from ehq_market.ledger.frame import Frame
from ehq_market.ledger.text import figure
from ehq_market.report import style
from ehq_market.report.markup import Figure
from ehq_market.store.manifest import Manifest

DEPTH = 3  # how far the axis may reach below what matters, in multiples of its size
LEARNED = "Learned policy"


def log_steps(first: float, last: float) -> alt.X:
    low, high = max(first, 1), max(last, 2 * first, 2)
    powers = [10**power for power in range(math.ceil(math.log10(low)), int(math.log10(high)) + 1)]
    return alt.X(
        "steps:Q",
        title="Steps",
        scale=alt.Scale(type="log", domain=[low, high], nice=False, clamp=True),
        axis=alt.Axis(
            labelExpr=style.SHORT_NUMBERS, values=powers if len(powers) > 1 else alt.Undefined
        ),
    )


def value_figure(manifest: Manifest, curve: Frame) -> Figure:
    curve = curve.where(np.isfinite(curve["value"]) & (curve["steps"] > 0))
    named = {"Hierarchical": manifest.optimum, "Recursive": manifest.recursive_optimum}
    optima = {
        f"{kind} optimum, {figure(value)}": value
        for kind, value in named.items()
        if value is not None
    }
    low, high = value_range(curve, list(optima.values()))
    x = log_steps(curve["steps"].min(initial=manifest.steps), manifest.steps)
    scale = alt.Scale(domain=[low, high], nice=False, zero=False, clamp=True)
    y = alt.Y("value:Q", title="Value", scale=scale, axis=alt.Axis(tickCount=6))
    names, legend = [LEARNED, *optima], alt.Legend(orient="top", title=None, symbolType="stroke")
    colours = [style.PALETTE[0], style.INK, style.PALETTE[1]]
    dashes = [[1, 0], [6, 3], [2, 3]]
    series = {
        "color": alt.Color("series:N", scale=alt.Scale(domain=names, range=colours), legend=legend),
        "strokeDash": alt.StrokeDash(
            "series:N", scale=alt.Scale(domain=names, range=dashes), legend=legend
        ),
    }
    rows = [_point(check, low) for check in curve.records()]
    for place, row in enumerate(rows):  # the line runs to the edge, but not along it
        is_near = any(each["shown"] for each in rows[max(place - 1, 0) : place + 2])
        row["line"] = row["value"] if is_near else None
    checks = style.chart_of(rows).encode(x=x, y=y)
    dots = checks.encode(description="label:N")
    levels = style.chart_of([{"series": name, "value": value} for name, value in optima.items()])
    chart = alt.layer(
        checks.mark_area(opacity=0.15).encode(
            y=alt.Y("low:Q", title="Value", scale=scale), y2="high:Q"
        ),
        levels.mark_rule(strokeWidth=1.3).encode(y=y, **series),
        checks.mark_line().encode(y=alt.Y("line:Q", title="Value", scale=scale), **series),
        dots.transform_filter("datum.shown && datum.complete").mark_circle(size=16, opacity=1),
        dots.transform_filter("datum.shown && !datum.complete").mark_point(
            size=22, fill="white", strokeWidth=1.2, opacity=1
        ),
        dots.transform_filter("!datum.shown").mark_point(
            shape="triangle-down", size=36, filled=True, opacity=1, color=style.MUTED, yOffset=-5
        ),
    ).properties(width=900, height=250)
    caption = "The expected return of the policy with exploration off, at each check."
    if not all(row["shown"] for row in rows):
        caption += " Triangles mark values below the axis."
    if any(row["shown"] and not row["complete"] for row in rows):
        caption += " A hollow point is a policy that may never finish, valued up to a horizon."
    if np.isfinite(curve["margin"]).any():
        caption += " The band is the 95% interval of the roll-outs."
    return Figure("value", "Value against steps", caption, style.to_svg(chart))


def value_range(curve: Frame, optima: list[float]) -> tuple[float, float]:
    """The optima, the last value and the approach to them; not the depths of the first checks."""
    values = curve["value"]
    anchors = [*optima, *values[-1:]] or [0.0]
    size = max(np.ptp(anchors), np.abs(anchors).max()) or 1.0
    shown = [*anchors, *values[values >= min(anchors) - DEPTH * size]]
    margin = 0.1 * (np.ptp(shown) or size)
    return float(min(shown) - margin), float(max(shown) + margin)


def _point(check: dict[str, float], floor: float) -> dict[str, object]:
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
