"""What the driver asks of any algorithm."""

from collections.abc import Callable
from typing import Protocol

from domains.arrays import Records
from domains.hierarchy import Hierarchy
from domains.strategy import Strategy
from economy.agents.agent import Tables
from economy.learning.snapshots import Snapshot
from economy.market import Progress
from ehq_market.config.settings import Settings
from ehq_market.ledger.agents import AgentRecord


class Engine(Protocol):
    """A learner under way."""

    pids: list[int]  # by seat
    hierarchy: Hierarchy  # that its strategy follows; the domain's, unless it has found its own

    def advance(self, budget: int, stop_if_settled: bool) -> Progress:
        """Learn for a short while, and never past the next milestone or the budget."""

    def strategy(self) -> Strategy: ...

    def subsidies(self) -> Records: ...

    def tables(self) -> list[Tables | None]: ...

    def snapshot(self) -> Snapshot: ...

    def restore(self, snapshot: Snapshot) -> None: ...

    def close(self) -> None: ...


class Setup(Protocol):
    """A learner that has been checked against its domain, and can be started again and again."""

    settings: Settings  # with whatever was left open filled in
    agents: list[AgentRecord]
    seconds: float  # of learning that making the setup took

    def start(self, on_start: Callable[[int, int], None]) -> Engine:
        """`on_start(ready, all)` is told of each process that is ready."""

    def describe_tables(self, tables: list[Tables | None]) -> Snapshot:
        """The final tables, as the run folder holds them."""
