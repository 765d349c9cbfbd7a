"""The adapter that seats a user's own `Trader` in the market."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from domains.arrays import Floats, Ints, Records
from domains.errors import DomainError
from economy.agents.checkpointing import from_bytes, to_bytes
from economy.agents.steadiness import Steadiness
from economy.learning.snapshots import Saved, Snapshot, Stateful
from economy.protocol.accounting import AWARDS, NO_AWARD
from economy.protocol.lines import Labels, Lines
from economy.protocol.messages import (
    BARRED,
    NO_BID,
    NO_ORDERS,
    ORDER,
    VISITS_PER_USE,
    Notice,
    Posting,
    Terms,
)
from economy.protocol.trader import Auction, Experience, Trader


class Guest(Stateful):
    """Speaks the market's messages for a `Trader`, and holds it to the rules."""

    visits: Saved[Ints]  # by line
    steadiness: Saved[Steadiness]

    def __init__(
        self, kind: type[Trader], terms: Terms, labels: Labels, seed: Sequence[int]
    ) -> None:
        self.terms, self.allowed = terms, terms.choices["kind"] != BARRED
        self._has_choice, self._is_exit = self.allowed.any(axis=1), terms.is_exit.tolist()
        self.trader = kind.__new__(kind)
        self.trader._lines = self.lines = Lines(terms, labels, seed)
        kind.__init__(self.trader, self.allowed.copy())
        if bool(self.trader.live) != bool(kind.live):
            raise DomainError("set live on its class, since the market reads it before __init__")
        self.visits = np.zeros(len(self.allowed), np.int64)
        self.steadiness = Steadiness(len(self.allowed))

    def receive(self, notice: Notice) -> Posting:
        lines, is_live = self._take_in(notice.schedule), type(self.trader).live
        for line in (*self._hear(notice.results), *self._learn(notice.reports)):
            if not _is_among(line, len(self.allowed)):
                raise DomainError(f"it named {line!r} as changed, which is not one of its lines")
            lines.add(int(line))
        if notice.afresh:
            lines.update(range(len(self.allowed)))
        elif is_live and not self.terms.quotes:  # until a check, its quotes only set its subsidies
            lines.clear()
        orders = self._orders([line for line in sorted(lines) if not self._is_exit[line]])
        self.steadiness.note(orders, notice.steps, self.visits)
        return Posting(orders, learns_until=self.steadiness.learns_until)

    def bids(self, lines: Ints) -> Floats:
        bids = _one_each(self.trader.bid_all(lines), lines, "bid_all")
        for line, bid in zip(lines, bids, strict=True):
            if not (isinstance(bid, Real) and float(bid) < math.inf):
                raise DomainError(f"it bid {bid} on line {line}")
        return np.maximum(np.array(bids, np.float64), NO_BID)

    def choices(self, lines: Ints) -> Ints:
        children = _one_each(self.trader.choose_all(lines), lines, "choose_all")
        for line, child in zip(lines, children, strict=True):
            if not (_is_among(child, self.allowed.shape[1]) and self.allowed[line, int(child)]):
                legal = np.flatnonzero(self.allowed[line]).tolist()
                raise DomainError(
                    f"it chose the child {child} on line {line}, where only {legal} are allowed"
                )
        return np.array(children, np.int64)

    def rankings(self, lines: Ints) -> Floats:
        rankings = np.full((len(lines), self.allowed.shape[1]), -np.inf)
        for line, ranking in zip(lines.tolist(), rankings, strict=True):
            children = list(self.trader.rank(line))
            if not all(_is_among(child, len(ranking)) for child in children):
                raise DomainError(
                    f"it ranked {children} on line {line}, not the numbers of children"
                )
            ranking[children[::-1]] = np.arange(len(children))
        return rankings

    def _learn(self, reports: Records) -> Iterable[Any]:
        """This and the next two return the lines that may have changed."""
        terms, experiences = self.terms, []
        fields = reports[["income", "subsidy", "line", "next_line", "steps", "choice"]]
        for income, subsidy, line, next_line, steps, child in fields.tolist():
            discount, onward = (
                terms.discount**steps,
                None if self._is_exit[next_line] else next_line,
            )
            experiences.append(
                Experience(line, child, income + discount * subsidy, onward, discount)
            )
        np.add.at(self.visits, reports["line"], 1)
        others = self.trader.learn_all(experiences) if experiences else None
        return [*reports["line"].tolist(), *(() if others is None else others)]

    def _hear(self, results: Records) -> Iterable[Any]:
        hear, changed = type(self.trader).hear, []
        fields = results[["line", "bid", "won", "price", "award", "bidders"]]
        for line, bid, won, price, award, bidders in () if hear is Trader.hear else fields.tolist():
            paid, why = (None, None) if award == NO_AWARD else (price, AWARDS[award])
            others = hear(self.trader, Auction(line, bid, won, paid, why, bidders))
            changed += [line, *(() if others is None else others)]
        return changed

    def _take_in(self, schedule: Records) -> set[int]:
        lines, values, width = schedule["line"], schedule["value"], self.terms.width
        moved = lines[values != self.lines.subsidies[lines]] if self.lines.is_schedule_read else ()
        self.lines.subsidies[lines] = values
        firsts = {line - line % width for line in map(int, moved)}
        return {line for first in firsts for line in range(first, first + width)}

    def _orders(self, lines: list[int]) -> Records:
        if not lines:
            return NO_ORDERS
        if not (isinstance(epsilon := self.trader.epsilon, Real) and 0 <= float(epsilon) <= 1):
            raise DomainError(f"its epsilon is {epsilon}, which is no probability")
        orders, has_choice = np.zeros(len(lines), ORDER), self._has_choice[lines]
        orders["line"], orders["choice"], orders["epsilon"] = lines, -1, epsilon
        orders["uses"] = 1 + self.visits[lines] // VISITS_PER_USE
        if len(asked := np.array(lines)[has_choice]):
            orders["quote"][has_choice] = self.bids(asked)
            orders["choice"][has_choice] = self.choices(asked)
        return orders

    def tables(self) -> None:
        return None

    def warm_start(self) -> Snapshot:
        return self.snapshot()

    def inherit(self, warm_start: Snapshot) -> None:
        """A copy keeps a generator of its own."""
        if "state" in warm_start:
            self.restore(warm_start)
            if "random" in warm_start:
                self.trader.random = np.random.default_rng(self.lines.seed)

    def snapshot(self) -> Snapshot:
        own = {"subsidies": self.lines.subsidies, "reads": np.array(self.lines.is_schedule_read)}
        if isinstance(random := vars(self.trader).get("random"), np.random.Generator):
            own["random"] = np.frombuffer(to_bytes(random), np.uint8)  # a hook may leave it out
        state = self.trader.__getstate__()
        try:
            own["state"] = np.frombuffer(to_bytes(state), np.uint8)
        except ValueError as error:
            own["unsaved"] = np.array(str(error))
        return super().snapshot() | own

    def restore(self, snapshot: Snapshot) -> None:
        if "unsaved" in snapshot:
            raise DomainError(f"it cannot be restored, as {snapshot['unsaved']}")
        super().restore(snapshot)
        self.lines.subsidies[:] = snapshot.get("subsidies", 0.0)
        self.lines.is_schedule_read = bool(snapshot.get("reads", False))
        if "random" in snapshot:
            self.trader.random = from_bytes(snapshot["random"].tobytes())
        self.trader.__setstate__(from_bytes(snapshot["state"].tobytes()))


def _is_among(number: Any, count: int) -> bool:
    return isinstance(number, int | np.integer) and 0 <= int(number) < count


def _one_each(answers: Any, lines: Ints, method: str) -> list[Any]:
    """They may be in any kind of array."""
    each = list(answers.tolist() if hasattr(answers, "tolist") else answers)
    if len(each) != len(lines):
        raise DomainError(f"{method} gave {len(each)} answers for {len(lines)} lines")
    return each
