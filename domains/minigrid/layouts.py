"""A *layout* is a grid as an episode begins, as rows of text, without its colours."""

from collections.abc import Callable
from typing import Any

from domains.errors import DomainError

Layout = tuple[str, ...]
Env = Any  # a MiniGridEnv, with no wrapper

CELLS = WALL, CLEAR, GOAL, LAVA, KEY, PRIZE, LOCKED, SHUT = "#.G~KBLD"
KINDS = {"wall": WALL, "goal": GOAL, "lava": LAVA, "key": KEY, "ball": PRIZE, "box": PRIZE}
NAMES = {KEY: "key", PRIZE: "ball or box", LOCKED: "locked door"}  # of which there may be one
DRAWS_PER_LAYOUT, FEWEST_DRAWS = 20, 100


def kind_of(thing: Any) -> str:
    """Of the object in a cell, or of None."""
    if thing is None:
        return CLEAR
    if thing.type != "door":
        return KINDS.get(thing.type, CLEAR)
    return CLEAR if thing.is_open else LOCKED if thing.is_locked else SHUT


def layout_of(env: Env) -> Layout:
    cells = "".join(map(kind_of, env.grid.grid))
    return tuple(cells[first : first + env.width] for first in range(0, len(cells), env.width))


def vetted(layout: Layout) -> Layout:
    cells = "".join(layout)
    for kind, name in NAMES.items():
        if cells.count(kind) > 1:
            raise DomainError(f"it has more than one {name}, and only one can be read")
    if not {GOAL, PRIZE, LOCKED} & set(cells):
        raise DomainError("it has no goal, ball, box or locked door to make for")
    return layout


def survey(draw: Callable[[int], Layout], most: int) -> dict[Layout, int]:
    """The layouts of seeds 0, 1, ..., each with its first seed: all, or as many as asked for."""
    found: dict[Layout, int] = {}
    seed = 0
    while len(found) < most and seed < FEWEST_DRAWS + DRAWS_PER_LAYOUT * len(found):
        found.setdefault(vetted(draw(seed)), seed)
        seed += 1
    return found
