"""Which schedules a stock's plans are made for.

With no chance and no discount, one plan for each exit is all that any schedule can need. Otherwise
plans are made for real schedules: those in most use first, and then those least like any that has
one. That is Dantzig and Wolfe's column generation (thesis 3.2).
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Floats, Ints
from economy.agents.valuing import Valuation
from economy.protocol.messages import FLOOR, NO_PRICE, Terms

ALIKE = 1e-9  # in scales: schedules that differ by less are the same


class Demand(NamedTuple):
    """The contexts of one sheet."""

    schedules: Floats  # by context and exit, with END last
    busiest: Ints
    may_end: bool  # whether any action is expected to end the episode


def schedules_to_plan_for(demand: Demand, valuation: Valuation, terms: Terms) -> Floats:
    scale, exits = valuation.floor / FLOOR, demand.schedules.shape[1]
    possible, is_discounted = exits - (not demand.may_end), terms.discount < 1
    # Under a discount, only a large subsidy makes an exit worth more than staying for ever.
    subsidy = -NO_PRICE * scale * is_discounted
    to_each = np.eye(possible * (not valuation.has_chance), exits, dtype=np.bool_)
    simple = np.where(to_each, subsidy, valuation.floor)
    if not (valuation.has_chance or is_discounted):
        return simple
    has_prices = (demand.schedules[:, :possible] > NO_PRICE * scale).any(axis=1)
    real = np.where(has_prices[:, None], demand.schedules, 0.0)
    # Under a discount the level of a schedule matters too, so it is set beside a 0.
    shapes = np.c_[real[:, :possible], np.zeros((len(real), int(is_discounted or not possible)))]
    near = min(valuation.coarsest, scale) if valuation.has_chance else ALIKE * scale
    chosen = _unlike(shapes, demand.busiest, terms.stock - len(simple), near, ALIKE * scale)
    return np.concatenate([simple, real[chosen]])


def _unlike(schedules: Floats, busiest: Ints, room: int, near: float, alike: float) -> list[int]:
    """Some of the schedules, such that each of the others is `near` one of them if there is room.

    Under another schedule, a plan loses no more than the span of their difference. Up to half the
    room goes to the busiest, however near they are.
    """
    chosen, gaps = list[int](), np.full(len(schedules), np.inf)
    while len(chosen) < room:
        busiest = busiest[gaps[busiest] > alike]
        is_busy = len(busiest) > 0 and 2 * len(chosen) < room
        if not is_busy and gaps.max() <= near:
            break
        chosen.append(int(busiest[0] if is_busy else gaps.argmax()))
        gaps = np.minimum(gaps, np.ptp(schedules - schedules[chosen[-1]], axis=1))
    return chosen
