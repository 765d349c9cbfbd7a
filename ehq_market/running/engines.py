"""What the driver asks of any algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Protocol

from domains.arrays import Records
from domains.hierarchy import Hierarchy
from domains.rollouts import Players
from domains.strategy import Strategy
from economy.learning.snapshots import Restorable, Snapshot
from economy.market import Progress
from ehq_market.config.settings import Settings
from ehq_market.ledger.agents import AgentRecord
from ehq_market.ledger.jobs import Numbering

type OnStart = Callable[[int, int], None] | None  # is told how many processes are ready, of all


class Engine(Restorable, Protocol):
    """A learner under way."""

    pids: list[int]  # by seat
    hierarchy: Hierarchy  # that its strategy follows; the domain's, unless it has found its own

    @property
    def players(self) -> Players | None:
        """Its processes that can play roll-outs, if it has several."""

    def advance(self, budget: int, stop_if_settled: bool) -> Progress:
        """Learn for a short while, and never past the next milestone or the budget."""

    def strategy(self) -> Strategy: ...

    def subsidies(self) -> Records: ...

    def stored_tables(self) -> Snapshot:
        """The agents' tables, as the run folder holds them."""

    def count_entries(self) -> int:
        """How many values its tables hold."""

    def close(self) -> None: ...


class Setup(ABC):
    """A learner that has been checked against its domain, and can be started again and again."""

    settings: Settings  # with whatever was left open filled in
    agents: Sequence[AgentRecord] = ()
    seconds = 0.0  # of learning that setting it up took

    @abstractmethod
    def start(self, on_start: OnStart = None) -> Engine: ...

    def numberings(self, engine: Engine) -> list[Numbering]:
        """How an engine that it started has numbered the jobs, if its hierarchy has changed."""
        return []
