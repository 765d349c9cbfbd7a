"""When an open market of planners ends, the bidder that has offered most and kept its promises
becomes its subtask's incumbent, and so explores most."""

import math
from collections.abc import Callable
from functools import cache

from economy.population.merit import Merit
from economy.population.reckoner import Reckoner
from economy.world.book import bidders

MIN_TENDERS = 20  # on which to change an incumbent
STOCHASTIC_SLACK = 0.005  # of the root's value
EDGE = 1e-7  # in scales: how much more a rival must be worth


class Succession:
    def __init__(self, reckoner: Reckoner, value_with: Callable[[int], float]) -> None:
        """`value_with(seat)` is the root's value if that agent had its subtask to itself."""
        self.value_with = value_with
        self.reckoner, self.seats, self.turnover = reckoner, reckoner.seats, reckoner.turnover
        self.world, self.rules = reckoner.world, reckoner.rules

    def decide(self, stochastic: bool) -> bool:
        """Returns whether any subtask has a new incumbent."""
        seats, before = self.seats, list(self.seats.incumbents)
        panels = [bidders(self.world.venue.book, subtask) for subtask in range(len(before))]
        for subtask, (incumbent, panel) in enumerate(zip(before, panels, strict=True)):
            merits = {each: self.reckoner.merit(each) for each in panel if seats.traits(each).plans}
            for seat in [each for each in merits if self._is_refuted(each, merits)]:
                merits[seat] = merits[seat]._replace(worth=-math.inf, loses=True)
            if subtask in self.rules.competing:
                self._among_views(subtask, merits, stochastic)
            elif merits[incumbent].tenders >= MIN_TENDERS:
                self._among_rivals(subtask, merits, stochastic)
        self.reckoner.note_leads()
        return seats.incumbents != before

    def _among_rivals(self, subtask: int, merits: dict[int, Merit], stochastic: bool) -> None:
        """Where nobody can go broke, one that loses money through a narrow view is shut out."""
        seats, incumbent = self.seats, self.seats.incumbents[subtask]
        rivals = {
            seat: merits[seat] for seat in merits if self._may_oust(seat, incumbent, stochastic)
        }
        seats.incumbents[subtask] = self._best({incumbent: merits[incumbent]} | rivals, incumbent)
        for seat, merit in () if self.rules.has_turnover else merits.items():
            seats[seat].is_discredited = merit.loses and seats.traits(seat).view is not None

    def _among_views(self, subtask: int, merits: dict[int, Merit], stochastic: bool) -> None:
        """While nobody is credible the widest view leads, so the search ends at worst in the whole.
        A credible bidder stays until the incumbent has shown that it can do better."""
        seats, turnover, before = self.seats, self.turnover, self.seats.incumbents[subtask]
        credible = self._credible(merits, stochastic)
        widest = max(merits, key=lambda seat: len(seats.member(seat).sees(self.world.hierarchy)))
        best = seats.incumbents[subtask] = self._best(credible, before) if credible else widest
        seats.changes += best != before
        kept = {best} if merits[best].is_proven else {best, *credible}
        turnover.dismiss([seat for seat in merits if seat not in kept], "outbid")
        if not credible:
            turnover.reconsider(subtask, wider=True)
        elif best != before and not merits[before].loses:
            turnover.reconsider(subtask, wider=False)
        if len(kept) == 1 and (best == before or merits[best].has_won or not credible):
            turnover.vary_view(subtask, thrives=bool(credible))

    def _credible(self, merits: dict[int, Merit], stochastic: bool) -> dict[int, Merit]:
        """A view is no better than a wider one. So it is out if that one loses money for want of
        sight, or would serve the root better alone: a bid can be high only because the schedule
        counts on a rival for the next contract. If it sees chance, it is also out if it promises
        the root more."""
        seats, value_with = self.seats, cache(self.value_with)

        def is_outdone(seat: int, wider: int) -> bool:
            if not merits[wider].is_credible:
                return merits[wider].loses and wider in seats.narrow and not merits[seat].has_won
            gap = value_with(wider) - value_with(seat)
            slack = STOCHASTIC_SLACK * abs(value_with(wider)) * stochastic + EDGE * self.world.scale
            return (abs(gap) if seats[seat].has_seen_chance else gap) > slack

        return {
            seat: merit
            for seat, merit in merits.items()
            if merit.is_credible
            and not any(seats.sees_more(each, seat) and is_outdone(seat, each) for each in merits)
        }

    def _is_refuted(self, seat: int, merits: dict[int, Merit]) -> bool:
        """What it takes for chance is not, since a rival that sees more has found none. Its losses
        would show that too, but slowly if they are rare or it goes round in circles."""
        seats = self.seats
        return seats[seat].has_seen_chance and any(
            seats.sees_more(rival, seat) and merit.is_credible and not seats[rival].has_seen_chance
            for rival, merit in (merits.items() if seat in seats.narrow else ())
        )

    def _may_oust(self, seat: int, incumbent: int, stochastic: bool) -> bool:
        """Between agents that are alike, a higher bid may be luck, or a passing shade."""
        own, theirs = self.seats.traits(seat), self.seats.traits(incumbent)
        are_alike = (own.view, own.margin) == (theirs.view, theirs.margin)
        return not (are_alike and (stochastic or own.shades or theirs.shades))

    def _best(self, merits: dict[int, Merit], incumbent: int) -> int:
        edge = EDGE * self.world.scale
        return max(merits, key=lambda seat: merits[seat].worth + edge * (seat == incumbent))
