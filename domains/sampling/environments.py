"""The one way to step a domain, whether it lists its outcomes or has a simulator.

An *environment* plays several episodes at once, each in a numbered *world*. A loop over one is
written once, as a kernel. It runs compiled on a table, and as plain Python on a simulator, so it
must read a record's fields by subscript.
"""

import copy
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property, wraps
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload_method

from domains.arrays import KERNEL_OPTIONS, Floats, Record, Records
from domains.hierarchy import Hierarchy
from domains.memo import Unlisted, outcomes_at, successor
from domains.sampling.generator import stream, uniform
from domains.sampling.replay import Recorder, from_array, opened, record, replay, to_array
from domains.simulator import Episode, Simulator, Transition, episode_seed
from domains.space import StateSpace
from domains.table import Table

type Source = Table | Unlisted | Simulator
type Environment = Tabulated | Simulated


class Tabulated(NamedTuple):
    """A table to draw from. Each draw comes from the `stream` that the caller hands in."""

    table: Table
    thresholds: Floats  # the shares at which one start gives way to the next

    def start(self, world: int, stream: Record, episode: int) -> int:
        """Begin the run's episode of this number, and return its first state."""
        return int(self.table.starts.states[np.searchsorted(self.thresholds, uniform(stream))])

    def take(self, world: int, stream: Record, state: int, action: int) -> tuple[int, float, bool]:
        """The next state, the reward, and whether the episode is cut short."""
        table = self.table
        outcome, stop, shift = outcomes_at(table, state, action)
        share = uniform(stream) if outcome < stop - 1 else 0.0
        while outcome < stop - 1 and share >= table.probability[outcome]:
            share -= table.probability[outcome]
            outcome += 1
        return successor(table, outcome, shift), table.reward[outcome], False

    def snapshot(self) -> dict[str, Records]:
        return {}

    def restore(self, snapshot: dict[str, Records]) -> None:
        """States and streams are the caller's, so there is nothing to restore."""

    def close(self) -> None:
        pass


class Simulated:
    """A live copy of a simulator for each world. Its episode is recorded, and restored by a replay.

    A sample of random play is saved too, since episodes that have just begun would show little of
    a simulator that has changed.
    """

    def __init__(self, simulator: Simulator, hierarchy: Hierarchy, worlds: int, seed: int) -> None:
        self.simulator, self.hierarchy, self.seed = simulator, hierarchy, seed
        with ExitStack() as copies:  # on a failure, those that were made are closed
            self.episodes = [
                Recorder(copies.enter_context(opened(simulator, hierarchy))) for _ in range(worlds)
            ]
            self._copies = copies.pop_all()

    def start(self, world: int, stream: Record, episode: int) -> int:
        self.episodes[world].calls.clear()
        return int(self.episodes[world].reset(episode_seed(self.seed, episode)))

    def take(self, world: int, stream: Record, state: int, action: int) -> tuple[int, float, bool]:
        next_state, reward, cut_short = self.episodes[world].step(action)
        return int(next_state), float(reward), bool(cut_short)

    def snapshot(self) -> dict[str, Records]:
        own = {f"calls/{world}": to_array(each.calls) for world, each in enumerate(self.episodes)}
        return own | {"sample": self._sample}

    def restore(self, snapshot: dict[str, Records]) -> None:
        for world, episode in enumerate(self.episodes):
            for name in ["sample"] * (world == 0) + [f"calls/{world}"]:
                episode.calls.clear()
                replay(self.hierarchy.space, from_array(snapshot.get(name, ())), episode)

    def close(self) -> None:
        self._copies.close()

    @cached_property
    def _sample(self) -> Records:
        with opened(self.simulator, self.hierarchy) as episode:
            return to_array(record(self.hierarchy, episode))


class TableSimulator:
    """A table as a simulator, for whatever plays one episode at a time in plain Python."""

    def __init__(self, table: Table) -> None:
        self.environment = _tabulated(table)

    def open(self, space: StateSpace, actions: Sequence[str]) -> Episode:
        return copy.copy(self)

    def reset(self, seed: int) -> int:
        self.stream = stream(seed)[0]
        self.state = self.environment.start(0, self.stream, 0)
        return self.state

    def step(self, action: int) -> Transition:
        self.state, reward, _ = self.environment.take(0, self.stream, self.state, action)
        return Transition(self.state, float(reward))

    def close(self) -> None:
        pass


def _tabulated(table: Table) -> Tabulated:
    return Tabulated(table, np.cumsum(table.starts.probability)[:-1])


def open_environment(source: Source, hierarchy: Hierarchy, worlds: int, seed: int) -> Environment:
    """Views of unlisted dynamics cannot be proved safe, so there each step is checked too."""
    if isinstance(source, Unlisted):
        source = source.table(hierarchy.action_views)
    if isinstance(source, Table):
        return _tabulated(source)
    return Simulated(source, hierarchy, worlds, seed)


def loop_for[Loop: Callable[..., Any]](environment: Environment, loop: Loop) -> Loop:
    """A kernel as it must be run on this environment."""
    return loop if isinstance(environment, Tabulated) else loop.py_func  # type: ignore[attr-defined]


def _compile_method(method: Callable[..., Any]) -> None:
    @wraps(method)
    def choose(self: Any, *arguments: Any) -> Any:
        return method if self.instance_class is Tabulated else None

    options = {"jit_options": KERNEL_OPTIONS, "strict": False}
    overload_method(types.BaseNamedTuple, method.__name__, **options)(choose)


_compile_method(Tabulated.start)
_compile_method(Tabulated.take)
