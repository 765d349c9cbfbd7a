"""Whose turn it is to explore, and who bids.

One agent of each subtask explores at a time, so that a large population does not repeat the same
lessons. The *incumbents* go first. A *challenger* has another view than its incumbent or has come
late. It may prove the better agent, so it is owed as much exploring, and soon.
"""

from collections import Counter
from typing import NamedTuple

from economy.population.seats import Seats
from economy.protocol.rules import Rules
from economy.scheduling.cycle import Cycle
from economy.scheduling.pages import Pages

LEAST_DUE = 500  # steps
RIVALS_SHARE = 0.125  # of the incumbents' exploring, where all would bid alike


class Turn(NamedTuple):
    explorers: list[int]  # by subtask; its incumbent, if it has no rival in this turn
    owed: int | None  # the most that a rival is owed; None in the incumbents' turn


class Rotation:
    def __init__(self, seats: Seats, rules: Rules, pages: Pages) -> None:
        self.seats, self.rules, self.pages = seats, rules, pages

    def is_stochastic(self) -> bool:
        return any(map(self.seats.shows_chance, range(len(self.seats.seats))))

    def has_other_view(self, seat: int) -> bool:
        member = self.seats.member(seat)
        return member.traits.view != self.seats.traits(self.seats.incumbents[member.subtask]).view

    def guessers(self) -> set[int]:
        """The rivals that quote as freely as leads in a contested market. Another view has to, to
        show its worth. One that has tried everything guesses only at states that are out of reach,
        and with no price for such an exit it could not call on the child at all."""
        return self._finished().union(filter(self.has_other_view, self._rivals()))

    def waiting(self, cycle: Cycle) -> dict[int, int]:
        """What is owed to each rival that has had under half of its due. One that has tried
        everything is owed nothing. After a very long while, nor is one that would only bid alike.

        In a contested market, a rival goes on until it has tried everything if its incumbent has,
        or the incumbent would profit from a mere head start.
        """
        owed, finished = {}, self._finished()
        for seat in self._rivals():
            if seat in finished:
                continue
            is_equal = self._is_challenger(seat) or self.rules.is_contested
            if not is_equal and cycle.began >= cycle.very_long:
                continue
            # Where a phase has to be long, one will do for a rival that would only bid alike.
            share = min(RIVALS_SHARE * cycle.learned, cycle.least or cycle.learned)
            due = cycle.learned if is_equal else max(share, min(cycle.learned, LEAST_DUE))
            served = self.seats[seat].served
            if 2 * served <= due:
                owed[seat] = int(due) - served
            elif self.rules.is_contested and self._lags(seat, finished):
                owed[seat] = int(due)
        return owed

    def turns_awaited(self, cycle: Cycle) -> int:
        subtasks = Counter(self.seats.member(seat).subtask for seat in self.waiting(cycle))
        return max(subtasks.values(), default=0)

    def next_turn(self, cycle: Cycle, last: Turn) -> Turn:
        seats, due = self.seats, self.waiting(cycle)
        if cycle.is_learning:
            due = {seat: owed for seat, owed in due.items() if self._is_challenger(seat)}
        elif not due and last.owed is None:
            due = dict.fromkeys(self._rivals(), 0)
        if not (due and cycle.learned):
            return Turn(list(seats.incumbents), None)
        explorers = list(seats.incumbents)
        for seat in sorted(due, key=self._place_in_line, reverse=True):
            explorers[seats.member(seat).subtask] = seat
        return Turn(explorers, max(due.get(seat, 0) for seat in explorers))

    def whose(self, turn: Turn) -> list[int]:
        """The explorers that do more than lead the way for others."""
        is_theirs = turn.owed is None
        return [seat for seat in turn.explorers if is_theirs or seat not in self.seats.incumbents]

    def panels(self) -> list[list[int]]:
        """Who bids, by subtask, with the incumbent first: everyone that may have a price,
        and has a page to post it on."""
        seats = self.seats
        panels = [[incumbent] for incumbent in seats.incumbents]
        for seat in sorted(self.pages.holders().intersection(self._rivals())):
            if (seats[seat].served or seats[seat].fewest_tries) and not seats[seat].is_discredited:
                panels[seats.member(seat).subtask].append(seat)
        for subtask, panel in enumerate(panels):
            panel += [each for each in seats.present(subtask) if not seats.traits(each).plans]
        return panels

    def with_lead_first(self, panel: list[int]) -> list[int]:
        """If the incumbent has seen what looks like chance, a planner that sees more sets the
        schedules. Under a blind one's, it could not show that it does better."""
        seats, incumbent = self.seats, panel[0]
        if not seats[incumbent].has_seen_chance:
            return panel
        wider = {
            each for each in panel if seats.traits(each).plans and seats.sees_more(each, incumbent)
        }
        return sorted(panel, key=lambda each: each not in wider)

    def might_circle(self, panels: list[list[int]]) -> list[int]:
        """Those left out whose views are narrow. Their old orders might never end a contract."""
        return sorted(self.seats.narrow.difference(*panels))

    def _rivals(self) -> list[int]:
        seats = self.seats
        return [
            seat
            for seat, holder in enumerate(seats.seats)
            if holder.is_present and seats.traits(seat).plans and seat not in seats.incumbents
        ]

    def _finished(self) -> set[int]:
        """Those that have tried everything within reach, which is enough only without chance."""
        holders = () if self.is_stochastic() else self.seats.seats
        return {seat for seat, holder in enumerate(holders) if holder.repeats > 1}

    def _lags(self, seat: int, finished: set[int]) -> bool:
        incumbent = self.seats.incumbents[self.seats.member(seat).subtask]
        return incumbent in finished and not self.has_other_view(seat)

    def _place_in_line(self, seat: int) -> tuple[bool, int, int]:
        return not self._is_challenger(seat), self.seats[seat].served, seat

    def _is_challenger(self, seat: int) -> bool:
        return self.has_other_view(seat) or self.seats.traits(seat).enters > 0
