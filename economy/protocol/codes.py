"""Where a subtask stands, as one integer.

An exit is completed in two moves: the subtask reaches a *leaving* position, and the action that it
hands up is taken by a caller at a position where that is the only choice. So a *code* is made of
the view state, the action in hand, and whether the subtask is leaving.
"""

from typing import Any, NamedTuple

from domains.arrays import helper

NO_ACTION = -1


class Places(NamedTuple):
    """Decoded codes, or one."""

    seen: Any
    action: Any
    leaving: Any


@helper
def encode(seen: Any, action: Any, leaving: Any, actions: int) -> Any:
    return (seen * (actions + 1) + action + 1) * 2 + leaving


@helper
def decode(codes: Any, actions: int) -> Places:
    seen = codes // (2 * actions + 2)
    return Places(seen, (codes >> 1) - seen * (actions + 1) - 1, codes & 1 == 1)
