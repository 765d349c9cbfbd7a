"""Templates, which escape whatever they are given."""

import textwrap
from typing import Any

import jinja2
from markupsafe import Markup

from ehq_market.ledger.text import figure, printable

SUFFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))
LEGEND_LETTERS = 42  # on a line of a narrow chart's legend


def brief(value: float) -> str:
    """A number short enough for a diagram."""
    for size, suffix in SUFFIXES:
        if abs(value) >= size:
            return f"{value / size:.3g}{suffix}" if abs(value) < 999 * size else f"{value:.2e}"
    return figure(round(value, 2 if abs(value) < 100 else 0))


def shorten(name: str, length: int) -> str:
    name = printable(name)
    return name if len(name) <= length else name[: length - 1] + "…"


def wrapped(label: str) -> str:
    return textwrap.fill(label, LEGEND_LETTERS)


def _finalize(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6g}"
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("ehq_market.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_finalize,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(figure=figure, brief=brief, shorten=shorten)


def render(template: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
