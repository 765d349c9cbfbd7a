"""Which code carries out each algorithm. Each is imported only when it is asked for."""

from domains.domain import Domain
from domains.effectors.joint import joint_task
from domains.errors import EhqError
from economy.protocol.extensions import Extensions
from ehq_market.config.settings import FOR_MACHINES, MARKETS, OPEN_ECONOMY, Settings
from ehq_market.running.engines import Setup


def setup_for(
    domain: Domain,
    settings: Settings,
    extensions: Extensions | None = None,
    *,
    is_under_way: bool = False,
) -> Setup:
    """A run that `is_under_way` will be restored, so it needs no agents from an earlier one."""
    if ignored := settings.ignored:
        raise EhqError(f"{ignored[0]} has no effect on {settings.algorithm}: leave it out")
    if extensions is not None and (settings.discover or settings.algorithm not in MARKETS):
        raise EhqError("extensions need a market on the domain's own hierarchy")
    named = {*OPEN_ECONOMY, "indirect_subsidies"} & {*settings.model_dump(exclude_defaults=True)}
    if settings.discover and named:
        raise EhqError(f"{min(named)} needs a market on the domain's own hierarchy")
    if settings.discover or settings.algorithm not in MARKETS:
        domain = joint_task(domain)
    if settings.discover or settings.algorithm == "hexq":
        from ehq_market.running.discovered.setup import DiscoveredSetup

        return DiscoveredSetup(domain, settings, setup_for)
    if settings.algorithm in MARKETS:
        from ehq_market.running.market_setup import MarketSetup

        return MarketSetup(domain, settings, extensions, is_under_way)
    from ehq_market.running.central import CentralSetup

    if settings.algorithm in FOR_MACHINES:
        from ehq_market.learners.machines.learner import C_EPSILON, MachineLearner, task_of

        settings = settings.with_defaults(cooling="visits", c_epsilon=C_EPSILON)
        task = task_of(domain.hierarchy, settings)
        return CentralSetup(settings, lambda: MachineLearner(task, domain, settings))
    from ehq_market.learners.baselines.learner import BaselineLearner
    from ehq_market.learners.baselines.methods import Baseline

    baseline = Baseline(domain.hierarchy, settings)
    return CentralSetup(baseline.settings, lambda: BaselineLearner(baseline, domain))
