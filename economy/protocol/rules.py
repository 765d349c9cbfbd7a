"""The settings of one economy, and the agents that they call for."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from domains.hierarchy import Hierarchy
from economy.protocol.extensions import Extensions
from economy.protocol.members import Member, Traits


@dataclass(frozen=True)
class Rules:
    """Everything besides the domain that decides a ledger, and what it keeps."""

    kind: Literal["planner", "ehq", "rehq"]
    populations: tuple[tuple[Traits, ...], ...]  # by subtask
    worlds: int = 1
    fewest_worlds: int | None = None  # if not all are in play from the start
    seed: int = 0
    lockstep: bool = False
    extensions: Extensions = field(default_factory=Extensions)
    auction: Literal["first", "second"] = "first"
    lots: bool = True
    keeps_all_bids: bool = False
    endowment: float | None = None
    rent: float | None = None  # for each table entry, at each tender
    competing: tuple[int, ...] = ()  # the subtasks whose entrants vary their view
    allow_unsafe: bool = False
    indirect_subsidies: bool = False
    # For ehq and rehq agents.
    cooling: Literal["visits", "global"] = "visits"
    minimum: Literal["seen", "all"] = "seen"
    subsidies_from: int = 0

    @property
    def contextual(self) -> bool:
        """Whether agents keep a table for each context, rather than one for each job."""
        return self.kind == "planner"

    @property
    def has_turnover(self) -> bool:
        """Whether agents can go broke, and others enter in their place."""
        return self.endowment is not None or bool(self.competing)

    @property
    def has_exploring_phases(self) -> bool:
        """For ehq and rehq agents. They bear the cost, so it would ruin any that can go broke."""
        return self.cooling != "global" and not self.has_turnover

    @property
    def trusts_views(self) -> bool:
        """Whether an agent's own view has had to pass as safe."""
        return not (self.allow_unsafe or self.has_turnover)

    @property
    def roots_compete(self) -> bool:
        return len(self.populations[0]) > 1

    @cached_property
    def has_shading(self) -> bool:
        return any(traits.shades for population in self.populations for traits in population)

    @cached_property
    def is_contested(self) -> bool:
        """Whether a tender may fetch some other price than the incumbent's quote."""
        everyone = [traits for population in self.populations for traits in population]
        differ = any(traits.view is not None or traits.margin for traits in everyone)
        rivalry = self.auction == "second" or self.roots_compete
        return differ or rivalry or self.has_shading or self.has_turnover


def roster(hierarchy: Hierarchy, rules: Rules) -> list[Member]:
    """The first holder of each seat. The user's own agents come last in their subtask."""
    members: list[Member] = []
    for subtask, node in enumerate(hierarchy.subtasks):
        classes = enumerate(rules.extensions.agents.get(node.name, ()))
        guests = [Traits(kind.__name__, guest, live=bool(kind.live)) for guest, kind in classes]
        for number, traits in enumerate([*rules.populations[subtask], *guests]):
            members.append(Member(f"{node.name}/{number}", subtask, len(members), traits))
    return members
