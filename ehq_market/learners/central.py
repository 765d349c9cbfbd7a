"""What the engines of all central learners share. They have no agents, and so no transfers."""

import time
from abc import ABC, abstractmethod

import numpy as np

from domains.arrays import Records
from economy.agents.agent import Tables
from economy.greedy import SUBSIDY
from economy.learning.milestones import MAX_SILENCE, stride_from
from economy.learning.snapshots import Snapshot
from economy.market import Progress
from economy.protocol import accounting


class Central(ABC):
    """Paces a learner by milestones, and asks if it has settled each time its steps double."""

    fewest_steps = 0  # at which it is asked

    def __init__(self) -> None:
        self.pids: list[int] = []
        self.milestone, self.settled = 0, False
        self.asked_at = 0

    @property
    @abstractmethod
    def steps(self) -> int: ...

    @property
    @abstractmethod
    def entries(self) -> int:
        """How many values the tables hold."""

    def advance(self, budget: int, stop_if_settled: bool) -> Progress:
        if self.steps == self.milestone:
            self.milestone += stride_from(self.milestone)
        closed = self._learn(min(budget, self.milestone), time.monotonic() + MAX_SILENCE)
        at_milestone = self.steps == self.milestone
        if at_milestone and self.steps >= max(self.fewest_steps, 2 * self.asked_at):
            self.settled, self.asked_at = self._take_stock(), self.steps
        entries = without_trade(closed)
        return Progress(entries, self._open_episodes(), self.steps, 0, self.settled, at_milestone)

    def subsidies(self) -> Records:
        return np.zeros(0, SUBSIDY)

    def tables(self) -> list[Tables | None]:
        return []

    def snapshot(self) -> Snapshot:
        return {"counters": np.array([self.milestone, self.asked_at, self.settled])}

    def restore(self, snapshot: Snapshot) -> None:
        self.milestone, self.asked_at, settled = snapshot["counters"].tolist()
        self.settled = bool(settled)

    def close(self) -> None:  # noqa: B027 - there is no process to end
        pass

    @abstractmethod
    def _learn(self, until: int, deadline: float) -> Records:
        """Stop by step `until` and near a monotonic time. Returns the episodes that are over."""

    @abstractmethod
    def _take_stock(self) -> bool:
        """Whether the values have been at rest since step `asked_at`. Begins the next stretch."""

    @abstractmethod
    def _open_episodes(self) -> Records: ...


def without_trade(episodes: Records) -> accounting.Entries:
    return accounting.Entries(
        np.zeros(0, accounting.TRANSFER), episodes, np.zeros(0, accounting.OFFER)
    )
