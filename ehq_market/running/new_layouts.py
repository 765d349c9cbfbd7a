"""The policy for a MiniGrid layout that a run never met.

Its trained planners open a market on that layout, and price it from their models, with no step.
"""

from contextlib import closing
from functools import cached_property

from domains.domain import Domain
from domains.errors import EhqError
from domains.minigrid.reader import Reader
from domains.policy import Policy
from domains.simulator import Sampler
from domains.table import END
from economy.learning.snapshots import Snapshot
from economy.protocol.contexts import Contexts
from economy.protocol.members import Traits
from economy.protocol.rules import Rules
from economy.runtime import Blueprint, LocalEconomy
from ehq_market.running.reuse import incumbents_of
from ehq_market.store.saved_run import SavedRun

NEVER_STEPPED = Sampler(lambda rng: (), lambda s, action, rng: (END, 0.0))


class NewLayouts:
    def __init__(self, run: SavedRun) -> None:
        self.run = run

    def policy(self, reader: Reader) -> Policy:
        hierarchy = Domain(
            variables=reader.variables,
            actions=list(reader.actions),
            root=reader.root(),
            simulator=NEVER_STEPPED,
            discount=self.run.domain.hierarchy.discount,
            feature=reader.feature,
        ).hierarchy
        rules = Rules("planner", populations=((Traits("planner"),),) * len(self._models))
        with closing(LocalEconomy(Blueprint(Contexts(hierarchy), NEVER_STEPPED, rules))) as economy:
            economy.inherit(dict(enumerate(self._models)))
            return Policy(hierarchy, economy.strategy())

    @cached_property
    def _models(self) -> list[Snapshot]:
        settings = self.run.manifest.settings
        if settings["algorithm"] != "planner" or settings["discover"]:
            raise EhqError(
                "this layout was not learned on, and only planners on the task's own hierarchy can "
                "play such a one: use another seed, or learn with more layouts"
            )
        return incumbents_of(str(self.run.folder))
