"""Live copies of a simulator, one for each world, which answer calls in batches."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Protocol, runtime_checkable

from domains.hierarchy import Hierarchy
from domains.sampling.replay import RESET, Call, opened, record, replay
from domains.simulator import Episode, Simulator

type Request = tuple[int, int, int]  # a world, its episode's seed, and an action or RESET


class Copies(Protocol):
    def answer(self, requests: Sequence[Request]) -> list[Call]:
        """No two are of one world, so they may be answered in any order, or at once."""

    def replay(self, world: int, calls: list[Call]) -> None: ...

    def sample(self) -> list[Call]:
        """Some random play, on a copy of its own."""

    def close(self) -> None: ...


@runtime_checkable
class Spreading(Protocol):
    """A simulator that keeps its copies in several processes."""

    def copies(self, hierarchy: Hierarchy) -> Copies: ...


class LocalCopies:
    """In this process. The first is made at once, to show any fault, and the rest when needed."""

    def __init__(self, simulator: Simulator, hierarchy: Hierarchy, first: int = 0) -> None:
        self.simulator, self.hierarchy = simulator, hierarchy
        self._episodes, self._open = dict[int, Episode](), ExitStack()
        self._copy(first)

    def answer(self, requests: Sequence[Request]) -> list[Call]:
        return [
            Call(seed, action, self._copy(world).reset(seed))
            if action == RESET
            else Call(seed, action, *self._copy(world).step(action))
            for world, seed, action in requests
        ]

    def replay(self, world: int, calls: list[Call]) -> None:
        replay(self.hierarchy.space, calls, self._copy(world))

    def sample(self) -> list[Call]:
        with opened(self.simulator, self.hierarchy) as episode:
            return record(self.hierarchy, episode)

    def close(self) -> None:
        self._open.close()

    def _copy(self, world: int) -> Episode:
        if world not in self._episodes:
            self._episodes[world] = self._open.enter_context(opened(self.simulator, self.hierarchy))
        return self._episodes[world]
