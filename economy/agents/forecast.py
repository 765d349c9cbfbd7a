"""What a planner expects of each entry: its own tries there, and the guess pooled from all others.

Own tries outweigh the guess at once if the action has shown no chance, and gradually if it has. So
the forecast is exact in the limit, whether or not the task has anything to pool.
"""

import math
from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Ints, Records, allocating, helper
from economy.agents.entries import NONE, Entries
from economy.agents.experience import Experience
from economy.agents.pooling import Guesses

EXCEPTIONS = 10  # entries of an action that are expected to be unlike what its trees say
# An outcome that an entry has never shown is left out below this share of the likeliest's chance.
# Otherwise a trap that lies elsewhere would haunt it for ever.
NEGLIGIBLE = 0.02

SPAN = np.dtype(
    [
        ("reward", np.float64),
        ("first", np.int32),
        ("sure", np.int32),  # from here on, its own tries have not shown them
        ("stop", np.int32),
    ],
    align=True,
)
PROSPECT = np.dtype([("chance", np.float64), ("reward", np.float64), ("shift", np.int64)])


class Forecast(NamedTuple):
    spans: Records  # by entry: its mean reward, and where its prospects are
    prospects: Records


def no_forecast(entries: Entries) -> Forecast:
    return Forecast(np.zeros(len(entries.action), SPAN), np.zeros(0, PROSPECT))


@helper
def expects(forecast: Forecast, entry: int, shift: int, reward: float, any_reward: bool) -> bool:
    span = forecast.spans[entry]
    for place in range(span.first, span.stop):
        if forecast.prospects[place].shift == shift:
            return any_reward or forecast.prospects[place].reward == reward
    return False


@allocating
def revised(
    old: Forecast, experience: Experience, chosen: Ints, guesses: Guesses, changed: Bools
) -> Forecast:
    """A forecast in which the `chosen` entries, in ascending order, have these guesses.

    Those whose prospects differ from before are marked in `changed`.
    """
    room = len(old.prospects) + len(guesses.shift) + experience.used[0]
    spans, prospects = np.empty(len(old.spans), SPAN), np.empty(room, PROSPECT)
    number = stop = 0
    for entry in range(len(spans)):
        was, span = old.spans[entry], spans[entry]
        span.first, span.reward = stop, was.reward
        if number < len(chosen) and chosen[number] == entry:
            first, last = guesses.first[number], guesses.first[number + 1]
            shown, count = _blend(experience, entry, guesses, first, last, prospects[stop:])
            span.reward, number, is_same = 0.0, number + 1, count == was.stop - was.first
            for place in range(count):
                new = prospects[stop + place]
                span.reward += new.chance * new.reward
                if is_same:
                    before = old.prospects[was.first + place]
                    is_same = (before.shift, before.chance) == (new.shift, new.chance)
            changed[entry] |= not is_same or span.reward != was.reward
            changed[entry] |= (shown or count) != was.sure - was.first
            span.sure, stop = stop + (shown or count), stop + count
        else:
            span.sure = stop + was.sure - was.first
            for place in range(was.first, was.stop):
                prospects[stop], stop = old.prospects[place], stop + 1
        span.stop = stop
    return Forecast(spans, prospects[:stop].copy())


@helper
def _blend(
    experience: Experience, entry: int, guesses: Guesses, first: int, last: int, into: Records
) -> tuple[int, int]:
    """Write an entry's prospects. Count those that it has shown, which come first, and all."""
    place, count = experience.entries[entry].outcome, 0
    while place != NONE:
        outcome, new = experience.outcomes[place], into[count]
        new.chance, new.reward, new.shift = outcome.count, outcome.reward, outcome.shift
        place, count = outcome.next, count + 1
    seen, tries = count, experience.entries[entry].tries
    if guesses.pooled or not seen:
        weight = _weight(guesses, first, last, into[:seen], tries)
        for guess in range(first, last):
            place = 0
            while place < count and into[place].shift != guesses.shift[guess]:
                place += 1
            new = into[place]
            if place == count:
                new.chance, new.reward, new.shift = 0.0, guesses.reward[guess], guesses.shift[guess]
                count += 1
            new.chance += weight * guesses.chance[guess]
    likeliest = total = 0.0
    for place in range(count):
        likeliest = max(likeliest, into[place].chance)
    kept = 0
    for place in range(count):
        if place < seen or into[place].chance >= NEGLIGIBLE * likeliest:
            into[kept], total, kept = into[place], total + into[place].chance, kept + 1
    for place in range(kept):
        into[place].chance /= total
    return seen, kept


@helper
def _weight(guesses: Guesses, first: int, last: int, shown: Records, tries: int) -> float:
    """The tries that a guess is worth, beside the entry's own.

    Either the entry is like the others, or it is an exception, whose chances are drawn from a
    Dirichlet distribution that is worth one try of theirs. Its outcomes say how likely each is.
    """
    log_odds = math.log(max(guesses.pooled, 1) / EXCEPTIONS) + math.lgamma(1 + tries)
    for own in shown:
        chance = 1e-9  # if the guess does not allow for it
        for guess in range(first, last):
            chance += guesses.chance[guess] * (guesses.shift[guess] == own.shift)
        log_odds += own.chance * math.log(chance)
        log_odds -= math.lgamma(chance + own.chance) - math.lgamma(chance)
    return 1 + (1 + tries) * math.exp(min(log_odds, 50))
