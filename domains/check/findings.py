"""What the checker is asked, and what it answers."""

from dataclasses import dataclass
from enum import StrEnum


class Learner(StrEnum):
    """How a learner indexes its tables, which decides the views that are safe for it."""

    CONTEXTUAL = "contextual"  # by view, caller and the unseen variables, with subsidies
    CONTEXT_FREE = "context-free"  # by view alone, with subsidies
    RECURSIVE = "recursive"  # by view alone, without
    FLAT = "flat"  # by state, with no hierarchy


class Severity(StrEnum):
    ERROR = "error"  # a run would fail, or give a wrong answer
    WARNING = "warning"  # a run may waste steps, or something could not be checked
    NOTE = "note"  # advice


@dataclass(frozen=True)
class Finding:
    severity: Severity
    rule: str  # a short name for the check
    message: str  # one line
    unsafe_view: bool = False  # the domain can be run, but the result may not be the optimum

    def __str__(self) -> str:
        return f"{self.severity}: {self.message}"
