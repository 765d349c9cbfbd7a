"""Axes that several charts share."""

import math
from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np

from domains.arrays import Floats
from ehq_market.report import style

DEPTH = 3  # how far a value axis may reach below what matters, in multiples of its size


def steps_axis() -> alt.X:
    axis = alt.Axis(labelExpr=style.SHORT_NUMBERS, tickCount=4)
    return alt.X("steps:Q", title="Steps", axis=axis, scale=alt.Scale(nice=False, zero=True))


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


def value_range(values: Floats, anchors: Sequence[float]) -> tuple[float, float]:
    """The anchors, such as optima and last values, and the approach to them; not the depths of
    the first checks."""
    anchors = anchors or [0.0]
    size = max(np.ptp(anchors), np.abs(anchors).max()) or 1.0
    shown = [*anchors, *values[values >= min(anchors) - DEPTH * size]]
    margin = 0.1 * (np.ptp(shown) or size)
    return float(min(shown) - margin), float(max(shown) + margin)


def symmetric_log(values: Floats, smallest: float = 1.0) -> dict[str, Any]:
    """A scale and an axis with ticks at powers of ten on both sides of zero, down to `smallest`."""
    low, high = np.fmin.reduce(values, None, initial=0), np.fmax.reduce(values, None, initial=0)
    top = math.ceil(math.log10(max(-low, high) or smallest))
    bottom = min(math.floor(math.log10(smallest)), top - 2)
    stride = 1 + (top - bottom + 1) // 7
    powers = [10.0**power for power in range(bottom + stride - 1, top + 1, stride)]
    unit = 10.0**bottom
    low, high = min(1.2 * low, -unit / 2), max(1.2 * high, unit)
    ticks = [tick for tick in (*(-each for each in powers), 0, *powers) if low <= tick <= high]
    scale = alt.Scale(type="symlog", constant=unit / 2, domain=[low, high], nice=False)
    zero_line = {"condition": {"test": "datum.value == 0", "value": style.MUTED}}
    rules = zero_line | {"value": style.GRID}
    axis = alt.Axis(
        values=ticks, labelExpr=style.SHORT_NUMBERS, labelOverlap=False, gridColor=rules
    )
    return {"scale": scale, "axis": axis}
