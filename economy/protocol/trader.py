"""The base class for a user's own agent, and what the market tells it."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from domains.arrays import Bools, Ints
from economy.protocol.lines import Lines


class Experience(NamedTuple):
    """One decision, and what came of it."""

    line: int
    child: int
    reward: float  # the action's reward or the child's net payment, plus any subsidy received
    next_line: int | None  # None if the contract is finished
    discount: float  # to apply to the value of `next_line`


class Auction(NamedTuple):
    """The result of an auction in which the agent has bid."""

    line: int
    bid: float
    won: bool
    price: float | None  # that the winner paid; None if all bids were refused
    award: str | None  # why it won, as in the ledger
    bidders: int


class Trader:
    """An agent of your own. A *line* is the number of a situation that it can tell apart.

    Define `bid`, `choose` and `learn`, or their batched forms. Unless the agent is `live`, the
    market remembers its bid and its choice for each line, and asks again after it has learned
    there. They then must not change the agent or draw random numbers.
    """

    __slots__ = ("__dict__", "_lines")  # which keeps the market's part out of checkpoints
    _lines: Lines

    epsilon = 0.0  # the chance that it picks a child, and the winner of its auction, at random
    live = False  # whether it is asked anew for every bid and every choice

    def __init__(self, allowed: Bools) -> None:
        """`allowed[line, child]` says which children it may choose."""
        self.allowed = allowed

    def bid(self, line: int) -> float:
        """What it would pay for a contract that opens on this line; `-inf` if it makes no bid."""
        raise NotImplementedError("define bid or bid_all")

    def choose(self, line: int) -> int:
        """The child that it picks on this line."""
        raise NotImplementedError("define choose or choose_all")

    def learn(self, experience: Experience) -> Iterable[int] | None:
        """It may return other lines whose bids or choices have changed."""
        raise NotImplementedError("define learn or learn_all")

    def hear(self, auction: Auction) -> Iterable[int] | None:
        """Likewise."""
        return None

    def rank(self, line: int) -> Iterable[int]:
        """The children to fall back on, best first, if all bids for its choice are refused."""
        return range(len(self.children))

    def bid_all(self, lines: Ints) -> Iterable[float]:
        return [self.bid(line) for line in lines.tolist()]

    def choose_all(self, lines: Ints) -> Iterable[int]:
        return [self.choose(line) for line in lines.tolist()]

    def learn_all(self, experiences: Sequence[Experience]) -> Iterable[int] | None:
        changed = [self.learn(each) for each in experiences]
        return [line for lines in changed if lines is not None for line in lines]

    def view(self, line: Any) -> dict[str, Any]:
        """The value of each variable that it sees, on a line or an array of them; -1 at END."""
        return self._lines.view(line)

    def argument(self, line: Any) -> Any:
        """The label of the subtask's argument, likewise; None if it takes none."""
        return self._lines.argument(line)

    def schedule(self, line: int) -> dict[int, float]:
        """The subsidy for each exit, by its line, as of the latest tender for such a contract."""
        return self._lines.schedule(line)

    @cached_property
    def children(self) -> tuple[str, ...]:
        """Their labels."""
        return self._lines.labels.children

    @cached_property
    def random(self) -> np.random.Generator:
        """Its own generator, which follows from the run's seed."""
        return np.random.default_rng(self._lines.seed)

    def __getstate__(self) -> Any:
        """What a checkpoint holds of it: arrays, numbers, text, and containers of those."""
        return vars(self)

    def __setstate__(self, state: Any) -> None:
        """It is called on an agent that has just been made."""
        vars(self).update(state)
