"""A market of planners. They also exchange schedules and quotes, and take turns to explore."""

import dataclasses
import json
from collections.abc import Iterable, Mapping

import numpy as np

from economy.conductors.clearing import Clearing
from economy.conductors.licences import Licences, Term
from economy.conductors.open_market import OpenMarket
from economy.conductors.rota import Rota
from economy.messages import Exchange, Notice, Posting
from economy.rules import Rules
from economy.snapshots import Snapshot
from economy.society.reckoner import Reckoner
from economy.world.book import open_book, post
from economy.world.state import Book
from economy.world.world import World

IDLE_PASSES = 4  # prices that move for longer than this with no news are counting down


class PlannerConductor:
    def __init__(self, world: World, reckoner: Reckoner, rules: Rules, exchange: Exchange) -> None:
        self.world, self.reckoner, self.rules, self.exchange = world, reckoner, rules, exchange
        self.seats = reckoner.seats
        self.clearing = Clearing(world.tenders, world.floor.book, exchange)
        self._use(self._first_licences())
        self.scale = world.scale  # as a term's prices have it
        self.changes = 0  # a count that moves whenever the greedy book might
        self._greedy: tuple[object, Book] | None = None

    @property
    def settled(self) -> bool:
        return self.licences.settled

    def open(self) -> None:
        self._price_hopefully()

    def patience(self) -> int:
        # Once the wait is over, a stage goes on until an episode ends; rounds then grow with it.
        licences, steps = self.licences, self.world.steps
        wait = min(licences.wait(steps), licences.until_repricing(steps))
        wait = wait if wait > 0 else (steps - licences.busy_at) // 2
        if not licences.in_term:
            wait = min(wait, self.open_market.patience())
        return max(wait, self.rules.worlds)

    def close_round(self, mail: dict[int, Notice]) -> None:
        licences, world = self.licences, self.world
        if world.hide_strays() or self._hides_unseen_changes(mail):
            self._start_over()
            return
        has_arrivals = self.seats.admit(world.steps)
        if licences.in_term:
            notice = Notice(world.steps, self.scale, outlook=licences.outlook)
            postings = self.clearing.tender(notice, mail, set())
            self._hear(postings)
            self._deliver(mail)  # to agents still finishing contracts from before the term
            self._go_on_exploring(notice, busy=any(posting.lessons for _, posting in postings))
            return
        was_noisy = licences.noisy
        self._deliver(mail)
        # A surprise calls for a new term at once, as the firm quotes did not allow for it. But a
        # contested market has to last until its bidders have shown what they are worth.
        is_surprise = not was_noisy and (licences.noisy or licences.discovered_at == world.steps)
        if is_surprise and (licences.settled or not self.rules.is_contested):
            licences.open_until = world.steps
        if not self.open_market.goes_on(has_arrivals):
            licences.start_term(*self.rota.next_term(world.steps), world.steps, world.episodes)
            self._price_hopefully()

    def greedy_book(self, exchange: Exchange) -> Book:
        """Where views compete, only the incumbent has shown that its bids can be believed."""
        tenders, pages = self.world.tenders, self.world.floor.book.agents
        panels = self.open_market.panels()
        for subtask in self.rules.competing:
            del panels[subtask][1:]
        knowledge = (self.changes, self.scale, panels, pages[["account", "margin"]].tolist())
        if self._greedy is None or self._greedy[0] != knowledge:
            holders = list(map(self.seats.member, range(len(pages))))
            book = open_book(tenders, holders, contextual=True)
            self.open_market.price(Clearing(tenders, book, exchange), panels)
            self._greedy = (knowledge, book)
        return self._greedy[1]

    def snapshot(self) -> Snapshot:
        state = json.dumps([dataclasses.asdict(self.licences), self.scale, self.changes])
        return {"state": np.array(state), "outdated": self.clearing.outdated.copy()}

    def restore(self, snapshot: Snapshot) -> None:
        licences, self.scale, self.changes = json.loads(str(snapshot["state"]))
        self._use(Licences(**licences))
        self._greedy = None
        self.clearing.outdated[:] = snapshot["outdated"]

    def _use(self, licences: Licences) -> None:
        self.licences, self.rota = licences, Rota(self.seats, licences)
        self.open_market = OpenMarket(
            self.world, self.reckoner, self.rules, self.rota, self.clearing
        )

    def _first_licences(self) -> Licences:
        world = self.world
        licences = Licences(self.rules.worlds, len(world.hierarchy.space), [*self.seats.incumbents])
        licences.begin(world.steps, world.episodes)
        return licences

    def _hides_unseen_changes(self, mail: Mapping[int, Notice]) -> bool:
        seats = sorted(self.seats.narrow & mail.keys()) if self.rules.trusts_views else []
        return any(
            self.world.hide_unseen_changes(self.seats.member(seat), mail[seat].reports)
            for seat in seats
            if self.seats.traits(seat).plans
        )

    def _start_over(self) -> None:
        forget = Notice(self.world.steps, self.scale, forget=True)
        self.exchange(dict.fromkeys(range(len(self.seats.seats)), forget))
        for seat in self.seats.seats:
            seat.served, seat.has_seen_chance = 0, False
        self._use(self._first_licences())
        self.changes += 1
        self._price_hopefully()

    def _deliver(self, mail: Mapping[int, Notice]) -> None:
        """Let agents learn without planning."""
        postings = self.exchange(mail) if mail else {}
        for agent, posting in postings.items():
            post(self.world.floor.book, agent, posting.orders)  # a learner's
        self._hear(postings.items())

    def _hear(self, postings: Iterable[tuple[int, Posting]]) -> None:
        licences, seats, world = self.licences, self.seats, self.world
        for seat, posting in postings:
            if posting.noisy and not seats[seat].has_seen_chance:
                self.rota.note_chance(seat)
            licences.hear(seat, seat in seats.incumbents, posting, world.steps, world.episodes)
            always_learns = licences.noisy or posting.noisy or not seats.traits(seat).plans
            self.changes += posting.discoveries > 0 or always_learns

    def _go_on_exploring(self, notice: Notice, busy: bool) -> None:
        licences, world = self.licences, self.world
        may_circle = not self.seats.narrow.isdisjoint(licences.holders)
        if licences.stage_is_over(world.steps, int(world.status["last_closed"]), may_circle):
            self._end_stage()
        elif (
            world.scale != self.scale
            or notice.outlook != licences.outlook
            or licences.until_repricing(world.steps) <= 0
        ):
            self._price_hopefully()
        elif not busy:
            for _ in range(IDLE_PASSES):
                if not self.clearing.tender(notice, {}, set()):
                    return
            self._price_hopefully()

    def _end_stage(self) -> None:
        licences, world = self.licences, self.world
        length = world.steps - licences.began
        licences.end_stage(world.steps, world.episodes)
        if not licences.noisy:  # a narrow view may be chasing an exit that it cannot steer for
            world.cut_contracts_of(sorted(self.seats.narrow.intersection(licences.holders)))
        if licences.in_term:
            self._price_hopefully()
            return
        self.rota.note_service(length)
        if licences.term == Term.INCUMBENTS and licences.noisy:
            licences.values.append(self.open_market.value_at_cost())
            self.reckoner.turnover.forgive()
        self.open_market.open()

    def _price_hopefully(self) -> None:
        licences, world = self.licences, self.world
        self.scale, licences.priced_at = world.scale, world.steps
        self.rota.update_noise()
        self.reckoner.close()
        panels = [[holder] for holder in licences.holders]
        self.clearing.settle(panels, Notice(world.steps, self.scale, outlook=licences.outlook))
        world.cut_contracts_of(self.rota.might_circle(panels))
