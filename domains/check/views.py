"""When a subtask may do without some of the variables (thesis 2.6, 4.8).

Each rule is given a subtask and a view, which need not be the one declared, and yields its faults.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from domains.check.examples import change_by, matters, read_by_conditions
from domains.check.findings import Finding, Learner, Severity
from domains.check.survey import Survey, TableSurvey, family
from domains.check.witness import Witness, closest, conditions, confused, names
from domains.space import View

type Rule[Surveyed: Survey] = Callable[[Surveyed, int, View], Iterator[str]]


def unpredictable_actions(survey: TableSurvey, subtask: int, view: View) -> Iterator[str]:
    """What an action does must follow from the variables that it declares and the subtask sees."""
    hierarchy, space = survey.hierarchy, survey.space
    for action, declared in enumerate(hierarchy.action_views):
        tries, known = (
            survey.tries(subtask, action),
            tuple(each for each in view if each in declared),
        )
        if not len(tries.states) or known == space.whole:
            continue
        for what, fact in survey.facts(known).items():
            if witness := confused(space, known, tries.states, fact(tries)):
                yield unpredictable(survey, subtask, view, action, what, witness)


def undeclared_changes(survey: Survey, subtask: int, view: View) -> Iterator[str]:
    """An action must declare each seen variable that it changes."""
    hierarchy = survey.hierarchy
    for place in view:
        silent = [place not in declared for declared in hierarchy.action_views]
        if any(silent) and (change := change_by(survey, [subtask], place, np.flatnonzero(silent))):
            yield (
                f"{hierarchy.subtasks[subtask].name} sees {survey.space.names[place]}, which an "
                f"action changes without declaring it: {change}"
            )


def moving_conditions(survey: Survey, subtask: int, view: View) -> Iterator[str]:
    """Conditions may read an unseen variable only if it stays the same until the job returns."""
    hierarchy = survey.hierarchy
    members = family(hierarchy, subtask)
    for place in sorted(set(hierarchy.reads[subtask]) - set(view)):
        change = change_by(survey, members, place)
        if change and (use := read_by_conditions(survey, members, place)):
            yield f"{blind(survey, subtask, place)}, but {change}, and {use}"


def unseen_conditions(survey: Survey, subtask: int, view: View) -> Iterator[str]:
    """With one table for a job, its conditions may not read an unseen variable at all."""
    hierarchy, space = survey.hierarchy, survey.space
    if set(hierarchy.reads[subtask]) <= set(view):
        return
    outside, reached = space.outside(view), survey.reached
    for job in hierarchy.subtasks[subtask].jobs:
        visited = survey.visited[job]
        is_near = np.isin(space.project(outside, reached), space.project(outside, visited))
        states = np.union1d(visited, reached[is_near & hierarchy.done(job, reached)])
        if witness := confused(space, view, states, conditions(hierarchy, job, states)):
            yield (
                f"{hierarchy.job_name(job)} does not see {names(space, witness.differences)}, but "
                f"its conditions differ between {witness}"
            )


def unseen_changes(survey: TableSurvey, subtask: int, view: View) -> Iterator[str]:
    return changes_that_matter(survey, subtask, view, partial(matters, survey))


def changes_that_matter(
    survey: Survey, subtask: int, view: View, use_of: Callable[[int], str]
) -> Iterator[str]:
    """No subsidy can price what a subtask does not see, so changing that must matter to no one."""
    if subtask == 0:
        return
    for place in survey.space.outside(view):
        change = change_by(survey, [subtask], place)
        if change and (use := use_of(place)):
            yield f"{blind(survey, subtask, place)}, but {change}, and {use}"


def context_dependent_choices(survey: TableSurvey, subtask: int, view: View) -> Iterator[str]:
    """With one table for a job, some child must be best in all the cases that look alike."""
    hierarchy, space = survey.hierarchy, survey.space
    node, (jobs, all_states, all_best) = hierarchy.subtasks[subtask], survey.best_slots
    for job in node.jobs:
        states, best = all_states[jobs == job], all_best[jobs == job]
        seen = np.unique(space.project(view, states), return_inverse=True)[1]
        always_best = [np.bincount(seen[~slot], minlength=len(seen)) == 0 for slot in best.T]
        for case in np.flatnonzero(~np.any(always_best, axis=0)[seen])[:1]:
            alike = np.flatnonzero(seen == seen[case])
            one = alike[best[alike].sum(axis=1).argmin()]
            slot = best[one].argmax()
            rivals = states[alike[~best[alike, slot]]]
            witness = closest(space, np.full_like(rivals, states[one]), rivals)
            cause = names(space, witness.differences) or "its caller"
            where = f"at only the first of {witness}"
            if not witness.differences:
                where = f"at ({space.describe(states[one])}) for only some of its callers"
            yield (
                f"the best choice of {hierarchy.job_name(job)} depends on {cause}, which it does "
                f"not see: {node.slots[slot]} is best {where}"
            )


_DYNAMICS = (undeclared_changes, unpredictable_actions, moving_conditions)
RULES: dict[Learner, tuple[Rule[TableSurvey], ...]] = {
    Learner.CONTEXTUAL: (*_DYNAMICS, unseen_changes),
    Learner.CONTEXT_FREE: (*_DYNAMICS, unseen_changes, context_dependent_choices),
    Learner.RECURSIVE: (*_DYNAMICS, unseen_conditions),
}


def first_fault(survey: TableSurvey, learner: Learner, subtask: int, view: View) -> Finding | None:
    return _first_broken(survey, RULES[learner], subtask, view)


def view_findings(survey: TableSurvey, learner: Learner) -> Iterator[Finding]:
    return broken_rules(survey, RULES[learner])


def broken_rules[Surveyed: Survey](
    survey: Surveyed, rules: Sequence[Rule[Surveyed]]
) -> Iterator[Finding]:
    """One fault for each unsafe subtask, callees first, since mending them may mend callers."""
    for subtask, node in reversed(list(enumerate(survey.hierarchy.subtasks))):
        if fault := _first_broken(survey, rules, subtask, node.view):
            yield fault


def _first_broken[Surveyed: Survey](
    survey: Surveyed, rules: Sequence[Rule[Surveyed]], subtask: int, view: View
) -> Finding | None:
    for rule in rules:
        for message in rule(survey, subtask, view):
            return Finding(Severity.ERROR, rule.__name__, message, unsafe_view=True)
    return None


def unpredictable(
    survey: Survey, subtask: int, view: View, action: int, what: str, witness: Witness
) -> str:
    name, label = survey.hierarchy.subtasks[subtask].name, survey.hierarchy.actions[action]
    unseen = tuple(place for place in witness.differences if place not in view)
    gap = f"{name} does not see" if unseen else f"{label} does not declare"
    return (
        f"{gap} {names(survey.space, unseen or witness.differences)}, but in {name} the {what} of "
        f"{label} differs between {witness}"
    )


def blind(survey: Survey, subtask: int, place: int) -> str:
    return f"{survey.hierarchy.subtasks[subtask].name} does not see {survey.space.names[place]}"
