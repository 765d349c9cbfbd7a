"""A market of the thesis's agents. They only learn from their reports and post what they now
believe, so it is always open."""

from collections.abc import Mapping

import numpy as np

from economy.agents.ehq import cooled
from economy.messages import Exchange, Notice
from economy.rules import Rules
from economy.snapshots import Snapshot
from economy.society.reckoner import Reckoner
from economy.world.book import invite, post
from economy.world.state import Book
from economy.world.world import MAX_TURNS, World

MIN_STEPS = 20_000
AT_REST = 1e-5  # in scales: how far quotes may move for each step, over a doubling of the steps


class LearnerConductor:
    def __init__(self, world: World, reckoner: Reckoner, rules: Rules, exchange: Exchange) -> None:
        self.world, self.reckoner, self.rules, self.exchange = world, reckoner, rules, exchange
        self.since, self.drift, self.settled = 0, 0.0, False

    def open(self) -> None:
        seats, book = self.reckoner.seats, self.world.floor.book
        panels = [seats.present(subtask) for subtask in range(len(book.panels))]
        for subtask, panel in enumerate(panels):
            invite(book, subtask, panel)
        self.reckoner.post_margins(book)
        self.reckoner.open()
        afresh = Notice(self.world.steps, self.world.scale, afresh=True)
        self._tell({seat: afresh for panel in panels for seat in panel})

    def patience(self) -> int:
        events = self.rules.subsidies_from, self.reckoner.due_at, self.reckoner.seats.next_arrival
        waits = [step - self.world.steps for step in events]
        return min([MAX_TURNS, *(wait for wait in waits if wait > 0)])

    def close_round(self, mail: dict[int, Notice]) -> None:
        reckoner, steps, scale = self.reckoner, self.world.steps, self.world.scale
        self._tell(mail)
        has_arrivals = reckoner.seats.admit(steps)
        is_due = steps >= reckoner.due_at or (has_arrivals and self.rules.is_contested)
        if (is_due and reckoner.reckon()) or has_arrivals:
            self.open()
        if steps >= max(MIN_STEPS // 2, 2 * self.since):
            at_rest = self.drift <= AT_REST * scale * (steps - self.since) and reckoner.is_at_rest
            self.settled = at_rest and self.since > self.rules.subsidies_from
            self.since, self.drift = steps, 0.0

    def _tell(self, notices: Mapping[int, Notice]) -> None:
        rules, world = self.rules, self.world
        for agent, posting in self.exchange(notices).items():
            post(world.floor.book, agent, posting.orders)
            self.drift += posting.drift
        world.status["subsidised"] = rules.kind == "ehq" and world.steps >= rules.subsidies_from
        if rules.cooling == "global":
            world.status["epsilon"] = cooled(world.steps, rules.c_epsilon)

    def greedy_book(self, exchange: Exchange) -> Book:
        return self.world.floor.book

    def snapshot(self) -> Snapshot:
        return {"rest": np.array([self.since, self.drift, self.settled])}

    def restore(self, snapshot: Snapshot) -> None:
        since, self.drift, settled = snapshot["rest"].tolist()
        self.since, self.settled = int(since), bool(settled)
