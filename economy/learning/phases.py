"""When model-free learners explore, what they charge for a free step, and whether they are done.

A run is cut into *stretches* that grow with it. Each begins with an exploring phase, in which the
learners follow their distances (`economy.learning.exploring`), and ends with greedy play. Exploring
cools as it stops bringing news. It never ends, and news warms it again.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from domains.arrays import Floats, Records
from domains.hierarchy import Hierarchy
from economy.learning.episodes import CUT, FINISHED
from economy.learning.exploring import LEAST_CHARGE
from economy.learning.snapshots import Saved, Stateful

FIRST_STRETCH, STRETCH_SHARE = 1000, 0.1  # steps; and of the steps so far
# The share of a stretch that is for exploring, before it cools. Where greedy play is optimistic it
# explores by itself, so less will do, and least while it is still learning.
SHARE, SHARE_WITH_OPTIMISM, SHARE_WHILE_LEARNING = 0.5, 0.15, 0.03
LEAST_SHARE = 0.01  # however long there has been no news, since an outcome may be rare
DISCOVERING = 0.01  # first tries for each step, above which greedy play needs no help
COOLING = 300.0  # the exploring steps for each known choice that halve the share
PATIENCE = 0.25  # how long to wait for news, as a share of the exploring that brought the last

NOISE = 0.05  # in scales: how far out an average is taken to be after one try
CHARGE_GROWTH, MOST_CHARGE = 4.0, 1.0
FUTILE = MOST_CHARGE * CHARGE_GROWTH**7  # the pressure after the most has failed for a doubling

AT_REST = 1e-5  # how far values may move for each step, as a share of the stake
STEADY = 0.0025  # how far averages may end from where they began, as a share of their size
TRICKLE = 0.01  # the first tries, as a share of all, that do not keep a run from settling
NOBODY = -1


class Standing(NamedTuple):
    """Where a run has got to."""

    steps: int
    episodes: int  # that have begun
    stake: float  # the size of the start's value, but at most the scale
    stochastic: bool  # whether any action has shown two outcomes
    averages: bool  # whether values move only part of the way to their targets
    optimistic: bool  # whether greedy play seeks out what is untried


@dataclass
class Tally:
    """What has happened since step `began`, in the episodes from `first_episode` on."""

    began: int = 0
    first_episode: int = 0
    first_tries: int = 0
    drift: float = 0.0  # how far values have moved in all
    finished: int = 0
    cut: int = 0

    def is_at_rest(self, now: Standing) -> bool:
        return self.drift <= AT_REST * now.stake * (now.steps - self.began)


@dataclass
class _Schedule:
    due_at: int = FIRST_STRETCH  # the end of this phase
    explorer: int = NOBODY
    allowance: int = 0
    charge: float = LEAST_CHARGE
    pressure: float = 0.0  # the charge that going round in circles calls for
    stretch_ends: int = FIRST_STRETCH
    circled_at: int = 0  # the latest step at which greedy play was found to go round in circles
    waived_until: int = 0  # the step before which the charge may not grow
    phases: int = 0  # of exploring
    known: int = 0  # choices that have been tried
    explored: int = 0  # steps of exploring phases
    explored_at_news: int = 0


class Phases(Stateful):
    _schedule: Saved[_Schedule]
    _phase: Saved[Tally]
    _stock: Saved[Tally]
    _values: Saved[Floats]

    def __init__(self, hierarchy: Hierarchy, explores: bool) -> None:
        """A learner that never `explores` makes do with random choices, as the thesis's do."""
        self._explores, self._levels = explores, max(hierarchy.levels) + 1
        self._is_discounted = hierarchy.discount < 1
        self._schedule, self._phase, self._stock = _Schedule(), Tally(), Tally()
        self._values = np.zeros(0)  # when stock was last taken

    @property
    def explorer(self) -> int:
        """The deepest level that now explores, or NOBODY. Those above it do too, to bring it
        everywhere. Those below are greedy, so that it learns what they do at their best."""
        return self._schedule.explorer

    @property
    def allowance(self) -> int:
        """How often a job may have explored by the end of this phase, for each choice it knows."""
        return self._schedule.allowance

    @property
    def charge(self) -> float:
        """For a free step, in scales."""
        return self._schedule.charge

    @property
    def due_at(self) -> int:
        """The step at which `turn` must be called."""
        return self._schedule.due_at

    def note_lessons(self, first_tries: int, drift: float) -> None:
        self._schedule.known += first_tries
        for tally in (self._phase, self._stock):
            tally.first_tries += first_tries
            tally.drift += drift

    def note_episodes(self, episodes: Records) -> None:
        if len(episodes) and self.explorer == NOBODY:
            endings = episodes["ending"][episodes["episode"] >= self._phase.first_episode]
            self._phase.finished += int(np.count_nonzero(endings == FINISHED))
            self._phase.cut += int(np.count_nonzero(endings == CUT))

    def turn(self, now: Standing) -> None:
        """Begin the next phase."""
        schedule, phase = self._schedule, self._phase
        if self.explorer != NOBODY:
            schedule.explored += now.steps - phase.began
            schedule.explorer, schedule.due_at = NOBODY, schedule.stretch_ends
            if phase.first_tries or not phase.is_at_rest(now):
                schedule.explored_at_news = schedule.explored
        else:
            if not self._is_discounted:
                self._set_charge(now)
            length = max(FIRST_STRETCH, int(STRETCH_SHARE * now.steps))
            schedule.due_at = schedule.stretch_ends = now.steps + length
            if exploring := math.ceil(length * self._share(now)):
                schedule.explorer = schedule.phases % self._levels
                schedule.allowance = 1 + (schedule.explored + exploring) // max(schedule.known, 1)
                schedule.due_at, schedule.phases = now.steps + exploring, schedule.phases + 1
        self._phase = Tally(now.steps, now.episodes)

    def take_stock(self, now: Standing, values: Floats) -> bool:
        """Whether values have been at rest since the last call, in spite of a search."""
        stock, self._stock = self._stock, Tally(now.steps)
        before, self._values = self._values, values.copy()
        is_finding = self._explores and stock.first_tries > TRICKLE * self._schedule.known
        if is_finding or self._schedule.circled_at > stock.began:
            return False
        if now.averages and len(before):  # which jitter for ever, so ask only where they end up
            values = values[: len(before)]  # a table may have grown since
            moved = values != before
            shift, size = (np.abs(each[moved]).sum() for each in (values - before, values))
            if moved.any() and shift <= STEADY * size:
                return True
        return stock.is_at_rest(now) and (self._waited >= 1 or now.stochastic or not self._explores)

    @property
    def _waited(self) -> float:
        """The exploring since the last news, as a share of what it is fair to wait for more."""
        schedule = self._schedule
        patience = max(schedule.known, 1) + PATIENCE * schedule.explored_at_news
        return (schedule.explored - schedule.explored_at_news) / patience

    def _share(self, now: Standing) -> float:
        schedule, greedy = self._schedule, self._phase
        if not self._explores or greedy.first_tries > DISCOVERING * (now.steps - greedy.began):
            return 0.0
        share = SHARE
        if now.optimistic:
            share = SHARE_WITH_OPTIMISM if greedy.is_at_rest(now) else SHARE_WHILE_LEARNING
        share = max(share / (1 + self._waited**2), LEAST_SHARE)
        return share / (1 + schedule.explored / (COOLING * max(schedule.known, 1)))

    def _set_charge(self, now: Standing) -> None:
        """A free loop holds whatever value it is given, so only the charge can wear that down.

        While greedy play goes round in circles, the charge grows. Otherwise it is as small as it
        can be: the risk for each step of being cut short, and enough to show through chance.
        """
        schedule, greedy = self._schedule, self._phase
        played, known = now.steps - greedy.began, max(schedule.known, 1)
        pressure = greedy.cut / played
        # A walk with no loop is shorter than `known`. One that waits on luck gets ever longer.
        if played > greedy.finished * max(known, math.sqrt(now.steps)):
            pressure = max(
                pressure, 1 / played, CHARGE_GROWTH * max(schedule.pressure, schedule.charge)
            )
            schedule.circled_at = now.steps
        if pressure > FUTILE:  # the charge may be just what makes subtasks leave early
            schedule.waived_until = 2 * now.steps
        schedule.pressure = pressure if now.steps >= schedule.waived_until else 0.0
        # An average forgets its start as 1 / tries, and chance only as the root of that.
        noise = NOISE * (known / now.steps) ** (0.5 if now.stochastic else 1) * now.averages
        schedule.charge = max(LEAST_CHARGE, noise, min(schedule.pressure, MOST_CHARGE))
