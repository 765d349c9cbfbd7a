"""What one choice is worth to a planner, given the values of where it may lead.

    ACT:   what the forecast says follows
    CALL:  the child's quote, made under this agent's schedule
    LEAVE: the caller's schedule at that exit

In the *greedy* plan, an action is worth r + gamma E[V(next)]. In the *exploring* plan, a wanted try
is worth WANTED and any other step costs 1, so its orders lead to the nearest such try.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, Records, helper
from economy.agents.entries import ENDS, NONE, Entries, machine_reward, position_after
from economy.agents.experience import own_tries
from economy.agents.forecast import Forecast
from economy.protocol.messages import (
    CALL,
    FLOOR,
    LEAVE,
    NO_PRICE,
    NOWHERE,
    UNLIMITED,
    WANTED,
    Terms,
)

# In steps: how far an explorer goes for a first try in place of a repeat, or to keep from ending
# the episode before it must.
DETOUR = 30.0
TINY = 1e-30  # the tolerance of a value of 0


class Valuation(NamedTuple):
    """One way to value lines."""

    explores: bool
    floor: float
    precision: float  # a change below this share of a value is not passed on
    has_chance: bool  # in the forecast
    coarsest: float = np.inf  # and no larger change than this is held back
    guesses: bool = True  # whether it counts on actions that it has not tried there
    caution: float = 0.0  # taken off each entry's total reward, so less with more tries
    uses: int = UNLIMITED  # of an order in one round
    worlds: int = 1


class Beliefs(NamedTuple):
    """All that a choice's worth rests on, apart from the values of lines."""

    terms: Terms
    entries: Entries
    tries: Records  # by entry
    wanted: Ints
    is_shortcut: Bools
    forecast: Forecast
    quotes: Floats
    valuation: Valuation


@helper
def is_price(valuation: Valuation, value: float) -> bool:
    return value > valuation.floor * NO_PRICE / FLOOR


@helper
def tolerance(valuation: Valuation, value: float) -> float:
    return min(valuation.precision * abs(value), valuation.coarsest) + TINY


@helper
def choice_value(beliefs: Beliefs, values: Floats, first: int, position: int, slot: int) -> float:
    """`values` are by position, in the context whose lines begin at `first`."""
    valuation, choice = beliefs.valuation, beliefs.terms.choices[first + position, slot]
    if choice.kind == CALL:
        quote: float = beliefs.quotes[choice.target]
        if choice.resume == NOWHERE or (valuation.explores and quote > WANTED / 2):
            return quote
        onward: float = values[choice.resume]
        return valuation.floor if min(quote, onward) <= valuation.floor else quote + onward
    if choice.kind == LEAVE:
        return float(values[choice.target])
    entry = beliefs.entries.at[position, choice.target]
    if not valuation.explores:
        return _return(beliefs, values, position, entry)
    worth = _nearness(beliefs, values, position, entry)
    if beliefs.wanted[entry]:
        novelty = 1 / (1 + own_tries(beliefs.tries[entry]))
        novelty += beliefs.is_shortcut[entry] / valuation.worlds  # since each makes the detour
        return max(worth, WANTED + DETOUR * (novelty - _is_fatal(beliefs.forecast, entry)))
    return worth


@helper
def mean_reward(beliefs: Beliefs, entry: int) -> float:
    reward: float = beliefs.forecast.spans[entry].reward
    caution = beliefs.valuation.caution
    return reward if beliefs.valuation.guesses else reward - caution / beliefs.tries[entry].tries


@helper
def expected_reward(beliefs: Beliefs, position: int, entry: int) -> float:
    """With a reward machine's, and no caution."""
    span = beliefs.forecast.spans[entry]
    reward: float = span.reward
    for prospect in beliefs.forecast.prospects[span.first : span.stop]:
        if prospect.shift != ENDS:
            reward += prospect.chance * machine_reward(beliefs.terms, position, prospect.shift)
    return reward


@helper
def charged(valuation: Valuation, reward: float, worth: float) -> float:
    """A loop that costs nothing must not tie with finishing, nor hide within the tolerance."""
    charge = 2 * tolerance(valuation, worth)
    return worth - charge if reward > -charge else worth


@helper
def _return(beliefs: Beliefs, values: Floats, position: int, entry: int) -> float:
    valuation, span, discount = (
        beliefs.valuation,
        beliefs.forecast.spans[entry],
        beliefs.terms.discount,
    )
    if not valuation.guesses and beliefs.tries[entry].tries == 0:
        return valuation.floor
    reward, onward, stays = mean_reward(beliefs, entry), 0.0, 0.0
    most = _most_shown(beliefs, values, position, entry) if valuation.has_chance else np.inf
    for place in range(span.first, span.stop):
        prospect = beliefs.forecast.prospects[place]
        if prospect.shift != ENDS:
            reached = position_after(beliefs.terms, position, prospect.shift)
            reward += prospect.chance * machine_reward(beliefs.terms, position, prospect.shift)
            if reached == position:
                stays = prospect.chance
            else:
                value = valuation.floor if reached == NONE else values[reached]
                onward += prospect.chance * min(value, most)
    # The action is valued as repeated until it moves, which spares iterating on that loop.
    moves, worth = 1 - discount * stays, reward + discount * onward
    if moves <= 0 or span.first == span.stop:
        return valuation.floor
    return charged(valuation, reward, worth / moves if stays else worth)


@helper
def _most_shown(beliefs: Beliefs, values: Floats, position: int, entry: int) -> float:
    """The best value that an action has led to from here, or is likely to. No other outcome counts
    for more, or the plan would bank on slipping through a wall that is guessed to be open."""
    span, most = beliefs.forecast.spans[entry], -np.inf
    if span.sure == span.stop and beliefs.tries[entry].tries:
        return np.inf
    for place in range(span.first, span.stop):
        prospect = beliefs.forecast.prospects[place]
        is_likely = prospect.chance * (span.stop - span.first) > 0.999
        if (place < span.sure and beliefs.tries[entry].tries > 0) or is_likely:
            if prospect.shift == ENDS:
                return np.inf
            reached = position_after(beliefs.terms, position, prospect.shift)
            if reached != position and reached != NONE:
                most = max(most, values[reached])
    return max(most, beliefs.valuation.floor)


@helper
def _nearness(beliefs: Beliefs, values: Floats, position: int, entry: int) -> float:
    """The expected value, but no outcome sets an explorer back by more than a detour: it can
    always start again. Only outcomes that it has seen, or that are likely, can draw it on."""
    span, prospects = beliefs.forecast.spans[entry], beliefs.forecast.prospects
    best = beliefs.valuation.floor
    for place in range(span.first, span.stop):
        has_moved, value = _after(beliefs, values, position, entry, prospects[place].shift)
        if has_moved and (place < span.sure or prospects[place].chance > 0.5):
            best = max(best, value)
    if span.stop - span.first < 2:
        return best - 1
    setback, moves = 1.0, 0.0
    for place in range(span.first, span.stop):
        has_moved, value = _after(beliefs, values, position, entry, prospects[place].shift)
        chance = prospects[place].chance * has_moved
        setback, moves = setback + chance * min(max(best - value, 0), DETOUR), moves + chance
    return best - setback / moves


@helper
def _after(
    beliefs: Beliefs, values: Floats, position: int, entry: int, shift: int
) -> tuple[bool, float]:
    """Whether an outcome moves an explorer, and what it is then worth."""
    if shift == ENDS:
        return True, -DETOUR * _is_fatal(beliefs.forecast, entry)
    reached = position_after(beliefs.terms, position, shift)
    return reached != position, beliefs.valuation.floor if reached == NONE else values[reached]


@helper
def _is_fatal(forecast: Forecast, entry: int) -> bool:
    """Whether it is expected to do nothing but end the episode at a loss."""
    span = forecast.spans[entry]
    is_certain = span.stop - span.first == 1
    return bool(is_certain and forecast.prospects[span.first].shift == ENDS and span.reward < 0)
