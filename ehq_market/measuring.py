"""How good a policy is, and how good it could be. Only this code reads a domain's optimum."""

import dataclasses
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from domains.domain import Domain
from domains.errors import TooLarge
from domains.exact.optima import Optimum, hierarchical_optimum, recursive_optimum
from domains.exact.value import appraise
from domains.hierarchy import Hierarchy
from domains.policy import rollout_value
from domains.strategy import Strategy
from domains.table import Table
from economy.world.world import horizon

EXACT = 1e-9  # relative: rounding error
NEAR = 0.01  # relative: what counts as solved under chance
# Episodes and steps of roll-outs, for a check along the way and for the last one.
PASSING_EFFORT, FINAL_EFFORT = (200, 4_000), (20_000, 200_000)


class Measure(NamedTuple):
    value: float
    margin: float | None
    complete: bool
    solved: bool


class Yardstick:
    def __init__(self, domain: Domain, seed: int) -> None:
        self.domain, self.seed = domain, seed
        self._last: tuple[Strategy, Measure] | None = None

    @cached_property
    def optimum(self) -> float | None:
        return self._solve(hierarchical_optimum)

    @cached_property
    def recursive_optimum(self) -> float | None:
        return self._solve(recursive_optimum)

    def measure(self, hierarchy: Hierarchy, strategy: Strategy, final: bool) -> Measure:
        """Exactly if the domain lists its outcomes, else by seeded roll-outs."""
        table = self.domain.table
        if table is None:
            episodes, steps = FINAL_EFFORT if final else PASSING_EFFORT
            longest = min(horizon(dataclasses.replace(hierarchy, step_limit=None)), steps // 2)
            estimate = rollout_value(
                *(self.domain, strategy, episodes, self.seed),
                hierarchy=hierarchy,
                horizon=longest,
                max_steps=steps,
            )
            return Measure(*estimate, solved=False)
        if self._last is None or not all(map(np.array_equal, strategy, self._last[0], strict=True)):
            value, complete = appraise(hierarchy, table, strategy)
            self._last = strategy, Measure(value, None, complete, complete and self.solves(value))
        return self._last[1]

    def solves(self, value: float) -> bool:
        table, optimum = self.domain.table, self.optimum
        if table is None or optimum is None:
            return False
        rounding = EXACT * max(abs(optimum), float(np.abs(table.reward).max()))
        return value >= optimum - max(rounding, 0 if table.deterministic else NEAR * abs(optimum))

    def _solve(self, solver: Callable[[Hierarchy, Table], Optimum]) -> float | None:
        if self.domain.table is None:
            return None
        try:
            value = solver(self.domain.hierarchy, self.domain.table).value
        except TooLarge:
            return None
        return value if np.isfinite(value) else None
