"""Which rules apply, and in what order."""

from collections.abc import Iterator

from domains.check.advice import hierarchy_cost, smallest_views
from domains.check.findings import Finding, Learner, Severity
from domains.check.progress import progress_findings
from domains.check.repeats import CALLS, THOROUGH_CALLS, unrepeatable
from domains.check.survey import Survey
from domains.check.unlisted import possible_dead_ends, unverified_views
from domains.check.views import view_findings
from domains.domain import Domain
from domains.errors import DomainError, TooLarge
from domains.hierarchy import Hierarchy
from domains.space import MAX_LISTED


def quick_findings(domain: Domain, learner: Learner, steps: int | None = None) -> list[Finding]:
    """The errors and then the warnings that are quick enough to look for before every run.

    Args:
        steps: The run's budget, if it has one.
    """
    return _collected(_findings(domain, learner, steps, thorough=False))


def all_findings(domain: Domain, learner: Learner) -> list[Finding]:
    """Those, the smallest safe views and the cost of the hierarchy."""
    return _collected(_findings(domain, learner, None, thorough=True))


def repeat_findings(domain: Domain, learner: Learner, *, thorough: bool = False) -> list[Finding]:
    """The error, if the domain has a simulator that does not repeat."""
    if domain.simulator is None:
        return []
    calls = THOROUGH_CALLS if thorough else CALLS
    return list(unrepeatable(_followed(domain, learner), domain.simulator, calls))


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
    if len(hierarchy.space) > MAX_LISTED:
        raise TooLarge("the states are too many to list")
    if table is None:
        yield from possible_dead_ends(hierarchy)
        if not flat and domain.simulator is not None:
            yield from unverified_views(hierarchy, domain.simulator, learner, steps)
        return
    survey = Survey(hierarchy, table)
    hazards = progress_findings(survey)
    yield from hazards
    if not flat:
        yield from view_findings(survey, learner)
    if thorough and not flat:
        yield from smallest_views(survey, learner)
    if thorough and not any(hazard.severity == Severity.ERROR for hazard in hazards):
        yield hierarchy_cost(hierarchy, table)
