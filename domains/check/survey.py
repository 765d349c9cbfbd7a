"""What happens in a domain under a hierarchy: where each job goes, and what it does there."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, Records
from domains.hierarchy import Hierarchy
from domains.sampling.sites import largest_reward, outcomes_of
from domains.space import StateSpace, View
from domains.table import ENDED, Table

NO_STATES = np.zeros(0, np.int64)


class Tries(NamedTuple):
    """One action in some states."""

    states: Ints
    outcomes: Records  # as `outcomes_of` gives them

    def expected(self, of_outcome: Floats | Bools) -> Floats:
        weighed = self.outcomes["probability"] * of_outcome
        return np.bincount(self.outcomes["case"], weighed, len(self.states)).astype(np.float64)


type Fact = Callable[[Tries], Floats]  # a number for each state


class Survey(ABC):
    """`visited` has, for each job, the ascending states in which it is known to choose."""

    def __init__(self, hierarchy: Hierarchy, visited: Sequence[Ints]) -> None:
        self.hierarchy, self.space, self.visited = hierarchy, hierarchy.space, visited
        self.first_change = cache(self._first_change)

    @abstractmethod
    def tries(self, subtask: int, action: int) -> Tries:
        """Where the subtask takes the action itself, or has it handed up."""

    @cached_property
    def reached(self) -> Ints:
        """The states that an episode may pass through."""
        pairs = np.ndindex(len(self.hierarchy.subtasks), len(self.hierarchy.actions))
        after = (self.tries(*pair).outcomes["next_state"] for pair in pairs)
        return np.setdiff1d(np.concatenate([*self.visited, *after]), ENDED)

    def _first_change(self, subtask: int, action: int, place: int) -> tuple[int, int] | None:
        """A state in which the action may change a variable, and the state that it leads to."""
        states, outcomes = self.tries(subtask, action)
        before, after = states[outcomes["case"]], outcomes["next_state"]
        differs = self.space.project((place,), before) != self.space.project((place,), after)
        found = np.flatnonzero(differs & (after != ENDED))
        return (int(before[found[0]]), int(after[found[0]])) if len(found) else None


class TableSurvey(Survey):
    """One that can ask what any action does anywhere. `taken` goes by subtask and action."""

    def __init__(
        self,
        hierarchy: Hierarchy,
        table: Table,
        visited: Sequence[Ints],
        taken: Mapping[tuple[int, int], Ints],
    ) -> None:
        super().__init__(hierarchy, visited)
        self.table, self.taken = table, taken
        self._tries = {key: self.tries_in(states, key[1]) for key, states in taken.items()}
        self._scale = largest_reward(table) or 1.0

    def tries(self, subtask: int, action: int) -> Tries:
        return self._tries.get((subtask, action)) or self.tries_in(NO_STATES, action)

    def tries_in(self, states: Ints, action: int) -> Tries:
        return Tries(states, outcomes_of(self.table, states, action))

    def reward(self, tries: Tries) -> Floats:
        """The expected one, as a share of the largest."""
        return tries.expected(tries.outcomes["reward"] / self._scale)

    def facts(self, known: View) -> dict[str, Fact]:
        """All that must follow from the variables that are known where an action is taken."""
        return {
            "reward": self.reward,
            "chance of ending the episode": ending,
            "effect": effect_on(self.space, known),
        }

    @property
    def best_slots(self) -> tuple[Ints, Ints, Bools]:
        """For each call stack and state where they are known: the job, the state, and those."""
        return NO_STATES, NO_STATES, np.zeros((0, 1), np.bool_)


def ending(tries: Tries) -> Floats:
    return tries.expected(tries.outcomes["next_state"] == ENDED)


def effect_on(space: StateSpace, view: View) -> Fact:
    """A fingerprint of the distribution of the view's next values.

    It is the mean of a random number for each value, so unequal distributions give unequal
    fingerprints but for a coincidence.
    """

    def effect(tries: Tries) -> Floats:
        after = tries.outcomes["next_state"]
        values, which = np.unique(space.project(view, after), return_inverse=True)
        numbers = 1000 * np.random.default_rng(0).random(len(values))
        return tries.expected(numbers[which] * (after != ENDED))

    return effect


def by_job(hierarchy: Hierarchy, jobs: Ints, states: Ints) -> list[Ints]:
    groups = _grouped(jobs, states)
    return [groups.get(job, NO_STATES) for job in range(hierarchy.jobs)]


def by_taker(
    hierarchy: Hierarchy, subtasks: Ints, states: Ints, actions: Ints
) -> dict[tuple[int, int], Ints]:
    groups = _grouped(subtasks * len(hierarchy.actions) + actions, states)
    return {divmod(key, len(hierarchy.actions)): own for key, own in groups.items()}


def _grouped(keys: Ints, states: Ints) -> dict[int, Ints]:
    """For each key, its distinct states in ascending order."""
    order = np.argsort(keys, kind="stable")
    distinct, firsts = np.unique(keys[order], return_index=True)
    parts = np.split(states[order], firsts[1:])
    return dict(zip(distinct.tolist(), map(np.unique, parts), strict=False))


def family(hierarchy: Hierarchy, subtask: int) -> list[int]:
    """A subtask and all its descendants."""
    members = {subtask}
    for index, node in enumerate(hierarchy.subtasks):
        if index in members:
            members.update(node.callees)
    return sorted(members)
