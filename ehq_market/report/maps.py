"""An episode on its domain's map, with each contract's subsidies on its exit cells.

A cell stands for many states. The one shown has the other variables as they were at the exit that
the contract really took.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from domains.arrays import Ints
from domains.domain import Cell, Grid
from economy.protocol.accounting import UNIT
from ehq_market.ledger.episode import Episode, Event
from ehq_market.report import style
from ehq_market.report.markup import render, shorten
from ehq_market.store.saved_run import SavedRun

CELL = 56  # units of the drawing, which is then scaled to fit
WIDEST, TALLEST, LARGEST_SCALE = 300, 340, 1.25
TICK_SPACING = 20  # the fewest pixels between the numbers of two rows or columns
LEGIBLE_SCALE = 0.8  # lines and letters shrink no further with the cells
MOST_EXITS = 2000  # in all of an episode's contracts; each keeps those nearest its own

LAST_PAID = f"""
    SELECT job, state, arg_max(amount, seq) / {UNIT} FROM ledger
    WHERE kind = 'subsidy' AND seq < $before AND job IN $jobs AND state IN $states GROUP BY ALL
"""


class Price(NamedTuple):
    cell: Cell
    amount: float | None
    source: str  # "paid" in this contract, "offered" by the root, or paid "earlier"


class Map:
    def __init__(self, run: SavedRun, grid: Grid) -> None:
        self.run, self.grid, self.hierarchy = run, grid, run.domain.hierarchy
        space = self.hierarchy.space
        self.places = space.names.index(grid.row), space.names.index(grid.col)
        self.rows, self.cols = (space.sizes[place] for place in self.places)

    def cell(self, state: int) -> Cell:
        values = self.hierarchy.space.state(state)
        return self._drawn((values[self.places[0]], values[self.places[1]]))

    def _drawn(self, cell: Cell) -> Cell:
        return (self.rows - 1 - cell[0], cell[1]) if self.grid.upward else cell

    def _signs(self, state: int) -> list[tuple[str, Cell]]:
        """The marks, and what the state's scene has in each cell."""
        grid, signs = self.grid, list(self.grid.marks.items())
        if grid.scene is not None:
            rows = grid.scenes[getattr(self.hierarchy.space.state(state), grid.scene)]
            signs += [(sign, (r, c)) for r, row in enumerate(rows) for c, sign in enumerate(row)]
        return [(sign, self._drawn(cell)) for sign, cell in signs if sign != "."]

    def centre(self, state: int) -> tuple[float, float]:
        row, col = self.cell(state)
        return (col + 0.5) * CELL, (row + 0.5) * CELL

    def draw(self, episode: Episode, events: list[Event]) -> str:
        """The whole path, and a layer for each contract. The one with most prices is visible."""
        layers = self.prices(episode, events)
        priced = {
            index: len({each.amount for each in layer} - {None})
            * any(each.amount for each in layer if each.source == "paid")
            for index, layer in layers.items()
        }
        shown = max(priced, key=priced.__getitem__, default=None)
        width, height = self.cols * CELL, self.rows * CELL
        walls: list[Any] = [sorted(map(self._drawn, wall)) for wall in self.grid.walls]
        scale = min(LARGEST_SCALE, WIDEST / width, TALLEST / height)
        return render(
            "map.svg",
            style=style,
            size=CELL,
            width=width,
            height=height,
            scale=scale,
            pen=max(1, LEGIBLE_SCALE / scale),
            grid=self.grid,
            ticks=[self._ticks(place, scale) for place in self.places],
            walls=walls,
            signs=self._signs(next(event.state for event in events if event.state >= 0)),
            path=[self.centre(event.state) for event in events if event.state >= 0],
            layers=layers,
            names={index: events[index].name for index in layers},
            shown=shown,
        )

    def _ticks(self, place: int, scale: float) -> dict[int, str]:
        """Names for some rows or columns, as states are described."""
        space = self.hierarchy.space
        names = space.labels.get(space.names[place]) or range(space.sizes[place])
        names = names[::-1] if self.grid.upward and place == self.places[0] else names
        stride = math.ceil(TICK_SPACING / (CELL * scale))
        return {at: shorten(str(names[at]), 4) for at in range(0, len(names), stride)}

    def prices(self, episode: Episode, events: list[Event]) -> dict[int, list[Price]]:
        """By the index of each child's bid."""
        closings = {each.contract: each for each in episode.events if each.kind == "subsidy"}
        bids = {index: event for index, event in enumerate(events) if event.opens}
        exits = {
            index: self._exits(bid, closings.get(bid.contract), MOST_EXITS // len(bids))
            for index, bid in bids.items()
        }
        offered = self._offered(episode.number)
        earlier = self._earlier(list(bids.values()), [*exits.values()])
        layers = {}
        for index, bid in bids.items():
            keys = [(bid.detail, state) for state in exits[index].tolist()]
            is_offered = bid.depth == 1 and all(key in offered for key in keys)
            known, source = (offered, "offered") if is_offered else (earlier, "earlier")
            layer = {key[1]: Price(self.cell(key[1]), known.get(key), source) for key in keys}
            if (closing := closings.get(bid.contract)) and closing.state >= 0:
                paid = Price(self.cell(closing.state), float(closing.amount), "paid")
                layer[closing.state] = paid
            is_everywhere = len(layer) == self.rows * self.cols  # so shading would say nothing
            layers[index] = [
                each for each in layer.values() if each.amount is not None or not is_everywhere
            ]
        return layers

    def _exits(self, bid: Event, closing: Event | None, most: int) -> Ints:
        """The states in which the job stops, among those that differ from its end only in cell."""
        hierarchy, space, job = self.hierarchy, self.hierarchy.space, bid.detail
        if job >= hierarchy.jobs:  # discovery has since dropped it
            return np.zeros(0, np.int64)
        end = closing.state if closing and closing.state >= 0 else bid.state
        view, slots = tuple(sorted(self.places)), range(hierarchy.conditions.exits.shape[1])
        exits = (hierarchy.where_exits(job, slot, view, end) for slot in slots)
        cells = np.unique(np.concatenate([hierarchy.where_done(job, view, end), *exits]))
        rows, cols = (space.project((place,), cells) for place in self.places)
        row, col = self._drawn(self.cell(end))
        nearest = np.argsort(abs(rows - row) + abs(cols - col), kind="stable")
        return cells[nearest[:most]] + space.restrict(space.outside(view), end)

    def _offered(self, number: int) -> dict[tuple[int, int], float | None]:
        """The root's schedules at the first check after the episode."""
        saved, finished = self.run.schedules(), self.run.curve()["episodes"]
        if not len(finished):
            return {}
        check = min(int(np.searchsorted(finished, number, "right")), len(finished) - 1)
        rows = zip(saved["job"], saved["state"], saved["amount"][check], strict=True)
        return {
            (job, state): float(each) if np.isfinite(each) else None for job, state, each in rows
        }

    def _earlier(self, bids: list[Event], exits: list[Ints]) -> dict[tuple[int, int], float | None]:
        if not any(map(len, exits)):
            return {}
        wanted = {
            "before": bids[0].seq,
            "jobs": sorted({bid.detail for bid in bids}),
            "states": np.unique(np.concatenate(exits)).tolist(),
        }
        rows = self.run.named_ledger().rows(LAST_PAID, wanted)
        return {(job, state): paid for job, state, paid in rows}
