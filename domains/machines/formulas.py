"""The formula on an edge: an or of ands of labels, each of which may be negated."""

import re
from collections.abc import Set
from typing import NamedTuple, Self

from domains.errors import DomainError

LITERAL = re.compile(r"\s*(!?)\s*(\w[\w-]*)\s*")
CONSTANTS = {"True": True, "False": False}


class Clause(NamedTuple):
    needs: frozenset[str]
    forbids: frozenset[str]


class Formula(NamedTuple):
    clauses: tuple[Clause, ...]

    @classmethod
    def of(cls, text: object) -> Self:
        if not isinstance(text, str):
            raise DomainError(f"a formula is text, such as 'coffee & !plant', not {text!r}")
        clauses = (_clause(part, text) for part in text.split("|"))
        return cls(tuple(clause for clause in clauses if clause is not None))

    @property
    def labels(self) -> set[str]:
        return {label for needs, forbids in self.clauses for label in needs | forbids}

    def holds(self, labels: Set[str]) -> bool:
        return any(
            needs <= labels and forbids.isdisjoint(labels) for needs, forbids in self.clauses
        )


def _clause(text: str, formula: str) -> Clause | None:
    """None if it is plainly false."""
    sides, is_possible = (set[str](), set[str]()), True
    for literal in text.split("&"):
        if not (found := LITERAL.fullmatch(literal)):
            raise DomainError(
                f"cannot read {literal.strip()!r} in the formula {formula!r}: join labels with & "
                "and |, negate one with !, and use no brackets"
            )
        is_negated, label = bool(found[1]), found[2]
        if label in CONSTANTS:
            is_possible &= CONSTANTS[label] != is_negated
        else:
            sides[is_negated].add(label)
    return Clause(*map(frozenset, sides)) if is_possible else None
