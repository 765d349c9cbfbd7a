"""The adapter that seats a user's own `Trader` in the market."""

import math
from numbers import Integral, Real

import numpy as np

from domains.errors import DomainError
from economy.learning.snapshots import Snapshot
from economy.protocol.messages import BARRED, ORDER, VISITS_PER_USE, Notice, Posting, Terms
from economy.protocol.trader import Experience, Trader

STATE_TYPES = (np.ndarray, np.generic, bool, int, float)


class Guest:
    """Speaks the market's messages for a `Trader`, and holds it to the rules."""

    def __init__(self, kind: type[Trader], terms: Terms) -> None:
        self.terms, self.allowed = terms, terms.choices["kind"] != BARRED
        self.trader = kind(self.allowed.copy())
        self.visits = np.zeros(len(self.allowed), np.int64)

    def receive(self, notice: Notice) -> Posting:
        lines = set(range(len(self.allowed)) if notice.afresh else ())
        reports = notice.reports[["income", "subsidy", "line", "next_line", "steps", "choice"]]
        for income, subsidy, line, next_line, steps, child in reports.tolist():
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

    def warm_start(self) -> Snapshot:
        return self.snapshot()

    def inherit(self, warm_start: Snapshot) -> None:
        if not len(warm_start["the lost"]):  # a part of its state would be worse than none
            self.restore(warm_start)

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
