"""What the market asks of whoever speaks to the agents between rounds."""

from collections.abc import Mapping
from typing import Protocol

from economy.learning.snapshots import Restorable
from economy.protocol.messages import Notice, Posting
from economy.world.state import Book


class Scheduler(Restorable, Protocol):
    @property
    def settled(self) -> bool: ...

    @property
    def capped(self) -> bool:
        """Whether a limit on work cut off the last prices."""

    @property
    def fewest_tries(self) -> int | None:
        """Of any entry that the incumbents have tried, if they count that."""

    @property
    def shortest_phase(self) -> int:
        """The steps that it takes to pay for one pricing."""

    def open(self) -> None:
        """Fill the book before the first round."""

    def patience(self) -> int:
        """The most steps that the next round may take."""

    def consult(self, notices: Mapping[int, Notice]) -> Mapping[int, Posting]:
        """Deliver notices that cannot wait for the end of the round."""

    def close_round(self, mail: dict[int, Notice]) -> None:
        """Deliver a round's reports, and bring the book up to date."""

    def pause(self) -> None:
        """The budget is spent, so quotes should show all that has been learned."""

    def greedy_book(self) -> Book:
        """The book with exploration off."""
