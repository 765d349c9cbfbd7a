"""The manifest's record of each agent that has been seated."""

from collections.abc import Sequence

from domains.hierarchy import Hierarchy
from economy.protocol.members import Member
from ehq_market.ledger.agents import AgentRecord


def record_of(member: Member, hierarchy: Hierarchy) -> AgentRecord:
    traits, names = member.traits, hierarchy.space.names
    return AgentRecord(
        name=member.name,
        subtask=member.trade,
        seat=member.seat,
        kind=traits.kind,
        sees=None if traits.view is None else [names[place] for place in traits.view],
        bidding="learned" if traits.shades else "truthful",
        margin=traits.margin,
        firm=traits.firm,
        origin=traits.origin,
        entered=traits.enters,
    )


def updated(
    records: Sequence[AgentRecord], members: Sequence[Member], hierarchy: Hierarchy
) -> list[AgentRecord]:
    """With the entrants added, and the exits noted."""
    entrants = [record_of(member, hierarchy) for member in members[len(records) :]]
    return [
        record.model_copy(
            update={"left": member.left, "fate": member.fate, "on_trial": member.on_trial}
        )
        for record, member in zip([*records, *entrants], members, strict=True)
    ]


def housed(records: Sequence[AgentRecord], pids: Sequence[int]) -> list[AgentRecord]:
    """With the process of each agent that has not left."""
    return [
        each.model_copy(update={"pid": pids[each.seat]})
        if each.left is None or not each.pid
        else each
        for each in records
    ]
