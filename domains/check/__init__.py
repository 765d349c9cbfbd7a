"""Find what is wrong with a domain before time is spent on learning it."""

from domains.check.findings import Finding, Learner, Severity
from domains.check.run import all_findings, quick_findings, repeat_findings

__all__ = ["Finding", "Learner", "Severity", "all_findings", "quick_findings", "repeat_findings"]
