"""A craft world, after Andreas, Klein and Levine (2017).

Five sites of each kind are scattered over an open square, and the walker starts in the middle. A
step costs 1. `use` takes wood, iron or grass at its site, and makes an axe of wood and iron at a
bench. With an axe, wood and grass, it earns 100 at a factory and ends the episode.

Root calls Go(kind), which sees only the walker's cell. As a reward machine, the same task has the
stock as its state, and reads the label of the site that has just been used.
"""

import random
from itertools import product

from domains.builtin.moves import MOVES
from domains.builtin.options import require_flag, require_whole
from domains.domain import Cell, Domain, Grid
from domains.machines.machine import RewardMachine
from domains.space import State
from domains.subtask import Child, Subtask
from domains.table import END, End, Outcome

MATERIALS = ("wood", "iron", "grass")
KINDS = (*MATERIALS, "bench", "factory")
WAYS = ("north", "south", "east", "west")
SITES, PRIZE = 5, 100.0
SIZES, CAPS = range(5, 1001), range(1, 10)

type Stock = tuple[int, ...]  # of wood, iron, grass and axes


def craft(*, size: int = 41, cap: int = 1, seed: int = 0, machine: bool = False) -> Domain:
    """Gather materials, make an axe at a bench, and finish at a factory.

    Args:
        size: The side of the map.
        cap: The most that can be carried of each material.
        seed: Decides where the sites are.
        machine: Give the task as a reward machine, in place of a hierarchy written by hand.
    """
    require_whole("size", size, SIZES)
    require_whole("cap", cap, CAPS)
    require_whole("seed", seed, range(2**32))
    require_flag("machine", machine)
    world = _World(size, cap, seed)
    return world.as_machine() if machine else world.by_hand()


class _World:
    def __init__(self, size: int, cap: int, seed: int) -> None:
        self.size, self.cap, self.start = size, cap, (size // 2, size // 2)
        spots = random.Random(seed).sample(range(size * size), SITES * len(KINDS))
        self.sites = {divmod(spot, size): KINDS[i // SITES] for i, spot in enumerate(spots)}
        self.sizes = {**dict.fromkeys(MATERIALS, cap + 1), "axe": 2}
        marks = (f"{kind[0].upper()}{i + 1}" for kind in KINDS for i in range(SITES))
        self.grid = Grid(marks=dict(zip(marks, self.sites, strict=True)))

    def walk(self, s: State, way: str) -> Cell:
        (down, right), edge = MOVES[way], self.size - 1
        return min(max(s.row + down, 0), edge), min(max(s.col + right, 0), edge)

    def use(self, kind: str | None, stock: Stock) -> Stock | End:
        wood, iron, grass, axe = stock
        if kind in MATERIALS:
            place = MATERIALS.index(kind)
            return (*stock[:place], min(stock[place] + 1, self.cap), *stock[place + 1 :])
        if kind == "bench" and wood and iron and not axe:
            return wood - 1, iron - 1, grass, 1
        return END if kind == "factory" and axe and wood and grass else stock

    def site(self, s: State) -> str | None:
        return self.sites.get((s.row, s.col))

    def by_hand(self) -> Domain:
        def step(s: State, action: str) -> list[Outcome]:
            if action in WAYS:
                return [(1.0, (*self.walk(s, action), *s[2:]), -1.0)]
            stock = self.use(self.site(s), s[2:])
            return [(1.0, END, PRIZE) if stock is END else (1.0, (*s[:2], *stock), -1.0)]

        cell = ["row", "col"]
        go = Subtask("Go", WAYS, arguments=KINDS, until=lambda s, to: self.site(s) == to, sees=cell)
        return Domain(
            name="craft",
            variables=dict.fromkeys(cell, self.size) | self.sizes,
            actions={**dict.fromkeys(WAYS, cell), "use": None},
            step=step,
            start=[(*self.start, 0, 0, 0, 0)],
            root=Subtask("Root", [go, Child("use", when=self.site)]),
            grid=self.grid,
        )

    def as_machine(self) -> Domain:
        def step(s: State, action: str) -> list[Outcome]:
            after = (*self.walk(s, action), 0) if action in WAYS else (s.row, s.col, 1)
            return [(1.0, after, -1.0)]

        world = Domain(
            name="craft",
            variables={"row": self.size, "col": self.size, "using": 2},
            actions={**dict.fromkeys(WAYS), "use": ["using"]},
            step=step,
            start=[(*self.start, 0)],
            grid=self.grid,
        )
        edges = []
        for stock in product(*map(range, self.sizes.values())):
            for kind in KINDS:
                after = self.use(kind, stock)
                edges.append((_named(stock), kind, _named(after), (PRIZE + 1) * (after is END)))
            edges.append((_named(stock), "True", _named(stock), 0.0))
        machine = RewardMachine(edges, initial=edges[0][0], terminal=[_named(END)])
        return machine.on(world, labels=lambda s: self.site(s) if s.using else None)


def _named(stock: Stock | End) -> str:
    if stock is END:
        return "done"
    goods = zip((*MATERIALS, "axe"), stock, strict=True)
    return "+".join(name for name, count in goods for _ in range(count)) or "nothing"
