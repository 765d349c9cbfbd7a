"""Lets long work say how far it has got, to whoever is listening."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

INTERVAL = 2.0  # seconds before the first report, and between two


@dataclass
class _Listener:
    hear: Callable[[str], None]
    due: float


_listener: ContextVar[_Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(hear: Callable[[str], None]) -> Iterator[None]:
    with _listener.set(_Listener(hear, time.monotonic() + INTERVAL)):
        yield


def begin() -> None:
    """A new piece of work is reported only once it has itself taken long."""
    if listener := _listener.get():
        listener.due = time.monotonic() + INTERVAL


def report(doing: str, count: int, unit: str) -> None:
    if (listener := _listener.get()) and (now := time.monotonic()) >= listener.due:
        listener.due = now + INTERVAL
        listener.hear(f"{doing}: {count:,} {unit}")
