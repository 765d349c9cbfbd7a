"""What a domain's author could gain: smaller views, or a hierarchy that forbids less."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

from domains.check.exhaustive import FullSurvey
from domains.check.findings import Finding, Learner, Severity
from domains.check.views import first_fault
from domains.check.witness import names
from domains.errors import DomainError
from domains.exact.optima import flat_optimum, hierarchical_optimum
from domains.space import View


def smallest_views(survey: FullSurvey, learner: Learner) -> Iterator[Finding]:
    """For each subtask whose view should change, a safe one that has no variable to spare."""
    hierarchy, space = survey.hierarchy, survey.space
    smallest: dict[int, View] = {}
    for subtask, node in reversed(list(enumerate(hierarchy.subtasks))):
        fault_of = partial(first_fault, survey, learner, subtask)
        forced = {place for callee in node.callees for place in smallest[callee]}
        forced.update(hierarchy.reads[0] if subtask == 0 else ())
        candidates = (tuple(sorted({*node.view, *forced})), space.whole)
        safe = next((view for view in candidates if not fault_of(view)), None)
        smallest[subtask] = view = node.view if safe is None else _pruned(safe, forced, fault_of)
        if safe is None:
            message = f"no view of {node.name} is safe, not even the whole state"
        elif view != node.view:
            message = (
                f"the smallest safe view of {node.name} is [{names(space, view)}]; it sees "
                f"[{names(space, node.view)}]"
            )
        else:
            continue
        yield Finding(Severity.NOTE, "smallest_views", message)


def _pruned(view: View, forced: set[int], fault_of: Callable[[View], Finding | None]) -> View:
    """Drop variables while that is safe. Two that drive each other can only go together."""
    spare = [place for place in reversed(view) if place not in forced]
    for dropped in (*combinations(spare, 1), *combinations(spare, 2), spare):
        smaller = tuple(place for place in view if place not in dropped)
        if dropped and not fault_of(smaller):
            return _pruned(smaller, forced, fault_of)
    return view


def hierarchy_cost(survey: FullSurvey) -> Finding:
    """The gap between the best policy that obeys the hierarchy and the best of all."""
    task = survey.hierarchy, survey.table
    within = hierarchical_optimum(*task, effort=survey.effort).value
    try:
        flat = flat_optimum(*task, effort=survey.effort).value
    except DomainError as error:
        message = f"the optimum is {within:g}, but without the hierarchy {error}"
    else:
        if math.isclose(flat, within, rel_tol=1e-9, abs_tol=1e-9):
            message = f"the hierarchy costs nothing: its optimum is the flat one, {flat:g}"
        else:
            message = (
                f"the hierarchy costs {flat - within:g}: its optimum is {within:g}, and the flat "
                f"one is {flat:g}"
            )
    return Finding(Severity.NOTE, "hierarchy_cost", message)
