"""Examples, in words, of a variable changing or making a difference. Each is empty if none."""

import numpy as np

from domains.arrays import Floats, Ints
from domains.check.survey import Survey, family
from domains.check.witness import Witness, conditions, names, sensitive


def change_by(survey: Survey, takers: list[int], place: int, actions: Ints | None = None) -> str:
    """An example of these subtasks changing a variable."""
    hierarchy, table, space = survey.hierarchy, survey.table, survey.space
    changes = survey.taken[takers].any(axis=0) & survey.changes[place]
    if actions is not None:
        changes &= np.isin(np.arange(len(hierarchy.actions)), actions)
    for site in np.flatnonzero(changes)[:1]:
        state, action = divmod(site, len(hierarchy.actions))
        outcomes = table.next_state[table.first[site] : table.first[site + 1]]
        after = next(
            each
            for each in outcomes
            if each >= 0 and place in Witness(space, state, each).differences
        )
        return (
            f"{hierarchy.actions[action]} leads from ({space.describe(state)}) to "
            f"({space.describe(after)})"
        )
    return ""


def read_by_conditions(survey: Survey, subtasks: list[int], place: int) -> str:
    """An example of these subtasks' conditions depending on a variable."""
    hierarchy = survey.hierarchy
    readers = [subtask for subtask in subtasks if place in hierarchy.reads[subtask]]
    for job in np.flatnonzero(np.isin(hierarchy.subtask_of, readers))[::-1]:
        facts = conditions(hierarchy, job)
        if witness := sensitive(survey.space, place, survey.visited[job], facts):
            return f"the conditions of {hierarchy.job_name(job)} differ between {witness}"
    return ""


def matters(survey: Survey, place: int) -> str:
    """An example of a variable bearing on a condition, reward or ending, however indirectly."""
    space, everyone = survey.space, family(survey.hierarchy, 0)
    uses: dict[int, str] = {}
    facts = {
        "the reward of {}": survey.reward,
        "the chance that {} ends the episode": survey.ending,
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
        facts = {f"the effect of {{}} on {names(space, relevant)}": survey.effect(relevant)}
    return uses[place]


def _bears_on(survey: Survey, place: int, facts: dict[str, Floats]) -> str:
    """An example of a fact about some action depending on a variable."""
    taken = survey.taken.max(axis=0)
    for what, fact in facts.items():
        for action, label in enumerate(survey.hierarchy.actions):
            if witness := sensitive(survey.space, place, taken[:, action], fact[:, action]):
                return f"{what.format(label)} differs between {witness}"
    return ""
