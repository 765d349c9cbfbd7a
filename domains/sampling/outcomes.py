"""Draw start states and outcomes from a table.

Each draw is decided by a *share*, a number from 0 up to 1 that comes from the caller's own stream.
"""

from array import array
from typing import NamedTuple

import numpy as np

from domains.arrays import Floats, Ints, portable
from domains.domain import Domain
from domains.sampling.generator import stream, uniform
from domains.simulator import Episode
from domains.table import Table


class Starts(NamedTuple):
    states: Ints
    thresholds: Floats  # the shares at which one state gives way to the next


def starts_of(table: Table) -> Starts:
    states = np.flatnonzero(table.start)
    return Starts(states, np.cumsum(table.start[states])[:-1])


@portable
def start_at(starts: Starts, share: float) -> int:
    return int(starts.states[np.searchsorted(starts.thresholds, share)])


@portable
def outcome_at(probability: Floats | array[float], first: int, last: int, share: float) -> int:
    """Where a share falls among the outcomes from `first` to `last`, which may run backwards."""
    outcome, onward = first, 1 if first < last else -1
    while outcome != last and share >= probability[outcome]:
        share -= probability[outcome]
        outcome += onward
    return outcome


class TableEpisode:
    """A table played from Python, as a simulator's episode is.

    A step with one outcome takes no number from the stream.
    """

    def __init__(self, table: Table, actions: int, seed: int) -> None:
        self.starts, self.actions, self.stream = starts_of(table), actions, stream(seed)
        # Python's own arrays are as compact as NumPy's, and quicker to read one item at a time.
        self.first = array("q", table.first.astype(np.int64).tobytes())
        self.next_state = array("q", table.next_state.astype(np.int64).tobytes())
        self.probability = array("d", table.probability.tobytes())
        self.reward = array("d", table.reward.tobytes())

    def reset(self, seed: int) -> int:
        self.state = start_at(self.starts, uniform(self.stream[0]))
        return self.state

    def step(self, action: int) -> tuple[int, float, bool]:
        """A `Transition` as a plain tuple, which is quicker to make."""
        site = self.state * self.actions + int(action)
        outcome, last = self.first[site], self.first[site + 1] - 1
        if outcome < last:
            outcome = outcome_at(self.probability, outcome, last, uniform(self.stream[0]))
        self.state = self.next_state[outcome]
        return self.state, self.reward[outcome], False

    def close(self) -> None:
        pass


def open_episode(domain: Domain, seed: int = 0) -> Episode | TableEpisode:
    """A live copy of the domain's simulator, or else of its table."""
    if domain.simulator is not None:
        return domain.simulator.open(domain.space, list(domain.actions))
    assert domain.table is not None
    return TableEpisode(domain.table, len(domain.actions), seed)
