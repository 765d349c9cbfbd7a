"""Examples, in words, of a variable changing or making a difference. Each is empty if none."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from domains.arrays import Ints
from domains.check.survey import NO_STATES, Fact, Survey, TableSurvey, effect_on, ending, family
from domains.check.witness import Witness, conditions, names, sensitive

MOST_CALLS = 10_000  # of `step`, to find whether one variable bears on one action


def change_by(
    survey: Survey, takers: list[int], place: int, actions: Iterable[int] | None = None
) -> str:
    """An example of these subtasks changing a variable."""
    labels, space = survey.hierarchy.actions, survey.space
    changes = [
        (change[0], action, change[1])
        for action in (range(len(labels)) if actions is None else actions)
        for taker in takers
        if (change := survey.first_change(taker, action, place))
    ]
    if not changes:
        return ""
    state, action, after = min(changes)
    return f"{labels[action]} leads from ({space.describe(state)}) to ({space.describe(after)})"


def read_by_conditions(survey: Survey, subtasks: list[int], place: int) -> str:
    """An example of these subtasks' conditions depending on a variable."""
    hierarchy = survey.hierarchy
    readers = [subtask for subtask in subtasks if place in hierarchy.reads[subtask]]
    for job in np.flatnonzero(np.isin(hierarchy.subtask_of, readers))[::-1]:
        facts = partial(conditions, hierarchy, job)
        if witness := sensitive(survey.space, place, survey.visited[job], facts):
            return f"the conditions of {hierarchy.job_name(job)} differ between {witness}"
    return ""


def matters(survey: TableSurvey, place: int) -> str:
    """An example of a variable bearing on a condition, reward or ending, however indirectly."""
    space, everyone = survey.space, family(survey.hierarchy, 0)
    uses: dict[int, str] = {}
    facts: dict[str, Fact] = {
        "the reward of {}": survey.reward,
        "the chance that {} ends the episode": ending,
    }
    while place not in uses:
        found = {
            other: _bears_on(survey, other, facts)
            or ("" if uses else read_by_conditions(survey, everyone, other))
            for other in space.whole
            if other not in uses
        }
        if not any(found.values()):
            return ""
        uses |= {other: use for other, use in found.items() if use}
        relevant = tuple(sorted(uses))
        facts = {f"the effect of {{}} on {names(space, relevant)}": effect_on(space, relevant)}
    return uses[place]


def influence(
    survey: TableSurvey, place: int, states: Ints, action: int, fact: Fact
) -> Witness | None:
    """One of the states, in which a fact about the action depends on a variable."""
    most = None if survey.table.is_listed else MOST_CALLS
    return sensitive(
        survey.space, place, states, lambda near: fact(survey.tries_in(near, action)), most
    )


def _bears_on(survey: TableSurvey, place: int, facts: dict[str, Fact]) -> str:
    """An example of a fact about some action depending on a variable."""
    for what, fact in facts.items():
        for action, label in enumerate(survey.hierarchy.actions):
            taken = [states for (_, own), states in survey.taken.items() if own == action]
            if witness := influence(survey, place, np.hstack([NO_STATES, *taken]), action, fact):
                return f"{what.format(label)} differs between {witness}"
    return ""
