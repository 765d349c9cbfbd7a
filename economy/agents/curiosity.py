"""The one rule for exploring: small projections first.

A *projection* is an action with some of its variables, and a *cell* is one setting of those. Under
a budget M, a projection with C cells wants M // C tries of each. So every place and every fuel
level is tried long before every pair of them, and as M doubles, every entry is tried again and
again.

No cell wants more than a number of *repeats*, or a small view would keep the world busy while a
large one was still untried. That number doubles too, once the budget covers the largest view.
An entry of which nothing is expected, for want of tries that are like it, wants one at once.
Under chance, an entry that is a close call in the greedy plan wants several times its share.
"""

import itertools
from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Ints, kernel
from economy.agents.entries import Entries, members
from economy.agents.experience import Experience, own_tries

FOCUS = 8  # times the tries, for a close call
MAX_PROJECTIONS = 32  # of one action, besides the whole: those with the fewest variables


class Projections(NamedTuple):
    """Those of action `a` run from `first[a]` to `first[a + 1]`, with the fewest cells first."""

    first: Ints
    cells: Ints  # how many each has
    cell: Ints  # (entries, projections of its action), numbered across all projections


class Curiosity(NamedTuple):
    asked: Ints  # two numbers: the last budget and repeats
    counted: Ints  # by entry: the tries that its cells have been told of
    tries: Ints  # by cell
    wanted: Ints  # by entry: how many more tries
    reason: Ints  # by entry: its first projection that may still want any
    is_close: Bools  # by entry: whether more tries might change the greedy plan


def projections_of(entries: Entries) -> Projections:
    first, cells, columns = [0], list[int](), []
    for action, declares in enumerate(entries.declares):
        own = entries.by_action.members[slice(*entries.by_action.first[action : action + 2])]
        variables = np.flatnonzero(declares).tolist()
        subsets = (itertools.combinations(variables, size) for size in range(len(variables)))
        numberings = [np.arange(len(own))]
        for subset in map(list, itertools.islice(itertools.chain(*subsets), MAX_PROJECTIONS)):
            states = entries.values[own][:, subset] @ entries.strides[subset]
            numberings.append(np.unique(states, return_inverse=True)[1])
        numberings.sort(key=lambda numbers: numbers.max(initial=0))
        for place, numbers in enumerate(numberings if len(own) else ()):
            columns.append((own, place, numbers + sum(cells)))
            cells.append(int(numbers.max()) + 1)
        first.append(len(cells))
    cell = np.zeros((len(entries.action), np.diff(first).max()), np.int32)
    for own, place, numbers in columns:
        cell[own, place] = numbers
    return Projections(np.array(first), np.array(cells, np.int64), cell)


def no_curiosity(projections: Projections) -> Curiosity:
    counted, wanted, reason = np.zeros((3, len(projections.cell)), np.int64)
    tries = np.zeros(projections.cells.sum(), np.int64)
    is_close = np.zeros(len(wanted), np.bool_)
    return Curiosity(np.zeros(2, np.int64), counted, tries, wanted, reason, is_close)


@kernel
def update_wants(
    entries: Entries,
    projections: Projections,
    experience: Experience,
    is_unknown: Bools,
    curiosity: Curiosity,
    budget: int,
    repeats: int,
    changed: Bools,
) -> None:
    """Bring `wanted` up to date, and mark the entries for which it has changed."""
    is_new = curiosity.asked[0] != budget or curiosity.asked[1] != repeats
    curiosity.asked[0], curiosity.asked[1] = budget, repeats
    for action in range(len(entries.declares)):
        own, first = members(entries.by_action, action), projections.first[action]
        count, is_due = projections.first[action + 1] - first, is_new
        for entry in own:
            more = own_tries(experience.entries[entry]) - curiosity.counted[entry]
            if more:
                curiosity.counted[entry], is_due = curiosity.counted[entry] + more, True
                for place in range(count):
                    curiosity.tries[projections.cell[entry, place]] += more
        for entry in own[: len(own) * is_due]:
            place, wanted = 0 if is_new else curiosity.reason[entry], 0
            while place < count and projections.cells[first + place] <= budget:
                cells = projections.cells[first + place]
                quota = min(budget // cells, repeats)
                lack = quota - curiosity.tries[projections.cell[entry, place]]
                if lack > 0:
                    wanted = max(1, lack * cells // len(own))  # its share of the cell's
                    break
                place += 1
            wanted = max(wanted, budget > 0 and is_unknown[entry])
            if curiosity.is_close[entry] and not wanted:
                quota = FOCUS * min(budget // len(own), repeats)
                wanted = max(0, quota - curiosity.counted[entry])
            changed[entry] |= wanted != curiosity.wanted[entry]
            curiosity.wanted[entry], curiosity.reason[entry] = wanted, place
