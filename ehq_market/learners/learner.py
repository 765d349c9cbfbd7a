"""What is asked of a learner that is not a market."""

from abc import ABC, abstractmethod

from domains.arrays import Records
from domains.hierarchy import Hierarchy
from domains.strategy import Strategy
from economy.learning.snapshots import Stateful

BURST = 20_000  # steps between looks at the clock
JOURNAL = 1 << 14  # episodes held before they are handed over
MAX_ENTRIES = 40_000_000  # in its tables, which may then take 5 GB


class Learner(Stateful, ABC):
    hierarchy: Hierarchy  # that its strategy follows
    fewest_steps = 0  # at which it is asked whether it has settled

    @property
    @abstractmethod
    def steps(self) -> int: ...

    @property
    def discounted_returns(self) -> float:
        """Their sum over the episodes that are over. It is asked for only under a discount."""
        raise NotImplementedError

    @property
    @abstractmethod
    def entries(self) -> int:
        """How many values the tables hold."""

    @abstractmethod
    def learn(self, until: int, deadline: float) -> Records:
        """Stop by step `until` and near a monotonic time. Returns the episodes that are over."""

    @abstractmethod
    def open_episodes(self) -> Records: ...

    @abstractmethod
    def take_stock(self) -> bool:
        """Whether the values have been at rest since the last call."""

    @abstractmethod
    def strategy(self) -> Strategy: ...

    @abstractmethod
    def close(self) -> None: ...
