"""Short names for exits, by which a reader can find them on the map."""

from collections.abc import Sequence
from typing import NamedTuple

from ehq_market.ledger.names import END
from ehq_market.ledger.text import distinct
from ehq_market.report.markup import shorten
from ehq_market.store.stored_domain import StoredDomain

LONGEST = 120  # letters


class Exit(NamedTuple):
    job: int
    state: int


def labels_of(domain: StoredDomain, exits: Sequence[Exit]) -> tuple[str, list[str]]:
    """A heading with what one subtask's exits have in common, and for each what tells it from
    the others. Where there is a map, each has its cell, and any mark on that."""
    hierarchy, grid, space = domain.hierarchy, domain.grid, domain.hierarchy.space
    cell = (space.names.index(grid.row), space.names.index(grid.col)) if grid else ()
    marks = {tuple(at): mark for mark, at in grid.marks.items()} if grid else {}
    states = {each.state: space.state(each.state) for each in exits if each.state >= 0}
    rest = tuple(place for place in space.whole if place not in cell)
    own = tuple(place for place in rest if len({each[place] for each in states.values()}) > 1)
    if not (own or cell) or len(space.whole) <= 3:
        own = rest

    def where(state: int) -> str:
        if state < 0:
            return f"{END} (the episode's end)"
        mark = marks.get(tuple(states[state][place] for place in cell))
        position = space.describe(state, cell) + (f" (at {mark})" if mark else "")
        return ", ".join(filter(None, [position, space.describe(state, own)]))

    has_arguments = hierarchy.subtasks[hierarchy.subtask_of[exits[0].job]].arguments
    labels = [
        (f"{hierarchy.job_name(job)}: " if has_arguments else "") + where(state)
        for job, state in exits
    ]
    shared = tuple(place for place in rest if place not in own)
    common = space.describe(min(states), shared) if states else ""
    heading = shorten(f"Exits with {common}" if common else "Exits", LONGEST)
    return heading, distinct(shorten(label, LONGEST) for label in labels)
