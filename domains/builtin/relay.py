"""Relay (thesis 6.4): what one subtask loads, a distant one is paid for."""

from domains.builtin.options import require_whole
from domains.compiler import MAX_DEPTH
from domains.domain import Domain
from domains.space import State
from domains.subtask import Subtask
from domains.table import END, Outcome

CELLS, DOOR, MOST_STOCK = 8, 4, 5
PRICE, DEMAND = 4, 3


def relay(*, depth: int = 1) -> Domain:
    """Load stock in the first cell, and sell up to three units in the last.

    Args:
        depth: How many subtasks pass each of Root's two calls on.
    """
    require_whole("depth", depth, range(MAX_DEPTH - 1))
    supply = Subtask("Supply", ["left", "right", "load"], until=lambda s: s.cell >= DOOR)
    deliver = Subtask(
        "Deliver", ["left", "right"], until=lambda s: s.cell < DOOR, pays_for={"stock": supply}
    )
    return Domain(
        name="relay",
        variables={"cell": CELLS, "stock": MOST_STOCK + 1},
        actions=["left", "right", "load"],
        step=_step,
        start=[(0, 0)],
        root=Subtask("Root", [_passed_on(each, depth) for each in (supply, deliver)]),
    )


def _passed_on(last: Subtask, depth: int) -> Subtask:
    subtask = last
    for level in range(depth, 0, -1):
        subtask = Subtask(f"To{last.name}{level}", [subtask], until=last.until)
    return subtask


def _step(s: State, action: str) -> list[Outcome]:
    if action == "load":
        return [(1.0, s._replace(stock=min(s.stock + (s.cell == 0), MOST_STOCK)), -1)]
    if action == "left":
        return [(1.0, s._replace(cell=s.cell - (s.cell not in (0, DOOR))), -1)]
    if s.cell + 1 >= CELLS - 1:
        return [(1.0, END, PRICE * min(s.stock, DEMAND) - 1)]
    return [(1.0, s._replace(cell=s.cell + 1), -1)]
