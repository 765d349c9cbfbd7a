"""What a planner expects of each entry: its own tries there, and the guess pooled from all others.

Own tries outweigh the guess at once if the action has shown no chance, and gradually if it has. So
the forecast is exact in the limit, whether or not the task has anything to pool.
"""

import math
from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Ints, Record, Records, helper, kernel
from economy.agents.entries import NONE, Entries
from economy.agents.experience import Experience
from economy.agents.pooling import Guesses

FEW_OUTCOMES = 3  # of an entry
EXCEPTIONS = 10  # entries of an action that are expected to be unlike what its trees say
# An outcome that an entry has never shown is left out below this share of the likeliest's chance.
# Otherwise a trap that lies elsewhere would haunt it for ever.
NEGLIGIBLE = 0.02
PATIENCE = 4  # tries without an outcome that is expected of most, after which a guess is refuted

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


TOTALS = np.dtype(
    [
        ("used", np.int64),  # room, with that of prospects that have been replaced
        *((name, np.int64) for name in ("prospects", "uncertain", "costly")),
        ("cost", np.float64),
    ]
)


class Forecast(NamedTuple):
    spans: Records  # by entry: its mean reward, and where its prospects are
    prospects: Records
    totals: Records  # one element


def no_forecast(entries: Entries) -> Forecast:
    return Forecast(np.zeros(len(entries.action), SPAN), np.zeros(0, PROSPECT), np.zeros(1, TOTALS))


@helper
def expects(forecast: Forecast, entry: int, shift: int, reward: float, any_reward: bool) -> bool:
    span = forecast.spans[entry]
    for place in range(span.first, span.stop):
        if forecast.prospects[place].shift == shift:
            return any_reward or forecast.prospects[place].reward == reward
    return False


@helper
def awaited(forecast: Forecast, entry: int) -> int:
    """The place of an outcome that is expected of most tries and has not been shown; or NONE."""
    span = forecast.spans[entry]
    for place in range(span.sure, span.stop):
        if forecast.prospects[place].chance > 0.5:
            return place
    return NONE


def revised(
    forecast: Forecast, experience: Experience, chosen: Ints, guesses: Guesses, changed: Bools
) -> Forecast:
    """The forecast, in which the `chosen` entries now have these guesses.

    Those whose prospects differ from before are marked in `changed`.
    """
    room = len(guesses.shift) + int(experience.used[0])
    used, in_use = forecast.totals[["used", "prospects"]][0]
    if used + room > len(forecast.prospects):
        prospects = np.zeros(in_use + 2 * room + in_use // 4, PROSPECT)
        _compact(forecast, prospects)
        forecast = forecast._replace(prospects=prospects)
    _revise(forecast, experience, chosen, guesses, changed)
    return forecast


@kernel
def _compact(forecast: Forecast, into: Records) -> None:
    used = 0
    for span in forecast.spans:
        count = span.stop - span.first
        for place in range(count):
            into[used + place] = forecast.prospects[span.first + place]
        span.first, span.sure, span.stop = used, used + span.sure - span.first, used + count
        used += count
    forecast.totals[0].used = used


@kernel
def _revise(
    forecast: Forecast, experience: Experience, chosen: Ints, guesses: Guesses, changed: Bools
) -> None:
    """New prospects are written past the last, and take the place of the old if they fit."""
    prospects, totals = forecast.prospects, forecast.totals[0]
    for number, entry in enumerate(chosen):
        span, new = forecast.spans[entry], prospects[totals.used :]
        first, last = guesses.first[number], guesses.first[number + 1]
        shown, count = _blend(experience, entry, guesses, first, last, new)
        old, reward = prospects[span.first : span.stop], 0.0
        is_same = count == len(old) and (shown or count) == span.sure - span.first
        for place in range(count):
            reward += new[place].chance * new[place].reward
            is_same = is_same and old[place].shift == new[place].shift
            is_same = is_same and old[place].chance == new[place].chance
        changed[entry] |= not is_same or reward != span.reward
        _add(totals, old, -1)
        _add(totals, new[:count], 1)
        if count > len(old):
            span.first, totals.used = totals.used, totals.used + count
        for place in range(count):
            prospects[span.first + place] = new[place]
        span.reward, span.sure, span.stop = (
            reward,
            span.first + (shown or count),
            span.first + count,
        )


@helper
def _add(totals: Record, prospects: Records, sign: int) -> None:
    for prospect in prospects:
        totals.prospects += sign
        totals.uncertain += sign * (prospect.chance < 1)
        totals.costly += sign * (prospect.reward < 0)
        totals.cost -= sign * min(prospect.reward, 0.0)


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
        weight, unlisted, offset = _judge(guesses, first, last, into[:seen], tries)
        for own in into[:seen]:
            if not _guessed(guesses, first, last, own.shift)[0]:
                own.chance += weight * unlisted * own.chance
        for guess in range(first, last):
            place = 0
            while place < count and into[place].shift != guesses.shift[guess]:
                place += 1
            new = into[place]
            if place == count:
                new.chance, new.shift = 0.0, guesses.shift[guess]
                new.reward, count = guesses.reward[guess] + offset, count + 1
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
def _judge(
    guesses: Guesses, first: int, last: int, shown: Records, tries: int
) -> tuple[float, float, float]:
    """Hold a guess against the entry's own outcomes.

    Either the entry is like the others, or it is an exception, whose chances are drawn from a
    Dirichlet distribution around theirs. Its outcomes say how likely each is. That distribution is
    worth one try, or about one for each of many outcomes: less would expect only a few to happen.
    Those that the guess does not list count as one, whose chance is all that it leaves over.

    Returns:
        The tries that the guess is worth; the chance that it leaves for each try that it does not
        list; and by how much the entry's rewards exceed it, on average.
    """
    prior = float(max(last - first - FEW_OUTCOMES, 1))
    log_odds = math.log(max(guesses.pooled, 1) / EXCEPTIONS)
    log_odds += math.lgamma(prior + tries) - math.lgamma(prior)
    rest, others, excess = 1.0, 0.0, 0.0
    for guess in range(first, last):
        rest -= guesses.chance[guess]
    for own in shown:
        chance, reward = _guessed(guesses, first, last, own.shift)
        if chance:
            log_odds += _evidence(chance, own.chance, prior)
            excess += own.chance * (own.reward - reward)
        else:
            others += own.chance
    rest = max(rest, 1e-9)
    weight = prior + (prior + tries) * math.exp(min(log_odds + _evidence(rest, others, prior), 50))
    return weight, rest / max(others, 1), excess / max(tries - others, 1)


@helper
def _guessed(guesses: Guesses, first: int, last: int, shift: int) -> tuple[float, float]:
    """The chance of a shift, and the reward that goes with it."""
    chance = reward = 0.0
    for guess in range(first, last):
        if guesses.shift[guess] == shift:
            chance += guesses.chance[guess]
            reward += (guesses.reward[guess] - reward) * (guesses.chance[guess] / chance)
    return chance, reward


@helper
def _evidence(chance: float, times: float, prior: float) -> float:
    """What one outcome adds to the log odds that an entry is no exception."""
    return (
        times * math.log(chance) - math.lgamma(prior * chance + times) + math.lgamma(prior * chance)
    )
