"""A van with a battery takes parcels across a square map.

Each parcel waits at one stop and goes to another, and is waiting, carried or delivered. The stops
are scattered by a formula. The van starts at the last of them, fully charged.

    drive-north, ...   -1, and uses one unit of charge; with none, the van stays where it is
    push-north, ...    -2, -3 or -4, by the toll of the cell that it leaves
    charge             -3, and fills the battery at a charger: one in every 10 by 10 cells
    load-i, unload-i   -1, and work at parcel i's own stops

A move at an edge, or one that slips, leaves the van where it is at the same cost in reward and
charge. The episode ends when all parcels are delivered.

Root calls Drive(stop), which sees only the van, for any stop that is some parcel's next. The states
multiply with the parcels, and Drive's view does not.
"""

from functools import partial

from domains.builtin.moves import MOVES
from domains.builtin.options import require_probability, require_whole
from domains.domain import Cell, Domain, Grid
from domains.space import State
from domains.subtask import Child, Subtask
from domains.table import Outcome

STAGES = ("waiting", "carried", "delivered")
WAITING, CARRIED, DELIVERED = range(len(STAGES))
VAN = ("row", "col", "charge")
TRAVEL = (*(f"{way}-{move}" for way in ("drive", "push") for move in MOVES), "charge")
CHARGER, CHARGER_SPACING = (3, 6), 10
SIZES, BATTERIES, PARCELS = range(2, 1001), range(1, 101), range(1, 21)


def deliveries(*, size: int = 10, battery: int = 6, parcels: int = 2, slip: float = 0.0) -> Domain:
    """Deliver parcels by van, where the charge to arrive with depends on the next journey.

    Args:
        size: The side of the map.
        battery: The units of charge in a full one.
        parcels: How many there are.
        slip: The chance that a move leaves the van where it is.
    """
    require_whole("size", size, SIZES)
    require_whole("battery", battery, BATTERIES)
    require_whole("parcels", parcels, PARCELS)
    require_probability("slip", slip)
    return _Round(size, battery, parcels, slip).domain()


class _Round:
    """The rules. Parcel i waits at stop 2i and goes to stop 2i + 1."""

    def __init__(self, size: int, battery: int, parcels: int, slip: float) -> None:
        self.size, self.battery, self.slip = size, battery, slip
        self.parcels = [f"parcel{parcel}" for parcel in range(parcels)]
        self.stops: list[Cell] = [
            divmod((7919 * (stop + 1) ** 2 + 13 * stop) % size**2, size)
            for stop in range(2 * parcels + 1)
        ]
        names = (f"{verb}-{parcel}" for parcel in range(parcels) for verb in ("load", "unload"))
        self.errands = {name: stop for stop, name in enumerate(names)}

    def step(self, s: State, action: str) -> list[Outcome]:
        if action in self.errands:
            parcel, stage = divmod(stop := self.errands[action], 2)
            if self.is_due_at(s, stop):
                s = s._replace(**{self.parcels[parcel]: stage + 1})
            return [(1.0, s, -1.0)]
        if action == "charge":
            is_charger = (s.row % CHARGER_SPACING, s.col % CHARGER_SPACING) == CHARGER
            return [(1.0, s._replace(charge=self.battery) if is_charger else s, -3.0)]
        way, move = action.split("-")
        if way == "push":
            return self._move(s, move, s.charge, -2.0 - (s.row // 7 + s.col // 5) % 3)
        return self._move(s, move, s.charge - 1, -1.0) if s.charge else [(1.0, s, -1.0)]

    def _move(self, s: State, move: str, charge: int, reward: float) -> list[Outcome]:
        (down, right), edge = MOVES[move], self.size - 1
        row, col = min(max(s.row + down, 0), edge), min(max(s.col + right, 0), edge)
        rest = (charge, *s[len(VAN) :])
        moved = (1 - self.slip, (row, col, *rest), reward)
        return [moved, (self.slip, (s.row, s.col, *rest), reward)] if self.slip else [moved]

    def is_next(self, s: State, stop: int) -> bool:
        parcel, stage = divmod(stop, 2)
        return bool(s[len(VAN) + parcel] == stage)

    def is_due_at(self, s: State, stop: int) -> bool:
        return (s.row, s.col) == self.stops[stop] and self.is_next(s, stop)

    def root(self) -> Subtask:
        drive = Subtask(
            "Drive",
            TRAVEL,
            arguments=range(len(self.errands)),
            until=lambda s, stop: (s.row, s.col) == self.stops[stop],
            sees=VAN,
        )
        children = []
        for errand, stop in self.errands.items():
            children.append(Child(drive(stop), when=partial(self.is_next, stop=stop)))
            children.append(Child(errand, when=partial(self.is_due_at, stop=stop)))
        return Subtask("Root", children, until=lambda s: all(p == DELIVERED for p in s[len(VAN) :]))

    def domain(self) -> Domain:
        actions: dict[str, tuple[str, ...]] = dict.fromkeys(TRAVEL, VAN)
        marks = {"S": self.stops[-1]}
        for errand, stop in self.errands.items():
            parcel, stage = divmod(stop, 2)
            actions[errand] = ("row", "col", self.parcels[parcel])
            marks[f"{'LU'[stage]}{parcel}"] = self.stops[stop]
        van = dict(zip(VAN, (self.size, self.size, self.battery + 1), strict=True))
        return Domain(
            name="deliveries",
            variables=van | dict.fromkeys(self.parcels, STAGES),
            actions=actions,
            step=self.step,
            start=[(*self.stops[-1], self.battery, *[WAITING] * len(self.parcels))],
            root=self.root(),
            grid=Grid(marks=marks),
        )
