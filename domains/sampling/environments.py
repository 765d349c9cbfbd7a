"""The one way to step a domain, whether it lists its outcomes or has a simulator.

An *environment* plays several episodes at once, each in a numbered *world*. A central learner's
loop is written once, as a kernel. It runs compiled on a table, and as plain Python on a simulator,
so it must read a record's fields by subscript. The market calls a simulator in batches instead.
"""

import copy
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, wraps
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload_method

from domains.arrays import KERNEL_OPTIONS, Floats, Record, Records
from domains.hierarchy import Hierarchy
from domains.memo import Unlisted, listed_table, outcomes_at, successor
from domains.sampling.copies import Copies, LocalCopies, Spreading
from domains.sampling.generator import stream, uniform
from domains.sampling.replay import RESET, Call, from_array, to_array
from domains.simulator import Episode, Simulator, Transition, episode_seed
from domains.space import StateSpace
from domains.table import Columns, Starts, Table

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
        self.copies: Copies = (
            simulator.copies(hierarchy)
            if isinstance(simulator, Spreading)
            else LocalCopies(simulator, hierarchy)
        )
        self.seed, self.calls = seed, [list[Call]() for _ in range(worlds)]

    def start(self, world: int, stream: Record, episode: int) -> int:
        return int(self.answer([(world, episode, RESET)])[0].state)

    def take(self, world: int, stream: Record, state: int, action: int) -> tuple[int, float, bool]:
        [call] = self.answer([(world, 0, action)])
        return int(call.state), float(call.reward), bool(call.cut_short)

    def answer(self, wanted: Iterable[tuple[int, int, int]]) -> list[Call]:
        """Each is a world, an episode's number if it is to start, and an action or RESET."""
        requests = []
        for world, episode, action in wanted:
            if action == RESET:
                self.calls[world].clear()
            seed = (
                episode_seed(self.seed, episode) if action == RESET else self.calls[world][0].seed
            )
            requests.append((world, seed, action))
        answers = self.copies.answer(requests)
        for (world, _, _), call in zip(requests, answers, strict=True):
            self.calls[world].append(call)
        return answers

    def snapshot(self) -> dict[str, Records]:
        own = {f"calls/{world}": to_array(each) for world, each in enumerate(self.calls)}
        return own | {"sample": self._sample}

    def restore(self, snapshot: dict[str, Records]) -> None:
        self.copies.replay(0, from_array(snapshot.get("sample", ())))
        self.calls = [from_array(snapshot.get(f"calls/{n}", ())) for n in range(len(self.calls))]
        for world, calls in enumerate(self.calls):
            if calls:
                self.copies.replay(world, calls)

    def close(self) -> None:
        self.copies.close()

    @cached_property
    def _sample(self) -> Records:
        return to_array(self.copies.sample())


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


def no_table() -> Tabulated:
    """For a kernel that takes a table, where it will not be read."""
    starts = Starts(np.zeros(1, np.int64), np.ones(1))
    whole, real = np.zeros(1, np.int64), np.zeros(1)
    return _tabulated(listed_table(Columns(whole, real, whole, real), starts, 1))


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
