"""Plan one sheet for many schedules at once, by sweeps of value iteration from the floor.

Looking up an action costs more than the arithmetic for one schedule, so it is done once for all.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, helper, kernel
from economy.agents.entries import NONE, reached_by
from economy.agents.links import Links, linked
from economy.agents.valuing import Beliefs, charged, mean_reward, tolerance
from economy.protocol.messages import ACT, BARRED, FLOOR, MOVE, NO_PRICE

LANES = 16  # schedules at a time; the compiler uses vector instructions if it knows the number
MOST_SWEEPS = 2000  # since a loop may seem to pay for ever


class Batch(NamedTuple):
    first: int  # the sheet's first line
    values: Floats  # by position and lane
    moves: Ints  # likewise; NONE where there is no way to finish
    is_due: Bools
    best: Floats  # by lane


def planned(
    beliefs: Beliefs, by_action: Links, first: int, exits: Ints, schedules: Floats
) -> tuple[Batch, bool]:
    """For up to LANES schedules. Also returns whether the values came to rest."""
    terms = beliefs.terms
    values = np.full((terms.width + 1, LANES), beliefs.valuation.floor)
    values[exits, : len(schedules)] = schedules.T
    is_due = ~terms.is_exit[first:][: terms.width]
    batch = Batch(first, values, np.empty(values.shape, MOVE), is_due, np.zeros(LANES))
    return batch, _plan(beliefs, by_action, batch)


@kernel
def _plan(beliefs: Beliefs, by_action: Links, batch: Batch) -> bool:
    """Sweeps go each way in turn, so that news travels far in one."""
    width, is_exit, rises = len(batch.is_due), beliefs.terms.is_exit[batch.first :], 0
    batch.moves[:] = NONE
    for sweep in range(MOST_SWEEPS):
        rises = 0
        for place in range(width):
            position = width - 1 - place if sweep % 2 else place
            if batch.is_due[position]:
                batch.is_due[position] = False
                if _improve(beliefs, batch, position):
                    rises += 1
                    for link in linked(by_action, position):
                        batch.is_due[link.to] = not is_exit[link.to]
        if not rises:
            break
    for position in range(width):
        _choose(beliefs, batch, position)
    return not rises


@helper
def _improve(beliefs: Beliefs, batch: Batch, position: int) -> bool:
    own, best, rises = batch.values[position], batch.best, 0
    best[:] = -np.inf
    for slot in range(beliefs.terms.choices.shape[1]):
        reward, weight, row = _worth(beliefs, batch, position, slot)
        if row != NONE:
            onward = batch.values[row]
            for lane in range(LANES):
                best[lane] = max(reward + weight * onward[lane], best[lane])
    for lane in range(LANES):
        has_risen = best[lane] > own[lane] + tolerance(beliefs.valuation, best[lane])
        own[lane], rises = best[lane] if has_risen else own[lane], rises + has_risen
    return rises > 0


@helper
def _choose(beliefs: Beliefs, batch: Batch, position: int) -> None:
    moves, best = batch.moves[position], batch.best
    best[:] = beliefs.valuation.floor * NO_PRICE / FLOOR
    for slot in range(beliefs.terms.choices.shape[1]):
        reward, weight, row = _worth(beliefs, batch, position, slot)
        for lane in range(LANES * (row != NONE)):
            worth = reward + weight * batch.values[row, lane]
            if worth > best[lane]:
                best[lane], moves[lane] = worth, slot


@helper
def _worth(beliefs: Beliefs, batch: Batch, position: int, slot: int) -> tuple[float, float, int]:
    """What `choice_value` would give, as a reward plus a weight times one row of values.

    The row is NONE if the choice leads nowhere. A spare one holds any sum of several.
    """
    terms, valuation = beliefs.terms, beliefs.valuation
    choice = terms.choices[batch.first + position, slot]
    if choice.kind != ACT:
        return 0.0, 1.0, NONE if choice.kind == BARRED else choice.target
    entry = beliefs.entries.at[position, choice.target]
    if not (valuation.guesses or beliefs.tries[entry].tries):
        return 0.0, 0.0, NONE
    span, spare = beliefs.forecast.spans[entry], batch.values[terms.width]
    reward, weight, row, moves = mean_reward(beliefs, entry), 0.0, NONE, 1.0
    for place in range(span.first, span.stop):
        prospect = beliefs.forecast.prospects[place]
        reached, share = (
            reached_by(terms, position, prospect.shift),
            terms.discount * prospect.chance,
        )
        if reached == NONE:
            return 0.0, 0.0, NONE
        if reached == position:
            moves -= share
        elif row == NONE:
            weight, row = share, reached
        else:
            so_far, onward = batch.values[row], batch.values[reached]
            for lane in range(LANES):
                spare[lane] = weight * so_far[lane] + share * onward[lane]
            weight, row = 1.0, terms.width
    if moves <= 0 or span.first == span.stop:
        return 0.0, 0.0, NONE
    row = position if row == NONE else row  # it stays for ever, under a discount
    if reward <= -2 * valuation.coarsest:
        return (reward, weight, row) if moves == 1 else (reward / moves, weight / moves, row)
    for lane in range(LANES):
        spare[lane] = charged(
            valuation, reward, (reward + weight * batch.values[row, lane]) / moves
        )
    return 0.0, 1.0, terms.width
