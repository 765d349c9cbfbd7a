"""Movement on a walled grid. A cell is (row, col), counted from the top left."""

from collections.abc import Iterable
from itertools import product

from domains.domain import Cell

MOVES = {"north": (-1, 0), "east": (0, 1), "south": (1, 0), "west": (0, -1)}
# The two ways in which each move may slip.
SIDES = {
    move: ("east", "west") if down else ("north", "south") for move, (down, _) in MOVES.items()
}
BUMP = -10.0  # for a move into a wall, which changes nothing
EMPTY_TANK = -10.0  # added to a move that starts with no fuel


def passages(
    rows: int, cols: int, walls: Iterable[tuple[Cell, Cell]]
) -> dict[tuple[int, int, str], Cell]:
    """Where each (row, col, move) leads. Those that hit a wall or the edge are left out."""
    blocked = set(map(frozenset, walls))
    return {
        (row, col, move): (row + down, col + right)
        for row, col, (move, (down, right)) in product(range(rows), range(cols), MOVES.items())
        if 0 <= row + down < rows
        and 0 <= col + right < cols
        and {(row, col), (row + down, col + right)} not in blocked
    }
