"""Why each agent left, and who took its seat."""

from typing import Any, NamedTuple

from ehq_market.ledger.agents import AgentRecord
from ehq_market.ledger.text import counted, figure
from ehq_market.store.saved_run import SavedRun


class Departure(NamedTuple):
    agent: AgentRecord
    cause: str
    successor: AgentRecord | None

    def __str__(self) -> str:
        agent, successor = self.agent, self.successor
        left = f"{agent.name} left at step {agent.left:,}: {self.cause}."
        if successor is None:
            return f"{left} Nobody replaced it."
        return f"{left} It was replaced by {successor.name}, a copy of {successor.origin}."


def departures_of(run: SavedRun) -> dict[str, Departure]:
    """By agent, in the order in which they left."""
    agents, found = run.manifest.agents, []
    next_holders: dict[int, AgentRecord] = {}
    for agent, trade in zip(agents[::-1], run.agents().records()[::-1], strict=True):
        if agent.left is not None:
            found.append(Departure(agent, _cause(agent, trade), next_holders.get(agent.seat)))
        next_holders[agent.seat] = agent
    found.reverse()
    return {each.agent.name: each for each in sorted(found, key=lambda each: each.agent.left or 0)}


def _cause(agent: AgentRecord, trade: dict[str, Any]) -> str:
    if agent.fate == "outbid":
        return "it was outbid in the search for the best variables to see"
    funds = "its firm's funds" if agent.firm else "its funds"
    if (profit := trade["profit"] or 0) < 0:
        contracts = counted(trade["won"], "contract")
        return f"{funds} ran out, after it lost {figure(-profit)} on {contracts}, exploring aside"
    return f"{funds} ran out" if agent.firm else "its funds ran out on rent"
