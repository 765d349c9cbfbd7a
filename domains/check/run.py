"""Which rules apply, and in what order."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from domains.check.advice import hierarchy_cost, smallest_views
from domains.check.exhaustive import FullSurvey
from domains.check.findings import Finding, Learner, Severity
from domains.check.indirect import indirect_findings
from domains.check.progress import dead_ends, possible_dead_ends, progress_findings
from domains.check.repeats import CALLS, THOROUGH_CALLS, unrepeatable
from domains.check.survey import TableSurvey
from domains.check.unproved import sampled_survey, sampled_views, unverified_views
from domains.check.views import view_findings
from domains.domain import Domain
from domains.effectors.tick import first_states
from domains.errors import DomainError, TooLarge
from domains.exact.budget import Effort, effort_when_asked
from domains.hierarchy import Hierarchy
from domains.table import Starts, Table

BEFORE_A_RUN = Effort(transitions=2_000_000, calls=20_000)


def quick_findings(domain: Domain, learner: Learner, steps: int | None = None) -> list[Finding]:
    """The errors and then the warnings that are quick enough to look for before every run.

    Args:
        steps: The run's budget, if it has one.
    """
    return _collected(_findings(domain, learner, steps, thorough=False))


def all_findings(domain: Domain, learner: Learner) -> list[Finding]:
    """Those, the smallest safe views, the cost of the hierarchy, and any indirect subsidies."""
    return _collected(
        chain(_findings(domain, learner, None, thorough=True), indirect_findings(domain))
    )


def repeat_findings(domain: Domain, learner: Learner, *, thorough: bool = False) -> list[Finding]:
    """The error, if the domain has a simulator that does not repeat."""
    if domain.simulator is None:
        return []
    calls = THOROUGH_CALLS if thorough else CALLS
    return list(unrepeatable(_followed(domain, learner), domain.simulator, calls))


def survey_of(hierarchy: Hierarchy, table: Table, *, thorough: bool = False) -> TableSurvey:
    """Of all that can happen, or of a sample if that is too much and is not listed."""
    effort = effort_when_asked(hierarchy) if thorough else BEFORE_A_RUN
    try:
        return FullSurvey(hierarchy, table, effort)
    except TooLarge:
        if table.is_listed:
            raise
        return sampled_survey(hierarchy, table, thorough=thorough)


def _followed(domain: Domain, learner: Learner) -> Hierarchy:
    return domain.hierarchy.flattened() if learner == Learner.FLAT else domain.hierarchy


def _collected(findings: Iterator[Finding]) -> list[Finding]:
    found: list[Finding] = []
    try:
        for finding in findings:
            found.append(finding)
    except TooLarge as error:
        found.append(Finding(Severity.WARNING, "size", f"the checks are incomplete: {error}"))
    except DomainError as error:
        found.append(Finding(Severity.ERROR, "definition", str(error)))
    return sorted(found, key=lambda finding: list(Severity).index(finding.severity))


def _findings(
    domain: Domain, learner: Learner, steps: int | None, *, thorough: bool
) -> Iterator[Finding]:
    hierarchy, table, flat = _followed(domain, learner), domain.table, learner == Learner.FLAT
    if faults := repeat_findings(domain, learner, thorough=thorough):
        yield from faults
        return  # there is no one task for the other rules to judge
    if table is None:
        yield from possible_dead_ends(hierarchy)
        if not flat and domain.simulator is not None:
            yield from unverified_views(hierarchy, domain.simulator, learner, steps)
        return
    if effectors := hierarchy.effectors:  # each must be able to finish alone
        firsts = np.unique(first_states(effectors, table.starts.states))
        table = table._replace(starts=Starts(firsts, np.full(len(firsts), 1 / len(firsts))))
    survey = survey_of(hierarchy, table, thorough=thorough)
    if not isinstance(survey, FullSurvey):
        yield from dead_ends(survey)
        if not flat:
            yield from sampled_views(survey, learner)
        return
    hazards = progress_findings(survey)
    yield from hazards
    if not flat:
        yield from view_findings(survey, learner)
    if thorough and not flat:
        yield from smallest_views(survey, learner)
    is_sound = not any(hazard.severity == Severity.ERROR for hazard in hazards)
    if thorough and is_sound and not effectors:
        yield hierarchy_cost(survey)
