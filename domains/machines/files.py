"""The text files in which researchers exchange reward machines. Nothing in them is executed.

0       # the initial state
[1]     # the terminal states
(0,0,'!k',ConstantRewardFunction(0))
(0,1,'k',ConstantRewardFunction(1))

The files of their earlier QRM have no second line. A terminal state there loops on `True` alone.
"""

import re
from pathlib import Path
from typing import NamedTuple

from domains.errors import DomainError
from domains.machines.formulas import Formula

STATE = r"-?\d{1,18}"
INITIAL = re.compile(STATE)
TERMINAL = re.compile(rf"\[((?:{STATE},)*(?:{STATE})?)\]")
EDGE = re.compile(rf"\(({STATE}),({STATE}),(['\"])(.*)\3,(.*?),?\),?")
REWARD = re.compile(
    r"(ConstantRewardFunction\()?([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?(1)\))"
)
SPACE_BESIDE_A_SIGN = re.compile(r"(?<![\w.])\s+|\s++(?![\w.])")


class Listed(NamedTuple):
    edges: list[tuple[int, str, int, float]]
    initial: int
    terminal: list[int]


def read_machine(path: Path) -> Listed:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DomainError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise DomainError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    lines = [
        _Line(f"{path}, line {number}", content)
        for number, line in enumerate(text.splitlines(), 1)
        if (content := line.partition("#")[0].strip())
    ]
    if len(lines) < 2:
        raise DomainError(f"{path} needs an initial state, a list of terminal states, and edges")
    initial = int(lines[0].match(INITIAL, "the initial state, such as 0")[0])
    if lines[1].text.startswith("("):
        edges = [line.edge() for line in lines[1:]]
        return Listed(edges, initial, _at_rest(edges))
    terminal = lines[1].match(TERMINAL, "a list of terminal states, such as [2]")[1]
    edges = [line.edge() for line in lines[2:]]
    return Listed(edges, initial, list(map(int, INITIAL.findall(terminal))))


def _at_rest(edges: list[tuple[int, str, int, float]]) -> list[int]:
    """The states from which nothing more can happen."""
    busy = {edge[0] for edge in edges if edge[1:] != ("True", edge[0], 0)}
    return sorted({following for _, _, following, _ in edges} - busy)


class _Line(NamedTuple):
    where: str
    text: str

    def match(self, pattern: re.Pattern[str], expected: str) -> re.Match[str]:
        if found := pattern.fullmatch(SPACE_BESIDE_A_SIGN.sub("", self.text)):
            return found
        raise DomainError(f"{self.where}: expected {expected}, not {self.text[:80]!r}")

    def edge(self) -> tuple[int, str, int, float]:
        example = "an edge, such as (0,1,'a&!b',ConstantRewardFunction(1))"
        state, following, _, formula, reward = self.match(EDGE, example).groups()
        try:
            Formula.of(formula)
        except DomainError as error:
            raise DomainError(f"{self.where}: {error}") from None
        amount = self._replace(text=reward).match(REWARD, "ConstantRewardFunction(NUMBER)")[2]
        return int(state), formula, int(following), float(amount)
