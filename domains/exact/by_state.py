"""The root's optimal values and choices, state by state."""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints
from domains.exact.budget import Effort
from domains.exact.limits import worth_within
from domains.exact.optima import best_values
from domains.exact.process import NONE, Process
from domains.exact.reach import movers, search_back
from domains.exact.solve import best_choices, by_length, made_to_finish, solve
from domains.exact.unfold import unfolder_for_optimum
from domains.hierarchy import Hierarchy
from domains.table import Table


class ByState(NamedTuple):
    """Every state if the table is listed, and else those in which the root can be in control."""

    states: Ints  # ascending
    values: Floats
    slots: Ints  # of one optimal policy; NONE where the root is done or the value is not finite
    best: Bools  # (states, slots) all that tie


def by_state(hierarchy: Hierarchy, table: Table, within: int | None, effort: Effort) -> ByState:
    """Under a time limit, these are for the first step."""
    unfolder = unfolder_for_optimum(hierarchy, table, effort, within)
    process = unfolder.unfold(0, unfolder.states)
    values = best_values(process, within)
    worth = None if within is None else worth_within(process, values, within)
    best = _without_idling(process, best_choices(process, values, worth))
    slots = process.choices["slot"]

    nodes = np.flatnonzero(process.job == 0)
    nodes = nodes[np.argsort(process.state[nodes])]
    row = np.full(len(process.state), NONE)
    row[nodes] = np.arange(len(nodes))
    shown = best & (row[process.owner] != NONE) & (slots != NONE)
    ties = np.zeros((len(nodes), len(hierarchy.subtasks[0].slots)), np.bool_)
    ties[row[process.owner[shown]], slots[shown]] = True
    chosen = np.append(slots, NONE)[_policy(process, best)[nodes]]
    return ByState(process.state[nodes], values[nodes], chosen, ties)


def _without_idling(process: Process, best: Bools) -> Bools:
    """Staying put for nothing ties with the best choice, but no policy that finishes does it."""
    mover, goes_on = movers(process), process.ends.copy()
    goes_on[mover[process.moves.indices != process.owner[mover]]] = True
    can_finish = search_back(process, process.ends, best).found
    kept: Bools = best & (goes_on | ~can_finish[process.owner])
    return kept


def _policy(process: Process, best: Bools) -> Ints:
    """The first of the best choices; where those go round for ever, the one that ends soonest."""
    first = process.first(best)
    if (made_to_finish(process, first, np.full_like(first, NONE)) == first).all():
        return first
    lengths = by_length(process, best)
    soonest = lengths.first(best_choices(lengths, solve(lengths).values))
    return made_to_finish(process, first, np.where(soonest == NONE, first, soonest))
