"""Decide by play whether the transitions that an environment lists are true.

`env.unwrapped.P[observation][action]` lists (probability, next, reward, terminated), but nothing
makes `step` follow it, and a wrapper may change anything. So it is believed only after a seeded
trial has taken every allowed action in every state that can be reached, has met every listed pair
of next state and reward, and has found neither an unlisted outcome nor unlikely frequencies.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from domains.control import dead_end_reward
from domains.errors import DomainError
from domains.forms import values_of
from domains.gym.live import GymEpisode
from domains.sampling.replay import FIXED_LAYOUT
from domains.space import MAX_LISTED, State
from domains.table import END, ENDED, Outcome
from domains.translation import NO_STATE

Arrival = tuple[int, float]  # a next state, or ENDED, and a reward
Chances = dict[Arrival, float]

RESETS = 500
MIN_STEPS = 5_000  # for the frequencies
BASE_STEPS, STEPS_PER_PAIR, MAX_STEPS = 30_000, 20, 300_000
EPISODE_STEPS = 1_000
DEVIATIONS = 6  # by which Pearson's statistic may exceed its mean


class Scout:
    """Plays an environment outside any run, and notes the masks that it meets."""

    def __init__(self, episode: GymEpisode) -> None:
        self.episode, self.rng = episode, random.Random(0)
        self.allowed: dict[int, list[int]] = {}  # by state
        self.masks_vary = False  # between two visits to one state

    def reset(self) -> int:
        return self._note(self.episode.reset(self.rng.getrandbits(31)))

    def step(self, action: int) -> tuple[Arrival, bool]:
        """The outcome, and whether the episode goes on."""
        state, reward, cut_short = self.episode.step(action)
        return (state if state < 0 else self._note(state), reward), state >= 0 and not cut_short

    def wander(self) -> None:
        """Play at random for the sake of the masks, unless an episode shows none."""
        steps = 0
        while steps < MIN_STEPS:
            state, goes_on, stop = self.reset(), True, steps + EPISODE_STEPS
            while goes_on and steps < stop:
                (state, _), goes_on = self.step(self.rng.choice(self.allowed[state] or [0]))
                steps += 1
            if self.episode.mask is None and not self.masked():
                return

    def masked(self) -> list[tuple[int, int]]:
        return [
            (state, action)
            for state, allowed in sorted(self.allowed.items())
            for action in range(len(self.episode.actions))
            if action not in allowed
        ]

    def _note(self, state: int) -> int:
        mask = self.episode.mask or [True] * len(self.episode.actions)
        now = [action for action, is_allowed in enumerate(mask) if is_allowed]
        if self.allowed.setdefault(state, now) != now:
            self.masks_vary = True
            self.allowed[state] = [action for action in self.allowed[state] if action in now]
        return state


class Listing:
    """`P` and `initial_state_distrib` over a domain's states. Repeated outcomes are merged, and
    one that terminates leads to END, whatever `P` lists for the state that it names."""

    def __init__(self, scout: Scout) -> None:
        """Raises whatever reading them does, if the environment has no such attributes."""
        self.scout, self.space = scout, scout.episode.space
        env: Any = scout.episode.env.unwrapped
        listed, weights = env.P, env.initial_state_distrib
        translation = scout.episode.translation
        form = translation.observations
        if form is None or form.count > MAX_LISTED:
            raise ValueError("the observations cannot be listed")
        actions = list(values_of(translation.actions))
        self.starts: Chances = {}
        self.outcomes: dict[int, list[Chances]] = {}
        self.ends: dict[int, list[Chances]] = {}  # those that terminate, by the state that P names
        self.has_true_ends = True  # until a trial finds otherwise
        for number, observation in enumerate(values_of(form)):
            state = translation.listed_state(observation)
            if state == NO_STATE:
                continue
            if state in self.outcomes:
                raise ValueError("the decoder merges observations, which P tells apart")
            row = listed[observation]
            self.outcomes[state] = [self._merged(row[each]) for each in actions]
            self.ends[state] = [self._ends(row[each]) for each in actions]
            if weights[number] > 0:
                self.starts[state, 0.0] = float(weights[number])
        every = (chances for row in self.outcomes.values() for chances in row)
        self.penalty = dead_end_reward(max(abs(reward) for each in every for _, reward in each))

    def _merged(self, outcomes: Iterable[tuple[float, Any, float, bool]]) -> Chances:
        translation = self.scout.episode.translation
        chances: Chances = defaultdict(float)
        for chance, after, reward, terminated in outcomes:
            if chance > 0:
                state = ENDED if terminated else translation.listed_state(after)
                chances[state, float(reward)] += chance
        if not math.isclose(sum(chances.values()), 1, abs_tol=1e-6):
            raise ValueError("the probabilities do not sum to 1")
        return dict(chances)

    def _ends(self, outcomes: Iterable[tuple[float, Any, float, bool]]) -> Chances:
        chances: Chances = defaultdict(float)
        for chance, after, reward, terminated in outcomes:
            if terminated and chance > 0:
                state = NO_STATE
                with suppress(DomainError):
                    state = self.scout.episode.translation.listed_state(after)
                chances[state, float(reward)] += chance
        return dict(chances)

    def with_ends(self, s: State, name: str) -> list[Outcome]:
        """The outcomes, with one more value in each state: whether the episode has terminated."""
        listed, space, state = self(s, name), self.space, self.space.index(s)
        onward = [(p, (*after, 0), reward) for p, after, reward in listed if after is not END]
        if state not in self.ends or len(onward) == len(listed):
            return onward or listed
        ends = self.ends[state][self.scout.episode.actions.index(name)]
        return onward + [
            (p, END if final == NO_STATE else (*space.state(final), 1), reward)
            for (final, reward), p in ends.items()
        ]

    def start(self, s: State) -> float:
        return self.starts.get((self.space.index(s), 0.0), 0.0)

    def __call__(self, s: State, name: str) -> list[Outcome]:
        state, action = self.space.index(s), self.scout.episode.actions.index(name)
        if state not in self.outcomes:  # no observation stands for it
            return [(1.0, END, 0.0)]
        if action not in self.scout.allowed.get(state, [action]):
            return [(1.0, s, self.penalty)]  # no better than any action, so no optimum needs it
        return [
            (chance, END if after == ENDED else self.space.state(after), reward)
            for (after, reward), chance in self.outcomes[state][action].items()
        ]


class Trial:
    """Steers towards what is still untested, by real-time dynamic programming on the listing."""

    def __init__(self, listing: Listing) -> None:
        self.listing, self.scout = listing, listing.scout
        self.counts: dict[tuple[int, int], Counter[Arrival]] = defaultdict(Counter)
        self.starts: Counter[Arrival] = Counter()
        self.unmet = {state for state, _ in listing.starts}
        self.untried: dict[int, list[int]] = {}  # for each state met
        self.awaited: set[Arrival] = set()
        self.witnessed: set[Arrival] = set()
        self.distance: dict[int, float] = defaultdict(float)  # to anything untested
        self.steps = 0

    def confirms(self) -> bool:
        listing = self.listing
        pairs = len(listing.outcomes) * len(self.scout.episode.actions)
        budget = min(BASE_STEPS + STEPS_PER_PAIR * pairs, MAX_STEPS)
        while self.steps < MIN_STEPS or self.unmet or self.awaited or any(self.untried.values()):
            if self.steps > budget or not self._episode_agrees():
                return False
        self.starts.update((self.scout.reset(), 0.0) for _ in range(RESETS))
        samples = [(listing.outcomes[s][a], counts) for (s, a), counts in self.counts.items()]
        return (
            not self.scout.masks_vary
            and self.starts.keys() <= listing.starts.keys()
            and _plausible([(listing.starts, self.starts)])
            and _plausible(samples)
        )

    def _episode_agrees(self) -> bool:
        state = self.scout.reset()
        self.starts[state, 0.0] += 1
        self.distance[ENDED] = self.distance[state] + 1
        for _ in range(EPISODE_STEPS):
            self._meet(state)
            action = self._choose(state)
            arrival, goes_on = self.scout.step(action)
            self.steps += 1
            if arrival not in self.listing.outcomes[state][action]:
                return False
            if arrival[0] == ENDED:
                end = self.scout.episode.final_state, arrival[1]
                self.listing.has_true_ends &= end in self.listing.ends[state][action]
            self.counts[state, action][arrival] += 1
            self.witnessed.add(arrival)
            self.awaited.discard(arrival)
            state = arrival[0]
            if not goes_on:
                break
        if state != ENDED:
            self._meet(state)
        return True

    def _meet(self, state: int) -> None:
        if state not in self.untried:
            self.unmet.discard(state)
            self.untried[state] = list(self.scout.allowed[state])
            for action in self.untried[state]:
                self.awaited |= self.listing.outcomes[state][action].keys() - self.witnessed

    def _choose(self, state: int) -> int:
        if self.untried[state]:
            return self.untried[state].pop()
        row, distance, awaited = self.listing.outcomes[state], self.distance, self.awaited
        costs = {
            action: sum(p * distance[to[0]] for to, p in row[action].items() if to not in awaited)
            for action in self.scout.allowed[state] or [0]
        }
        action = min(costs, key=lambda each: costs[each] + self.scout.rng.random())
        distance[state] = 1 + costs[action]
        return action


def _plausible(samples: list[tuple[Chances, Counter[Arrival]]]) -> bool:
    """Pearson's test, summed over the samples, with its exact variance since counts are small."""
    excess = variance = 0.0
    for chances, counts in samples:
        n, k = counts.total(), len(chances)
        excess += sum((counts[each] - n * p) ** 2 / (n * p) for each, p in chances.items()) - k + 1
        variance += 2 * (k - 1) + (sum(1 / p for p in chances.values()) - k * k - 2 * k + 2) / n
    return excess <= DEVIATIONS * math.sqrt(max(variance, 1))


def true_listing(scout: Scout) -> Listing | None:
    listing = _read(scout)
    return listing if listing and Trial(listing).confirms() else None


def require_same_listing(listing: Listing, other: Scout) -> None:
    """An exact value must be that of every copy. Random play could miss a distant difference."""
    again = _read(other)
    if again is None or (again.starts, again.outcomes) != (listing.starts, listing.outcomes):
        raise DomainError(
            f"copies of the environment differ: two of them list other transitions; {FIXED_LAYOUT}"
        )


def _read(scout: Scout) -> Listing | None:
    try:
        return Listing(scout)
    except AttributeError, LookupError, TypeError, ValueError:
        return None
