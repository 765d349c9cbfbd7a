"""The base class for a user's own agent, and the adapter that seats it in the market."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from domains.arrays import Bools
from domains.errors import DomainError
from economy.messages import BARRED, ORDER, VISITS_PER_USE, Notice, Posting, Terms
from economy.snapshots import Snapshot

STATE_TYPES = (np.ndarray, np.generic, bool, int, float)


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


class Guest:
    """Speaks the market's messages for a `Trader`, and holds it to the rules."""

    def __init__(self, kind: type[Trader], terms: Terms) -> None:
        self.terms, self.allowed = terms, terms.options["kind"] != BARRED
        self.trader = kind(self.allowed.copy())
        self.visits = np.zeros(len(self.allowed), np.int64)

    def receive(self, notice: Notice) -> Posting:
        lines = set(range(len(self.allowed)) if notice.afresh else ())
        for income, subsidy, line, next_line, steps, child, _ in notice.reports.tolist():
            discount, onward = self.terms.discount**steps, not self.terms.is_exit[next_line]
            reward = income + discount * subsidy
            experience = Experience(line, child, reward, next_line if onward else None, discount)
            others = self.trader.learn(experience)
            lines.update([line], () if others is None else others)
            self.visits[line] += 1
        if strays := [line for line in lines if line not in range(len(self.allowed))]:
            raise DomainError(f"learn returned {strays[0]!r}, which is not one of its lines")
        orders = [self._order(line) for line in sorted(lines) if not self.terms.is_exit[line]]
        return Posting(np.array(orders, ORDER))

    def _order(self, line: int) -> tuple[float, int, int, int, float, int]:
        if not self.allowed[line].any():
            return 0.0, 0, line, 1, 0.0, -1
        bid, child, epsilon = self.trader.bid(line), self.trader.choose(line), self.trader.epsilon
        if not (isinstance(bid, Real) and math.isfinite(bid)):
            raise DomainError(f"it bid {bid} on line {line}")
        legal = np.flatnonzero(self.allowed[line]).tolist()
        if not isinstance(child, Integral) or int(child) not in legal:
            raise DomainError(
                f"it chose the child {child} on line {line}, where only {legal} are allowed"
            )
        if not 0 <= epsilon <= 1:
            raise DomainError(f"its epsilon is {epsilon}, which is no probability")
        return float(bid), 0, line, 1 + self.visits[line] // VISITS_PER_USE, epsilon, child

    def tables(self) -> None:
        return None

    def bequest(self) -> Snapshot:
        return self.snapshot()

    def inherit(self, bequest: Snapshot) -> None:
        if not len(bequest["the lost"]):  # a part of its state would be worse than none
            self.restore(bequest)

    def snapshot(self) -> Snapshot:
        state = vars(self.trader)
        kept = {
            name: np.array(each) for name, each in state.items() if isinstance(each, STATE_TYPES)
        }
        kept = {name: array for name, array in kept.items() if not array.dtype.hasobject}
        lost = np.array(sorted(state.keys() - kept.keys()), str)
        return {"the visits": self.visits.copy(), "the lost": lost} | kept

    def restore(self, snapshot: Snapshot) -> None:
        state = dict(snapshot)
        self.visits[:] = state.pop("the visits")
        if len(lost := state.pop("the lost")):
            raise DomainError(
                f"it cannot be restored, as its {lost[0]} is not an array or a number"
            )
        vars(self.trader).update({k: v.copy() if v.ndim else v.item() for k, v in state.items()})
