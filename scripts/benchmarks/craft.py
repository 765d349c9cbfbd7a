"""A large grid task, after the craft world of Andreas, Klein and Levine (2017)."""

import random

from domains.space import State
from domains.table import End
from ehq_market import END, Child, Domain, Subtask

type Outcomes = list[tuple[float, State | End, float]]

MOVES = {"north": (-1, 0), "south": (1, 0), "east": (0, 1), "west": (0, -1)}
MATERIALS = ("wood", "iron", "grass")


def craft(seed: int = 0, side: int = 41) -> Domain:
    """Make an axe of wood and iron at a bench, then take it to a factory with wood and grass.

    `seed` scatters five sites of each kind.
    """
    kinds = (*MATERIALS, "bench", "factory")
    spots = random.Random(seed).sample(range(side * side), 5 * len(kinds))
    site = {divmod(spot, side): kinds[number // 5] for number, spot in enumerate(spots)}

    def step(s: State, action: str) -> Outcomes:
        here = site.get((s.row, s.col))
        if action in MOVES:
            row, col = s.row + MOVES[action][0], s.col + MOVES[action][1]
            if row in range(side) and col in range(side):
                s = s._replace(row=row, col=col)
        elif here in MATERIALS:
            s = s._replace(**{here: 1})
        elif here == "bench" and (s.wood, s.iron, s.axe) == (1, 1, 0):
            s = s._replace(wood=0, iron=0, axe=1)
        elif here == "factory" and (s.axe, s.wood, s.grass) == (1, 1, 1):
            return [(1, END, 100)]
        return [(1, s, -1)]

    go = Subtask(
        "Go",
        list(MOVES),
        arguments=kinds,
        until=lambda s, kind: site.get((s.row, s.col)) == kind,
        sees=["row", "col"],
    )
    return Domain(
        name="craft",
        variables={"row": side, "col": side} | dict.fromkeys([*MATERIALS, "axe"], 2),
        actions={move: ["row", "col"] for move in MOVES} | {"use": None},
        step=step,
        start=lambda s: s.row == s.col == side // 2 and not any(s[2:]),
        root=Subtask("Root", [go, Child("use", when=lambda s: (s.row, s.col) in site)]),
    )
