"""An exploring phase. Explorers plan together, as leads do, but on distances in place of prices.

They keep their own book, from which nothing is paid. Whenever what they want no longer keeps the
worlds busy, their budgets double.
"""

import numpy as np

from economy.learning.snapshots import Saved, Stateful
from economy.population.seats import Seat, Seats
from economy.protocol.messages import WANTED, Exchange, Notice, Outlook
from economy.scheduling.clearing import Clearing
from economy.scheduling.cycle import STEPS_PER_WORLD, Cycle
from economy.world.world import World

FIRST_BUDGET = 512  # a smaller one is soon spent, and each doubling costs a new plan
MOST_REPEATS = 2**24  # so that counts cannot overflow
# A way to a try that takes more rounds than this is long, and then goes twice as far in each.
SHORT_WAY, MOST_SLACK = 8, 16
FEW = 1 / 16  # of the starts, the worlds or the steps: too few to wait for


class Exploring(Stateful):
    clearing: Saved[Clearing]
    curious: Saved[list[int]]  # the explorers that want tries; the rest only lead the way
    since: Saved[int] = 0
    tries: Saved[int] = 0  # since that step
    empty_rounds: Saved[int] = 0  # in a row, with no wanted try

    def __init__(self, world: World, seats: Seats, exchange: Exchange) -> None:
        self.world, self.seats, self.curious = world, seats, []
        self.clearing = Clearing(world, world.venue.exploring, exchange)

    @property
    def repeats(self) -> int:
        return min(holder.repeats for holder in self._holders)

    def begin(self, explorers: list[int], curious: list[int]) -> None:
        self.world.status["is_exploring"], self.curious = True, curious
        for field in ("account", "plans"):  # since seats change hands
            self.clearing.book.agents[field] = self.world.venue.book.agents[field]
        self.world.venue.frames["returns"] = 0  # plans in stock may have been mended
        self.since, self.tries = self.world.steps, 0
        for holder in self._holders:
            holder.budget = max(holder.budget, min(FIRST_BUDGET, self._widest))
        self._settle(explorers, revises=True)

    def end(self, cycle: Cycle, has_prices: bool) -> None:
        """Under chance, the last few wanted tries may be all but out of reach."""
        self.world.status["is_exploring"] = False
        is_stuck = has_prices and self._has_seen_chance and not cycle.firsts
        if cycle.tries <= is_stuck * 2 * FEW * (self.world.steps - cycle.began):
            self._want_more(is_done=True)

    def deliver(self, mail: dict[int, Notice]) -> None:
        """One pass will do while there are tries to make, since each round brings another."""
        self.clearing.follow(self._notice(), mail, self.world.contexts_in_use())

    def settle(self) -> None:
        self.clearing.settle([[each] for each in self._explorers], self._notice(), {})

    def keep_busy(self, tries: int, may_hurry: bool) -> None:
        """Want more if too little is wanted. `tries` are those of the last round."""
        status, starts = self.world.status, self.world.venue.starts
        self.empty_rounds = 0 if tries else self.empty_rounds + 1
        status["slack"] = np.clip(self.empty_rounds - SHORT_WAY, 0, MOST_SLACK)
        is_busy = self.clearing.book.quotes[: len(starts)] > WANTED / 2
        # Without chance, everything is to be tried once, even beyond a start that is seldom met.
        is_first_pass = self.repeats == 1 and not self._has_seen_chance
        is_done = bool(starts[is_busy].sum() < (1 if is_first_pass else FEW * starts.sum()))
        is_idle = bool(status["idle_starts"] > 1 + FEW * self.world.worlds)
        status["idle_starts"] *= not is_idle
        # A start that leads nowhere is idle under any budget, and must not raise it for ever.
        is_idle &= is_done or not all(map(self._covers, self._holders))
        if (self._is_slow(tries) and may_hurry) or is_idle or (is_done and not tries):
            self._want_more(is_idle and is_done)
            self._settle(self._explorers, revises=False)

    @property
    def _holders(self) -> list[Seat]:
        return [self.seats[seat] for seat in self.curious]

    @property
    def _widest(self) -> int:
        return int(self.world.contexts.layout.subtasks["seen"].max())

    @property
    def _explorers(self) -> list[int]:
        leads: list[int] = self.clearing.book.panels["lead"].tolist()
        return leads

    @property
    def _has_seen_chance(self) -> bool:
        return any(holder.has_seen_chance for holder in self._holders)

    def _covers(self, holder: Seat) -> bool:
        return holder.budget >= holder.repeats * self._widest

    def _is_slow(self, tries: int) -> bool:
        """Whether many worlds have been crowding towards a few tries."""
        window = STEPS_PER_WORLD * self.world.worlds
        self.tries += tries
        if self.world.steps < self.since + window:
            return False
        made, self.since, self.tries = self.tries, self.world.steps, 0
        return made + 1 < FEW * window

    def _want_more(self, is_done: bool) -> None:
        """Without chance, repeats wait until everything within reach has been tried."""
        may_repeat = is_done or any(map(self.seats.shows_chance, self.curious))
        for holder in self._holders:
            if (may_repeat or holder.has_seen_chance) and self._covers(holder):
                holder.repeats = min(2 * holder.repeats, MOST_REPEATS)
            holder.budget = min(2 * holder.budget, holder.repeats * self._widest)

    def _settle(self, explorers: list[int], revises: bool) -> None:
        mail = dict.fromkeys(explorers, self._notice(revises))
        self.clearing.settle([[each] for each in explorers], self._notice(), mail)

    def _notice(self, revises: bool = False) -> Notice:
        self.clearing.budgets = {seat: self.seats[seat].budget for seat in self.curious}
        uses = self.repeats + int(FEW * self.world.worlds)
        outlook = Outlook(
            explores=True,
            revises=revises,
            repeats=self.repeats,
            uses=uses,
            worlds=self.world.worlds,
        )
        return Notice(self.world.steps, 1.0, outlook=outlook)
