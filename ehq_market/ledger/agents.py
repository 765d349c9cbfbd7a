"""Who holds each account."""

from typing import Literal

from pydantic import BaseModel


class AgentRecord(BaseModel, frozen=True):
    name: str
    subtask: str
    seat: int = 0  # which an entrant takes over from an agent that has left
    pid: int | None = None
    kind: str = "planner"  # or ehq, rehq, or the name of the user's class
    sees: list[str] | None = None  # if not all that its subtask sees
    bidding: Literal["truthful", "learned"] = "truthful"
    margin: float = 0.0  # the fixed part of what it takes off its bids
    firm: str | None = None
    origin: str | None = None  # the agent that it is a copy of, or the run that it comes from
    entered: int = 0  # these two are steps
    left: int | None = None
    fate: Literal["bankrupt", "outbid"] | None = None
    on_trial: bool = False  # where views compete, the incumbent alone is part of the policy
