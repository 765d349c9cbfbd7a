"""What each algorithm needs of a hierarchy's views, and of each agent's own."""

from collections.abc import Sequence
from functools import cache

from domains.check import Learner, Severity, quick_findings, repeat_findings
from domains.check.indirect import indirect_findings
from domains.check.run import survey_of
from domains.check.views import first_fault
from domains.domain import Domain
from domains.errors import DomainError
from domains.sampling.sites import largest_reward
from ehq_market.config.settings import Settings
from ehq_market.ledger.agents import AgentRecord
from ehq_market.running.watcher import Watcher

LEARNERS = {
    "planner": Learner.CONTEXTUAL,
    "ehq": Learner.CONTEXT_FREE,
    "rehq": Learner.RECURSIVE,
    "hsmq": Learner.RECURSIVE,
    "maxq": Learner.RECURSIVE,
    "alisp": Learner.CONTEXTUAL,
    "hocq": Learner.CONTEXTUAL,
}
SMALLEST_SCALE = 1e-4
REMEDY = "--allow-unsafe runs it regardless"


def learner_for(settings: Settings) -> Learner:
    """An algorithm that is not listed, or that finds its own hierarchy, ignores the views."""
    return Learner.FLAT if settings.discover else LEARNERS.get(settings.algorithm, Learner.FLAT)


def require_repeatable(task: Domain, settings: Settings) -> None:
    """For a run that is carried on. A new one has this among the checks of `unsafe_views`."""
    if faults := repeat_findings(task, learner_for(settings)):
        raise DomainError(faults[0].message)


def unsafe_views(
    task: Domain, settings: Settings, watcher: Watcher, agents: Sequence[AgentRecord]
) -> list[str]:
    """Refuse a faulty domain. Returns the unsafe views that the user has chosen to run with."""
    findings = quick_findings(task, learner_for(settings), settings.steps)
    findings += indirect_findings(task) if settings.indirect_subsidies else []
    errors = [finding for finding in findings if finding.severity is Severity.ERROR]
    for finding in errors:
        if not finding.unsafe_view:
            raise DomainError(finding.message)
        if not settings.allow_unsafe:
            raise DomainError(f"{finding.message} ({REMEDY})")
    blind = _unsafe_agents(task, settings, agents)
    sighted = {agent.subtask for agent in agents if agent.name not in blind}
    for agent in agents:
        may_fail = agent.subtask in settings.competing_views
        may_fail |= settings.endowment is not None and agent.subtask in sighted
        if agent.name in blind and not (may_fail or settings.allow_unsafe):
            can_endow = not settings.indirect_subsidies
            other = ", as does --endowment if a rival sees enough" * can_endow
            raise DomainError(f"{blind[agent.name]} ({REMEDY}{other})")
    for finding in findings:
        if finding.severity is Severity.WARNING:
            watcher.warn(finding.message)
    if task.table is None and any(agent.sees is not None for agent in agents):
        watcher.warn("a simulator lists no outcomes, so agents' own views cannot be checked")
    if task.table is not None and 0 < largest_reward(task.table) < SMALLEST_SCALE:
        watcher.warn("rewards this small are learned exactly, but the ledger rounds to millionths")
    return [finding.message for finding in errors] + list(blind.values())


def still_unsafe(
    findings: Sequence[str],
    task: Domain,
    settings: Settings,
    agents: Sequence[AgentRecord],
    steps: int,
) -> list[str]:
    """The earlier findings, with those about agents renewed, since agents enter and leave."""
    names = {agent.name for agent in agents}
    kept = [each for each in findings if each.partition(": ")[0] not in names]
    arrived = [agent for agent in agents if agent.entered <= steps]
    return [*kept, *_unsafe_agents(task, settings, arrived).values()]


def _unsafe_agents(
    task: Domain, settings: Settings, agents: Sequence[AgentRecord]
) -> dict[str, str]:
    """A finding, after its name, for each agent of the policy that sees too little."""
    trading = [agent for agent in agents if agent.left is None and not agent.on_trial]
    narrow = [agent for agent in trading if agent.sees is not None]
    if task.table is None or not narrow:
        return {}
    hierarchy, survey = task.hierarchy, survey_of(task.hierarchy, task.table)
    subtasks = [node.name for node in hierarchy.subtasks]
    fault_of = cache(lambda *seer: first_fault(survey, learner_for(settings), *seer))
    faults = {
        agent.name: fault_of(subtasks.index(agent.subtask), hierarchy.space.view(agent.sees, ""))
        for agent in narrow
    }
    return {name: f"{name}: {fault.message}" for name, fault in faults.items() if fault}
