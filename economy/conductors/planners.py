"""A market of planners. They also exchange schedules and quotes, and take turns to explore."""

import dataclasses
import json
from collections.abc import Iterable, Mapping

import numpy as np

from economy.conductors.clearing import Clearing
from economy.conductors.licences import Licences, Term
from economy.conductors.rota import Rota
from economy.messages import Exchange, Notice, Outlook, Posting
from economy.rules import Rules
from economy.snapshots import Snapshot
from economy.society.reckoner import Reckoner
from economy.world.book import open_book, post
from economy.world.state import Book
from economy.world.world import World

IDLE_PASSES = 4  # prices that move for longer than this with no news are counting down
# The length of a contested open market, in periods between reckonings.
PERIODS, SHADING_PERIODS, MOST_PERIODS = 2, 10, 20


class PlannerConductor:
    def __init__(self, world: World, reckoner: Reckoner, rules: Rules, exchange: Exchange) -> None:
        self.world, self.reckoner, self.rules, self.exchange = world, reckoner, rules, exchange
        self.seats = reckoner.seats
        self.clearing = Clearing(world.tenders, world.floor.book, exchange)
        self._use(self._first_licences())
        self.scale = world.scale  # as the book has it
        self.last_episodes = 4 if world.hierarchy.discount == 1 else 0  # others may be endless
        self.changes = 0  # a count that moves whenever the greedy book might
        self._greedy: tuple[object, Book] | None = None

    @property
    def settled(self) -> bool:
        return self.licences.settled

    def open(self) -> None:
        self._settle()

    def patience(self) -> int:
        # Once the wait is over, a stage goes on until an episode ends; rounds then grow with it.
        licences, steps = self.licences, self.world.steps
        wait = min(licences.wait(steps), licences.until_repricing(steps))
        wait = wait if wait > 0 else (steps - licences.busy_at) // 2
        if not licences.in_term:
            wait = min(wait, self.reckoner.due_at - steps)
            wait = min(wait, steps - self.reckoner.opened_at) if self.rules.competing else wait
        return max(wait, self.rules.worlds)

    def close_round(self, mail: dict[int, Notice]) -> None:
        licences, world = self.licences, self.world
        if world.hide_strays():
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
        # A surprise calls for a new term at once, as the firm quotes did not allow for it.
        is_surprise = not was_noisy and (licences.noisy or licences.discovered_at == world.steps)
        if (is_surprise and not self.rules.is_contested) or has_arrivals:
            licences.open_until = world.steps
        if world.steps >= licences.open_until or self._is_trial_over():
            self._end_open_market()
        elif world.steps >= self.reckoner.due_at:
            self._reckon()

    def greedy_book(self, exchange: Exchange) -> Book:
        """Where views compete, only the incumbent has shown that its bids can be believed."""
        panels = self.rota.panels(self.rules.is_contested)
        for subtask in self.rules.competing:
            del panels[subtask][1:]
        live = self.world.floor.book.agents
        knowledge = (self.changes, panels, live[["account", "margin"]].tolist(), self.scale)
        if self._greedy is None or self._greedy[0] != knowledge:
            holders = list(map(self.seats.member, range(len(live))))
            book = open_book(self.world.tenders, holders, contextual=True)
            self._settle_firmly(Clearing(self.world.tenders, book, exchange), panels)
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

    def _first_licences(self) -> Licences:
        world = self.world
        licences = Licences(self.rules.worlds, len(world.hierarchy.space), [*self.seats.incumbents])
        licences.begin(world.steps, int(world.status["episodes"]))
        return licences

    def _start_over(self) -> None:
        forget = Notice(self.world.steps, self.scale, forget=True)
        self.exchange(dict.fromkeys(range(len(self.seats.seats)), forget))
        for seat in self.seats.seats:
            seat.served, seat.has_seen_chance = 0, False
        self._use(self._first_licences())
        self.changes += 1
        self._settle()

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
                seats[seat].has_seen_chance = True
                licences.is_chancy |= seats.traits(seat).view is None
                self._update_noise()
            leads = seat in seats.incumbents
            licences.hear(seat, leads, posting, world.steps, int(world.status["episodes"]))
            always_learns = licences.noisy or posting.noisy or not seats.traits(seat).plans
            self.changes += posting.discoveries > 0 or always_learns

    def _update_noise(self) -> None:
        licences = self.licences
        in_charge = licences.holders if licences.in_term else self.seats.incumbents
        licences.noisy = self.rota.is_noisy_for(in_charge)

    def _go_on_exploring(self, notice: Notice, busy: bool) -> None:
        licences, world = self.licences, self.world
        may_circle = any(self.seats.traits(seat).view is not None for seat in licences.holders)
        if licences.stage_is_over(world.steps, int(world.status["last_closed"]), may_circle):
            self._end_stage()
        elif (
            world.scale != self.scale
            or notice.outlook != licences.outlook
            or licences.until_repricing(world.steps) <= 0
        ):
            self._settle()
        elif not busy:
            for _ in range(IDLE_PASSES):
                if not self.clearing.tender(notice, {}, set()):
                    return
            self._settle()

    def _end_stage(self) -> None:
        licences, world, seats = self.licences, self.world, self.seats
        length = world.steps - licences.began
        licences.end_stage(world.steps, int(world.status["episodes"]))
        if licences.in_term:
            self._settle()
            return
        for seat in licences.holders:
            if licences.term == Term.INCUMBENTS or seat not in seats.incumbents:
                seats[seat].served += length
                seats[seat].is_discredited = False
        if licences.term == Term.INCUMBENTS and licences.noisy:
            self.reckoner.turnover.tried = [[] for _ in seats.incumbents]  # all knew less then
        self._open_market()
        if licences.term == Term.INCUMBENTS:
            book, starts = world.floor.book, world.floor.starts
            quotes = book.quotes[book.agents["first_line"][seats.incumbents[0]] :][: len(starts)]
            licences.values.append(float(np.average(quotes, weights=starts)))

    def _open_market(self) -> None:
        licences, world, rules = self.licences, self.world, self.rules
        self._settle()
        self.reckoner.open()
        if rules.is_contested:
            period = self.reckoner.period
            until = world.steps + period * (SHADING_PERIODS if rules.has_shading else PERIODS)
            latest = licences.began + period * MOST_PERIODS  # or exits could put off every term
            licences.open_until = max(licences.open_until, min(until, latest))

    def _reckon(self) -> None:
        margins = self.world.floor.book.agents["margin"].copy()
        if self.reckoner.reckon():
            self._open_market()
        elif (margins != self.world.floor.book.agents["margin"]).any():
            self._settle()

    def _end_open_market(self) -> None:
        licences, world, seats, reckoner = self.licences, self.world, self.seats, self.reckoner
        has_ended_episodes = (
            world.status["last_closed"] >= licences.busy_episodes + self.last_episodes
        )
        if not has_ended_episodes and self._has_settled():
            return  # so that the ledger ends with whole episodes at settled prices
        # Where views compete, a market that exits have cut short is too brief to judge them by.
        is_long = world.steps >= reckoner.opened_at + reckoner.period
        is_fair = not self.rules.competing or is_long or reckoner.has_seen_many_episodes
        census = len(seats.members)
        if not reckoner.reckon() and is_fair:
            promotions = [reckoner.judge(subtask, licences.noisy) for subtask in self.rota.subtasks]
            if any(promotions):
                licences.hand_over()
        self._update_noise()
        has_entrants, is_undecided = len(seats.members) > census, self._has_rival_views()
        if has_entrants and is_undecided and is_fair:  # those that inherited need no term
            self._open_market()
            if licences.open_until > world.steps:
                return
        licences.settled = not (has_entrants or is_undecided) and is_fair and self._has_settled()
        self._start_term()

    def _is_trial_over(self) -> bool:
        is_on = bool(self.rules.competing) and self.reckoner.has_seen_many_episodes
        return is_on and not self.licences.settled

    def _has_rival_views(self) -> bool:
        panels = self.rota.panels(all_proven=True) if self.rules.competing else []
        rivals = [seat for subtask in self.rules.competing for seat in panels[subtask][1:]]
        return any(self.seats.traits(seat).plans for seat in rivals)

    def _has_settled(self) -> bool:
        licences, world = self.licences, self.world
        if not (licences.has_settled(world.steps, world.scale) and self.reckoner.is_at_rest):
            return False
        unserved = [seat for seat in self.rota.waiting() if not self.seats[seat].served]
        return not (self.rota.newcomers() if licences.noisy else unserved)

    def _start_term(self) -> None:
        licences, world = self.licences, self.world
        waiting = self.rota.waiting() if licences.is_rivals_turn(world.steps) else {}
        waiting = self.rota.newcomers() or waiting
        holders = self.rota.next_holders(waiting)
        term = Term.RIVALS if waiting else Term.INCUMBENTS
        term = Term.CHALLENGERS if any(map(self.rota.is_challenger, holders)) else term
        owed = max(waiting.get(seat, 0) for seat in holders)
        licences.start_term(term, holders, owed, world.steps, int(world.status["episodes"]))
        self._settle()

    def _settle(self) -> None:
        licences, world, seats = self.licences, self.world, self.seats
        self.scale, licences.priced_at = world.scale, world.steps
        self._update_noise()
        if licences.in_term:
            self.reckoner.close()
            panels = [[holder] for holder in licences.holders]
            self.clearing.settle(panels, Notice(world.steps, self.scale, outlook=licences.outlook))
        else:
            panels = self.rota.panels(self.rules.is_contested)
            self._settle_firmly(self.clearing, panels)
        if self.rules.is_contested:  # through a narrow view, old orders could circle for ever
            idle = set(range(len(seats.seats))).difference(*panels)
            world.cut_contracts_of([seat for seat in idle if seats.traits(seat).view is not None])

    def _settle_firmly(self, clearing: Clearing, panels: list[list[int]]) -> None:
        rota, rules = self.rota, self.rules
        outlook = Outlook(0, 1, rota.is_noisy_for(self.seats.incumbents))
        notice = Notice(self.world.steps, self.world.scale, outlook=outlook)
        self.reckoner.post_margins(clearing.book)
        if rules.is_contested:
            challengers = {seat for panel in panels for seat in panel if rota.is_challenger(seat)}
            clearing.contest(panels, notice, rules.auction == "second", challengers)
        else:
            clearing.settle(panels, notice)
