"""A domain's exact optima, and its optimal policy and values by state."""

import math
from contextlib import suppress
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from domains.domain import Domain
from domains.effectors.joint import joint_task
from domains.errors import EhqError, TooLarge
from domains.exact.budget import effort_when_asked
from domains.exact.by_state import by_state
from domains.exact.decomposition import decompose
from domains.exact.optima import flat_optimum, hierarchical_optimum, recursive_optimum
from ehq_market.config.loading import find_domain
from ehq_market.ledger.frame import Frame
from ehq_market.ledger.names import variables_of
from ehq_market.ledger.text import Rows, distinct, write_rows
from ehq_market.running.optima import Optima

Method = Literal["joint", "decomposition"]
COLUMNS = ("value", "action", "best")


def solve(domain: Domain | str, *, method: Method = "joint") -> ExactSolution:
    """Solve a domain that lists its outcomes. It may be named as the command takes it."""
    if method not in get_args(Method):
        raise EhqError(f"method is {' or '.join(get_args(Method))}, not {method!r}")
    if not isinstance(domain, Domain | str):
        raise EhqError(f"solve takes a Domain or its name, not a {type(domain).__name__}")
    task = find_domain(domain) if isinstance(domain, str) else domain
    return ExactSolution(joint_task(task), method)


class ExactSolution:
    """What `solve` finds. The optima are expected returns over the start distribution.

    Attributes:
        flat: None if it alone is too large to solve, as without the hierarchy more is reached.
        recursive: None if that policy never finishes.
        rounds: The value after each round of a decomposition.
    """

    def __init__(self, domain: Domain, method: Method) -> None:
        table, hierarchy, limit = Optima(domain).table, domain.hierarchy, domain.time_limit
        if table is None:
            raise EhqError(f"{domain.name} can only be sampled, so it cannot be solved exactly")
        effort = effort_when_asked(hierarchy)
        self._hierarchy, self._task = hierarchy, (table, limit, effort)
        self._frames: dict[bool, Frame] = {}
        self.rounds = [] if method == "joint" else decompose(hierarchy, table, effort).rounds
        if self.rounds and limit is None:  # the rounds look past a time limit
            self.hierarchical = self.rounds[-1]
        else:
            self.hierarchical = hierarchical_optimum(hierarchy, *self._task).value
        recursive = self.hierarchical
        if hierarchy.jobs > 1:
            recursive = recursive_optimum(hierarchy, *self._task).value
        self.recursive = recursive if math.isfinite(recursive) else None
        self.flat: float | None = None
        with suppress(TooLarge):
            self.flat = flat_optimum(hierarchy, *self._task).value

    def __repr__(self) -> str:
        optima = f"flat={self.flat}, hierarchical={self.hierarchical}, recursive={self.recursive}"
        return f"ExactSolution({optima})"

    def by_state(self, *, root: bool = False) -> Frame:
        """A row for each state: its variables, `value`, an optimal `action`, and all the `best`.

        Under a hierarchy a choice depends on the call stack too, so this is the flat optimum. But
        where there are no subtasks, the root's conditions say which actions are available.

        Args:
            root: Give instead the root's values and choices in the hierarchical optimum.
        """
        is_flat = self._hierarchy.jobs > 1 and not root
        if is_flat and self.flat is None:
            raise TooLarge(
                "the flat optimum is too large to solve, so there is no policy by state; ask for "
                "the root's choices, with --root or root=True"
            )
        if is_flat not in self._frames:
            hierarchy = self._hierarchy if root else self._hierarchy.over_actions()
            states, values, slots, best = by_state(hierarchy, *self._task)
            names = hierarchy.subtasks[0].slots
            ties = np.fromiter((tuple(compress(names, row.tolist())) for row in best), object)
            variables = list(variables_of(hierarchy.space, hierarchy.space.whole, states).values())
            columns = [values + 0.0, np.array([*names, None], object)[slots], ties]  # no -0.0
            headings = distinct([*COLUMNS, *hierarchy.space.names])[len(COLUMNS) :]
            self._frames[is_flat] = Frame(
                zip([*headings, *COLUMNS], variables + columns, strict=True)
            )
        return Frame({name: column.copy() for name, column in self._frames[is_flat].items()})

    def save(self, path: str | PathLike[str], *, root: bool = False) -> None:
        """Write `by_state` as CSV."""
        write_rows(Path(path), *as_text(self.by_state(root=root)))


def as_text(frame: Frame) -> Rows:
    """The rows of `by_state`, with the best actions in one cell."""
    rows = zip(*(column.tolist() for column in frame.values()), strict=True)
    return Rows(list(frame), ((*row, " | ".join(best)) for *row, best in rows))
