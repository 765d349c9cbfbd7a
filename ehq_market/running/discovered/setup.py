"""From settings to a learner on a discovered hierarchy: HEXQ's own, a market, or any other."""

import copy
import logging
import time
from collections.abc import Callable
from functools import partial

from domains.domain import Domain
from domains.errors import DomainError, EhqError
from economy.runtime import Economy
from ehq_market.config.settings import MARKETS, Settings
from ehq_market.learners.hexq.discovery import MOST_STEPS, Discovery
from ehq_market.learners.hexq.layers import Coarseness, hierarchy_of, layers_of
from ehq_market.learners.hexq.learner import DEFAULTS, HexqLearner
from ehq_market.ledger.jobs import Numbering
from ehq_market.running.central import CentralSetup
from ehq_market.running.discovered.briefing import brief
from ehq_market.running.discovered.supervisor import Supervisor
from ehq_market.running.engines import Engine, OnStart, Setup
from ehq_market.running.market_setup import MarketSetup

log = logging.getLogger(__name__)


class DiscoveredSetup(Setup):
    """Discovery comes first, since a market's agents are named before it opens."""

    def __init__(
        self, domain: Domain, settings: Settings, setup_on: Callable[[Domain, Settings], Setup]
    ) -> None:
        """`setup_on` sets a learner up on a domain's own hierarchy."""
        self.settings, self.setup_on = settings, setup_on
        self.coarseness = Coarseness(
            settings.search_depth, settings.merge_depth, settings.combine_depth
        )
        self.sketch = sketch = Discovery(domain, settings.seed)
        began = time.perf_counter()
        if settings.algorithm == "hexq" and domain.discount < 1:
            log.warning("HEXQ's values add up only without a discount, so the run goes on flat.")
        else:
            sketch.sketch(settings.steps or MOST_STEPS)
            self._vet(sketch)
        self.seconds = time.perf_counter() - began
        first = self.learner_for(sketch, 0)
        self.agents = first.agents
        if first.settings.algorithm == settings.algorithm:
            self.settings = first.settings.model_copy(update={"discover": settings.discover})

    def start(self, on_start: OnStart = None) -> Supervisor:
        def start_learner(discovery: Discovery, restarts: int) -> Engine:
            setup = self.learner_for(discovery, restarts)
            engine = setup.start(on_start)
            if self.settings.algorithm == "planner":
                assert isinstance(setup, MarketSetup) and isinstance(engine, Economy)
                brief(engine, setup.blueprint, discovery)
            return engine

        return Supervisor(copy.copy(self.sketch), start_learner)

    def numberings(self, engine: Engine) -> list[Numbering]:
        assert isinstance(engine, Supervisor)
        return engine.numberings

    def learner_for(self, discovery: Discovery, restarts: int) -> Setup:
        changes = {"discover": False, "seed": (self.settings.seed + restarts) % 2**63}
        settings, is_flat = self.settings.model_copy(update=changes), len(discovery.levels) == 1
        if settings.algorithm == "hexq" and not is_flat:
            settings = settings.with_defaults(**DEFAULTS)
            create = partial(HexqLearner, discovery, settings, self.coarseness)
            return CentralSetup(settings, create)
        if settings.algorithm == "hexq":  # of the flat learners, R-max is the surest
            settings = Settings.of({"algorithm": "rmax", "seed": settings.seed})
        elif is_flat and settings.algorithm in MARKETS:
            settings = settings.model_copy(update={"agents": []})
        try:
            return self.setup_on(discovered_domain(discovery), settings)
        except DomainError as error:
            if is_flat:
                raise
            log.warning(
                "The discovered hierarchy cannot be run, so the run goes on flat: %s", error
            )
            discovery.flatten()
            return self.learner_for(discovery, restarts)

    def _vet(self, sketch: Discovery) -> None:
        if sketch.steps == self.settings.steps:
            spent = f"discovery needs more than {sketch.steps:,} steps"
            if self.settings.algorithm in MARKETS:
                raise EhqError(f"{spent}, and no market can open before it is done: raise --steps")
            log.warning("Nothing is learned, as %s.", spent)
        elif len(sketch.levels) == 1:
            log.warning("Discovery found no usable structure, so the run goes on flat.")


def discovered_domain(discovery: Discovery) -> Domain:
    """The domain, with the discovered hierarchy in place of its own."""
    domain = copy.copy(discovery.domain)
    # Set where the compiler's result is cached: the arrays are to hand, and compiling is slow.
    vars(domain)["hierarchy"] = hierarchy_of(layers_of(discovery), discovery.domain.hierarchy)
    return domain
