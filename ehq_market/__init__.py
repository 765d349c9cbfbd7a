"""Hierarchical reinforcement learning as a decentralized market.

The public names are imported on first use, so that `ehq --help` answers at once.
"""

import importlib
import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from domains.domain import Domain, Grid
    from domains.effector_definition import Effectors
    from domains.errors import DomainError, EhqError
    from domains.gym.adapter import from_gymnasium
    from domains.gym.view import to_gymnasium
    from domains.machines.machine import RewardMachine
    from domains.minigrid.adapter import from_minigrid
    from domains.plain.adapter import from_arrays
    from domains.simulator import Sampler
    from domains.subtask import Child, Subtask
    from domains.table import END
    from economy.protocol.extensions import Extensions
    from economy.protocol.trader import Auction, Experience, Trader
    from ehq_market.api import resume, run
    from ehq_market.config.loading import builtin, find_domain
    from ehq_market.config.settings import Cohort, Settings
    from ehq_market.manual import ManualMarket
    from ehq_market.results import Run, load
    from ehq_market.running.anytime import anytime_policy
    from ehq_market.running.solution import ExactSolution, solve
    from ehq_market.running.watcher import Watcher

__all__ = [
    "END",
    "Auction",
    "Child",
    "Cohort",
    "Domain",
    "DomainError",
    "Effectors",
    "EhqError",
    "ExactSolution",
    "Experience",
    "Extensions",
    "Grid",
    "ManualMarket",
    "RewardMachine",
    "Run",
    "Sampler",
    "Settings",
    "Subtask",
    "Trader",
    "Watcher",
    "anytime_policy",
    "builtin",
    "find_domain",
    "from_arrays",
    "from_gymnasium",
    "from_minigrid",
    "load",
    "resume",
    "run",
    "solve",
    "to_gymnasium",
]

_HOMES = {
    "domains.domain": ("Domain", "Grid"),
    "domains.effector_definition": ("Effectors",),
    "domains.errors": ("DomainError", "EhqError"),
    "domains.gym.adapter": ("from_gymnasium",),
    "domains.gym.view": ("to_gymnasium",),
    "domains.minigrid.adapter": ("from_minigrid",),
    "domains.plain.adapter": ("from_arrays",),
    "domains.machines.machine": ("RewardMachine",),
    "domains.simulator": ("Sampler",),
    "domains.subtask": ("Child", "Subtask"),
    "domains.table": ("END",),
    "economy.protocol.trader": ("Auction", "Experience", "Trader"),
    "economy.protocol.extensions": ("Extensions",),
    "ehq_market.api": ("resume", "run"),
    "ehq_market.config.loading": ("builtin", "find_domain"),
    "ehq_market.running.anytime": ("anytime_policy",),
    "ehq_market.manual": ("ManualMarket",),
    "ehq_market.results": ("Run", "load"),
    "ehq_market.config.settings": ("Cohort", "Settings"),
    "ehq_market.running.solution": ("ExactSolution", "solve"),
    "ehq_market.running.watcher": ("Watcher",),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


def _require_own_packages() -> None:
    """The names of our other packages are common ones, which a user's file can hide."""
    for package in ("actors", "domains", "economy"):
        found = importlib.util.find_spec(package)
        ours = Path(__file__).parents[1] / package / "__init__.py"
        if found and found.origin and Path(found.origin).resolve() != ours.resolve():
            raise ImportError(f"{found.origin} hides ehq-market's package {package!r}: rename it")


_require_own_packages()
