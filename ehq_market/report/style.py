"""One look for every chart, and their export as SVG, PNG and PDF. No browser or network is used."""

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import altair as alt

from domains.errors import EhqError
from ehq_market.ledger.storage import explained
from ehq_market.report.renderer import convert

type Chart = (
    alt.Chart
    | alt.LayerChart
    | alt.FacetChart
    | alt.ConcatChart
    | alt.HConcatChart
    | alt.VConcatChart
)

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
INK, MUTED, FAINT, GRID = "#1c2430", "#5b6675", "#b9c0ca", "#eceef2"
PAPER, WASH, RULE = "white", "#f6f8fa", "#dde1e7"
SUBSIDY, REWARD = "#9c4200", "#007a59"  # as text
EXIT, EXIT_TAKEN = "#fdf1e7", "#f9cfae"  # cells of a map
# What the page shows in place of each under a dark scheme. Files are always light.
DARK = {
    INK: "#e4e8ee",
    MUTED: "#a3adba",
    FAINT: "#5c6675",
    GRID: "#252b34",
    PAPER: "#13171d",
    WASH: "#1d232b",
    RULE: "#39414d",
    SUBSIDY: "#ffb37a",
    REWARD: "#4cd1a5",
    EXIT: "#2e241c",
    EXIT_TAKEN: "#5a3517",
} | dict(
    zip(
        PALETTE,
        ("#4ba3e3", "#f27a35", "#22b98c", "#dd8fbb", "#f2c14e", "#b3e0fa", "#ffffff"),
        strict=True,
    )
)
NARROW, WIDE = 264, 970  # pixels of a plot. With its axis, a narrow one fills a paper's column.
FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
# An axis's `labelExpr` for 0.5, 20 and 3k. Its `format` would give every tick the same suffix.
SHORT_NUMBERS = "format(datum.value, abs(datum.value) < 1 ? '~g' : '~s')"
LINES = "split(datum.label, '\\n')"  # a legend's `labelExpr`, for labels with line breaks
PNG_SCALE = 3  # about 300 dots an inch

_TEXT = {"labelColor": INK, "titleColor": INK, "labelFontSize": 11, "titleFontSize": 12}
THEME: dict[str, Any] = {
    "font": FONT,
    "background": PAPER,
    "view": {"stroke": None, "continuousWidth": 480, "continuousHeight": 260},
    "axis": _TEXT
    | {"titleFontWeight": "normal", "gridColor": GRID, "domainColor": MUTED, "tickColor": MUTED},
    "axisX": {"grid": False},
    "axisY": {"labelFlush": True},
    "legend": _TEXT | {"titleFontWeight": "normal", "labelLimit": 320, "symbolStrokeWidth": 2},
    "header": _TEXT | {"labelFontSize": 12, "labelFontWeight": "bold"},
    "title": {"color": INK, "fontSize": 13, "subtitleColor": MUTED}
    | {"anchor": "start", "frame": "group", "offset": 8},
    "range": {"category": list(PALETTE)},
    "mark": {"color": PALETTE[0]},
    "line": {"strokeWidth": 1.8, "strokeJoin": "round"},
    "text": {"color": INK, "fontSize": 11},
}

FORMATS: dict[str, Callable[[str], bytes]] = {
    "svg": str.encode,
    "png": lambda svg: convert("svg_to_png", svg, scale=PNG_SCALE),
    "pdf": lambda svg: convert("svg_to_pdf", svg),
}


def chart_of(rows: Sequence[Mapping[str, Any]]) -> alt.Chart:
    """A chart of plain rows, with no dataframe. Its encodings must give types, as in `steps:Q`."""
    return alt.Chart({"values": tuple(rows)})  # Altair copies a list at every turn


def to_svg(chart: Chart) -> str:
    """Draw a chart, in this style unless it has been configured."""
    spec = chart.to_dict(validate=False)
    if chart.config is alt.Undefined:
        spec["config"] = THEME  # `configure` would copy and validate the whole chart
    return str(convert("vegalite_to_svg", spec, allowed_base_urls=[]))


def save(chart: Chart | str, path: str | PathLike[str]) -> None:
    """Write a chart, or the text of an SVG, in the format that the path's suffix names."""
    target = Path(path)
    encode = FORMATS.get(target.suffix.lower().removeprefix("."))
    if encode is None:
        raise EhqError(f"cannot write {target}: a figure's name ends in .svg, .png or .pdf")
    content = encode(chart if isinstance(chart, str) else to_svg(chart))
    with explained(f"write {target}"):
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)


def save_all(chart: Chart | str, stem: Path) -> None:
    """Write it in every format."""
    svg = chart if isinstance(chart, str) else to_svg(chart)
    for suffix in FORMATS:
        save(svg, f"{stem}.{suffix}")
