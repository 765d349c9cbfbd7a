"""`run.json`: the record of a run as of its last commit. It names every other file that counts."""

from typing import Any, Literal

from pydantic import BaseModel

from ehq_market.ledger.agents import AgentRecord
from ehq_market.ledger.index import FORMAT as FORMAT
from ehq_market.ledger.index import LedgerIndex
from ehq_market.ledger.jobs import Numbering
from ehq_market.ledger.text import counted

MAY_NEVER_FINISH = "policy may never finish"

Status = Literal["running", "interrupted", "settled", "stalled", "budget", "cap"]


class Check(BaseModel, frozen=True):
    """One measurement of the policy."""

    steps: int
    value: float
    margin: float | None = None  # half its 95% interval, if it comes from roll-outs
    complete: bool = True  # false if the policy may never finish, so that a horizon was used
    solved: bool
    value_within_limit: float | None = None  # what it earns by the step limit, if that differs
    rollouts: int = 0
    rollout_calls: int = 0  # the simulator's resets and steps
    seconds: float  # of learning, with the time to draw this policy from the agents
    calls: int
    episodes: int

    def describe_rollouts(self) -> str:
        return counted(self.rollouts, "episode") if self.rollouts else "roll-outs"


class Manifest(BaseModel):
    format: int = FORMAT
    versions: dict[str, str]
    name: str
    domain: str | None  # how to find the domain again; none if it was given as an object
    extensions: str | None = None  # likewise, if there are any; empty if given as an object
    fingerprint: str
    settings: dict[str, Any]
    unsafe: list[str]  # what was wrong with the views, if the run went ahead regardless
    optimum: float | None  # the hierarchical one
    recursive_optimum: float | None
    tolerance: float | None = None  # a share
    threshold: float | None = None  # the lowest value that counts as solved
    time_limit: int | None = None  # within which values and optima are earned
    step_limit: int | None = None
    effectors: int | None = None  # if the task has any; its optimum is then the joint one
    agents: list[AgentRecord]
    status: Status = "running"
    shortfall: str | None = None  # what is amiss with the last policy, and what to try
    fewest_tries: int | None = None  # of any state and action that the policy's agents have tried
    review_at: int = 0  # the run goes on at least this far, as it was short when it last settled
    commit: int = 0  # numbers the checkpoint and results files; 0 before there are any
    steps: int = 0
    calls: int = 0
    learn_seconds: float = 0.0
    checkpoint_seconds: float = 0.0  # spent on the commits before this one
    recoveries: int = 0
    numberings: list[Numbering] = []  # of the jobs, if the hierarchy has changed
    checks: list[Check] = []
    ledger: LedgerIndex | None = None

    @property
    def accounts(self) -> list[str]:
        return ["world", *(agent.name for agent in self.agents)]

    @property
    def kind_of_optimum(self) -> str:
        return "joint" if self.effectors else "hierarchical"

    @property
    def is_over(self) -> bool:
        """A run of format 1 was never reviewed, so it may have settled short of its optimum."""
        if self.format == 1 and self.status == "settled" and self.optimum is not None:
            return self.solved is not None
        return self.status not in ("running", "interrupted")

    @property
    def solved(self) -> Check | None:
        """The first of the checks that have all been optimal since."""
        first = None
        for check in self.checks:
            first = (first or check) if check.solved else None
        return first

    def describe_target(self) -> tuple[str, str] | None:
        """The value that counts as solved, and how it stands to the optimum."""
        if self.tolerance is None or self.threshold is None or self.optimum is None:
            return None
        if not self.tolerance:
            return f"{self.optimum:.6g}", "the optimum itself"
        return f"{self.threshold:.6g}", f"with a tolerance of {100 * self.tolerance:g}%"

    def why_no_value(self) -> str:
        """For a policy that does not finish; nothing if the shortfall says so already."""
        return "" if MAY_NEVER_FINISH in (self.shortfall or "") else f"the {MAY_NEVER_FINISH}"
