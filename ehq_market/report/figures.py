"""What a page is made of: sections, each with some figures.

Every figure is drawn as wide as a phone's screen, which is also a paper's column. A wider window
sets several side by side, and one that stands alone is drawn a second time to fill it.
"""

from collections.abc import Callable
from typing import NamedTuple

from ehq_market.ledger.text import Rows
from ehq_market.report import style


class Figure(NamedTuple):
    name: str  # its files are named after the run and this
    svg: str
    wide: str = ""
    values: Rows | None = None  # what it plots, for readers with no mouse


class Section(NamedTuple):
    name: str  # its id in the page
    title: str
    caption: str
    figures: list[Figure]


def drawn(
    name: str, chart: Callable[[bool], style.Chart], values: Rows, also_wide: bool = True
) -> Figure:
    """`chart` is told whether to be wide."""
    wide = style.to_svg(chart(True)) if also_wide else ""
    return Figure(name, style.to_svg(chart(False)), wide, values)
