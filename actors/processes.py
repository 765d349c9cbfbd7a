"""What runs in the actors: the market in one, and a host of agents in each of the others."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from actors import wire
from actors.cluster import ray
from actors.luggage import Luggage
from domains.errors import EhqError
from economy.host import AgentError, Host
from economy.market import Market
from economy.members import Member
from economy.messages import Notice, Posting
from economy.runtime import Blueprint, ProcessLostError, warm_up


def fetch(references: Sequence[Any], timeout: float | None = None) -> list[Any]:
    """Wait for replies, and raise any failure as the local runtime would."""
    try:
        return list(ray.get(list(references), timeout=timeout))
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, EhqError | ProcessLostError):
            raise error.cause from None
        raise
    except (ray.exceptions.RayActorError, ray.exceptions.ObjectLostError) as error:
        raise ProcessLostError(str(error)) from None


class AgentActor:
    def start(self, tenancy: Luggage) -> int:
        self.host = Host(tenancy.unpack())
        self.host.warm_up()
        return os.getpid()

    def exchange(self, notices: bytes) -> bytes:
        return wire.pack(self.host.exchange(wire.unpack_notices(notices)))

    def ask(self, method: str, *arguments: Any) -> Any:
        return getattr(self.host, method)(*arguments)


class WorldActor:
    def start(
        self, packed: Luggage, hosts: list[Any], tenants: list[list[int]], timeout: float
    ) -> None:
        blueprint: Blueprint = packed.unpack()
        self.hosts, self.timeout = hosts, timeout
        self.host_of = {agent: host for host, agents in enumerate(tenants) for agent in agents}
        self.market = Market(*blueprint, self._exchange, self._install)
        warm_up(blueprint)

    def ask(self, method: str, *arguments: Any) -> Any:
        return getattr(self.market, method)(*arguments)

    def _install(self, member: Member, parent: int | None) -> None:
        """The world passes on a reference to the parent's tables, and never opens it."""
        bequest = None
        if parent is not None:
            bequest = self.hosts[self.host_of[parent]].ask.remote("bequest", parent)
        host = self.hosts[self.host_of[member.seat]]
        self._await({host.ask.remote("install", member, bequest): [member.seat]})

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
        try:
            return fetch(list(calls), self.timeout)
        except ray.exceptions.GetTimeoutError:
            _, silent = ray.wait(list(calls), num_returns=len(calls), timeout=0)
            late = [self.market.seats.member(seat) for call in silent for seat in calls[call]]
            names = ", ".join(member.name for member in late)
            raise AgentError(f"{names} did not answer within {self.timeout:g} s") from None
