"""Run an experiment with many seeds, and draw the curves that they give."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import altair as alt
import numpy as np

from ehq_market.compare.journal import complete, key_of
from ehq_market.compare.trial import each_result
from ehq_market.ledger.text import write_rows
from ehq_market.report.style import MUTED, chart_of
from ehq_market.reproduce import Bench


class Sample(NamedTuple):
    """One point of one seed's curve."""

    series: str
    seed: int
    steps: int
    amount: float  # NaN if there is none yet


def results_of[Item, Result](
    bench: Bench, function: Callable[[Item], Result], kind: type[Result], runs: Sequence[Item]
) -> dict[Item, Result]:
    """The result of each run, which is kept in the folder. The runs must be hashable."""
    wanted = {key_of(function.__module__, function.__name__, run): run for run in runs}
    run_all = partial(each_result, function, runtime=bench.runtime, address=bench.address)
    done = complete(bench.folder, wanted, kind, run_all, bench.on_progress)
    return {run: done[key] for key, run in wanted.items()}


def draw_seeds(
    bench: Bench,
    stem: str,
    samples: Sequence[Sample],
    title: alt.Title,
    axes: tuple[alt.X, alt.Y],
    dashed: Sequence[float | None],
    columns: Sequence[str] = Sample._fields,
) -> None:
    """A bold line for the median over seeds, and a faint one for each, as `stem`.svg and .csv.

    Args:
        axes: Of the fields `steps` and `amount`.
        dashed: Amounts to mark with a rule.
        columns: What the CSV calls the fields.
    """
    samples = [each for each in samples if not np.isnan(each.amount)]
    write_rows(bench.folder / f"{stem}.csv", columns, samples)
    x, y = axes
    colour = alt.Color("series:N", title=None, sort=None).legend(symbolOpacity=1)
    lines = chart_of([each._asdict() for each in samples]).encode(x=x, y=y, color=colour)
    median = lines.transform_aggregate(amount="median(amount)", groupby=["series", "steps"])
    rules = chart_of([{"amount": amount} for amount in dashed]).encode(y=y)
    marks = [
        *([rules.mark_rule(color=MUTED, strokeDash=[4, 4])] if dashed else []),
        lines.mark_line(opacity=0.25, strokeWidth=0.7).encode(detail="seed:N"),
        median.mark_line(),
    ]
    bench.on_chart(alt.LayerChart(layer=marks, title=title), bench.folder / f"{stem}.svg")
