"""Rows as an aligned table, CSV or JSON. They are written as they come, so any number will do.

Names come from users' domains, so each format keeps them from being read as anything but text.
"""

import csv
import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

SIZING_ROWS = 1000  # the columns of a table are as wide as these need
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")


class Rows(NamedTuple):
    columns: Sequence[str]
    values: Iterable[Sequence[Any]]


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey and XML forbids."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def figure(value: float | Decimal, places: int = 2) -> str:
    """A number with no needless zeros. One below 1 keeps three significant digits."""
    if 0 < (size := abs(float(value))) < 1:
        places = max(places, 2 - math.floor(math.log10(size)))
    return f"{value:z,.{max(places, 1)}f}".rstrip("0").removesuffix(".")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def cell(value: Any) -> str:
    if isinstance(value, Decimal):  # money: to the hundredth, unless that would hide it
        return f"{value:,.2f}" if not 0 < abs(value) < 0.01 else figure(value)
    if isinstance(value, float):
        return f"{value:.10g}"
    return "" if value is None else printable(str(value))


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal)


def table_lines(rows: Rows) -> Iterator[str]:
    values = iter(rows.values)
    first = list(islice(values, SIZING_ROWS))
    columns = list(zip(rows.columns, *first, strict=True))
    widths = [max(len(cell(value)) for value in column) for column in columns]
    aligners = [str.rjust if any(map(is_number, column)) else str.ljust for column in columns]
    for row in chain([rows.columns, ["-" * width for width in widths]], first, values):
        cells = zip(aligners, row, widths, strict=True)
        yield "  ".join(align(cell(value), width) for align, value, width in cells).rstrip()


def without_unused(rows: Rows, optional: Collection[str]) -> Rows:
    """Drop the optional columns that hold nothing but blanks and zeros."""
    values = list(rows.values)
    kept = [
        place
        for place, name in enumerate(rows.columns)
        if name not in optional or any(row[place] for row in values)
    ]
    columns, *narrowed = ([row[place] for place in kept] for row in (rows.columns, *values))
    return Rows(columns, narrowed)


def write_table(rows: Rows, out: TextIO) -> None:
    out.writelines(f"{line}\n" for line in table_lines(rows))


def write_csv(rows: Rows, out: TextIO) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    csv.writer(out).writerows(
        [
            f"'{each}" if isinstance(each, str) and each.startswith(FORMULA_STARTS) else each
            for each in row
        ]
        for row in chain([rows.columns], rows.values)
    )


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Save them as a CSV file."""
    from ehq_market.ledger.storage import explained  # `ehq --help` must not load DuckDB

    with explained(f"write {path}"), path.open("w", encoding="utf-8", newline="") as file:
        write_csv(Rows(columns, rows), file)


def write_json(rows: Rows, out: TextIO) -> None:
    """An array with one object for each row, on a line of its own."""
    keys, separator = distinct(rows.columns), "\n"
    out.write("[")
    for row in rows.values:
        out.write(separator + json.dumps(plain(dict(zip(keys, row, strict=True)))))
        separator = ",\n"
    out.write("\n]\n")


Writer = Callable[[Rows, TextIO], None]


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with underscores added to any that repeat, as those of a join may."""
    found: list[str] = []
    for name in names:
        while name in found:
            name += "_"
        found.append(name)
    return found


def plain(value: Any) -> Any:
    """A value in the types that JSON has. It has no NaN or infinity, so they become null."""
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return value if value is None or isinstance(value, int | str) else str(value)
