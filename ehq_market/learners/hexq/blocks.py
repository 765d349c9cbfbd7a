"""Partition a level's places into blocks, inside which every exit can be reached with certainty.

Two places share a block if they lead to the same exits. Any other move that may change that set
becomes an exit itself. Once none is left, no move inside a block loses an exit, so a subtask that
keeps heading for one is sure to get there.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Ints
from ehq_market.learners.hexq.samples import numbered


class Moves(NamedTuple):
    """Outcomes seen at one level."""

    place: Ints
    option: Ints
    next_place: Ints


def partition(moves: Moves, is_exit: Bools, most_exits: int) -> Ints | None:
    """Each place's block, the largest being 0; None if that takes too many exits.

    Marks the exits that it adds in `is_exit`, which is by (place, option).
    """
    seen = np.bincount(moves.place, minlength=len(is_exit)) > 0
    while is_exit.sum() <= most_exits:
        inside = ~is_exit[moves.place, moves.option] & seen[moves.next_place]
        place, option, next_place = (column[inside] for column in moves)
        leads_to = _leads_to(place, next_place, is_exit.sum(axis=1) > 0)
        stranded = leads_to.sum(axis=0)[moves.place] == 0
        if stranded.any():  # a trap needs an exit too, or nothing could be called in it
            is_exit[moves.place[stranded][0], moves.option[stranded][0]] = True
            continue
        kind = numbered(*np.packbits(leads_to, axis=0))
        crossing = kind[place] != kind[next_place]
        if not crossing.any():
            sizes = np.bincount(kind, seen)
            rank = np.argsort(np.argsort(-sizes, kind="stable"))
            return np.where(seen, rank[kind], 0)
        is_exit[place[crossing], option[crossing]] = True
    return None


def _leads_to(place: Ints, next_place: Ints, has_exit: Bools) -> Bools:
    """(places with an exit, places)."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order

    size = len(has_exit)
    backwards = csr_array((np.ones(len(place)), (next_place, place)), shape=(size, size))
    leads_to = np.zeros((has_exit.sum(), size), np.bool_)
    for row, goal in zip(leads_to, np.flatnonzero(has_exit).tolist(), strict=True):
        row[breadth_first_order(backwards, goal, return_predecessors=False)] = True
    return leads_to
