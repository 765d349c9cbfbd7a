"""Counts and shares, as people write them."""

import re
from decimal import Decimal
from typing import Annotated, Self

from pydantic import BeforeValidator

_COUNT = re.compile(
    r"(?P<whole>\d{1,3}(?:[,\s]\d{3})+|\d+(?:_\d+)*)(?P<rest>(?:\.\d+)?(?:e[+-]?\d{1,2})?)\s*"
    r"(?P<suffix>[kmb]?)",
    re.IGNORECASE,
)
_SUFFIXES = {"": 1, "k": 10**3, "m": 10**6, "b": 10**9}


class Written(float):
    """A number from a file, which keeps its spelling because 1.000 may mean a thousand."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = str(text)
        return number


def _count(value: object) -> object:
    """Let a count be written as 1,000,000, 1e6 or 1M too."""
    text = value.text if isinstance(value, Written) else value
    if isinstance(value, bool):
        raise ValueError("Input should be a whole number")
    if not isinstance(text, str):
        return value
    if re.fullmatch(r"\s*\+?\d+(\.\d{3})+\s*", text):
        raise ValueError("Input should be written as in 1000 or 1,000, since a point is ambiguous")
    if (match := _COUNT.fullmatch(text.strip())) is None:
        return value
    digits = re.sub(r"\D", "", match["whole"])
    number = Decimal(digits + match["rest"]) * _SUFFIXES[match["suffix"].lower()]
    return int(number) if number == int(number) else value


def _share(value: object) -> object:
    """Let 0.05 be written as 5% too."""
    match = re.fullmatch(r"\s*(\d*\.?\d+)\s*%\s*", value) if isinstance(value, str) else None
    return float(match[1]) / 100 if match else value


Count = Annotated[int, BeforeValidator(_count)]
Share = Annotated[float, BeforeValidator(_share)]
