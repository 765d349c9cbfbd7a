"""Where commands print. What they print never stops them, whatever its encoding and its reader."""

import codecs
import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from domains.errors import EhqError

if TYPE_CHECKING:
    from rich.console import Console

# Our own symbols, for output that lacks them.
IN_ASCII = str.maketrans(dict.fromkeys("┌├└", "+") | {"│": "|", "─": "-", "±": "+/-"})


def plain_console(*, stderr: bool = False) -> Console:
    """One that prints users' names and messages just as they are."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def standard_streams() -> Iterator[None]:
    """Inside, a character that cannot be encoded is spelled out, and a closed pipe is ignored."""
    out, errors = _Outlet(sys.stdout, has_results=True), _Outlet(sys.stderr, has_results=False)
    with redirect_stdout(out), redirect_stderr(errors):
        yield


def while_read[Item](items: Iterable[Item]) -> Iterator[Item]:
    """End a long listing once nobody reads it, as under `| head`."""
    return takewhile(lambda _: not getattr(sys.stdout, "is_cut", False), items)


class _Outlet:
    """A text stream that discards what it is given once its reader has gone."""

    def __init__(self, stream: TextIO | None, has_results: bool) -> None:
        self._has_results = has_results
        self._stream, self.is_cut = stream or io.StringIO(), False  # None, under `>&-`
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="ehq")

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except OSError as error:
            self._cut(error)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            self._cut(error)

    def _cut(self, error: OSError) -> None:
        self.is_cut = True
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), self._stream.fileno())  # or Python would fail again at exit
        if self._has_results and not isinstance(error, BrokenPipeError):
            raise EhqError(f"cannot write the output: {error}") from error


def _spelled_out(error: UnicodeError) -> tuple[bytes, int]:
    assert isinstance(error, UnicodeEncodeError)
    letter = error.object[error.start].translate(IN_ASCII)
    is_raw = "\udc80" <= letter <= "\udcff"  # a byte of a path, which must print as it came
    return letter.encode(
        "ascii", "surrogateescape" if is_raw else "backslashreplace"
    ), error.start + 1


codecs.register_error("ehq", _spelled_out)
