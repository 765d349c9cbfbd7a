"""What the market asks of whoever speaks to the agents between rounds."""

from typing import Protocol

from economy.learning.snapshots import Restorable
from economy.protocol.messages import Exchange, Notice
from economy.world.state import Book


class Scheduler(Restorable, Protocol):
    @property
    def settled(self) -> bool: ...

    def open(self) -> None:
        """Fill the book before the first round."""

    def patience(self) -> int:
        """The most steps that the next round may take."""

    def close_round(self, mail: dict[int, Notice]) -> None:
        """Deliver a round's reports, and bring the book up to date."""

    def greedy_book(self, exchange: Exchange) -> Book:
        """The book with exploration off. Asking for it must not change the run."""
