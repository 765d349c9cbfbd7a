"""The base class for a user's own agent."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

from domains.arrays import Bools


class Experience(NamedTuple):
    """One decision, and what came of it."""

    line: int
    child: int
    reward: float  # the action's reward or the child's net payment, plus any subsidy received
    next_line: int | None  # None if the contract is finished
    discount: float  # to apply to the value of `next_line`


class Trader(ABC):
    """An agent of your own. A *line* is the number of a situation that it can tell apart.

    The market remembers what `bid` and `choose` return for each line, and asks again after the
    agent has learned there. Neither may change the agent or draw random numbers: set `epsilon`,
    and the world explores on its behalf. Attributes that are arrays or numbers are checkpointed.
    """

    epsilon = 0.0  # the chance that it picks a child, and the winner of its auction, at random

    def __init__(self, allowed: Bools) -> None:
        """`allowed[line, child]` says which children it may choose."""
        self.allowed = allowed

    @abstractmethod
    def bid(self, line: int) -> float:
        """What it would pay for a contract that opens on this line."""

    @abstractmethod
    def choose(self, line: int) -> int:
        """The child that it picks on this line."""

    @abstractmethod
    def learn(self, experience: Experience) -> Iterable[int] | None:
        """It may return other lines whose bids or choices have changed."""
