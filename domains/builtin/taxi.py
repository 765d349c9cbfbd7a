"""A taxi fetches a passenger from one stand and drives them to another (thesis 1.1, 2.3, 3.1).

    +---------+
    |R: | : :G|      |  wall      :  open
    | : | : : |
    | : : : : |      R, G, Y, B  stands
    | | :F| : |      F           filling station, in taxi-fuel
    |Y| : |B: |
    +---------+

Every action gives -1, but a move into a wall changes nothing and gives -10. `pickup` boards a
passenger who waits in the taxi's cell, and `drop-off` leaves them at any stand. Leaving them at
their destination adds 100 and ends the episode. The taxi's cell, the passenger's stand and the
destination start at random.

In taxi-fuel a move burns one unit of fuel, or gives a further -10 if there is none. `fill-up` at F
fills the tank, which starts at least half full.

With `distractions`, the driver also sees two variables that matter to nothing: the weather, which
is drawn for each episode, and the wipers, which swing with every move.

Root calls Get and Put, both of which call Navigate(stand), which in taxi-fuel may call Refuel.
"""

from domains.builtin.moves import BUMP, EMPTY_TANK, MOVES, SIDES, passages
from domains.builtin.options import require_flag, require_probability, require_whole
from domains.domain import Cell, Domain, Grid
from domains.space import State
from domains.subtask import Subtask
from domains.table import END, Outcome

STANDS = ("R", "G", "Y", "B")
ABOARD = len(STANDS)
FARE = 100.0
SIDE = 5  # of the map above
WALL_TO_THE_EAST = ((0, 1), (1, 1), (3, 0), (4, 0), (3, 2), (4, 2))
SIZES = range(SIDE, 301, SIDE)
DISTRACTIONS = {"weather": ("sun", "rain"), "wipers": ("left", "right")}
TANKS = range(1, 1001)


def taxi(*, size: int = 5, slip: float = 0.0) -> Domain:
    """Fetch a passenger and drive them to their destination.

    Args:
        size: The side of the grid, a multiple of 5. The map is stretched to fit.
        slip: The chance that a move goes to one side or the other.
    """
    return _City(size, slip, tank=None).domain("taxi")


def taxi_fuel(
    *,
    size: int = 5,
    tank: int = 10,
    slip: float = 0.0,
    distractions: bool = False,
    downtown: bool = False,
) -> Domain:
    """The taxi task with fuel, where the best first journey depends on the second.

    Args:
        size: The side of the grid, a multiple of 5. The map is stretched to fit.
        tank: The units of fuel in a full tank.
        slip: The chance that a move goes to one side or the other.
        distractions: Whether to add two irrelevant variables.
        downtown: Whether to move every stand one cell diagonally, for a task with another goal.
    """
    require_whole("tank", tank, TANKS)
    require_flag("distractions", distractions)
    require_flag("downtown", downtown)
    return _City(size, slip, tank, distractions, downtown).domain("taxi-fuel")


class _City:
    """The rules. `step` builds plain tuples, which is several times quicker than `_replace`."""

    def __init__(
        self,
        size: int,
        slip: float,
        tank: int | None,
        distractions: bool = False,
        downtown: bool = False,
    ) -> None:
        require_whole("size", size, SIZES)
        require_probability("slip", slip)
        self.size, self.tank = size, tank
        self.distractions = DISTRACTIONS if distractions else {}
        zoom, edge = size // SIDE, size - 1
        self.stands: list[Cell] = [(0, 0), (0, edge), (edge, 0), (edge, 3 * zoom)]
        if downtown:
            inward = [(1, 1), (1, -1), (-1, 1), (-1, 1)]
            self.stands = [
                (a + c, b + d) for (a, b), (c, d) in zip(self.stands, inward, strict=True)
            ]
        self.station = (3 * zoom, 2 * zoom)
        self.walls = [
            ((row, (west + 1) * zoom - 1), (row, (west + 1) * zoom))
            for top, west in WALL_TO_THE_EAST
            for row in range(top * zoom, (top + 1) * zoom)
        ]
        self.passages = passages(size, size, self.walls)
        self.ways = {move: _ways(move, slip) for move in MOVES}

    def step(self, s: State, action: str) -> list[Outcome]:
        if action in MOVES:
            return [self._drive(s, chance, way) for chance, way in self.ways[action]]
        cell = (s.row, s.col)
        if action == "fill-up" and cell == self.station:
            s = s._replace(fuel=self.tank)
        elif cell in self.stands:
            stand = self.stands.index(cell)
            if action == "pickup" and s.passenger == stand:
                s = s._replace(passenger=ABOARD)
            elif action == "drop-off" and s.passenger == ABOARD:
                if stand == s.destination:
                    return [(1.0, END, FARE - 1)]
                s = s._replace(passenger=stand)
        return [(1.0, s, -1.0)]

    def _drive(self, s: State, chance: float, way: str) -> Outcome:
        cell = self.passages.get((s.row, s.col, way))
        if cell is None:
            return (chance, s, BUMP)
        if self.tank is None:
            return (chance, cell + s[2:], -1.0)
        rest = (s.weather, 1 - s.wipers) if self.distractions else ()
        state = (*cell, s.passenger, s.destination, max(s.fuel - 1, 0), *rest)
        return (chance, state, -1.0 if s.fuel else EMPTY_TANK - 1)

    def start(self, s: State) -> bool:
        return bool(s.passenger != ABOARD and (self.tank is None or 2 * s.fuel >= self.tank))

    def root(self, driving: list[str]) -> Subtask:
        cells = dict(zip(STANDS, self.stands, strict=True))
        refuel = Subtask(
            "Refuel", [*MOVES, "fill-up"], until=lambda s: s.fuel == self.tank, sees=driving
        )
        navigate = Subtask(
            "Navigate",
            [*MOVES, refuel] if self.tank else [*MOVES],
            arguments=STANDS,
            until=lambda s, target: (s.row, s.col) == cells[target],
            sees=driving,
        )
        get = Subtask(
            "Get",
            [navigate(lambda s: STANDS[s.passenger]), "pickup"],
            until=lambda s: s.passenger == ABOARD,
            sees=["passenger"],
        )
        put = Subtask(
            "Put",
            [navigate(lambda s: STANDS[s.destination]), "drop-off"],
            until=lambda s: s.passenger != ABOARD,
            sees=["passenger", "destination"],
        )
        return Subtask("Root", [get, put])

    def domain(self, name: str) -> Domain:
        fuel = {"fuel": self.tank + 1} if self.tank else {}
        driving = ["row", "col", *fuel, *self.distractions]
        actions = dict.fromkeys(MOVES, driving)
        actions["pickup"] = ["row", "col", "passenger"]
        actions["drop-off"] = ["row", "col", "passenger", "destination"]
        marks = dict(zip(STANDS, self.stands, strict=True))
        if fuel:
            actions["fill-up"] = driving
            marks["F"] = self.station
        return Domain(
            name=name,
            variables={
                "row": self.size,
                "col": self.size,
                "passenger": [*STANDS, "aboard"],
                "destination": STANDS,
                **fuel,
                **self.distractions,
            },
            actions=actions,
            step=self.step,
            start=self.start,
            root=self.root(driving),
            grid=Grid(walls=self.walls, marks=marks),
        )


def _ways(move: str, slip: float) -> list[tuple[float, str]]:
    """The ways that a move may go, each with its chance."""
    ways = [(1 - slip, move), *((slip / 2, side) for side in SIDES[move])]
    return [(chance, way) for chance, way in ways if chance > 0]
