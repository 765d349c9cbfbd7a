"""The command that looks for faults in a domain."""

import dataclasses
import json as json_module
from collections import Counter
from typing import TYPE_CHECKING

from ehq_market.cli.console import plain_console
from ehq_market.config.settings import Algorithm, Settings
from ehq_market.ledger.text import counted

if TYPE_CHECKING:
    from domains.check import Finding
    from domains.domain import Domain

STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold"}


def check(
    domain: str,
    /,
    *,
    algorithm: Algorithm = "planner",
    option: list[str] | None = None,
    reset_option: list[str] | None = None,
    discount: float | None = None,
    json: bool = False,
) -> int:
    """Look for faults and unsafe views in a domain. The exit status is 1 if there is an error.

    Parameters
    ----------
    domain
        A built-in name, FILE.py:NAME or gym:ID.
    algorithm
        The learner for which the views must be safe.
    option
        An option of the domain, as KEY=VALUE. Repeatable.
    reset_option
        For gym:ID, an option of the environment's reset, as KEY=VALUE. Repeatable.
    discount
        For gym:ID, the discount for each step; 1 by default.
    json
        Print the findings as one JSON object.
    """
    from domains.check import Finding, Severity, all_findings
    from domains.errors import DomainError
    from ehq_market.cli.display import watching
    from ehq_market.config.loading import domain_for
    from ehq_market.running.safety import learner_for

    settings = Settings.of_task(option, reset_option, discount, algorithm=algorithm)
    with watching(json):
        try:
            task = domain_for(domain, settings)
        except DomainError as error:
            subject, findings = domain, [Finding(Severity.ERROR, "definition", str(error))]
        else:
            subject, findings = _described(task), all_findings(task, learner_for(settings))
    passed = not any(finding.severity is Severity.ERROR for finding in findings)
    if json:
        found = [dataclasses.asdict(finding) for finding in findings]
        print(json_module.dumps({"algorithm": algorithm, "ok": passed, "findings": found}))
    else:
        _show(f"{subject}, checked for {algorithm}", findings)
    return 0 if passed else 1


def _described(task: Domain) -> str:
    sampled = ", sampled only" if task.step is None else ""
    return f"{task.name} ({len(task.space):,} states, {len(task.actions)} actions{sampled})"


def _show(title: str, findings: list[Finding]) -> None:
    from rich.text import Text

    console = plain_console()
    console.print(title, style="bold")
    for finding in findings:
        label = f"{finding.severity}{' (unsafe view)' if finding.unsafe_view else ''}: "
        console.print(Text.assemble((label, STYLES[finding.severity]), finding.message))
    counts = Counter(finding.severity.value for finding in findings)
    console.print(f"{counted(counts['error'], 'error')}, {counted(counts['warning'], 'warning')}.")


COMMANDS = (check,)
