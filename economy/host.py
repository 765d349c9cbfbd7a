"""A home for one or more agents. They share a process and their terms, and nothing else."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from domains.errors import EhqError
from domains.table import blame
from economy.agents.agent import Tables
from economy.agents.tenant import Tenant, create
from economy.members import Member, Traits, member_from
from economy.messages import Notice, Outlook, Posting, Terms
from economy.rules import Rules
from economy.snapshots import Snapshot


class AgentError(EhqError):
    """An agent broke a rule of the market, or failed. The message names it."""


class Tenancy(NamedTuple):
    """All that a host is told. It holds nothing of the domain's dynamics."""

    members: Mapping[int, Member]  # by seat
    terms: Mapping[int, Terms]  # by subtask
    rules: Rules


class Host:
    def __init__(self, tenancy: Tenancy) -> None:
        self.tenancy = tenancy
        self.tenants: dict[int, Tenant] = {}
        for member in tenancy.members.values():
            self.install(member)

    def install(self, member: Member, bequest: Snapshot | None = None) -> None:
        """Seat a new agent, in place of any that was there."""
        with _blaming(member):
            tenant = Tenant(member, self.tenancy.terms[member.subtask], self.tenancy.rules)
            if bequest is not None:
                tenant.agent.inherit(bequest)
        self.tenants[member.seat] = tenant

    def bequest(self, seat: int) -> Snapshot:
        return self.tenants[seat].agent.bequest()

    def inherit(self, bequests: Mapping[int, Snapshot]) -> None:
        for seat, bequest in bequests.items():
            self.install(self.tenancy.members[seat], bequest)

    def warm_up(self) -> None:
        """Load the compiled loops, on an agent that is then thrown away."""
        spare = create(next(iter(self.tenancy.terms.values())), Traits(self.tenancy.rules.kind))
        spare.receive(Notice(0, 1.0, afresh=True, outlook=Outlook(0, 1, False)))
        spare.tables()

    def exchange(self, notices: Mapping[int, Notice]) -> dict[int, Posting]:
        postings = {}
        for seat, notice in notices.items():
            with _blaming(self.tenants[seat].member):
                postings[seat] = self.tenants[seat].receive(notice)
        return postings

    def tables(self) -> dict[int, Tables | None]:
        return {seat: tenant.agent.tables() for seat, tenant in self.tenants.items()}

    def snapshot(self) -> dict[int, Snapshot]:
        return {seat: tenant.snapshot() for seat, tenant in self.tenants.items()}

    def restore(self, snapshots: Mapping[int, Snapshot]) -> None:
        for seat, snapshot in snapshots.items():
            self.install(member := member_from(str(snapshot["member"])))
            with _blaming(member):
                self.tenants[seat].restore(snapshot)


@contextmanager
def _blaming(member: Member) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise AgentError(str(blame(f"the agent {member.name}", error))) from error
