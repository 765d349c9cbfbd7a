"""Gymnasium's Taxi-v4, with the hierarchy of the built-in taxi.

Its map is the built-in one. A move gives -1, a wrong pickup or drop-off -10, and a delivery 20.

A fickle passenger may change the destination on the first move after boarding. Moves then read and
change every variable, so Put drives by itself, and only Get calls Navigate.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from domains.builtin.taxi import ABOARD, SIDE, STANDS, WALL_TO_THE_EAST
from domains.domain import Domain, Grid
from domains.gym.adapter import from_gymnasium
from domains.subtask import Subtask

TAXI_ID = "Taxi-v4"
MOVES = ("south", "north", "east", "west")
CELLS = dict(zip(STANDS, [(0, 0), (0, 4), (4, 0), (4, 3)], strict=True))


def gym_taxi(options: Mapping[str, Any], **others: Any) -> Domain:
    """The others are keywords of `from_gymnasium`."""
    fickle = bool(options.get("fickle_passenger"))
    walls = [((row, col), (row, col + 1)) for row, col in WALL_TO_THE_EAST]
    return from_gymnasium(
        TAXI_ID,
        options=options,
        variables={
            "row": SIDE,
            "col": SIDE,
            "passenger": [*STANDS, "aboard"],
            "destination": STANDS,
        },
        decode=lambda number: np.unravel_index(number, (SIDE, SIDE, ABOARD + 1, len(STANDS))),
        actions={
            **dict.fromkeys(MOVES, None if fickle else ("row", "col")),
            "pickup": ("row", "col", "passenger"),
            "drop-off": None,
        },
        root=_root(fickle),
        grid=Grid(walls=walls, marks=CELLS),
        trust_p=not fickle,  # a trial could miss a passenger who is seldom fickle
        **others,
    )


def _root(fickle: bool) -> Subtask:
    navigate = Subtask(
        "Navigate",
        MOVES,
        arguments=STANDS,
        until=lambda s, stand: (s.row, s.col) == CELLS[stand],
        sees=["row", "col"],
    )
    fetch, deliver = (
        navigate(lambda s: STANDS[s.passenger]),
        navigate(lambda s: STANDS[s.destination]),
    )
    get = Subtask(
        "Get", [fetch, "pickup"], until=lambda s: s.passenger == ABOARD, sees=["passenger"]
    )
    put = Subtask(
        "Put",
        [*MOVES, "drop-off"] if fickle else [deliver, "drop-off"],
        until=lambda s: s.passenger != ABOARD,
    )
    return Subtask("Root", [get, put])
