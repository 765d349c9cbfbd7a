"""What can happen under a hierarchy, from the start states. The rules judge nothing else."""

import dataclasses
from functools import cached_property

import numpy as np

from domains.arrays import Bools, Floats, Ints
from domains.exact.process import NONE, NOWHERE
from domains.exact.reach import exits_reached
from domains.exact.solve import best_choices, solve
from domains.exact.unfold import Unfolder, unfolder_for_optimum
from domains.hierarchy import Hierarchy
from domains.space import View
from domains.table import ENDED, Table


class Survey:
    """Where each job goes and what it does there, with facts about the actions on demand.

    Attributes:
        visited: (jobs, states). Where each job may have to choose.
        trapped: (jobs, states). Where it then can neither return nor end the episode.
        taken: (subtasks, states, actions). What each takes itself, handed-up actions included.
    """

    def __init__(self, hierarchy: Hierarchy, table: Table) -> None:
        self.hierarchy, self.table, self.space = hierarchy, table, hierarchy.space
        unfolder = Unfolder(dataclasses.replace(hierarchy, discount=1.0), table)
        self.states = unfolder.states
        self.done = hierarchy.done(np.arange(hierarchy.jobs)[:, None], self.states)
        self._shape = (len(self.space), len(hierarchy.actions))
        self._site = np.repeat(np.arange(len(table.first) - 1), np.diff(table.first))
        self._goes_on = table.next_state != ENDED
        self._fingerprints: dict[View, Floats] = {}
        self.visited = np.zeros(self.done.shape, np.bool_)
        self.taken = np.zeros((len(hierarchy.subtasks), *self._shape), np.bool_)

        for job in unfolder.callees_first:
            unfolder.collapse(job, valued=False)
        self.trapped = unfolder.calls.exit == NOWHERE
        for piece in unfolder.pieces():
            self.visited[piece.job, piece.state] = True
            acts = piece.choices[piece.choices["taker"] != NONE]
            state, action = np.divmod(acts["site"], len(hierarchy.actions))
            self.taken[hierarchy.subtask_of[acts["taker"]], state, action] = True
            if piece.job[0] == 0:
                lost = (piece.job == 0) & (exits_reached(piece) == NOWHERE)
                self.trapped[0, piece.state[lost]] = True
        self.visited &= ~self.done
        self.trapped &= self.visited

    @cached_property
    def reached(self) -> Bools:
        """The states that an episode may pass through."""
        reached: Bools = self.visited.max(axis=0)
        happens = self.taken.max(axis=0).ravel()[self._site] & self._goes_on
        reached[self.table.next_state[happens]] = True
        return reached

    @cached_property
    def reward(self) -> Floats:
        """(states, actions). The expected reward, as a share of the largest."""
        return self._expected(self.table.reward / (np.abs(self.table.reward).max() or 1))

    @cached_property
    def ending(self) -> Floats:
        """(states, actions). The chance of END."""
        return self._expected(~self._goes_on)

    def effect(self, view: View) -> Floats:
        """(states, actions). A fingerprint of the distribution of the view's next values.

        It is the mean of a random number for each value, so unequal distributions give unequal
        fingerprints but for a coincidence.
        """
        if view not in self._fingerprints:
            seen = self.space.project(view, self.states)
            numbers = 1000 * np.random.default_rng(0).random(seen[-1] + 1)
            fingerprint = self._expected(numbers[seen[self.table.next_state]] * self._goes_on)
            self._fingerprints[view] = fingerprint
        return self._fingerprints[view]

    @cached_property
    def changes(self) -> Bools:
        """(variables, states, actions). Whether the action may change the variable there."""
        before, after = self._site // self._shape[1], self.table.next_state
        values = (self.space.project((place,), self.states) for place in self.space.whole)
        return np.stack(
            [self._expected((each[before] != each[after]) & self._goes_on) > 0 for each in values]
        )

    @cached_property
    def best_slots(self) -> tuple[Ints, Ints, Bools]:
        """For each call stack and state that can finish: the job, the state, and its best slots."""
        parts = []
        for piece in unfolder_for_optimum(self.hierarchy, self.table).pieces():
            choices = piece.choices[best_choices(piece, solve(piece).values)]
            choices = choices[choices["slot"] != NONE]
            best = np.zeros((len(piece.state), self.hierarchy.conditions.child.shape[1]), np.bool_)
            best[choices["node"], choices["slot"]] = True
            chooses = best.any(axis=1)
            parts.append((piece.job[chooses], piece.state[chooses], best[chooses]))
        job, state, best = map(np.concatenate, zip(*parts, strict=True))
        return job, state, best

    def _expected(self, of_outcome: Floats | Bools) -> Floats:
        totals = np.bincount(self._site, self.table.probability * of_outcome)
        return totals.reshape(self._shape).astype(np.float64, copy=False)


def family(hierarchy: Hierarchy, subtask: int) -> list[int]:
    """A subtask and all its descendants."""
    members = {subtask}
    for index, node in enumerate(hierarchy.subtasks):
        if index in members:
            members.update(node.callees)
    return sorted(members)
