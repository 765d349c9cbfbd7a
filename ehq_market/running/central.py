"""Drive a central learner as a market is driven. It has no agents, and so no transfers."""

import time
from collections.abc import Callable

import numpy as np

from domains.arrays import Records
from domains.strategy import Strategy, polled
from economy.greedy import SUBSIDY
from economy.learning.milestones import MAX_SILENCE, stride_from
from economy.learning.snapshots import Saved, Snapshot, Stateful
from economy.market import Progress
from economy.protocol import accounting
from ehq_market.config.settings import Settings
from ehq_market.learners.learner import Learner
from ehq_market.running.engines import Engine, OnStart, Setup


class CentralSetup(Setup):
    def __init__(self, settings: Settings, create: Callable[[], Learner]) -> None:
        self.settings, self._create = settings, create

    def start(self, on_start: OnStart = None) -> Engine:
        return CentralEngine(self._create(), polls=self.settings.greedy_execution)


class CentralEngine(Stateful):
    """Paces a learner by milestones, and asks if it has settled each time its steps double."""

    learner: Saved[Learner]
    milestone: Saved[int] = 0
    asked_at: Saved[int] = 0
    settled: Saved[bool] = False
    players = None

    def __init__(self, learner: Learner, polls: bool) -> None:
        """One that `polls` chooses afresh from the root after every step."""
        self.learner, self.polls = learner, polls
        self.hierarchy = learner.hierarchy
        self.pids: list[int] = []
        self.strategy()  # so that no compiling is timed

    def advance(self, budget: int, stop_if_settled: bool) -> Progress:
        learner = self.learner
        if learner.steps == self.milestone:
            self.milestone += stride_from(self.milestone)
        closed = learner.learn(min(budget, self.milestone), time.monotonic() + MAX_SILENCE)
        at_milestone = (steps := learner.steps) == self.milestone
        if at_milestone and steps >= max(learner.fewest_steps, 2 * self.asked_at):
            self.settled, self.asked_at = learner.take_stock(), steps
        entries = without_trade(closed)
        return Progress(entries, learner.open_episodes(), steps, 0, self.settled, at_milestone)

    def strategy(self) -> Strategy:
        strategy = self.learner.strategy()
        return polled(strategy) if self.polls else strategy

    def subsidies(self) -> Records:
        return np.zeros(0, SUBSIDY)

    def stored_tables(self) -> Snapshot:
        return {}

    def count_entries(self) -> int:
        return self.learner.entries

    def close(self) -> None:
        self.learner.close()


def without_trade(episodes: Records) -> accounting.Entries:
    return accounting.Entries(
        np.zeros(0, accounting.TRANSFER), episodes, np.zeros(0, accounting.OFFER)
    )
