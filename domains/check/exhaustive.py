"""A survey of all that can happen, whatever is chosen."""

import dataclasses
from functools import cached_property

import numpy as np

from domains.arrays import Bools, Ints
from domains.check.survey import NO_STATES, TableSurvey, by_job, by_taker
from domains.exact.budget import Effort
from domains.exact.process import NONE, NOWHERE
from domains.exact.reach import exits_reached
from domains.exact.solve import best_choices, solve
from domains.exact.unfold import Unfolder, unfolder_for_optimum
from domains.hierarchy import Hierarchy
from domains.table import Table


class FullSurvey(TableSurvey):
    """`trapped` has, for each job, where it can neither return nor end the episode."""

    def __init__(self, hierarchy: Hierarchy, table: Table, effort: Effort) -> None:
        self.effort = effort
        unfolder = Unfolder(dataclasses.replace(hierarchy, discount=1.0), table, effort)
        has_rows = {job: unfolder.collapse(job, valued=False) for job in unfolder.callees_first}
        nodes, acts, lost = [], [], NO_STATES
        for piece in unfolder.pieces():
            chooses = ~hierarchy.done(piece.job, piece.state)
            nodes.append(np.stack([piece.job, piece.state])[:, chooses])
            own = piece.choices[piece.choices["taker"] != NONE]
            acts.append(np.stack([own["taker"], own["state"], own["action"]]))
            if piece.job[0] == 0:
                lost = np.unique(piece.state[(piece.job == 0) & (exits_reached(piece) == NOWHERE)])
        visited = by_job(hierarchy, *np.hstack(nodes))
        jobs, states, actions = np.hstack(acts)
        taken = by_taker(hierarchy, hierarchy.subtask_of[jobs], states, actions)
        super().__init__(hierarchy, table, visited, taken)
        self.trapped = [lost]
        for job, states in enumerate(visited[1:], 1):
            if has_rows[job] or not len(states):
                exits = unfolder.calls.at(job, states)["exit"]
            else:
                exits = exits_reached(unfolder.unfold(job, states))[: len(states)]
            self.trapped.append(states[exits == NOWHERE])

    @cached_property
    def best_slots(self) -> tuple[Ints, Ints, Bools]:
        parts, slots = [], self.hierarchy.conditions.child.shape[1]
        for piece in unfolder_for_optimum(self.hierarchy, self.table, self.effort).pieces():
            choices = piece.choices[best_choices(piece, solve(piece).values)]
            choices = choices[choices["slot"] != NONE]
            best = np.zeros((len(piece.state), slots), np.bool_)
            best[choices["node"], choices["slot"]] = True
            chooses = best.any(axis=1)
            parts.append((piece.job[chooses], piece.state[chooses], best[chooses]))
        job, state, best = map(np.concatenate, zip(*parts, strict=True))
        return job, state, best
