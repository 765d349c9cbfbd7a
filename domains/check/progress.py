"""Places where a job cannot go on. They are errors only if a start state cannot avoid them."""

from collections.abc import Iterator, Sequence

import numpy as np

from domains.arrays import Ints
from domains.check.exhaustive import FullSurvey
from domains.check.findings import Finding, Severity
from domains.check.survey import Survey, family
from domains.diagrams import Diagrams, first_where
from domains.exact.optima import at_starts, hierarchical_values
from domains.hierarchy import FORBIDDEN, Hierarchy
from domains.table import Starts


def progress_findings(survey: FullSurvey) -> list[Finding]:
    hierarchy, table = survey.hierarchy, survey.table
    hazards = [*dead_ends(survey), *cannot_finish(survey)]
    if not hazards:
        return []
    values = hierarchical_values(hierarchy, table, effort=survey.effort)
    doomed = table.starts.states[np.isneginf(at_starts(table, values))]
    if not len(doomed):
        return hazards
    only_start = Starts(doomed[:1], np.ones(1))
    from_there = FullSurvey(hierarchy, table._replace(starts=only_start), survey.effort)
    causes = [*dead_ends(from_there)]
    if hierarchy.discount == 1:
        causes += cannot_finish(from_there)
    verdict = f"no policy is safe from the start state ({survey.space.describe(doomed[0])})"
    return [Finding(Severity.ERROR, each.rule, f"{verdict}: {each.message}") for each in causes]


def dead_ends(survey: Survey) -> Iterator[Finding]:
    """A job that is not done, but is allowed no child."""
    for _, job, state in _first_marked(survey.hierarchy, _stuck(survey)):
        yield Finding(Severity.WARNING, "dead_ends", f"{job} has no child allowed at ({state})")


def possible_dead_ends(hierarchy: Hierarchy) -> Iterator[Finding]:
    """Only the root's are likely: other jobs often have no choice where they are never called."""
    diagrams, (nodes, done, child, _) = Diagrams(hierarchy.space), hierarchy.conditions
    stuck = diagrams.either(diagrams.unpacked(nodes, done[0]), False, True)
    for root in child[0]:
        is_barred = diagrams.replaced(diagrams.unpacked(nodes, root), FORBIDDEN.__eq__)
        stuck = diagrams.either(is_barred, stuck, False)
    if stuck:
        state = hierarchy.space.describe(first_where(hierarchy.space, stuck))
        message = f"{hierarchy.job_name(0)} has no child allowed at ({state})"
        yield Finding(Severity.WARNING, "possible_dead_ends", f"{message}, if that can be reached")


def cannot_finish(survey: FullSurvey) -> Iterator[Finding]:
    """A job that goes on for ever. Callers that may only be waiting for it are not named."""
    hierarchy = survey.hierarchy
    trapped = {hierarchy.subtask_of[job] for job, own in enumerate(survey.trapped) if len(own)}
    pairs = zip(survey.trapped, _stuck(survey), strict=True)
    endless = [states[:0] if len(stuck) else states for states, stuck in pairs]
    for subtask, job, state in _first_marked(hierarchy, endless):
        if trapped.intersection(family(hierarchy, subtask)[1:]):
            continue
        if subtask > 0:
            yield Finding(Severity.WARNING, "cannot_finish", f"{job} cannot finish from ({state})")
        elif hierarchy.discount == 1:
            message = f"the episode cannot end from ({state}), and there is no discount"
            yield Finding(Severity.WARNING, "cannot_finish", message)


def _stuck(survey: Survey) -> list[Ints]:
    """For each job, where it has to choose and has no slot allowed."""
    return [
        states[(survey.hierarchy.child(job, states) == FORBIDDEN).all(axis=1)]
        for job, states in enumerate(survey.visited)
    ]


def _first_marked(hierarchy: Hierarchy, marked: Sequence[Ints]) -> Iterator[tuple[int, str, str]]:
    """For each subtask with any state marked for a job: its index, and the names of the first."""
    for subtask, node in enumerate(hierarchy.subtasks):
        for job in [job for job in node.jobs if len(marked[job])][:1]:
            yield subtask, hierarchy.job_name(job), hierarchy.space.describe(marked[job][0])
