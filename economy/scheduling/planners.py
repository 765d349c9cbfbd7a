"""A market of planners: it carries out the `Cycle` of exploring and trading."""

from collections.abc import Mapping

from economy.learning.snapshots import Saved, Snapshot, Stateful
from economy.population.reckoner import Reckoner
from economy.protocol.messages import Announce, Exchange, Notice, Posting
from economy.protocol.rules import Rules
from economy.scheduling.cycle import Cycle, Phase
from economy.scheduling.exploring import Exploring
from economy.scheduling.open_market import OpenMarket
from economy.scheduling.pages import Pages
from economy.scheduling.rotation import Rotation, Turn
from economy.world.book import bidders, invite, post
from economy.world.state import Book
from economy.world.world import World

# A pricing of more lines than this waits until steps have paid for it, at so many lines a step.
CHEAP_LINES, LINES_PER_STEP = 500_000, 100


class PlannerScheduler(Stateful):
    cycle: Saved[Cycle]
    turn: Saved[Turn]
    exploring: Saved[Exploring]
    market: Saved[OpenMarket]
    priced_at: Saved[int] = 0

    def __init__(
        self, world: World, reckoner: Reckoner, rules: Rules, exchange: Exchange, announce: Announce
    ) -> None:
        self._announce = announce
        self.world, self.reckoner, self.rules, self._exchange = world, reckoner, rules, exchange
        self.seats, self.pages = reckoner.seats, Pages(world, reckoner.seats, self._call)
        self.rotation = Rotation(self.seats, rules, self.pages)
        self.cycle, self.turn = Cycle(world.worlds, self.shortest_phase), Turn([], None)
        self.exploring = Exploring(world, self.seats, self._call)
        self.market = OpenMarket(reckoner, self.rotation, self._call)

    @property
    def settled(self) -> bool:
        return self.cycle.is_settled

    @property
    def capped(self) -> bool:
        return self.market.clearing.capped

    @property
    def fewest_tries(self) -> int:
        tries = [self.seats[seat].fewest_tries for seat in self.seats.incumbents]
        return min(filter(None, tries), default=0)

    @property
    def shortest_phase(self) -> int:
        return max(self.world.contexts.lines - CHEAP_LINES, 0) // LINES_PER_STEP

    def open(self) -> None:
        """Agents may know something already, so each is asked."""
        present = [seat for seat, holder in enumerate(self.seats.seats) if holder.is_present]
        self._call(dict.fromkeys(present, Notice(self.world.steps, self.world.scale)))
        self.market.unheard = {seat for seat in present if self.seats[seat].fewest_tries}
        self.market.price(self.cycle)
        self._explore()

    def patience(self) -> int:
        wait = self.cycle.ends - self.world.steps
        if self.cycle.phase == Phase.TRADING:
            wait = min(wait, self.market.patience())
        return max(wait, self.world.worlds, -wait // 2)

    def close_round(self, mail: dict[int, Notice]) -> None:
        world, cycle = self.world, self.cycle
        cycle.worlds = world.worlds
        if world.hide_strays() or self._hides_unseen_changes(mail):
            self._start_over()
            return
        if self.seats.admit(world.steps):
            cycle.note_arrival(world.steps)
        is_stuck = world.status["steps_before"] == world.steps
        if world.has_outgrown_layout and (self._is_pricing_paid or is_stuck):
            self._grow(mail)
            return
        if cycle.phase == Phase.EXPLORING:
            repeats = self.exploring.repeats
            self._follow_explorers(mail)
            is_covered = self.exploring.repeats > repeats and (repeats == 1 or cycle.is_learning)
            if cycle.is_over(world.steps, world.episodes) or is_covered:
                self._trade()
            return
        self._deliver(mail)
        if is_stuck and world.status["stranded"]:  # no trade is to be had at these prices
            cycle.ends = min(cycle.ends, world.steps)
        if not self.market.is_over(cycle):
            self.market.reckon_if_due(cycle)
        elif not self._awaits_episodes() and (is_at_rest := self.market.close(cycle)) is not None:
            has_learned = cycle.has_learned(world.steps, world.episodes)
            has_learned &= not world.has_outgrown_layout
            cycle.is_settled = is_at_rest and has_learned and not self.rotation.waiting(cycle)
            self._explore()

    def consult(self, notices: Mapping[int, Notice]) -> Mapping[int, Posting]:
        postings = self._call(notices) if notices else {}
        for agent, posting in postings.items():
            post(self.world.venue.book, agent, posting.orders)
        return postings

    def pause(self) -> None:
        self.market.price(self.cycle)
        if self.cycle.phase == Phase.EXPLORING:
            self.reckoner.treasury.make_good()

    def greedy_book(self) -> Book:
        """A rival planner that is like its incumbent can outbid it only by luck. Where views
        compete, only the incumbent has shown that its bids can be believed."""
        book, seats = self.world.venue.book, self.seats
        book = book._replace(panels=book.panels.copy(), bidders=book.bidders.copy())
        for subtask, incumbent in enumerate(seats.incumbents):
            if subtask in self.rules.competing:
                invite(book, subtask, [incumbent])
            elif not (self.rules.is_contested or self.rules.extensions.auction):
                others = [each for each in bidders(book, subtask) if not seats.traits(each).plans]
                invite(book, subtask, [incumbent, *others])
        return book

    def restore(self, snapshot: Snapshot) -> None:
        """The world has been restored first, perhaps to another layout."""
        if self.market.clearing.layout is not self.world.contexts.layout:
            self._follow_layout()
        super().restore(snapshot)

    def _explore(self) -> None:
        self.world.status["is_closing"] = False
        self.turn = turn = self.rotation.next_turn(self.cycle, self.turn)
        self.cycle.explore(self.world.steps, self.world.episodes, turn.owed)
        self.pages.provide(turn.explorers)
        self.reckoner.endow(turn.explorers)
        self.world.cut_contracts_of(self.rotation.might_circle([turn.explorers]))
        self.exploring.begin(turn.explorers, self.rotation.whose(turn))

    def _awaits_episodes(self) -> bool:
        """A market that may settle lets its episodes finish, so that no contract is left open."""
        world, cycle = self.world, self.cycle
        is_last = cycle.has_learned(world.steps, world.episodes) and not cycle.is_settled
        is_late = world.steps - cycle.ends > cycle.ends - cycle.began
        world.status["is_closing"] = waits = (
            is_last and not is_late and len(world.open_episodes()) > 0
        )
        return waits

    def _follow_explorers(self, mail: dict[int, Notice]) -> None:
        tries = self.cycle.tries
        self.exploring.deliver(mail)
        if self.cycle.tries == tries:  # they may be following stale distances round a loop
            self.exploring.settle()
        self._deliver(mail)  # to agents that are finishing contracts from before the phase
        if not self.cycle.is_over(self.world.steps, self.world.episodes):
            # Few wants lead far afield, which finds a way to finish, but at a plan for each try.
            may_hurry = self.market.has_prices() or self.cycle.least > 0
            self.exploring.keep_busy(self.cycle.tries - tries, may_hurry)

    def _grow(self, mail: Mapping[int, Notice]) -> None:
        """End the phase, and lay out what has been met. There is then more to learn."""
        self._call(mail)
        if self.cycle.phase == Phase.TRADING:
            self.reckoner.reckon()
            self.reckoner.close()
            self._lay_out_anew()
            self._price()
            self._explore()
        else:
            self._trade()

    def _lay_out_anew(self) -> None:
        holders = self.pages.holders()
        self.world.grow()
        self.pages.rest_those_out_of(holders)
        self._follow_layout()
        self.cycle.is_learning, self.cycle.least = True, self.shortest_phase
        self.cycle.note_arrival(self.world.steps)
        for holder in self.seats.seats:
            holder.repeats = 1
        # Each must make its forecast again. A stock is then made once more, for real schedules.
        seats = {seat for seat, holder in enumerate(self.seats.seats) if holder.fewest_tries}
        self.market.unheard |= seats
        if self.world.contexts.layout.subtasks["stock"].any():
            self._price()
            self.market.unheard |= seats | {*self.turn.explorers}

    def _follow_layout(self) -> None:
        contexts = self.world.contexts
        self.market.move()
        self.exploring.clearing.move_to(self.world.venue.exploring)
        self._announce([contexts.terms(each, True) for each in range(len(self.seats.incumbents))])

    @property
    def _is_pricing_paid(self) -> bool:
        return self.world.steps >= self.priced_at + self.cycle.least

    def _price(self) -> None:
        self.market.price(self.cycle)
        self.priced_at = self.world.steps

    def _trade(self) -> None:
        cycle, steps = self.cycle, self.world.steps
        self.exploring.end(cycle, self.market.has_prices())
        if self.world.has_outgrown_layout:
            self._lay_out_anew()
        is_stochastic = self.rotation.is_stochastic()
        for holder in map(self.seats.__getitem__, self.rotation.whose(self.turn)):
            holder.served += max(steps - cycle.began, 1)
            # It may have been ignorant or unlucky, unless it sees chance where there is none.
            holder.is_discredited &= holder.has_seen_chance and not is_stochastic
        self.market.unheard.update(self.turn.explorers)
        self._price()
        self.reckoner.treasury.make_good()
        has_prices = self.market.has_prices()
        if self.turn.owed is None:
            turnover = self.reckoner.turnover
            cycle.take_stock(steps, self.exploring.repeats > 1, is_stochastic, has_prices)
            if is_stochastic:
                turnover.forgive()
            elif cycle.news_at == steps:  # views were judged on guesses that have proved wrong
                for subtask in self.rules.competing:
                    turnover.reconsider(subtask, wider=False)
        if (has_prices and cycle.is_untested) or self.rules.is_contested or not cycle.is_learning:
            cycle.trade(steps, self.world.episodes, self.rotation.turns_awaited(cycle))
            self.market.open(cycle)
        else:
            self._explore()

    def _deliver(self, mail: Mapping[int, Notice]) -> None:
        """Let agents learn. Quotes stand, unless a planner finds that a guess was plainly wrong."""
        postings = self.consult(mail).values()
        is_surprised = any(
            each.refutations if each.stochastic else each.surprises for each in postings
        )
        if is_surprised and self._is_pricing_paid:
            self._price()

    def _call(self, notices: Mapping[int, Notice]) -> Mapping[int, Posting]:
        postings, is_exploring = self._exchange(notices), self.cycle.phase == Phase.EXPLORING
        for seat, posting in postings.items():
            holder, notice = self.seats[seat], notices[seat]
            if len(notice.questions) or len(notice.forecasts):  # it has learned nothing by those
                continue
            holder.has_seen_chance = posting.stochastic and self.seats.traits(seat).plans
            holder.fewest_tries = posting.fewest_tries or holder.fewest_tries
            if len(notice.reports) or len(notice.shared_experience):
                self.market.unheard.add(seat)
            if seat in self.exploring.curious or not is_exploring:
                self.cycle.hear(posting)
        return postings

    def _hides_unseen_changes(self, mail: Mapping[int, Notice]) -> bool:
        seats = sorted(self.seats.narrow & mail.keys()) if self.rules.trusts_views else []
        return any(
            self.world.hide_unseen_changes(self.seats.member(seat), mail[seat].reports)
            for seat in seats
            if self.seats.traits(seat).plans
        )

    def _start_over(self) -> None:
        forget = Notice(self.world.steps, self.world.scale, forget=True)
        self._call(dict.fromkeys(range(len(self.seats.seats)), forget))
        for seat in self.seats.seats:
            seat.served = seat.budget = seat.fewest_tries = 0
            seat.repeats = 1
        self.reckoner.close()
        self.market.clearing.forget()
        self.exploring.clearing.forget()
        self.cycle = Cycle(self.world.worlds, self.shortest_phase, news_at=self.world.steps)
        self.open()
