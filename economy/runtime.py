"""A whole economy as its driver sees it, wherever the market and the agents live."""

import itertools
import os
import sys
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from domains.arrays import Records
from domains.domain import Domain
from domains.effector_definition import Effectors
from domains.rollouts import Players
from domains.sampling.environments import Source
from domains.strategy import Strategy
from domains.subtask import Subtask
from domains.table import END
from economy.agents.agent import Tables
from economy.agents.host import Host
from economy.agents.hosted import HostBrief
from economy.learning.snapshots import Snapshot, nest, unnest
from economy.market import Market, Progress
from economy.outline import stored
from economy.protocol.contexts import Contexts
from economy.protocol.members import Member, Traits
from economy.protocol.messages import Notice, Terms
from economy.protocol.rules import Rules, roster

WARM_UP_STEPS = 12  # enough to explore and then trade


class ProcessLostError(Exception):
    """A process of the economy died. A new economy can be restored from a snapshot."""


class Blueprint(NamedTuple):
    contexts: Contexts
    source: Source  # for the world alone
    rules: Rules

    def briefs(self, agents_per_host: int) -> list[HostBrief]:
        members, contextual = roster(self.contexts.hierarchy, self.rules), self.rules.contextual
        subtasks = range(len(self.rules.populations))
        terms = [self.contexts.terms(subtask, contextual) for subtask in subtasks]
        briefs, effectors = [], self.contexts.hierarchy.effectors
        for first in range(0, len(members), agents_per_host):
            hosted = dict(enumerate(members[first : first + agents_per_host], first))
            theirs = {member.subtask: terms[member.subtask] for member in hosted.values()}
            joined = {each.subtask for each in hosted.values() if each.traits.guest is not None}
            labels = {each: self.contexts.labels(each, contextual) for each in joined}
            briefs.append(HostBrief(hosted, theirs, labels, self.rules, effectors))
        return briefs


class Economy(ABC):
    pids: list[int]  # by seat

    def __init__(self, blueprint: Blueprint, briefs: Sequence[HostBrief]) -> None:
        self.hierarchy = blueprint.contexts.hierarchy
        self.hosted = [list(brief.members) for brief in briefs]

    @property
    def players(self) -> Players | None:
        return None

    @abstractmethod
    def _ask_market(self, method: str, *arguments: Any) -> Any: ...

    @abstractmethod
    def _ask_hosts(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]: ...

    @abstractmethod
    def close(self) -> None:
        """Close the world's copies of the simulator, and end any processes."""

    def advance(self, budget: int, stop_if_settled: bool) -> Progress:
        return Progress(*self._ask_market("advance", budget, stop_if_settled))

    def strategy(self) -> Strategy:
        return Strategy(*(array.copy() for array in self._ask_market("strategy")))

    def subsidies(self) -> Records:
        subsidies: Records = self._ask_market("subsidies")
        return subsidies

    def tell(self, notices: Mapping[int, Notice]) -> None:
        """Let agents learn from steps that were taken before the market opened."""
        self._hand_out("exchange", notices)

    def inherit(self, warm_starts: Mapping[int, Snapshot]) -> None:
        """Start some agents from what others learned in another economy."""
        self._hand_out("inherit", warm_starts)

    def tables(self) -> list[Tables | None]:
        """Each seat's, as of the last call to `strategy`; None if it has yet to quote."""
        return list(self._from_agents("tables").values())

    def stored_tables(self) -> Snapshot:
        outline: Snapshot = self._ask_market("outline")
        return outline | stored(self.tables())

    def count_entries(self) -> int:
        return sum(own.entries for own in self.tables() if own)

    def unsaved(self) -> dict[int, str]:
        return self._from_agents("unsaved")

    def snapshot(self) -> Snapshot:
        whole = nest("market", self._ask_market("snapshot"))
        for agent, snapshot in self._from_agents("snapshot").items():
            whole |= nest(f"agents/{agent}", snapshot)
        return whole

    def restore(self, snapshot: Snapshot) -> None:
        self._ask_market("restore", unnest("market", snapshot))
        by_agent: dict[int, Snapshot] = defaultdict(dict)
        for path, array in unnest("agents", snapshot).items():
            agent, _, name = path.partition("/")
            by_agent[int(agent)][name] = array
        self._hand_out("restore", by_agent)

    def _hand_out(self, method: str, by_seat: Mapping[int, Any]) -> None:
        shares = [({a: by_seat[a] for a in own if a in by_seat},) for own in self.hosted]
        self._ask_hosts(method, shares)

    def _from_agents(self, method: str) -> dict[int, Any]:
        answers = self._ask_hosts(method, [()] * len(self.hosted))
        return dict(itertools.chain.from_iterable(answer.items() for answer in answers))


class LocalEconomy(Economy):
    """The market and all its agents in this process."""

    def __init__(self, blueprint: Blueprint) -> None:
        (brief,) = blueprint.briefs(sys.maxsize)
        super().__init__(blueprint, [brief])
        self.host = Host(brief)
        self.market = Market(*blueprint, self.host.exchange, self._install, self._announce)
        self.pids = [os.getpid()] * len(brief.members)

    def _install(self, member: Member, parent: int | None) -> None:
        self.host.install(member, None if parent is None else self.host.warm_start(parent))

    def _announce(self, terms: Sequence[Terms]) -> None:
        self.host.take_terms(dict(enumerate(terms)))

    def _ask_market(self, method: str, *arguments: Any) -> Any:
        return getattr(self.market, method)(*arguments)

    def _ask_hosts(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        return [getattr(self.host, method)(*arguments[0])]

    def close(self) -> None:
        self.market.world.close()


def warm_up(blueprint: Blueprint) -> None:
    """Compile or load every loop that this economy will run, by trading on a one-step task."""
    task = Domain(
        variables={"only": 1},
        actions=["stop"],
        step=lambda s, action: [(1.0, END, 1.0)],
        start=lambda s: 1.0,
    )
    if blueprint.contexts.hierarchy.effectors is not None:
        root, pair = (
            Subtask("Root", [Subtask("Stop", ["stop"])]),
            Effectors(2, own=[], tick_reward=0),
        )
        task = replace(task, root=root, effectors=pair)
    kinds = {traits.kind for population in blueprint.rules.populations for traits in population}
    population = tuple(map(Traits, sorted(kinds)))
    rules = Rules(blueprint.rules.kind, (population,) * len(task.hierarchy.subtasks))
    economy = LocalEconomy(Blueprint(Contexts(task.hierarchy), task.source, rules))
    while economy.advance(WARM_UP_STEPS, stop_if_settled=False).steps < WARM_UP_STEPS:
        pass
    economy.market.reckoner.reckon()
    economy.strategy()
    economy.tables()
