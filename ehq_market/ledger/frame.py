"""Named columns: the form in which Python gets every table of a run."""

from html import escape
from typing import Any

from numpy.typing import NDArray

from ehq_market.ledger.text import Rows, cell, table_lines

SHOWN_ROWS = 24


class Frame(dict[str, NDArray[Any]]):
    """A dict of NumPy columns of one length, so `pandas.DataFrame(frame)` takes it as it is."""

    @property
    def height(self) -> int:
        return len(next(iter(self.values()), ()))

    def where(self, chosen: Any) -> Frame:
        """The rows picked by a mask, a slice or an array of indices."""
        return Frame({name: column[chosen] for name, column in self.items()})

    def records(self) -> list[dict[str, Any]]:
        """A dict of plain Python values for each row."""
        rows = zip(*(column.tolist() for column in self.values()), strict=True)
        return [dict(zip(self, row, strict=True)) for row in rows]

    def __repr__(self) -> str:
        return "\n".join([*table_lines(self._head()), *self._rest()])

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        head = self._head()
        lines = [("th", head.columns), *(("td", row) for row in head.values)]
        body = "".join(
            f"<tr>{''.join(f'<{tag}>{escape(cell(each))}</{tag}>' for each in row)}</tr>"
            for tag, row in lines
        )
        return f"<table>{body}</table>" + "".join(f"<p>{line}</p>" for line in self._rest())

    def _head(self) -> Rows:
        first = self.where(slice(SHOWN_ROWS)).records()
        return Rows(list(self), [list(row.values()) for row in first])

    def _rest(self) -> list[str]:
        hidden = self.height - SHOWN_ROWS
        return [f"and {hidden:,} more rows"] if hidden > 0 else []
