"""A user's own agents and market rules."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from domains.arrays import Floats
from economy.protocol.trader import Trader


@dataclass(frozen=True, kw_only=True)
class Extensions:
    """The rules are compiled with numba, so they must be plain arithmetic on numbers and arrays.

    Attributes:
        agents: For some subtasks, by name, a class for each agent that joins the population.
        auction: `auction(bids)` returns the index of the winner and the price that it pays, or
            None to refuse all the bids.
        subsidy: `subsidy(value, lowest)` is what a caller pays for an exit that is worth `value`
            to it, when its worst exit is worth `lowest`.
    """

    agents: Mapping[str, Sequence[type[Trader]]] = field(default_factory=dict)
    auction: Callable[[Floats], tuple[int, float] | None] | None = None
    subsidy: Callable[[float, float], float] | None = None
