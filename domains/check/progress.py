"""Places where a job cannot go on. They are errors only if a start state cannot avoid them."""

from collections.abc import Iterator

import numpy as np

from domains.arrays import Bools
from domains.check.findings import Finding, Severity
from domains.check.survey import Survey, family
from domains.exact.optima import hierarchical_values
from domains.hierarchy import FORBIDDEN, Hierarchy
from domains.table import Starts


def progress_findings(survey: Survey) -> list[Finding]:
    hierarchy, table = survey.hierarchy, survey.table
    hazards = [*dead_ends(survey), *cannot_finish(survey)]
    if not hazards:
        return []
    starts = table.starts.states
    doomed = starts[np.isneginf(hierarchical_values(hierarchy, table)[starts])]
    if not len(doomed):
        return hazards
    from_there = Survey(hierarchy, table._replace(starts=Starts(doomed[:1], np.ones(1))))
    causes = [*dead_ends(from_there)]
    if hierarchy.discount == 1:
        causes += cannot_finish(from_there)
    verdict = f"no policy is safe from the start state ({survey.space.describe(doomed[0])})"
    return [Finding(Severity.ERROR, each.rule, f"{verdict}: {each.message}") for each in causes]


def dead_ends(survey: Survey) -> Iterator[Finding]:
    """A job that is not done, but is allowed no child."""
    stuck = survey.visited & no_choice(survey.hierarchy)
    for _, job, state in first_marked(survey.hierarchy, stuck):
        yield Finding(Severity.WARNING, "dead_ends", f"{job} has no child allowed at ({state})")


def cannot_finish(survey: Survey) -> Iterator[Finding]:
    """A job that goes on for ever. Callers that may only be waiting for it are not named."""
    hierarchy = survey.hierarchy
    trapped = set(hierarchy.subtask_of[survey.trapped.any(axis=1)])
    stuck = (survey.visited & no_choice(hierarchy)).max(axis=1, keepdims=True)
    for subtask, job, state in first_marked(hierarchy, survey.trapped & ~stuck):
        if trapped.intersection(family(hierarchy, subtask)[1:]):
            continue
        if subtask > 0:
            yield Finding(Severity.WARNING, "cannot_finish", f"{job} cannot finish from ({state})")
        elif hierarchy.discount == 1:
            message = f"the episode cannot end from ({state}), and there is no discount"
            yield Finding(Severity.WARNING, "cannot_finish", message)


def no_choice(hierarchy: Hierarchy) -> Bools:
    """(jobs, states). Where a job is not done and has no slot allowed."""
    cases = np.arange(hierarchy.jobs)[:, None], np.arange(len(hierarchy.space))
    stuck: Bools = ~hierarchy.done(*cases) & (hierarchy.child(*cases) == FORBIDDEN).all(axis=2)
    return stuck


def first_marked(hierarchy: Hierarchy, marked: Bools) -> Iterator[tuple[int, str, str]]:
    """For each subtask with any (job, state) marked: its index, and the names of the first."""
    for subtask, node in enumerate(hierarchy.subtasks):
        for offset, state in np.argwhere(marked[node.jobs])[:1]:
            job = hierarchy.job_name(node.first_job + offset)
            yield subtask, job, hierarchy.space.describe(state)
