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

from domains.arrays import Bools, Ints, Records, helper, kernel
from economy.agents.entries import Entries, members
from economy.agents.experience import own_tries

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
    is_shortcut: Bools  # by entry: whether a first try might


def projections_of(entries: Entries) -> Projections:
    first, cells, columns = [0], list[int](), []
    values = entries.features.astype(np.int64)
    strides = np.append(entries.strides, entries.sizes.prod())
    for action, declares in enumerate(entries.declares):
        own = entries.by_action.of(action)
        variables = np.flatnonzero([*declares, entries.features[own, -1].any()]).tolist()
        subsets = (itertools.combinations(variables, size) for size in range(len(variables)))
        numberings = [np.arange(len(own))]
        for subset in map(list, itertools.islice(itertools.chain(*subsets), MAX_PROJECTIONS)):
            states = values[own][:, subset] @ strides[subset]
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
    counted, wanted = np.zeros((2, len(projections.cell)), np.int64)
    reason = np.zeros(len(wanted), np.int8)
    tries = np.zeros(projections.cells.sum(), np.int64)
    flags = np.zeros((2, len(wanted)), np.bool_)
    return Curiosity(np.zeros(2, np.int64), counted, tries, wanted, reason, *flags)


class Wants(NamedTuple):
    """All that decides them."""

    entries: Entries
    projections: Projections
    tries: Records  # by entry
    spans: Records  # of the forecast
    curiosity: Curiosity
    budget: int
    repeats: int
    batch: int = 1  # tries are wanted in whole multiples of this


@kernel
def update_wants(wants: Wants, tried: Ints, changed: Bools) -> None:
    """Bring `wanted` up to date, and mark the entries for which it has changed.

    `tried` are the entries with any news. A new budget has all looked at again.
    """
    entries, curiosity, first = wants.entries, wants.curiosity, wants.projections.first
    is_new = curiosity.asked[0] != wants.budget or curiosity.asked[1] != wants.repeats
    curiosity.asked[0], curiosity.asked[1] = wants.budget, wants.repeats
    for action in range(len(entries.declares)):
        own, affects_others = members(entries.by_action, action), is_new
        for entry in own if is_new else tried:
            if entries.action[entry] == action:
                affects_others |= _count(wants, entry, first[action], first[action + 1], len(own))
        for entry in own if affects_others else tried:
            if entries.action[entry] == action:
                curiosity.reason[entry] *= not is_new
                wanted = _wanted(wants, entry, first[action], first[action + 1], len(own))
                changed[entry] |= wanted != curiosity.wanted[entry]
                curiosity.wanted[entry] = wanted


@helper
def _count(wants: Wants, entry: int, first: int, stop: int, entries: int) -> bool:
    """Tell an entry's cells of its new tries. Returns whether others had wanted any for them."""
    curiosity, projections, affects_others = wants.curiosity, wants.projections, False
    more = own_tries(wants.tries[entry]) - curiosity.counted[entry]
    curiosity.counted[entry] += more
    for place in range((stop - first) * (more != 0)):
        cells, cell = projections.cells[first + place], projections.cell[entry, place]
        quota = min(wants.budget // cells, wants.repeats)
        affects_others |= cells < entries and curiosity.tries[cell] < quota
        curiosity.tries[cell] += more
    return affects_others


@helper
def _wanted(wants: Wants, entry: int, first: int, stop: int, entries: int) -> int:
    curiosity, projections, budget = wants.curiosity, wants.projections, wants.budget
    place, wanted = curiosity.reason[entry], 0
    while first + place < stop and projections.cells[first + place] <= budget:
        cells = projections.cells[first + place]
        lack = min(budget // cells, wants.repeats) - curiosity.tries[projections.cell[entry, place]]
        if lack > 0:
            wanted = max(1, lack * cells // entries)  # its share of the cell's
            break
        place += 1
    curiosity.reason[entry] = place
    wanted = max(wanted, budget > 0 and wants.spans[entry].first == wants.spans[entry].stop)
    if curiosity.is_close[entry] and not wanted:
        quota = FOCUS * min(budget // entries, wants.repeats)
        wanted = max(0, quota - curiosity.counted[entry])
    return (wanted + wants.batch - 1) // wants.batch * wants.batch
