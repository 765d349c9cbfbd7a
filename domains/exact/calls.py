"""What has been worked out about the calls of each job, whoever makes them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from domains.arrays import Ints, Record, Records, helper, kernel
from domains.exact.process import SEVERAL
from domains.lookup import UNLISTED, line_of
from domains.space import ALL, StateSpace, View

ANY = -2  # in place of a slot

CALL = np.dtype(
    [
        ("value", np.float64),  # if it is collapsed
        ("shift", np.int64),  # from the state in which it begins to that in which it returns
        ("exit", np.int32),  # as in a process; SEVERAL if it is not collapsed
        ("action", np.int16),  # that it hands up
        ("slot", np.int16),  # the only one that the job may pick there, or ANY
    ]
)


class Calls(NamedTuple):
    """A job has a row for each state of a view, or for those that it lists, as in a `Strategy`."""

    projections: Ints
    spans: Ints
    listed: Ints
    first_row: Ints
    rows: Records  # the first stands for every call of which nothing is known


@helper
def call_at(calls: Calls, job: int, state: int) -> Record:
    line = line_of(calls.projections, calls.spans, calls.listed, job, state)
    return calls.rows[0 if line == UNLISTED else calls.first_row[job] + line]


def blank_rows(count: int) -> Records:
    rows = np.zeros(count, CALL)
    rows["exit"], rows["slot"] = SEVERAL, ANY
    return rows


class CallTable:
    def __init__(self, space: StateSpace, jobs: int) -> None:
        self.space, self.used = space, 1
        projections = np.zeros((jobs, len(space.sizes), 3), np.int64)
        spans, first_row = np.zeros((jobs, 2), np.int64), np.zeros(jobs, np.int64)
        self.calls = Calls(projections, spans, np.zeros(0, np.int64), first_row, blank_rows(1))

    def add(self, job: int, view: View, states: Ints, rows: Records) -> None:
        """Give a job these rows for ascending states of a view."""
        calls, stop = self.calls, self.used + len(rows)
        (runs,) = self.space.projections([self.space.weights(view)])
        calls.projections[job, : len(runs)], calls.first_row[job] = runs, self.used
        calls.spans[job] = ALL
        if len(states) < self.space.size(view):
            calls.spans[job] = len(calls.listed), len(calls.listed) + len(states)
            calls = calls._replace(listed=np.append(calls.listed, self.space.project(view, states)))
        if stop > len(calls.rows):
            calls = calls._replace(rows=np.append(calls.rows, np.empty(stop, CALL)))
        calls.rows[self.used : stop] = rows
        self.calls, self.used = calls, stop

    def expand_all(self) -> None:
        """Let no call be collapsed, so that each of its steps is seen."""
        self.calls.rows["exit"] = SEVERAL

    def at(self, jobs: ArrayLike, states: Ints) -> Records:
        rows = np.empty(len(states), CALL)
        _gather(self.calls, np.array(np.broadcast_to(jobs, len(states)), np.int64), states, rows)
        return rows


@kernel
def _gather(calls: Calls, jobs: Ints, states: Ints, rows: Records) -> None:
    for case in range(len(states)):
        rows[case] = call_at(calls, jobs[case], states[case])
