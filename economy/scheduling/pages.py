"""Who has a page in the book, where a subtask has more planners than pages.

A planner needs one to bid or to explore. When its turn comes, it takes that of the rival whose turn
was longest ago. That one then *rests*: it keeps its experience, and no plan. So memory follows the
rows of the market, however many agents take turns in it.
"""

from collections.abc import Iterable

import numpy as np

from economy.population.seats import Seats
from economy.protocol.messages import Exchange, Notice
from economy.world.book import bidders, hand_over, invite
from economy.world.world import World


class Pages:
    def __init__(self, world: World, seats: Seats, exchange: Exchange) -> None:
        self.world, self.seats, self.exchange = world, seats, exchange

    def holders(self) -> set[int]:
        return set(np.flatnonzero(self.world.venue.book.agents["has_page"]).tolist())

    def provide(self, explorers: Iterable[int] = ()) -> None:
        """Have these seats and the incumbents hold pages."""
        book, seats, before = self.world.venue.book, self.seats, self.holders()
        wanted, pages = sorted({*seats.incumbents, *explorers}), book.agents
        pages["wanted_at"][wanted] = self.world.steps + 1
        for seat in wanted:
            if not pages["has_page"][seat]:
                subtask = seats.member(seat).subtask
                others = (each for each in seats.by_subtask[subtask] if each not in wanted)
                leaver = min(
                    (each for each in others if pages["has_page"][each] and pages["plans"][each]),
                    key=lambda each: (seats[each].is_present, pages["wanted_at"][each]),
                )
                hand_over(book, leaver, seat)
                if staying := [each for each in bidders(book, subtask) if each != leaver]:
                    invite(book, subtask, staying)
        self.rest_those_out_of(before)

    def rest_those_out_of(self, before: set[int]) -> None:
        """Those of these holders that have lost their pages."""
        if resting := sorted(before - self.holders()):
            self.world.cut_contracts_of(resting)
            notice = Notice(self.world.steps, self.world.scale, rests=True)
            self.exchange({seat: notice for seat in resting if self.seats[seat].is_present})
