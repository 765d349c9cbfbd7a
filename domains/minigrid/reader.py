"""The states, actions and hierarchy of any MiniGrid task, from what its layouts hold.

A state is the layout, the agent's cell and direction, and what has become of the key and the lock.
Two things are left out, since they would multiply the states and seldom change the best way: which
unlocked doors are open, and where a dropped key lies once the agent has walked off.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from domains.domain import Grid
from domains.hierarchy import Feature
from domains.minigrid.layouts import (
    CELLS,
    CLEAR,
    KEY,
    LOCKED,
    PRIZE,
    SHUT,
    WALL,
    Env,
    Layout,
    kind_of,
)
from domains.space import State, StateSpace
from domains.subtask import Child, Subtask

DIRECTIONS = {"east": (0, 1), "south": (1, 0), "west": (0, -1), "north": (-1, 0)}
WAYS = list(DIRECTIONS.values())
KEY_PLACES = ("not taken", "carried", *DIRECTIONS, "left behind")
NOT_TAKEN, CARRIED, BESIDE, LEFT_BEHIND = 0, 1, 2, len(KEY_PLACES) - 1
NUMBERS = {"left": 0, "right": 1, "forward": 2, "pickup": 3, "drop": 4, "toggle": 5, "done": 6}


@dataclass(frozen=True)
class Reader:
    layouts: tuple[Layout, ...]
    kinds: frozenset[str]  # of the cells in the task's layouts

    @classmethod
    def of(cls, layouts: tuple[Layout, ...]) -> Reader:
        return cls(layouts, frozenset("".join(map("".join, layouts))))

    @cached_property
    def variables(self) -> dict[str, Any]:
        """Rows and columns are those inside the outer wall, and keep MiniGrid's numbers."""
        rows, cols = ([str(at) for at in range(1, size - 1)] for size in self._cells.shape[1:])
        own = {"layout": len(self.layouts), "row": rows, "col": cols, "facing": list(DIRECTIONS)}
        if KEY in self.kinds:  # it is dropped only to take something else
            own["key"] = KEY_PLACES if PRIZE in self.kinds else KEY_PLACES[:BESIDE]
        return own | ({"door": ["locked", "open"]} if LOCKED in self.kinds else {})

    @cached_property
    def space(self) -> StateSpace:
        return StateSpace.of(self.variables)

    @cached_property
    def actions(self) -> dict[str, list[str]]:
        """Those that the task needs, with what each reads or changes besides the cell ahead."""
        key = ["key"] * (KEY in self.kinds)
        has_more_places = KEY in self.kinds and PRIZE in self.kinds
        own = {"left": ["facing"], "right": ["facing"]}
        own["forward"] = ["row", "col", "facing", *key * has_more_places]
        if {KEY, PRIZE} & self.kinds:
            own["pickup"] = key
        if has_more_places:
            own["drop"] = ["facing", "key"]
        return own | ({"toggle": [*key, "door"]} if LOCKED in self.kinds else {})

    def root(self) -> Subtask:
        stages = ["key", "door"] * ({KEY, LOCKED} <= self.kinds) + ["end"]

        def stage(s: State) -> str:
            return "end" if len(stages) == 1 or s.door else "door" if s.key else "key"

        children = [
            Child(action, when=lambda s, aim: aim == "end") if action == "drop" else action
            for action in self.actions
        ]
        reach = Subtask("Reach", children, arguments=stages, until=lambda s, aim: stage(s) != aim)
        return Subtask("Root", [reach(stage)])

    @cached_property
    def feature(self) -> Feature:
        """The kind of cell ahead. With it, what is learned in one layout holds in all."""
        cells, names = self._cells, self.space.names
        onward = (np.roll(cells, (-down, -right), (1, 2)) for down, right in WAYS)
        ahead = np.stack([each[:, 1:-1, 1:-1] for each in onward], axis=-1)
        ahead = ahead.reshape(ahead.shape + (1,) * (len(names) - ahead.ndim))
        values = dict(zip(names, np.indices(self.space.sizes, sparse=True), strict=True))
        key, clear = values.get("key", NOT_TAKEN), CELLS.index(CLEAR)
        ahead = np.where((ahead == CELLS.index(KEY)) & (key != NOT_TAKEN), clear, ahead)
        ahead = np.where((ahead == CELLS.index(LOCKED)) & (values.get("door", 0) > 0), clear, ahead)
        ahead = np.where(key == BESIDE + values["facing"], CELLS.index(KEY), ahead)
        return Feature(
            np.broadcast_to(ahead, self.space.sizes).astype(np.int8).ravel(),
            np.array([action not in ("left", "right") for action in self.actions]),
            np.array([np.isin(names, own) for own in self.actions.values()]),
            np.tile(np.isin(names, ["row", "col"]), (len(self.actions), 1)),
        )

    def grid(self) -> Grid:
        scenes = [[row[1:-1] for row in layout[1:-1]] for layout in self.layouts]
        return Grid(scenes=scenes, scene="layout")

    def state(self, env: Env, layout: int) -> list[int]:
        col, row = map(int, env.agent_pos)
        state = [layout, row - 1, col - 1, int(env.agent_dir)]
        door = self._places[layout].get(LOCKED)
        is_open = door is not None and kind_of(env.grid.get(*door)) != LOCKED
        if KEY in self.kinds:
            state.append(self._key(env, layout, is_open))
        return state + [int(is_open)] * (LOCKED in self.kinds)

    def _key(self, env: Env, layout: int, is_open: bool) -> int:
        if kind_of(env.carrying) == KEY:
            return CARRIED
        home, (col, row) = self._places[layout].get(KEY), env.agent_pos
        if home is None or (not is_open and kind_of(env.grid.get(*home)) == KEY):
            return NOT_TAKEN
        for facing, (down, right) in enumerate(WAYS):
            if kind_of(env.grid.get(col + right, row + down)) == KEY:
                return BESIDE + facing
        return LEFT_BEHIND

    @cached_property
    def _cells(self) -> np.ndarray[Any, Any]:
        """Rooms may stand in open ground. Its rim is wall here, so no move leaves the states."""
        cells = np.array([[list(map(CELLS.index, row)) for row in each] for each in self.layouts])
        is_open_rim = cells == CELLS.index(CLEAR)
        is_open_rim[:, 1:-1, 1:-1] = False
        return np.where(is_open_rim, CELLS.index(WALL), cells)

    @cached_property
    def _places(self) -> list[dict[str, tuple[int, int]]]:
        """By layout: where the key and the locked door begin, as MiniGrid's (x, y)."""
        return [
            {
                kind: (row.index(kind), y)
                for y, row in enumerate(layout)
                for kind in (KEY, LOCKED)
                if kind in row
            }
            for layout in self.layouts
        ]


def ahead_of(env: Env) -> str:
    (col, row), (down, right) = env.agent_pos, WAYS[env.agent_dir]
    return kind_of(env.grid.get(int(col) + right, int(row) + down))


def real_action(env: Env, action: str) -> int:
    """MiniGrid's number. Walking into a shut door opens it, and only a locked one is toggled."""
    if action == "forward" and ahead_of(env) == SHUT:
        return NUMBERS["toggle"]
    return NUMBERS["done" if action == "toggle" and ahead_of(env) != LOCKED else action]
