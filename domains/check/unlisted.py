"""What can be checked of a simulator, whose transitions are not listed."""

from collections.abc import Iterator

from domains.check.evidence import view_findings
from domains.check.findings import Finding, Learner, Severity
from domains.check.progress import first_marked, no_choice
from domains.check.sample import play
from domains.hierarchy import Hierarchy
from domains.simulator import Simulator

FEWEST_CALLS, MOST_CALLS = 4_000, 30_000  # of a trial of the views
CALLS_PER_STEP = 4  # of the run that follows, so that a short run stays cheap


def possible_dead_ends(hierarchy: Hierarchy) -> Iterator[Finding]:
    """Only the root's are likely: other jobs often have no choice where they are never called."""
    for subtask, job, state in first_marked(hierarchy, no_choice(hierarchy)):
        if subtask == 0:
            message = f"{job} has no child allowed at ({state}), if that can be reached"
            yield Finding(Severity.WARNING, "possible_dead_ends", message)


def unverified_views(
    hierarchy: Hierarchy, simulator: Simulator, learner: Learner, steps: int | None
) -> Iterator[Finding]:
    """What a trial proves of the views, or else a warning that they are taken on trust."""
    variables = len(hierarchy.space.names)
    views = [(node.name, node.view) for node in hierarchy.subtasks]
    views += zip(hierarchy.actions, hierarchy.action_views, strict=True)
    partial = [name for name, view in views if len(view) < variables]
    if not partial:
        return
    calls = MOST_CALLS if steps is None else max(FEWEST_CALLS, CALLS_PER_STEP * steps)
    trial = play(hierarchy, simulator, min(calls, MOST_CALLS))
    faults = list(view_findings(hierarchy, trial, learner)) if len(trial.state) else []
    yield from faults
    if not faults:
        message = (
            f"a trial of {len(trial.state):,} steps found no fault in the variables given for "
            f"{', '.join(partial)}, but without step and start it cannot be proved that they are "
            f"safe for a {learner} learner"
        )
        yield Finding(Severity.WARNING, "unverified_views", message)
