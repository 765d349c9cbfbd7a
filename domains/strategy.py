"""A hierarchical policy as plain arrays: what every learner hands over to be measured or run."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from domains.arrays import Bools, Ints, Records
from domains.effector_table import NO_CLAIM
from domains.space import ALL

NONE = -1
STUCK = -2  # in place of a slot: a dead end

NO_FORECAST = -2  # in place of a state
# Where there are effectors: what the root is told of a job, in one state of an effector. In the
# root's own row, `next_state` is that state's stand-in.
FORECAST = np.dtype(
    [
        ("next_state", np.int64),  # where its next move is likely to lead
        ("pace", np.float64),  # the chance that a tick brings a move
        ("reward", np.float64),  # expected of that tick
        ("value", np.float64),  # to the root, of tendering it here to one alone; or -inf
        ("claim", np.int32),
        ("callee", np.int32),  # the controller that would then take over
        ("slot", np.int16),  # of that tender
        ("done", np.bool_),
    ],
    align=True,
)


def no_forecasts(jobs: int, states: int) -> Records:
    forecasts = np.zeros((jobs, states), FORECAST)
    forecasts[["next_state", "value", "claim"]] = NO_FORECAST, -np.inf, NO_CLAIM
    forecasts["next_state"][:1] = np.arange(states)
    return forecasts


NO_FORECASTS = no_forecasts(0, 0)


class Strategy(NamedTuple):
    """A set of *controllers*, each of which carries out one job. Controller 0 runs the root.

    A controller has a *line* for each state of its view, or only for those that the view lists. It
    picks the slot that `choice` has for the line. If that slot is a call, the controller that
    `callee` has for the line takes over. A learner whose choices depend on the caller has several
    controllers for one job.

    With no line, or a slot that is NONE or forbidden, it picks the first one allowed. With no
    callee, or one that does not run the job called, the first that does takes over.
    """

    job: Ints  # (controllers,)
    view: Ints  # (controllers,)
    first_line: Ints  # (controllers,) in `choice`
    first_callee: Ints  # (controllers,) in `callee`, or NONE
    projections: Ints  # (views, runs, 3)
    spans: Ints  # (views, 2) where its list begins and stops in `listed`; ALL if it has no list
    listed: Ints  # indices of views, ascending in each list
    choice: Ints
    callee: Ints
    polls: Bools  # one flag: whether to choose afresh from the root at every step
    forecasts: Records = NO_FORECASTS  # (jobs, states)


COLUMN_TYPES: tuple[Any, ...] = (*[np.int64] * 7, np.int16, np.int32, np.bool_, FORECAST)


class Controllers(NamedTuple):
    """Some controllers that share a view. Their lines follow one another, as many for each."""

    jobs: ArrayLike
    view: int
    choice: Ints
    callee: Ints | None = None  # not needed where each job called has one controller


def strategy_from(
    projections: Ints, groups: Iterable[Controllers], listed: Mapping[int, Ints] | None = None
) -> Strategy:
    """Controllers are numbered in the order given. `listed` has the lists of some views."""
    groups, listed = list(groups), listed or {}
    counts = [np.size(group.jobs) for group in groups]
    lines = np.repeat([group.choice.size // np.size(group.jobs) for group in groups], counts)
    callees = lines * np.repeat([group.callee is not None for group in groups], counts)
    spans, stop = np.full((len(projections), 2), ALL), 0
    for view, states in listed.items():
        spans[view], stop = (stop, stop + len(states)), stop + len(states)
    return Strategy(
        job=_joined((group.jobs for group in groups), np.int64),
        view=np.repeat([group.view for group in groups], counts),
        first_line=np.cumsum(lines) - lines,
        first_callee=np.where(callees > 0, np.cumsum(callees) - callees, NONE),
        projections=projections,
        spans=spans,
        listed=_joined(listed.values(), np.int64),
        choice=_joined((group.choice for group in groups), np.int16),
        callee=_joined((group.callee for group in groups if group.callee is not None), np.int32),
        polls=np.zeros(1, np.bool_),
    )


def polled(strategy: Strategy) -> Strategy:
    """The same, but abandoning every subtask after one step."""
    return strategy._replace(polls=np.ones(1, np.bool_))


def _joined(parts: Iterable[ArrayLike], dtype: type[np.integer]) -> Ints:
    return np.concatenate([np.zeros(0, dtype), *parts], axis=None, dtype=dtype)
