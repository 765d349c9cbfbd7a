"""Reckonings: from time to time in the open market, each bidder's score is read and acted on.

A bidder that learns its margin is told its takings, accounts are settled, and the insolvent leave.
"""

import sys
from collections.abc import Iterable, Sequence

import numpy as np

from domains.arrays import Records
from economy.learning.snapshots import Saved, Stateful
from economy.population.firms import Firms
from economy.population.merit import Merit, merit_of
from economy.population.seats import Seats
from economy.population.treasury import Treasury
from economy.population.turnover import Install, Turnover
from economy.protocol import accounting
from economy.protocol.members import Member
from economy.protocol.messages import SHADE_STEP, TAKINGS, Exchange, Notice
from economy.protocol.rules import Rules, roster
from economy.world.book import bidders
from economy.world.scores import mark_all
from economy.world.state import NEVER, Book
from economy.world.world import World

MIN_PERIOD, STEPS_PER_WORLD = 1000, 32
PERIOD_SHARE, SHARE_PER_SEAT = 0.01, 0.0002  # of the steps so far, so that reckonings stay few
CALM, SHADING_CALM = 2, 40  # reckonings with no exit, before a market may settle


class Reckoner(Stateful):
    seats: Saved[Seats]
    turnover: Saved[Turnover]
    record: Saved[Records]
    opened_at: Saved[int]
    reckoned_at: Saved[int]
    calm: Saved[int]

    def __init__(self, world: World, rules: Rules, exchange: Exchange, install: Install) -> None:
        self.world, self.rules, self.exchange = world, rules, exchange
        self.shortest_period = max(MIN_PERIOD, STEPS_PER_WORLD * rules.worlds)
        self.seats = Seats(roster(world.hierarchy, rules))
        self.firms = Firms(world, self.seats, rules.contextual)
        self.treasury = Treasury(world, self.seats, rules, self.shortest_period)
        self.turnover = Turnover(world, self.seats, self.treasury, rules, exchange, install)
        self.record = np.zeros_like(world.venue.scores)  # since the open market last opened
        self.opened_at = self.reckoned_at = self.calm = 0
        self._rows: list[Records] = []

    @property
    def period(self) -> int:
        share = max(PERIOD_SHARE, min(SHARE_PER_SEAT * len(self.record), 1))
        return max(self.shortest_period, int(share * self.reckoned_at))

    @property
    def due_at(self) -> int:
        return self.reckoned_at + self.period if self.rules.is_contested else sys.maxsize

    @property
    def is_at_rest(self) -> bool:
        rules = self.rules
        if any(
            each.is_present and each.learns_until > self.world.steps for each in self.seats.seats
        ):
            return False
        if rules.has_turnover and any(self.merit(seat).loses for seat in self._liable()):
            return False
        needed = SHADING_CALM if rules.has_shading else CALM * rules.has_turnover
        return self.calm >= needed and not self.seats.expected

    def post_margins(self, book: Book) -> None:
        step = SHADE_STEP * self.world.scale
        for seat, holder in enumerate(self.seats.seats if self.rules.is_contested else ()):
            fixed = self.seats.traits(seat).margin + self.treasury.overhead(seat)
            book.agents["margin"][seat] = fixed + holder.shade * step

    def open(self) -> None:
        """Keep score from here on. Contracts already open were signed at other prices."""
        world, status = self.world, self.world.status
        is_scored = self.rules.contextual or self.rules.is_contested
        status["scored_from"] = status["contracts"] if is_scored else NEVER
        self.record[:] = world.venue.scores[:] = 0
        self.opened_at = self.reckoned_at = world.steps
        if self.rules.contextual:
            status["opened_at"] = status["episodes"]
        self.endow(self._bidders())

    def endow(self, seats: Iterable[int]) -> None:
        """Keep the funds of these agents from now on, if grants or bankruptcy call for that."""
        if self.rules.has_turnover or self.rules.contextual:
            self.treasury.endow(each for each in seats if each or self.rules.roots_compete)

    def close(self) -> None:
        self.world.status["scored_from"] = NEVER

    def reckon(self) -> bool:
        """Returns whether anyone has left."""
        venue, seats = self.world.venue, self._bidders()
        mark_all(venue)
        scores, venue.scores[:] = venue.scores.copy(), 0
        for field in scores.dtype.names or ():
            self.record[field] += scores[field]
        self._tell_takings(scores)
        for seat in seats:
            self.treasury.settle(seat, scores["earned"][seat].sum(), int(scores["tenders"][seat]))
        self.treasury.make_good()
        self._write_down(scores, seats)
        self.reckoned_at, self.calm = self.world.steps, self.calm + 1
        return self.rules.has_turnover and self._remove_bankrupts(seats)

    def merit(self, seat: int) -> Merit:
        return merit_of(self.record[seat], self.world.scale)

    def note_leads(self) -> None:
        """Mark the present incumbents in the latest reckoning."""
        leads = [self.seats[seat].agent for seat in self.seats.incumbents]
        self._rows[-1]["leads"] = np.isin(self._rows[-1]["agent"], leads) & self.rules.contextual

    def census(self) -> list[Member]:
        """Every agent that there has been."""
        seats, competing = self.seats, self.rules.competing if self.rules.contextual else ()
        return [
            each._replace(on_trial=each.subtask in competing and each.seat not in seats.incumbents)
            for each in seats.members
        ]

    def collect(self) -> Records:
        rows, self._rows = self._rows, []
        return np.concatenate([np.zeros(0, accounting.RECKONING), *rows])

    def _bidders(self) -> list[int]:
        book = self.world.venue.book
        return [seat for subtask in range(len(book.panels)) for seat in bidders(book, subtask)]

    def _liable(self) -> list[int]:
        """A lone root pays for nothing, so it cannot fail."""
        return self._bidders()[not self.rules.roots_compete :]

    def _tell_takings(self, scores: Records) -> None:
        notices = {}
        for seat in self._liable() if self.rules.has_shading else ():
            if self.seats.traits(seat).shades:
                takings = np.zeros(scores["earned"].shape[1], TAKINGS)
                takings["tenders"], takings["profit"] = scores[["offered", "earned"]][seat]
                notices[seat] = Notice(self.world.steps, self.world.scale, takings=takings)
        for seat, posting in (self.exchange(notices) if notices else {}).items():
            self.seats[seat].shade = posting.shade
        self.post_margins(self.world.venue.book)

    def _write_down(self, scores: Records, seats: list[int]) -> None:
        rows, own = np.zeros(len(seats), accounting.RECKONING), scores[seats]
        rows["steps"], rows["agent"] = self.world.steps, [self.seats[each].agent for each in seats]
        rows["tenders"], rows["won"] = own["tenders"], own["won"]
        rows["profit"] = own["earned"].sum(axis=1)
        rows["margin"] = self.world.venue.book.agents["margin"][seats]
        funds = np.array([self.seats[each].funds for each in seats], float)
        rows["funds"] = funds if self.rules.has_turnover else np.nan
        self._rows.append(rows)
        self.note_leads()

    def _remove_bankrupts(self, bidders: Sequence[int]) -> bool:
        seats, changes, broke = self.seats, self.seats.changes, set()
        for seat in bidders:
            account = [each for each in self.firms.partners(seat) if seats[each].funds is not None]
            # An endowment that the user did not choose stretches to cover bad luck.
            is_at_fault = self.rules.endowment is not None or self.merit(seat).loses
            if is_at_fault and sum(seats[each].funds or 0 for each in account) < 0:
                broke.update(account)
        self.turnover.dismiss(sorted(broke), "bankrupt")
        for subtask in sorted({seats.member(seat).subtask for seat in broke}):
            self.turnover.replace_bankrupts(subtask)
        self.calm *= seats.changes == changes
        return seats.changes != changes
