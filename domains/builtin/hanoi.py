"""The Tower of Hanoi, with one level of subtasks for each disc.

        |        |       -|-       disc0, the smallest
        |        |      --|--      disc1
        |        |     ---|---     disc2
      peg 0    peg 1    peg 2

The action `a>b` moves the top disc of peg a to peg b. If there is none, or it would land on a
smaller one, nothing changes. Every action gives -1. The discs start on random pegs, or stacked on
peg 0, and playing `0>1` with all of them on peg 2 ends the episode.

LevelK(a>b) gathers the K smallest discs on the third peg, and exits by playing `a>b`. It uses the
six subtasks of the level below, and sees no larger disc. Root is the top level.

Source: Hengst, Model Approximation for HEXQ Hierarchical Reinforcement Learning, section 4.
"""

from itertools import permutations

from domains.builtin.options import require_flag, require_whole
from domains.domain import Domain
from domains.space import State
from domains.subtask import Call, Child, Subtask
from domains.table import END, Outcome

PEGS = 3
# For each action: the peg that it takes from, the peg that it puts on, and the third.
MOVES = {f"{pegs[0]}>{pegs[1]}": pegs for pegs in permutations(range(PEGS))}
SIGNAL = "0>1"
DISCS = range(1, 15)


def hanoi(*, discs: int = 7, stacked: bool = False) -> Domain:
    """Gather a tower of discs on the last peg.

    Args:
        discs: How many there are.
        stacked: Whether they all start on peg 0.
    """
    require_whole("discs", discs, DISCS)
    require_flag("stacked", stacked)
    children: dict[str, str | Call] = {move: move for move in MOVES}
    for disc in range(discs - 1):
        level = Subtask(
            f"Level{disc + 1}",
            [_child(what, move, disc) for move, what in children.items()],
            arguments=list(MOVES),
            sees=[f"disc{disc}"],
        )
        children = {move: level(move) for move in MOVES}
    return Domain(
        name="hanoi",
        variables={f"disc{disc}": PEGS for disc in range(discs)},
        actions=list(MOVES),
        step=_step,
        start=[(0,) * discs] if stacked else lambda s: 1,
        root=Subtask("Root", list(children.values())),
    )


def _child(what: str | Call, move: str, disc: int) -> Child:
    """With the level's own disc out of the way, a move reaches larger discs, so it is an exit."""
    third = MOVES[move][2]
    return Child(
        what,
        when=lambda s, wanted: s[disc] != third or move == wanted,
        exits=lambda s, wanted: s[disc] == third,
    )


def _step(s: State, action: str) -> list[Outcome]:
    source, target, _ = MOVES[action]
    for disc, peg in enumerate(s):
        if peg == source:
            return [(1.0, (*s[:disc], target, *s[disc + 1 :]), -1.0)]
        if peg == target:
            return [(1.0, s, -1.0)]
    return [(1.0, END if action == SIGNAL else s, -1.0)]
