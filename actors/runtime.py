"""The Ray runtime: the world and each agent, or each pack of agents, in a process of its own."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from typing import Any

from actors.cluster import connect, is_private, ray
from actors.deadlines import DeadlineError
from actors.heartbeat import Heartbeat
from actors.nodes import create_actors, memory_for, require_our_code, working_nodes
from actors.payload import pack
from actors.processes import AgentActor, WorldActor
from actors.replies import as_completed, listed
from actors.simulators import SimulatorActor, processes_for
from domains.errors import EhqError
from domains.rollouts import Played, Players, Rollouts
from domains.sampling.replay import Pinned
from domains.simulator import Simulator
from domains.table import Table
from economy.agents.hosted import HostBrief
from economy.protocol.extensions import Extensions
from economy.runtime import Blueprint, Economy, ProcessLostError


class RayEconomy(Economy):
    def __init__(
        self,
        blueprint: Blueprint,
        measured: Simulator | None,
        *,
        address: str | None,
        agents_per_actor: int,
        timeout: float,
        on_start: Callable[[int, int], None],
    ) -> None:
        """Roll-outs play on `measured`. `on_start(ready, all)` is told of each actor that is
        ready."""
        briefs = blueprint.briefs(agents_per_actor)
        has_table = isinstance(blueprint.source, Table)
        is_data = has_table and blueprint.rules.extensions == Extensions()
        # Each process gets the user's code once, as a second copy would reset its classes.
        packed, *packed_briefs = pack([(blueprint, measured), *briefs], with_code=not is_data)
        super().__init__(blueprint, briefs)
        self.world_name = "the world" if has_table else "the world or its simulator"
        self.heartbeat = heartbeat = Heartbeat(timeout)
        self.is_world_idle = True
        self.connection = connection = connect(address, timeout)

        def launch() -> list[Any]:
            connection.on_close.callback(heartbeat.erase)
            steppers = [SimulatorActor] * (_processes(blueprint) - 1)
            actors = create_actors([WorldActor, *steppers, *[AgentActor] * len(briefs)])
            self.world, self.hosts = actors[0], actors[1 + len(steppers) :]
            self.simulators = actors[1 : 1 + len(steppers)]
            for actor in actors:
                connection.on_close.callback(ray.kill, actor)
            hosts = zip(self.hosts, packed_briefs, strict=True)
            starts = [host.start.remote(brief, heartbeat) for host, brief in hosts]
            others = self.hosts, self.hosted, self.simulators
            starts.append(self.world.start.remote(packed, *others, heartbeat))
            return starts + [
                actor.start.remote(packed, first, heartbeat)
                for first, actor in enumerate(self.simulators, 1)
            ]

        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            require_our_code(connection)
            pids = self._await_start(connection.call(launch), briefs, on_start)
            on_failure.pop_all()
        self.pids = [pids[host] for host, agents in enumerate(self.hosted) for _ in agents]

    def _await_start(
        self, starts: list[Any], briefs: list[HostBrief], on_start: Callable[[int, int], None]
    ) -> dict[int, int]:
        names = [[member.name for member in brief.members.values()] for brief in briefs]
        names += [[self.world_name], *[["a simulator"]] * len(self.simulators)]

        def blame(late: list[int]) -> str:
            return f"{listed([name for actor in late for name in names[actor]])} did not start"

        pids: dict[int, int] = {}
        on_start(0, len(starts))
        timeout = self.connection.timeout
        for actor, pid in as_completed(self.connection, starts, self.heartbeat, timeout, blame):
            pids[actor] = pid
            if len(pids) < len(starts):
                on_start(len(pids), len(starts))
        return pids

    @property
    def players(self) -> Players | None:
        return self._play if self.simulators else None

    def _play(self, rollouts: Rollouts, seeds: list[int]) -> list[Played]:
        [packed], actors = pack([rollouts], with_code=False), [self.world, *self.simulators]
        shares = list(itertools.batched(seeds, -(-len(seeds) // len(actors)), strict=False))

        def send() -> list[Any]:
            return [
                each.play.remote(packed, own) for each, own in zip(actors, shares, strict=False)
            ]

        replies = self._with_world(send, "the simulator did not finish a roll-out")
        return list(itertools.chain(*replies))

    def _ask_market(self, method: str, *arguments: Any) -> Any:
        return self._ask_world(method, lambda: self.world.ask.remote(method, *arguments))

    def _ask_world(self, request: str, send: Callable[[], Any]) -> Any:
        failure = f"{self.world_name} did not answer the call to {request}"
        return self._with_world(lambda: [send()], failure)[0]

    def _with_world(self, send: Callable[[], list[Any]], failure: str) -> list[Any]:
        """The replies to calls, one of which keeps the world busy."""
        self.is_world_idle = False
        try:
            replies = self._replies(send, lambda _: failure)
        except (EhqError, ProcessLostError) as error:
            self.is_world_idle = not isinstance(error, DeadlineError)
            raise
        self.is_world_idle = True
        return replies

    def _ask_hosts(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        def blame(late: list[int]) -> str:
            seats = [seat for host in late for seat in self.hosted[host]]
            names = self._ask_world("names", lambda: self.world.names.remote(seats))
            return f"{listed(names)} did not answer the call to {method}"

        hosts = zip(self.hosts, arguments, strict=True)
        return self._replies(lambda: [host.ask.remote(method, *own) for host, own in hosts], blame)

    def _replies(
        self, send: Callable[[], list[Any]], blame: Callable[[list[int]], str]
    ) -> list[Any]:
        calls, heartbeat = self.connection.call(send), self.heartbeat
        replies = dict(as_completed(self.connection, calls, heartbeat, heartbeat.timeout, blame))
        return [replies[place] for place in range(len(calls))]

    def close(self) -> None:
        try:
            if self.is_world_idle:  # else it may be what hangs
                with suppress(ProcessLostError):
                    self._ask_world("close", self.world.close.remote)
        finally:
            self.connection.close()


def room_on_cluster(
    blueprint: Blueprint, hosts: int, address: str | None, timeout: float
) -> tuple[int, int] | None:
    """How many actors the economy would have on a cluster that is joined, and the bytes that they
    may take. None for the private one. A cluster that could not run them is refused."""
    if is_private(address):
        return None
    with closing(connect(address, timeout)) as connection:
        require_our_code(connection)
        actors = hosts + connection.call(lambda: _processes(blueprint))
        return actors, connection.call(lambda: memory_for(actors))


def _processes(blueprint: Blueprint) -> int:
    """That will step the environment."""
    if not isinstance(source := blueprint.source, Pinned):
        return 1
    cores = int(sum(node.cores for node in working_nodes()))
    return processes_for(source.seconds, source.processor_seconds, blueprint.rules.worlds, cores)
