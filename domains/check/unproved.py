"""What can be checked where not everything that can happen is known: of a simulator, and of a task
that is too large to go through."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from domains.arrays import Ints
from domains.check import evidence, views
from domains.check.examples import influence
from domains.check.findings import Finding, Learner, Severity
from domains.check.sample import play
from domains.check.survey import TableSurvey, by_taker
from domains.errors import DomainError
from domains.hierarchy import FORBIDDEN, Hierarchy
from domains.memo import variables_used
from domains.sampling.environments import TableSimulator
from domains.simulator import Simulator
from domains.table import Table

FEWEST_CALLS, MOST_CALLS = 4_000, 30_000  # of a trial of the views
CALLS_PER_STEP = 4  # of the run that follows, so that a short run stays cheap
RANDOM_STATES = 128  # for each subtask


def unverified_views(
    hierarchy: Hierarchy, simulator: Simulator, learner: Learner, steps: int | None
) -> Iterator[Finding]:
    """What a trial proves of the views, or else a warning that they are taken on trust."""
    if not (partial := _partial_views(hierarchy)):
        return
    calls = MOST_CALLS if steps is None else max(FEWEST_CALLS, CALLS_PER_STEP * steps)
    trial, visited = play(hierarchy, simulator, min(calls, MOST_CALLS))
    survey = evidence.Evidence(hierarchy, trial, visited)
    faults = list(evidence.view_findings(survey, learner)) if len(trial.state) else []
    yield from faults
    if not faults:
        message = (
            f"a trial of {len(trial.state):,} steps found no fault in the variables given for "
            f"{partial}, but without step and start it cannot be proved that they are "
            f"safe for a {learner} learner"
        )
        yield Finding(Severity.WARNING, "unverified_views", message)


def sampled_survey(hierarchy: Hierarchy, table: Table, *, thorough: bool = False) -> TableSurvey:
    """Of where some random play goes."""
    trial, visited = play(
        hierarchy, TableSimulator(table), MOST_CALLS if thorough else FEWEST_CALLS
    )
    taken = by_taker(hierarchy, trial.subtask, trial.state, trial.action)
    return TableSurvey(hierarchy, table, visited, taken)


def sampled_views(survey: TableSurvey, learner: Learner) -> Iterator[Finding]:
    """What the sample proves of the views; or else what it suggests, and that it is a sample."""
    if faults := list(views.view_findings(survey, learner)):
        yield from faults
    elif _partial_views(survey.hierarchy):
        for subtask in reversed(range(len(survey.hierarchy.subtasks))):
            if doubt := next(_doubts(survey, subtask), None):
                message = f"{doubt}, if both can be reached"
                yield Finding(Severity.WARNING, "possibly_unpredictable", message)
        message = (
            "the task is too large to go through, so its views were checked on a sample; a run "
            "checks what the actions declare again at every step"
        )
        yield Finding(Severity.NOTE, "sampled_views", message)


def _doubts(survey: TableSurvey, subtask: int) -> Iterator[str]:
    """Random play seldom meets two states that look alike, so change what the subtask cannot know,
    in the states that it met and in random ones."""
    hierarchy, view = survey.hierarchy, survey.hierarchy.subtasks[subtask].view
    anywhere, offered = _random_offers(hierarchy, subtask)
    for action, declared in enumerate(hierarchy.action_views):
        known = tuple(place for place in view if place in declared)
        met = survey.tries(subtask, action).states
        for states in (met, anywhere[(offered == action).any(axis=1)]):
            with suppress(DomainError):  # `step` need not cope with what cannot be reached
                used = variables_used(survey.table, states, np.full_like(states, action))
                for place in sorted(used - set(known)):
                    for what, fact in survey.facts(known).items():
                        if witness := influence(survey, place, states, action, fact):
                            yield views.unpredictable(survey, subtask, view, action, what, witness)


def _random_offers(hierarchy: Hierarchy, subtask: int) -> tuple[Ints, Ints]:
    """Random states, and in each what a job of the subtask may choose without exiting."""
    rng = np.random.default_rng(subtask)
    jobs = rng.choice(hierarchy.subtasks[subtask].jobs, RANDOM_STATES)
    states = rng.integers(len(hierarchy.space), size=RANDOM_STATES)
    return states, np.where(hierarchy.exits(jobs, states), FORBIDDEN, hierarchy.child(jobs, states))


def _partial_views(hierarchy: Hierarchy) -> str:
    """The names of the subtasks and actions that leave some variable out."""
    owners = [(node.name, node.view) for node in hierarchy.subtasks]
    owners += zip(hierarchy.actions, hierarchy.action_views, strict=True)
    return ", ".join(name for name, view in owners if view != hierarchy.space.whole)
