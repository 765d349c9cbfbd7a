"""A hierarchical policy as plain arrays: what every learner hands over to be measured or run."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from domains.arrays import Ints


class Strategy(NamedTuple):
    """A set of *controllers*, each of which carries out one job. Controller 0 runs the root.

    In state `s`, controller `c` reads line `first_line[c] + views[view[c], s]`. It picks the slot
    `choice[line]`, and if that slot is a call, controller `callee[line]` takes over. A learner
    whose choices depend on the caller has several controllers for one job.

    A slot that is negative or forbidden counts as the first one allowed, and a callee that is
    negative or does not run the job called counts as the first that does.
    """

    job: Ints  # (controllers,)
    view: Ints  # (controllers,)
    first_line: Ints  # (controllers,)
    views: Ints  # (views, states)
    choice: Ints  # (lines,)
    callee: Ints  # (lines,)


class Controllers(NamedTuple):
    """Some controllers that share a view. Their lines follow one another, as many for each."""

    jobs: ArrayLike
    view: int
    choice: Ints
    callee: Ints | None = None  # not needed where each job has one controller


def strategy_from(views: Ints, groups: Iterable[Controllers]) -> Strategy:
    """Controllers are numbered in the order given."""
    parts = []
    for jobs, view, choice, callee in groups:
        count, callee = np.size(jobs), np.full(choice.size, -1) if callee is None else callee
        parts.append((jobs, [view] * count, [choice.size // count] * count, choice, callee))
    job, seen, lines, choices, callees = (
        np.concatenate(column, axis=None, dtype=np.int32) for column in zip(*parts, strict=True)
    )
    return Strategy(job, seen, np.cumsum(lines) - lines, views, choices, callees)
