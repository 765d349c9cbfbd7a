"""The rules on views, for a domain that can only be sampled.

That something can happen is proved by one step of a trial, so the rules that ask no more are those
of `views`. That chances or mean rewards differ takes a test, which errs about once in 10^9 times.
A rule that finds nothing has proved nothing.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from domains.arrays import Bools, Floats, Ints
from domains.check import views
from domains.check.examples import read_by_conditions
from domains.check.findings import Finding, Learner
from domains.check.sample import Trial
from domains.check.survey import Survey, Tries, family
from domains.check.witness import TOLERANCE, Witness, closest, names
from domains.hierarchy import Hierarchy
from domains.sampling.sites import OUTCOME
from domains.simulator import REFUSED
from domains.space import StateSpace, View
from domains.table import ENDED

SIGNIFICANCE = 1e-9
STANDARD_ERRORS = 4  # between two mean rewards, besides


class Evidence(Survey):
    """A survey of what a trial has seen."""

    def __init__(self, hierarchy: Hierarchy, trial: Trial, visited: Sequence[Ints]) -> None:
        super().__init__(hierarchy, visited)
        self.trial = trial

    def tries(self, subtask: int, action: int) -> Tries:
        steps = self.trial.where(subtask, action)
        outcomes = np.zeros(len(steps.state), OUTCOME)
        outcomes["case"], outcomes["probability"] = np.arange(len(outcomes)), 1
        outcomes["next_state"] = np.where(
            steps.next_state == REFUSED, steps.state, steps.next_state
        )
        outcomes["reward"] = steps.reward
        return Tries(steps.state, outcomes)

    def unpredictable_actions(self, subtask: int, view: View) -> Iterator[str]:
        for action, declared in enumerate(self.hierarchy.action_views):
            known = tuple(place for place in view if place in declared)
            steps = self.trial.where(subtask, action)
            for place in self.space.outside(known):
                for what, witness in _influences(self.space, steps, place, known, known):
                    yield views.unpredictable(self, subtask, view, action, what, witness)

    def unseen_changes(self, subtask: int, view: View) -> Iterator[str]:
        return views.changes_that_matter(
            self, subtask, view, lambda place: self._uses.get(place, "")
        )

    @cached_property
    def _uses(self) -> dict[int, str]:
        """For each variable that bears on a condition, reward or ending, an example."""
        everyone, places = family(self.hierarchy, 0), self.space.whole
        uses = {
            place: use for place in places if (use := read_by_conditions(self, everyone, place))
        }
        while found := {
            place: use
            for place in places
            if place not in uses and (use := self._use(place, tuple(sorted(uses))))
        }:
            uses |= found
        return uses

    def _use(self, place: int, relevant: View) -> str:
        for action, label in enumerate(self.hierarchy.actions):
            steps, declared = self.trial.where(None, action), self.hierarchy.action_views[action]
            alike = tuple(other for other in declared if other != place)
            watched = tuple(other for other in relevant if other in declared)
            if place in declared:
                for what, witness in _influences(self.space, steps, place, alike, watched):
                    on = f" on {names(self.space, watched)}" if what == "effect" else ""
                    return f"the {what} of {label}{on} differs between {witness}"
        return ""


def view_findings(survey: Evidence, learner: Learner) -> Iterator[Finding]:
    """One fault for each subtask that the trial shows to be unsafe, callees first."""
    rules: list[views.Rule[Evidence]] = [
        views.undeclared_changes,
        Evidence.unpredictable_actions,
        views.moving_conditions,
        views.unseen_conditions if learner == Learner.RECURSIVE else Evidence.unseen_changes,
    ]
    return views.broken_rules(survey, rules)


def _influences(
    space: StateSpace, steps: Trial, place: int, alike: View, watched: View
) -> Iterator[tuple[str, Witness]]:
    """What a variable makes a difference to, among tries of one action in states that are alike."""
    if not len(steps.state):
        return
    cell, value = (_ranks(space.project(each, steps.state)) for each in (alike, (place,)))
    after = np.where(steps.next_state < 0, REFUSED, space.project(watched, steps.next_state))
    mean = np.bincount(cell, steps.reward)[cell] / np.bincount(cell)[cell]
    outcomes = {
        "reward": steps.reward > mean + TOLERANCE * np.abs(steps.reward).max(),
        "chance of ending the episode": steps.next_state == ENDED,
        "effect": _ranks(after),
    }
    for what, outcome in outcomes.items():
        for row in _surprises(cell, value, outcome):
            these, those = (cell == cell[row]) & (value == value[row]), cell == cell[row]
            those &= ~these
            if what != "reward" or _means_differ(steps.reward[these], steps.reward[those]):
                ones = steps.state[these & (outcome == outcome[row])]
                others = steps.state[those & (outcome != outcome[row])]
                yield what, closest(space, np.full_like(others, ones[0]), others)
                break


def _ranks(numbers: Ints) -> Ints:
    """Small numbers in the same order, however large the space."""
    return np.unique(numbers, return_inverse=True)[1]


def _surprises(cell: Ints, value: Ints, outcome: Ints | Bools) -> Ints:
    """Rows whose outcome is commoner with their value than with the others in their cell, by
    Fisher's exact test; the clearest first."""
    from scipy.stats import hypergeom

    def count(*columns: Ints | Bools) -> Ints:
        """For each row, the number of rows that agree with it in these columns."""
        key = np.zeros(len(cell), np.int64)
        for column in columns:
            key = key * (int(column.max()) + 1) + column
        _, group, sizes = np.unique(key, return_inverse=True, return_counts=True)
        return sizes[group]

    margins = [count(cell, value, outcome), count(cell), count(cell, outcome), count(cell, value)]
    both, everything, with_outcome, with_value = margins
    candidates = np.flatnonzero(both * everything > with_outcome * with_value)
    rows = candidates[np.unique(np.stack(margins)[:, candidates], axis=1, return_index=True)[1]]
    chance = hypergeom.sf(both[rows] - 1, everything[rows], with_outcome[rows], with_value[rows])
    return rows[np.argsort(chance, kind="stable")[: np.count_nonzero(chance < SIGNIFICANCE)]]


def _means_differ(these: Floats, those: Floats) -> bool:
    """Only the mean of a reward has to be predictable, not its spread."""
    error = np.sqrt(these.var() / len(these) + those.var() / len(those))
    return bool(abs(these.mean() - those.mean()) > STANDARD_ERRORS * error)
