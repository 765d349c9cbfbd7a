"""The market: rounds of play, each followed by an exchange of messages with the agents.

Rounds are barriers, and where one ends depends on steps alone. So neither the runtime, nor
measuring, nor a pause between rounds can change the ledger.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from domains.arrays import Records
from domains.errors import DomainError
from domains.sampling.environments import Source
from domains.strategy import Strategy
from economy.greedy import strategy_of, subsidies_of
from economy.learning.milestones import MAX_EMPTY_EPISODES, MAX_SILENCE, stride_from
from economy.learning.snapshots import Saved, Snapshot, Stateful
from economy.outline import outline_of
from economy.population.reckoner import Reckoner
from economy.population.turnover import Install
from economy.protocol.accounting import RECKONING, Entries
from economy.protocol.contexts import Contexts
from economy.protocol.members import Member
from economy.protocol.messages import Announce, Exchange, Notice, Posting
from economy.protocol.rules import Rules
from economy.scheduling.learners import LearnerScheduler
from economy.scheduling.planners import PlannerScheduler
from economy.scheduling.scheduler import Scheduler
from economy.world.mail import Mail
from economy.world.world import World

MAX_UNCOLLECTED = 250_000  # transfers held before they are handed over


class Progress(NamedTuple):
    entries: Entries
    open_episodes: Records
    steps: int
    calls: int
    settled: bool
    at_milestone: bool
    reckonings: Records = np.zeros(0, RECKONING)
    members: Sequence[Member] = ()  # all that there have been, if any has entered or left
    capped: bool = False  # whether the last prices were cut off by a limit on work
    fewest_tries: int | None = None  # of any entry that the policy's agents have tried
    shortest_phase: int = 0  # in steps, where prices take long to work out


class Market(Stateful):
    world: Saved[World]
    reckoner: Saved[Reckoner]
    scheduler: Saved[Scheduler]
    is_open: Saved[bool] = False
    calls: Saved[int]
    milestone: Saved[int]
    stride: Saved[int]

    def __init__(
        self,
        contexts: Contexts,
        source: Source,
        rules: Rules,
        exchange: Exchange,
        install: Install,
        announce: Announce,
    ) -> None:
        self.rules, self.exchange = rules, exchange
        self.world = World(contexts, source, rules)
        self.calls = 0
        self.milestone = self.stride = 0
        self.reckoner = Reckoner(self.world, rules, self._call, install)
        self.seats = self.reckoner.seats
        parts = self.world, self.reckoner, rules, self._call
        self.scheduler = (
            PlannerScheduler(*parts, announce) if rules.contextual else LearnerScheduler(*parts)
        )

    def advance(self, budget: int, stop_if_settled: bool) -> Progress:
        """Play rounds up to the next milestone at most."""
        world, scheduler = self.world, self.scheduler
        census, deadline = self.seats.changes, time.monotonic() + MAX_SILENCE
        self._prepare()
        until = min(budget, self.milestone)
        while world.steps < until and not (stop_if_settled and scheduler.settled):
            for _ in self.round(budget):
                pass
            if not world.is_sound:
                break  # the round is handed over first, and the next call raises
            if world.uncollected > MAX_UNCOLLECTED or time.monotonic() > deadline:
                break
        return Progress(
            *(world.collect(), world.open_episodes(), world.steps, self.calls),
            *(scheduler.settled, world.steps == self.milestone, self.reckoner.collect()),
            members=self.reckoner.census() if self.seats.changes != census else (),
            capped=scheduler.capped,
            fewest_tries=scheduler.fewest_tries,
            shortest_phase=scheduler.shortest_phase,
        )

    def round(self, budget: int) -> Iterator[dict[int, Notice]]:
        """Play one round. It yields each batch of questions just before the agents get it."""
        self._prepare()
        world, scheduler, mail = self.world, self.scheduler, Mail(self.world)
        allowed, last = min(self.stride, scheduler.patience()), min(budget, self.milestone)
        # Twice its share for each world, as some will be kept waiting.
        world.open_round(1 if self.rules.lockstep else max(1, 2 * allowed // world.worlds))
        until = min(last, world.steps + allowed)
        while True:
            questions, results = world.play(until)
            mail.note(results)
            if not len(questions):
                break
            yield (notices := mail.asking(questions))
            mail.take_answers(notices, scheduler.consult(notices))
        reports = world.close_round()
        if not world.is_sound:
            return
        scheduler.close_round(self._shared(mail.at_end(reports), reports))
        if world.steps == last:
            self._renew_live_orders()
        if world.steps == budget:
            scheduler.pause()
        if world.steps == 0 and world.episodes > MAX_EMPTY_EPISODES:
            raise DomainError("every episode is over before its first step")

    def strategy(self) -> Strategy:
        """What the market would now do with exploration off."""
        self._open()
        book = self.scheduler.greedy_book()
        return strategy_of(self.world.contexts, book, self.world, self.exchange)

    def subsidies(self) -> Records:
        """What the root would now offer for its children's exits."""
        self._open()
        return subsidies_of(self.world.contexts, self.scheduler.greedy_book(), self.world)

    def outline(self) -> Snapshot:
        """What the agents' tables are indexed by."""
        return outline_of(self.world.contexts, self.rules.contextual)

    def _prepare(self) -> None:
        if not self.world.is_sound:
            raise self.world.fault()
        self._open()
        if self.world.steps == self.milestone:
            self.stride = stride_from(self.milestone, self.world.worlds)
            self.milestone += self.stride

    def _open(self) -> None:
        """Not on creation, since agents may first be restored or given warm starts."""
        if not self.is_open:
            self.is_open = True
            self.scheduler.open()

    def _shared(self, mail: dict[int, Notice], reports: dict[int, Records]) -> dict[int, Notice]:
        """The mail, with what the agents of each firm hear from one another."""
        blank = Notice(self.world.steps, self.world.scale)
        for seat, heard in self.reckoner.firms.shared_experience(reports).items():
            mail[seat] = mail.get(seat, blank)._replace(shared_experience=heard)
        return mail

    def _renew_live_orders(self) -> None:
        """A user's live agent posts all its lines before each check, whether or not one is made,
        since asking may change it."""
        pages, afresh = (
            self.world.venue.book.agents,
            Notice(self.world.steps, self.world.scale, afresh=True),
        )
        seats = np.flatnonzero(pages["live"] & pages["guest"]).tolist()
        if notices := {seat: afresh for seat in seats if self.seats[seat].is_present}:
            self.scheduler.consult(notices)

    def _call(self, notices: Mapping[int, Notice]) -> Mapping[int, Posting]:
        self.calls += len(notices)
        postings = self.exchange(notices)
        for seat, posting in postings.items():
            if posting.learns_until is not None:
                self.seats[seat].learns_until = posting.learns_until
        return postings
