"""A market of the thesis's agents. They only learn from their reports and post what they now
believe, so it is always open. Each notice tells them what the present phase asks of them."""

from collections.abc import Mapping

import numpy as np

from domains.errors import EhqError
from economy.learning.phases import Phases, Standing
from economy.learning.snapshots import Saved, Stateful
from economy.population.reckoner import Reckoner
from economy.protocol.messages import NOWHERE, Exchange, Notice, Posting, Stance
from economy.protocol.rules import Rules
from economy.world.book import invite, post
from economy.world.opening import MAX_TURNS
from economy.world.state import Book
from economy.world.world import World

MIN_STEPS = 20_000
MOST_STRANDED = 10_000  # episodes that are over before their first step, beyond one a step


class LearnerScheduler(Stateful):
    phases: Saved[Phases]
    since: Saved[int]
    settled: Saved[bool]
    stochastic: Saved[bool]
    stranded: Saved[int] = 0
    capped, fewest_tries, shortest_phase = False, None, 0

    def __init__(self, world: World, reckoner: Reckoner, rules: Rules, exchange: Exchange) -> None:
        self.world, self.reckoner, self.rules, self.exchange = world, reckoner, rules, exchange
        self.since, self.settled, self.stochastic = 0, False, False
        self.phases = Phases(world.hierarchy, explores=rules.has_exploring_phases)
        self._levels = np.take(world.hierarchy.levels, world.venue.book.agents["subtask"]).tolist()
        has_own_rule = rules.extensions.subsidy or rules.extensions.auction
        if rules.has_exploring_phases and rules.kind == "ehq" and not has_own_rule:
            self._steady_values()

    def _steady_values(self) -> None:
        """Let learners keep values in their caller's terms, as planners do, wherever they can.

        The world then takes a schedule's base off their bids. Otherwise a bid would hold the bases
        of the past while the caller pays by today's, and the caller would learn the difference as
        a gain or a loss. A table that serves several schedules has no one caller's terms.
        """
        rules, contexts, agents = self.rules, self.world.contexts, self.world.venue.book.agents
        every = contexts.layout.contexts
        payers = every["subtask"][every["caller"][every["caller"] != NOWHERE]]
        for subtask, node in enumerate(contexts.hierarchy.subtasks):
            own = contexts.of(subtask)
            is_private = (own["plain"] == own["index"]).all() and subtask not in payers
            # A subsidy table, like a user's trader, expects the subsidy that is really paid.
            wants_cash = any(traits.subsidy_table for traits in rules.populations[subtask])
            if subtask and is_private and not (wants_cash or node.name in rules.extensions.agents):
                agents["contextual"][agents["subtask"] == subtask] = True

    def open(self) -> None:
        seats, book = self.reckoner.seats, self.world.venue.book
        for subtask in range(len(book.panels)):
            invite(book, subtask, seats.present(subtask))
        self.reckoner.post_margins(book)
        self.reckoner.open()
        self._renew_orders()

    def patience(self) -> int:
        events = self.rules.subsidies_from, self.reckoner.due_at, self.reckoner.seats.next_arrival
        waits = [step - self.world.steps for step in (*events, self.phases.due_at)]
        return min([MAX_TURNS, *(wait for wait in waits if wait > 0)])

    def close_round(self, mail: dict[int, Notice]) -> None:
        reckoner, steps = self.reckoner, self.world.steps
        self._count_stranded()
        self.consult(mail)
        self._follow_phases()
        has_arrivals = reckoner.seats.admit(steps)
        is_due = steps >= reckoner.due_at or (has_arrivals and self.rules.is_contested)
        if (is_due and reckoner.reckon()) or has_arrivals:
            self.open()
        if steps >= max(MIN_STEPS // 2, 2 * self.since):
            at_rest = self.phases.take_stock(self._standing(), self.world.venue.book.quotes)
            at_rest = at_rest and reckoner.is_at_rest
            self.settled = at_rest and self.since > self.rules.subsidies_from
            self.since = steps

    def _count_stranded(self) -> None:
        self.stranded += int(self.world.status["stranded"])
        if self.stranded > MOST_STRANDED + self.world.steps:
            raise EhqError(
                f"the auction rule has refused every bid at the start of {self.stranded:,} "
                "episodes, so the agents can learn nothing: have it accept lower bids"
            )

    def _standing(self) -> Standing:
        world, venue = self.world, self.world.venue
        first = venue.book.agents["first_line"][venue.book.bidders[0]]
        quotes = np.abs(venue.book.quotes[first:][: len(venue.starts)])
        stake = min(float(np.average(quotes, weights=venue.starts)), world.scale)
        return Standing(
            world.steps, world.episodes, stake, self.stochastic, averages=True, optimistic=False
        )

    def _follow_phases(self) -> None:
        world, phases, explorer = self.world, self.phases, self.phases.explorer
        phases.note_episodes(world.venue.journal.episodes[: world.status["closed"]])
        if world.steps >= phases.due_at:
            phases.turn(self._standing())
            if phases.explorer != explorer:
                self._renew_orders()

    def _renew_orders(self) -> None:
        seats, subtasks = self.reckoner.seats, range(len(self.world.venue.book.panels))
        afresh = Notice(self.world.steps, self.world.scale, afresh=True)
        self.consult({seat: afresh for subtask in subtasks for seat in seats.present(subtask)})

    def _stance(self, seat: int) -> Stance:
        """Subsidies leave a caller indifferent to where its children go, even as they explore."""
        explorer, level = self.phases.explorer, self._levels[seat]
        trusts_calls = level >= explorer or bool(self.world.status["subsidised"])
        return Stance(
            self.phases.charge, self.phases.allowance * (level <= explorer), trusts_calls, level > 0
        )

    def consult(self, notices: Mapping[int, Notice]) -> Mapping[int, Posting]:
        rules, world = self.rules, self.world
        notices = {
            seat: notice._replace(stance=self._stance(seat)) for seat, notice in notices.items()
        }
        for agent, posting in (postings := self.exchange(notices)).items():
            post(world.venue.book, agent, posting.orders)
            self.phases.note_lessons(posting.firsts, posting.drift)
            self.stochastic |= posting.stochastic
        world.status["subsidised"] = rules.kind == "ehq" and world.steps >= rules.subsidies_from
        return postings

    def pause(self) -> None:
        """Their quotes are always up to date."""

    def greedy_book(self) -> Book:
        return self.world.venue.book
