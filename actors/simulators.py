"""A simulator's copies, spread over actors that step them at the same time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from actors.heartbeat import Heartbeat, monitored
from actors.payload import Payload
from actors.replies import fetch
from domains.hierarchy import Hierarchy
from domains.rollouts import Played, Rollouts
from domains.sampling.copies import LocalCopies, Request
from domains.sampling.replay import Call
from domains.simulator import Episode, Simulator
from domains.space import StateSpace

CALL_SECONDS = 0.002  # that the world spends on a call to another actor, at most
MOST_PROCESSES = 256


def processes_for(seconds: float, processor_seconds: float, worlds: int, cores: int) -> int:
    """How many help, counting the world's own, for a simulator whose step takes so long. One that
    mostly waits, as on a server, needs less than a core.

    With n of them, a pass takes its steps over n, plus n calls. That is least at a square root.
    """
    busy = cores * seconds / max(processor_seconds, seconds / 16)
    worth_calling = math.sqrt(worlds * seconds / CALL_SECONDS)
    return max(1, int(min(busy + 0.5, worth_calling, worlds, MOST_PROCESSES)))


class Player:
    """Any actor that may be asked for roll-outs."""

    heartbeat: Heartbeat
    measured: Simulator

    def play(self, packed: Payload, seeds: list[int]) -> list[Played]:
        rollouts: Rollouts = packed.unpack()
        simulator: Any = monitored(self.measured, self.heartbeat)
        with self.heartbeat.while_compiling():
            return list(rollouts.play(simulator, seeds))


class SimulatorActor(Player):
    def start(self, packed: Payload, first: int, heartbeat: Heartbeat) -> None:
        (contexts, simulator, _), self.measured = packed.unpack()
        watched: Any = monitored(simulator, heartbeat)
        self.copies, self.heartbeat = LocalCopies(watched, contexts.hierarchy, first), heartbeat

    def answer(self, requests: list[Any]) -> list[list[Any]]:
        """Both are plain lists, which Ray packs far faster than tuples."""
        return list(map(list, self.copies.answer(requests)))

    def replay(self, world: int, calls: list[Call]) -> None:
        self.copies.replay(world, calls)

    def close(self) -> None:
        self.copies.close()


@dataclass(frozen=True)
class SpreadSimulator:
    """World `w` is in process `w % n`. The first of those is this one, which would else be idle.

    Each actor beats as it steps, so the driver sees if one hangs.
    """

    simulator: Simulator
    actors: Sequence[Any]

    def open(self, space: StateSpace, actions: Sequence[str]) -> Episode:
        return self.simulator.open(space, actions)

    def copies(self, hierarchy: Hierarchy) -> _SpreadCopies:
        return _SpreadCopies(self, hierarchy)


class _SpreadCopies(LocalCopies):
    def __init__(self, spread: SpreadSimulator, hierarchy: Hierarchy) -> None:
        super().__init__(spread.simulator, hierarchy)
        self.actors = spread.actors

    def answer(self, requests: Sequence[Request]) -> list[Call]:
        shares: list[list[Request]] = [[] for _ in range(1 + len(self.actors))]
        for request in requests:
            shares[request[0] % len(shares)].append(request)
        others = zip(self.actors, shares[1:], strict=True)
        calls = [actor.answer.remote(list(map(list, share))) for actor, share in others if share]
        own = super().answer(shares[0])
        replies = iter(fetch(calls))
        answers = [iter(own), *(map(Call._make, next(replies) if s else ()) for s in shares[1:])]
        return [next(answers[world % len(shares)]) for world, _, _ in requests]

    def replay(self, world: int, calls: list[Call]) -> None:
        if process := world % (1 + len(self.actors)):
            fetch([self.actors[process - 1].replay.remote(world, calls)])
        else:
            super().replay(world, calls)

    def close(self) -> None:
        try:
            fetch([actor.close.remote() for actor in self.actors])
        finally:
            super().close()
