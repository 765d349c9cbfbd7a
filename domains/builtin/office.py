"""Office World, from Toro Icarte, Klassen, Valenzano and McIlraith, *Reward Machines* (2022).

    8  . . . | . . . | . . . | . . .
    7  . b .   . * .   . * .   . c .      S  the start     *  a plant
    6  . . . | k . . | . . . | . . .      k  coffee        m  the mail
       -- ---+--- ---+--- ---+--- --      o  the office
    5  . . . | . . . | . . . | . . .
    4  . * . | . o . | . m . | . * .
    3  . . . | . . . | . . . | . . .
       -- ---+-------+-------+--- --
    2  . . . | . . . | . . k | . . .
    1  . a S   . * .   . * .   . d .
    0  . . . | . . . | . . . | . . .
       0 1 2   3 4 5   6 7 8   9 ...

Moves cost nothing, and the discount is 0.9. Each task is a reward machine that pays 1 at its end.
Stepping on a plant ends the episode with nothing.
"""

from itertools import product
from pathlib import Path

from domains.builtin.options import require_probability
from domains.domain import Cell, Domain, Grid
from domains.errors import EhqError
from domains.machines.machine import RewardMachine
from domains.space import State
from domains.table import Outcome

WIDTH, HEIGHT, ROOM, START = 12, 9, 3, (2, 1)
WAYS = {"up": (0, 1), "right": (1, 0), "down": (0, -1), "left": (-1, 0)}
PLACES: dict[str, list[Cell]] = {
    "a": [(1, 1)],
    "b": [(1, 7)],
    "c": [(10, 7)],
    "d": [(10, 1)],
    "mail": [(7, 4)],
    "coffee": [(8, 2), (3, 6)],
    "office": [(4, 4)],
    "plant": [(4, 1), (7, 1), (4, 7), (7, 7), (1, 4), (10, 4)],
}
LETTERS = dict(zip(PLACES, "abcdefgn", strict=True))  # as the authors' files name them
LABELS = {cell: {name, LETTERS[name]} for name, cells in PLACES.items() for cell in cells}

# By task and machine state: the labels that lead on, and where.
TASKS = {
    "coffee": {"fetch": {"coffee": "deliver"}, "deliver": {"office": "done"}},
    "mail": {"fetch": {"mail": "deliver"}, "deliver": {"office": "done"}},
    "both": {
        "fetch": {"coffee": "fetch mail", "mail": "fetch coffee"},
        "fetch mail": {"mail": "deliver"},
        "fetch coffee": {"coffee": "deliver"},
        "deliver": {"office": "done"},
    },
    "patrol": {"a": {"a": "b"}, "b": {"b": "c"}, "c": {"c": "d"}, "d": {"d": "done"}},
}


def office(*, task: str = "coffee", slip: float = 0.0) -> Domain:
    """Run errands in an office, without breaking a plant.

    Args:
        task: coffee, mail, both or patrol; or the file of a reward machine.
        slip: The chance that a move goes sideways, half to each side.
    """
    require_probability("slip", slip)

    def step(s: State, action: str) -> list[Outcome]:
        dx, dy = WAYS[action]
        ways = [(1 - slip, dx, dy), (slip / 2, dy, dx), (slip / 2, -dy, -dx)]
        return [(chance, _moved((s.x, s.y), *way), 0.0) for chance, *way in ways]

    world = Domain(
        name="office",
        variables={"x": WIDTH, "y": HEIGHT},
        actions=list(WAYS),
        step=step,
        start=[START],
        discount=0.9,
        grid=_grid(),
    )
    return _machine(task).on(world, labels=lambda s: LABELS.get((s.x, s.y)))


def _machine(task: object) -> RewardMachine:
    if not isinstance(task, str) or not (task in TASKS or Path(task).suffix):
        raise EhqError(f"task must be {', '.join(TASKS)} or a machine's file, not {task!r}")
    if task not in TASKS:
        return RewardMachine.load(task)
    edges = []
    for state, onward in TASKS[task].items():
        edges += [(state, label, to, float(to == "done")) for label, to in onward.items()]
        edges.append((state, "!plant", state, 0.0))
    return RewardMachine(edges, initial=edges[0][0], terminal=["done"])


def _moved(cell: Cell, dx: int, dy: int) -> Cell:
    (x, y), (to_x, to_y) = cell, (cell[0] + dx, cell[1] + dy)
    is_inside = to_x in range(WIDTH) and to_y in range(HEIGHT)
    is_same_room = (x // ROOM, y // ROOM) == (to_x // ROOM, to_y // ROOM)
    is_door = y in (1, 7) if dx else x in ((1, 10) if min(y, to_y) == 2 else (1, 4, 7, 10))
    return (to_x, to_y) if is_inside and (is_same_room or is_door) else cell


def _grid() -> Grid:
    walls = [
        ((y, x), (y + dy, x + dx))
        for x, y, (dx, dy) in product(range(WIDTH), range(HEIGHT), [(1, 0), (0, 1)])
        if x + dx < WIDTH and y + dy < HEIGHT and _moved((x, y), dx, dy) == (x, y)
    ]
    marks = {
        name + str(number) * (len(cells) > 1): (y, x)
        for name, cells in PLACES.items()
        for number, (x, y) in enumerate(cells, 1)
    }
    return Grid(row="y", col="x", walls=walls, marks=marks, upward=True)
