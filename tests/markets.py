"""Run an economy in memory, with no folder."""

from typing import NamedTuple

import numpy as np

from domains.exact.value import appraise
from economy.runtime import LocalEconomy
from ehq_market import Settings
from ehq_market.running.market_setup import MarketSetup


def economy_for(domain, kind="planner", extensions=None, **settings):
    settings = Settings.of({"algorithm": kind, "worlds": 1, "runtime": "local"} | settings)
    setup = MarketSetup(domain, settings, extensions)
    economy = LocalEconomy(setup.blueprint)
    economy.inherit(setup.warm_starts)
    return economy


class Outcome(NamedTuple):
    economy: LocalEconomy
    steps: int
    calls: int
    transfers: np.ndarray
    episodes: np.ndarray
    reckonings: np.ndarray


def trade(economy, steps=None, each=lambda progress: None):
    """Trade up to a number of steps, or until settled."""
    entries = []
    while True:
        progress = economy.advance(steps or 2_000_000, steps is None)
        entries.append((*progress.entries, progress.reckonings))
        each(progress)
        if progress.steps >= (steps or 2_000_000) or (steps is None and progress.settled):
            transfers, episodes, _, reckonings = map(np.concatenate, zip(*entries, strict=True))
            return Outcome(economy, progress.steps, progress.calls, transfers, episodes, reckonings)


def value_of(economy, domain):
    """The exact value with exploration off; -inf for a policy that may not finish."""
    value, complete = appraise(domain.hierarchy, domain.table, economy.strategy())
    return value if complete else -np.inf


def learned(domain, kind="planner", steps=None, **rules):
    return value_of(trade(economy_for(domain, kind, **rules), steps).economy, domain)


def steps_to_reach(domain, target, steps, **rules):
    """The first milestone from which the value stays at the target or above."""
    economy, misses, checks = economy_for(domain, **rules), [0], []

    def check(progress):
        if progress.at_milestone:
            checks.append(progress.steps)
            if value_of(economy, domain) < target:
                misses.append(progress.steps)

    trade(economy, steps, check)
    return min((check for check in checks if check > misses[-1]), default=np.inf)
