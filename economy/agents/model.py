"""A planner's private model: its experience, the forecast made from it, and when to revise that.

The forecast stands still between revisions, so that plans can come to rest on it. A try that it did
not allow for is a *surprise*.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Ints, Records, helper, kernel
from economy.agents.entries import Entries
from economy.agents.experience import (
    Experience,
    count,
    has_shown,
    located,
    no_experience,
    own_tries,
    refiled,
    with_room,
)
from economy.agents.forecast import FEW_OUTCOMES, PATIENCE, Forecast, expects, no_forecast, revised
from economy.agents.links import Links, links_cover, links_of
from economy.agents.pooling import Guesses, guess
from economy.learning.snapshots import Saved, Snapshot, Stateful
from economy.protocol.messages import Terms

# An action's trees are grown again once its surprises, or under chance its tries, are up by this
# share. Where there is nothing to pool, every first try is a surprise. Where outcomes are many,
# most tries are, so the share grows with the `batch`.
GROWTH = 0.05
CHEAP_ENTRIES = 10_000  # of an action; with more, that share is larger in proportion

FIT = np.dtype(
    [(name, np.int64) for name in ("tries", "surprises", "fitted_tries", "fitted_surprises")]
)


class News(NamedTuple):
    """How many of some reports were of each kind."""

    tries: int = 0  # that were wanted
    firsts: int = 0
    surprises: int = 0
    refutations: int = 0


class Model(Stateful):
    experience: Saved[Experience]
    forecast: Saved[Forecast]
    by_action: Saved[Links]
    fits: Saved[Records]  # by action: its counts now, and when its trees were last grown
    surprising: Saved[Bools]  # by entry, since the last revision
    changed: Saved[Bools]  # by entry, since whoever plans last cleared it
    tried: Saved[Bools]  # likewise, for whoever explores

    def __init__(self, terms: Terms, entries: Entries) -> None:
        self.terms, self.entries = terms, entries
        self.experience, self.forecast = no_experience(entries), no_forecast(entries)
        self.fits = np.zeros(len(entries.declares), FIT)
        self.surprising, self.changed, self.tried = np.zeros((3, len(entries.action)), np.bool_)
        self.by_action = links_of(terms, entries, self.forecast)

    @property
    def has_seen_chance(self) -> bool:
        return bool(self.experience.actions["stochastic"].any())

    @property
    def is_stochastic(self) -> bool:
        """Whether the forecast is."""
        return bool(self.forecast.totals["uncertain"][0])

    @property
    def mean_cost(self) -> float:
        totals = self.forecast.totals[0]
        return float(totals["cost"] / totals["prospects"]) if totals["costly"] else 0.0

    @property
    def batch(self) -> int:
        """How many tries pay for the planning that one does where entries have few outcomes.

        The work grows as their square: a value that moves is read by about as many entries as each
        has outcomes, and each then sums them all.
        """
        outcomes = self.forecast.totals["prospects"][0] / max(len(self.entries.action), 1)
        return max(int((outcomes / FEW_OUTCOMES) ** 2), 1)

    def learn(self, reports: Records, wanted: Ints) -> News:
        if not len(reports):
            return News()
        self.experience = with_room(self.experience, len(reports))
        own = self.experience, self.forecast, self.fits, self.surprising, self.changed, self.tried
        return News(*_learn(self.terms, self.entries, *own, wanted, reports))

    def revise(self, fully: bool) -> None:
        """Allow for any surprise and, if `fully`, for all else that has been learned."""
        entries, batch, has_refitted = self.entries, self.batch, False
        for action, (tries, surprises, *fitted) in enumerate(self.fits.tolist()):
            own = entries.by_action.of(action)
            growth = min(GROWTH * max(1, len(own) / CHEAP_ENTRIES) * batch, 1)
            has_grown = tries > (1 + GROWTH) * fitted[0]
            is_stale = fully and has_grown and self.experience.actions["stochastic"][action]
            if is_stale or surprises > (1 + growth * (not fully)) * fitted[1]:
                self._forecast(own, guess(entries, self.experience, action))
                self.fits[action], has_refitted = (tries, surprises, tries, surprises), True
        rest = np.flatnonzero(self.surprising).astype(np.int32)
        self._forecast(rest, Guesses.none(len(rest)))
        known = self.terms, entries, self.forecast
        if has_refitted or not links_cover(self.by_action, *known, rest):
            self.by_action = links_of(*known)

    def succeed(self, old: Model) -> None:
        """Carry on from a model under the terms of a smaller layout."""
        entries, self.fits = self.entries, old.fits
        has_same_states = np.array_equal(entries.state, old.entries.state)
        if has_same_states and np.array_equal(entries.action, old.entries.action):
            self.experience, self.forecast = old.experience, old.forecast
            self.surprising = old.surprising
            self.by_action = links_of(self.terms, entries, self.forecast)
        else:
            self.experience = refiled(old.experience, old.entries, entries)
            self.fits["fitted_surprises"] = 0  # so that every action's trees are grown again

    def restore(self, snapshot: Snapshot) -> None:
        super().restore(snapshot)
        if "fits" not in snapshot:  # one of an earlier format holds experience alone
            self.fits["surprises"] = 1

    def _forecast(self, chosen: Ints, guesses: Guesses) -> None:
        if len(chosen):
            self.forecast = revised(self.forecast, self.experience, chosen, guesses, self.changed)
            self.surprising[chosen] = False


@kernel
def _learn(
    terms: Terms,
    entries: Entries,
    experience: Experience,
    forecast: Forecast,
    fits: Records,
    surprising: Bools,
    changed: Bools,
    tried: Bools,
    wanted: Ints,
    reports: Records,
) -> tuple[int, int, int, int]:
    tries = firsts = surprises = refutations = 0
    for report in reports:
        entry, shift = located(terms, entries, report)
        action, fit = experience.actions[entries.action[entry]], fits[entries.action[entry]]
        is_first = own_tries(experience.entries[entry]) == 0
        is_expected = expects(forecast, entry, shift, report.income, action.spread > 0)
        if experience.entries[entry].doubted and not action.stochastic:
            is_expected &= forecast.spans[entry].stop - forecast.spans[entry].first == 1
        if not (is_expected or surprising[entry]):
            surprising[entry], surprises, fit.surprises = True, surprises + 1, fit.surprises + 1
        count(entries, experience, entry, shift, report.income, report.steps)
        fit.tries += report.steps
        changed[entry] |= is_first
        tried[entry] = True
        firsts += is_first
        tries += wanted[entry] > 0
        if not surprising[entry] and _is_refuted(experience, forecast, entry):
            surprising[entry], refutations = True, refutations + 1
    return tries, firsts, surprises, refutations


@helper
def _is_refuted(experience: Experience, forecast: Forecast, entry: int) -> bool:
    """Under chance no one try is a surprise, as where a wall is guessed to be open."""
    span = forecast.spans[entry]
    for prospect in forecast.prospects[span.first : span.stop]:
        if prospect.chance > 0.5 and experience.entries[entry].tries >= PATIENCE:
            return not has_shown(experience, entry, prospect.shift)
    return False
