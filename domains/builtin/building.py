"""A robot finds its way to the middle of the ground floor of a building, from anywhere in it.

         one floor                 one room
    +-----+-----+-----+       . . . . D . . . .
    |  0  |  1  |  2  |       . . . . . . . . .
    | A B         A B |       . . . . . . A . .      D     doors
    +-- --+-- --+-- --+       . . . . . . . . .      A, B  lifts, in rooms 0 and 2
    |  3  |  4  |  5  |       D . . . G . . . D      G     goal, in room 4 of floor 0
    |        G        |       . . . . . . . . .
    +-- --+-- --+-- --+       . . B . . . . . .
    |  6  |  7  |  8  |       . . . . . . . . .
    +-----+-----+-----+       . . . . D . . . .

Rooms and cells are numbered row by row. A move goes its way with probability 0.8 and to each side
with 0.1; where that is blocked, the robot stays. In a lift, `up` and `down` change the floor. Every
action gives -1, and `up` at the goal adds 100 and ends the episode.

The hierarchy is the one that HEXQ finds. CrossRoom(cell, action) walks to that cell and exits by
that action, using no other exit on the way. CrossFloor(room, cell, action) does the same with
rooms for cells and CrossRoom for actions.

Source: Hengst, Model Approximation for HEXQ Hierarchical Reinforcement Learning, sections 2 and 3.
"""

from domains.builtin.moves import MOVES, SIDES
from domains.builtin.options import require_whole
from domains.domain import Domain
from domains.errors import EhqError
from domains.space import State
from domains.subtask import Child, Subtask
from domains.table import END, Outcome

ROOMS_ACROSS = 3
LIFT_ROOMS, GOAL_ROOM = (0, 2), 4
LIFTS = {"up": 1, "down": -1}
SLIP, PRIZE = 0.1, 100.0
FLOORS, ROOM_SIZES = range(1, 101), range(3, 32)


def building(*, floors: int = 10, size: int = 9) -> Domain:
    """Reach the middle of the ground floor, through identical rooms and by four lifts.

    Args:
        floors: How many there are.
        size: The side of a room, an odd number of cells.
    """
    require_whole("floors", floors, FLOORS)
    require_whole("size", size, ROOM_SIZES)
    if size % 2 == 0:
        raise EhqError(f"size must be odd, so that a wall has a middle for its door, not {size}")
    walls = _Walls(floors, size)
    return Domain(
        name="building",
        variables={"floor": floors, "room": ROOMS_ACROSS**2, "cell": size**2},
        actions=[*MOVES, *LIFTS],
        step=walls.step,
        start=lambda s: 1,
        root=walls.root(),
    )


class _Walls:
    def __init__(self, floors: int, size: int) -> None:
        self.floors, self.size = floors, size
        middle, near = size // 2, size // 4
        far = size - 1 - near
        self.goal = middle * size + middle
        self.lifts = (near * size + far, far * size + near)
        self.doors = {
            way: self.goal + middle * (down * size + right) for way, (down, right) in MOVES.items()
        }

    def step(self, s: State, action: str) -> list[Outcome]:
        if action in MOVES:
            ways = [(1 - 2 * SLIP, action), *((SLIP, side) for side in SIDES[action])]
            return [(chance, (s.floor, *self._walk(s, way)), -1.0) for chance, way in ways]
        if action == "up" and s == (0, GOAL_ROOM, self.goal):
            return [(1.0, END, PRIZE - 1)]
        floor = s.floor + LIFTS[action]
        if s.room in LIFT_ROOMS and s.cell in self.lifts and 0 <= floor < self.floors:
            return [(1.0, s._replace(floor=floor), -1.0)]
        return [(1.0, s, -1.0)]

    def _walk(self, s: State, way: str) -> tuple[int, int]:
        """The room and cell to which a step leads."""
        cell = _neighbour(s.cell, way, self.size)
        if cell is not None:
            return s.room, cell
        room = _neighbour(s.room, way, ROOMS_ACROSS)
        if room is not None and s.cell == self.doors[way]:
            return room, 2 * self.goal - s.cell
        return s.room, s.cell

    def root(self) -> Subtask:
        lifts = [(cell, action) for cell in self.lifts for action in LIFTS]
        doors = [(cell, move) for way, cell in self.doors.items() for move in (way, *SIDES[way])]
        room_exits = [*doors, *lifts, (self.goal, "up")]
        floor_exits = [(room, *lift) for room in LIFT_ROOMS for lift in lifts]
        floor_exits.append((GOAL_ROOM, self.goal, "up"))

        def in_room(action: str) -> Child:
            return Child(
                action,
                when=lambda s, wanted: (
                    (here := (s.cell, action)) == wanted or here not in room_exits
                ),
                exits=lambda s, wanted: (s.cell, action) == wanted,
            )

        def on_floor(way: tuple[int, str]) -> Child:
            return Child(
                cross_room(way),
                when=lambda s, wanted: (
                    (here := (s.room, *way)) == wanted or here not in floor_exits
                ),
                exits=lambda s, wanted: (s.room, *way) == wanted,
            )

        actions = [in_room(action) for action in (*MOVES, *LIFTS)]
        cross_room = Subtask("CrossRoom", actions, arguments=room_exits, sees=["cell"])
        ways = [on_floor(way) for way in room_exits]
        return Subtask("Root", [Subtask("CrossFloor", ways, arguments=floor_exits, sees=["room"])])


def _neighbour(place: int, way: str, side: int) -> int | None:
    """The next place in a square that is numbered row by row, if there is one."""
    (row, col), (down, right) = divmod(place, side), MOVES[way]
    inside = 0 <= row + down < side and 0 <= col + right < side
    return place + down * side + right if inside else None
