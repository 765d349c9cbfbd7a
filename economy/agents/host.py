"""A home for one or more agents. They share a process and their terms, and nothing else."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from domains.errors import EhqError
from domains.table import blame
from economy.agents.agent import Tables
from economy.agents.hosted import Factory, HostBrief, HostedAgent
from economy.learning.snapshots import Snapshot, from_json
from economy.protocol.members import Member, Traits
from economy.protocol.messages import ACT, NOWHERE, REPORT, Notice, Outlook, Posting, Terms


class AgentError(EhqError):
    """An agent broke a rule of the market, or failed. The message names it."""


class Host:
    def __init__(self, brief: HostBrief) -> None:
        self.brief = brief
        self.hosted: dict[int, HostedAgent] = {}
        is_global = brief.rules.cooling == "global"
        self._factories = {each: Factory(terms, is_global) for each, terms in brief.terms.items()}
        for member in brief.members.values():
            self.install(member)

    def install(self, member: Member, warm_start: Snapshot | None = None) -> None:
        """Seat a new agent, in place of any that was there."""
        with _blaming(member):
            each = HostedAgent(member, self._factories[member.subtask], self.brief)
            if warm_start is not None:
                each.agent.inherit(warm_start)
        self.hosted[member.seat] = each

    def take_terms(self, terms: Mapping[int, Terms]) -> None:
        """The layout has grown. Agents keep what they have learned, and forget their plans."""
        self.brief = self.brief._replace(terms=terms)
        for subtask, factory in self._factories.items():
            factory.move_to(terms[subtask])
        for each in self.hosted.values():
            with _blaming(each.member):
                each.move_on()

    def warm_start(self, seat: int) -> Snapshot:
        return self.hosted[seat].warm_start()

    def inherit(self, warm_starts: Mapping[int, Snapshot]) -> None:
        for seat, warm_start in warm_starts.items():
            self.install(self.brief.members[seat], warm_start)

    def warm_up(self) -> None:
        """Load the compiled loops, on an agent that is then thrown away."""
        factory = next(iter(self._factories.values()))
        spare, terms = factory.create(Traits(self.brief.rules.kind)), factory.terms
        lines, slots = np.nonzero(terms.choices[: terms.width]["kind"] == ACT)
        ending = np.zeros(len(lines[:1]), REPORT)
        ending["line"], ending["choice"], ending["steps"] = lines[:1], slots[:1], 1
        ending["next_line"], ending["reached"] = terms.width - 1, NOWHERE
        for outlook in (Outlook(), Outlook(explores=True), None):
            spare.receive(Notice(0, 1.0, ending, afresh=True, outlook=outlook))
        spare.tables()

    def exchange(self, notices: Mapping[int, Notice]) -> dict[int, Posting]:
        postings = {}
        for seat, notice in notices.items():
            with _blaming(self.hosted[seat].member):
                postings[seat] = self.hosted[seat].receive(notice)
        return postings

    def tables(self) -> dict[int, Tables | None]:
        return {seat: each.agent.tables() for seat, each in self.hosted.items()}

    def snapshot(self) -> dict[int, Snapshot]:
        return {seat: _snapshot(each) for seat, each in self.hosted.items()}

    def unsaved(self) -> dict[int, str]:
        """Why no checkpoint can now be made of some of the user's agents."""
        guests = (each for each in self.hosted.values() if each.member.traits.guest is not None)
        saved = {each.member.seat: _snapshot(each).get("agent/unsaved") for each in guests}
        return {seat: str(cause) for seat, cause in saved.items() if cause is not None}

    def restore(self, snapshots: Mapping[int, Snapshot]) -> None:
        for seat, snapshot in snapshots.items():
            self.install(member := from_json(snapshot["member"], Member))
            with _blaming(member):
                self.hosted[seat].restore(snapshot)


def _snapshot(hosted: HostedAgent) -> Snapshot:
    with _blaming(hosted.member):
        return hosted.snapshot()


@contextmanager
def _blaming(member: Member) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise AgentError(str(blame(f"the agent {member.name}", error))) from error
