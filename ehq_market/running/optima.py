"""How good a domain's policies could be. Only measuring and stopping read this, never a learner."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import numpy as np

from domains.control import dead_end_reward
from domains.domain import Domain
from domains.effectors.joint import joint_task
from domains.errors import TooLarge
from domains.exact.limits import out_of_reach, without_gains_out_of_reach
from domains.exact.optima import Optimum, hierarchical_optimum, recursive_optimum
from domains.exact.value import random_value
from domains.hierarchy import Hierarchy
from domains.sampling.sites import largest_reward
from domains.table import Table

Solver = Callable[[Hierarchy, Table, int | None], Optimum]

UNDER_CHANCE = 0.01  # the default tolerance
# Rounding error, as shares of the optimum and of the largest reward.
ROUNDING = 1e-9, 1e-12


class Optima:
    """Each is None if the domain does not list its outcomes, or is too large to solve. With
    effectors, they are those of the joint task."""

    def __init__(self, domain: Domain) -> None:
        self.domain, self.is_joint = domain, domain.effectors is not None
        with suppress(TooLarge):
            self.domain = joint_task(domain)

    @cached_property
    def table(self) -> Table | None:
        """The transitions that values are computed from."""
        domain = self.domain
        if domain.effectors is not None:
            return None
        if domain.table is None or not domain.table.is_listed or domain.time_limit is not None:
            return domain.table
        return without_gains_out_of_reach(domain.hierarchy, domain.table)

    @cached_property
    def largest_reward(self) -> float:
        assert self.table is not None
        return largest_reward(self.table)

    @cached_property
    def hierarchical(self) -> float | None:
        domain = self.domain
        if domain.step_limit and self.table is not None and not self.table.is_listed:
            return None  # it might count a gain that no episode can reach
        if domain.time_limit is not None:  # learners look past it, so that task must be sound too
            _solved(hierarchical_optimum, domain.hierarchy, self.table)
        return _solved(hierarchical_optimum, domain.hierarchy, self.table, domain.time_limit)

    @cached_property
    def recursive(self) -> float | None:
        if self.hierarchical is None or self.is_joint:
            return None
        return _solved(recursive_optimum, self.domain.hierarchy, self.table, self.domain.time_limit)

    @cached_property
    def within_limit(self) -> float | None:
        """The most that an episode can earn before it is cut short."""
        hierarchy = self.domain.hierarchy
        if hierarchy.step_limit == self.domain.time_limit or self.hierarchical is None:
            return self.hierarchical
        return _solved(hierarchical_optimum, hierarchy, self.table, hierarchy.step_limit)

    def learnable(self, solver: Solver, hierarchy: Hierarchy) -> float | None:
        """The optimum for a learner, which sees no clock and knows nothing past the step limit."""
        table, own = self.table, self.domain.hierarchy
        if table is None or self.hierarchical is None:
            return None
        if own.step_limit is None and hierarchy is own:
            return self.recursive if solver is recursive_optimum else self.hierarchical
        if own.step_limit is None:
            return _solved(solver, hierarchy, table)
        worst = dead_end_reward(self.largest_reward)
        rewards = np.where(out_of_reach(own, table), worst, table.reward)
        return _solved(solver, hierarchy, table._replace(reward=rewards))

    @property
    def default_tolerance(self) -> float:
        self.hierarchical  # noqa: B018 - a table that is not listed holds only what was asked of it
        return 0.0 if self.table is not None and self.table.deterministic else UNDER_CHANCE

    def threshold(self, optimum: float, tolerance: float) -> float:
        """The lowest value that counts as having reached an optimum."""
        rounding = float(np.dot(ROUNDING, [abs(optimum), self.largest_reward]))
        return optimum - max(rounding, tolerance and tolerance * abs(optimum - self._baseline))

    @cached_property
    def _baseline(self) -> float:
        """Under a discount, a constant added to all rewards moves every value alike, and so must
        not move the tolerance."""
        domain, table = self.domain, self.table
        if domain.discount == 1 or table is None:
            return 0.0
        try:
            return random_value(domain.hierarchy, table, domain.time_limit)
        except TooLarge:
            return 0.0


def _solved(
    solver: Solver, hierarchy: Hierarchy, table: Table | None, within: int | None = None
) -> float | None:
    if table is None:
        return None
    try:
        value = solver(hierarchy, table, within).value
    except TooLarge:
        return None
    return value if np.isfinite(value) else None
