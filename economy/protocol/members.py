"""Who trades. A *seat* is a page of the book and a place in a process; an agent holds one for life.

The seats are fixed when an economy opens. An entrant takes one that is vacant, under a new name
and with a new account. Messages and the world's arrays address an agent by its seat.
"""

from typing import Literal, NamedTuple

from domains.hierarchy import Hierarchy
from domains.space import View


class Traits(NamedTuple):
    """What an agent is, apart from what it has learned. Entrants copy and mutate these."""

    kind: str = "planner"  # or ehq, rehq, or the name of the user's class
    guest: int | None = None  # that class's place among the subtask's extensions
    view: View | None = None  # if narrower than its subtask's
    margin: float = 0.0  # taken off every quote to make a bid
    shades: bool = False  # whether it also learns a margin
    firm: str | None = None
    enters: int = 0  # the step
    origin: str | None = None  # the agent that it is a copy of
    # These four are for ehq and rehq agents.
    c_alpha: float = 30.0
    c_epsilon: float = 30.0
    subsidy_table: bool = False
    all_states: bool = False
    live: bool = False  # whether it is asked for each bid and choice

    @property
    def plans(self) -> bool:
        return self.kind == "planner" and self.guest is None


class Member(NamedTuple):
    """One agent. Its id is its place in the list of all that have ever been seated."""

    name: str
    subtask: int
    seat: int
    traits: Traits
    left: int | None = None  # the step
    fate: Literal["bankrupt", "outbid"] | None = None
    on_trial: bool = False  # where views compete, the incumbent alone is part of the policy

    @property
    def trade(self) -> str:
        """The name of its subtask."""
        return self.name.rpartition("/")[0]

    def sees(self, hierarchy: Hierarchy) -> View:
        view = self.traits.view
        return hierarchy.subtasks[self.subtask].view if view is None else view
