"""What runs in the actors: the market in one, and a host of agents in each of the others."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from actors import wire
from actors.cluster import ray
from actors.heartbeat import Heartbeat, monitored
from actors.payload import Payload, pack
from actors.replies import fetch, listed
from actors.simulators import Player, SpreadSimulator
from domains.simulator import Simulator
from economy.agents.host import AgentError, Host
from economy.market import Market
from economy.protocol.members import Member
from economy.protocol.messages import Notice, Posting, Terms
from economy.runtime import Blueprint, warm_up


class AgentActor:
    def start(self, brief: Payload, heartbeat: Heartbeat) -> int:
        with heartbeat.while_compiling():
            self.host = Host(brief.unpack())
            self.host.warm_up()
        return os.getpid()

    def exchange(self, notices: wire.Packed) -> wire.Packed:
        return wire.pack(self.host.exchange(wire.unpack_notices(notices)))

    def take_terms(self, terms: Payload) -> None:
        self.host.take_terms(terms.unpack())

    def ask(self, method: str, *arguments: Any) -> Any:
        return getattr(self.host, method)(*arguments)


class WorldActor(Player):
    def start(
        self,
        packed: Payload,
        hosts: list[Any],
        hosted: list[list[int]],
        simulators: list[Any],
        heartbeat: Heartbeat,
    ) -> None:
        unpacked: tuple[Blueprint, Simulator] = packed.unpack()
        blueprint, self.measured = unpacked
        self.hosts, self.hosted, self.heartbeat = hosts, hosted, heartbeat
        self.host_of = {agent: host for host, agents in enumerate(hosted) for agent in agents}
        source: Any = monitored(blueprint.source, heartbeat)
        if simulators:
            source = SpreadSimulator(source, simulators)
        blueprint = blueprint._replace(source=source)
        with heartbeat.while_compiling():
            self.market = Market(*blueprint, self._exchange, self._install, self._announce)
            warm_up(blueprint)

    def ask(self, method: str, *arguments: Any) -> Any:
        with self.heartbeat.while_compiling():
            return getattr(self.market, method)(*arguments)

    def names(self, seats: Iterable[int]) -> list[str]:
        return [self.market.seats.member(seat).name for seat in seats]

    def close(self) -> None:
        self.market.world.close()

    def _install(self, member: Member, parent: int | None) -> None:
        """The world passes on a reference to the parent's tables, and never opens it."""
        warm_start = None
        if parent is not None:
            warm_start = self.hosts[self.host_of[parent]].ask.remote("warm_start", parent)
        host = self.hosts[self.host_of[member.seat]]
        seats = [seat for seat in (member.seat, parent) if seat is not None]
        self._await({host.ask.remote("install", member, warm_start): seats})

    def _announce(self, terms: Sequence[Terms]) -> None:
        @cache
        def stored(subtasks: frozenset[int]) -> Any:
            return ray.put(*pack([{each: terms[each] for each in subtasks}], with_code=False))

        calls = {}
        for host, seats in zip(self.hosts, self.hosted, strict=True):
            subtasks = frozenset(self.market.seats.member(seat).subtask for seat in seats)
            calls[host.take_terms.remote(stored(subtasks))] = seats
        self._await(calls)

    def _exchange(self, notices: Mapping[int, Notice]) -> dict[int, Posting]:
        batches: dict[int, dict[int, Notice]] = defaultdict(dict)
        for agent, notice in notices.items():
            batches[self.host_of[agent]][agent] = notice
        calls = {
            self.hosts[host].exchange.remote(wire.pack(batch)): batch
            for host, batch in batches.items()
        }
        postings: dict[int, Posting] = {}
        for reply in self._await(calls):
            postings |= wire.unpack_postings(reply)
        return postings

    def _await(self, calls: Mapping[Any, Iterable[int]]) -> list[Any]:
        """The replies to these calls, each of which is to some seats."""
        heartbeat, waited = self.heartbeat, 0.0
        late = list(calls)
        while waited < heartbeat.timeout or not late:
            heartbeat.beat()  # or the driver would blame the world for an agent's silence
            with suppress(ray.exceptions.GetTimeoutError):
                return fetch(list(calls), heartbeat.period)
            waited += heartbeat.period
            _, late = ray.wait(list(calls), num_returns=len(calls), timeout=0)
        names = self.names(seat for call in late for seat in calls[call])
        raise AgentError(f"{listed(names)} did not answer within {heartbeat.timeout:g} s")
