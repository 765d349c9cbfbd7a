"""Directed exploration: go to the nearest state with an action still to try, and try it.

An exit may show in a single state, as a goal does, so nothing less than trying every action
everywhere can rule one out. Following a map of the moves seen so far does that in little more than
one step for each pair, where a random walk needs dozens.
"""

import enum
import heapq
from collections import Counter, defaultdict

import numpy as np

from domains.arrays import Ints, Records
from domains.table import ENDED
from ehq_market.learners.hexq.play import Play
from ehq_market.learners.hexq.samples import STEP, Samples

MOST_MISSES = 8
SLACK = 20  # more steps of patience, for each new start state and each step of the longest route


class Errand(enum.Enum):
    FETCH = "make the tries wanted"
    SWEEP = "and try every action in any new state"
    SEARCH = "and then wait a while, in case an episode begins somewhere new"


class Scout:
    """One outing. `wanted` is the further tries to make, by (state, action)."""

    def __init__(
        self, play: Play, samples: Samples, wanted: Ints, errand: Errand, rng: np.random.Generator
    ) -> None:
        self.play, self.errand, self.rng, self.actions = play, errand, rng, samples.actions
        self.known = set(np.flatnonzero(samples.known).tolist())
        self.wanted: dict[int, list[int]] = {
            state: wanted[state].tolist() for state in np.flatnonzero(wanted.any(axis=1)).tolist()
        }
        self.tries: Counter[tuple[int, int]] = Counter()
        self.moves: dict[int, Counter[tuple[int, int]]] = defaultdict(Counter)
        self.taken, self.stayed = [1] * self.actions, [1] * self.actions
        self.route: dict[int, int] = {}  # an action for each state on the way
        self.barren: set[int] = set()  # states that lead to nothing wanted
        self.new_starts = self.longest_route = 0
        self.misses = 0  # episodes in a row that began with nothing to try
        for seen in samples.outcomes[["state", "action", "next", "count"]].tolist():
            self._note(*seen)

    def explore(self, budget: int, patience: int) -> Records:
        """Walk until nothing wanted is left or within reach, and return the steps taken.

        It gives up after `patience` steps with nothing to try, and more if the way is long.
        """
        steps: list[tuple[int, int, int, float]] = []
        idle = 0
        while len(steps) < budget and (self.wanted or self.errand is Errand.SEARCH):
            if (idle := idle + 1) > patience + SLACK * (self.new_starts + self.longest_route):
                break
            if self.play.state == ENDED:
                self._begin()
            state = self.play.state
            action = None if state == ENDED else self._choose(state)
            if action is None:
                self.play.abandon()
                continue
            next_state, reward = self.play.step(action)
            steps.append((state, action, next_state, reward))
            self._note(state, action, next_state, 1)
            self._meet(next_state)
            if self._tick_off(state, action):
                idle = 0
        return np.array(steps, STEP)

    def _begin(self) -> None:
        self.play.begin()
        self.route = {}
        self.new_starts += self._meet(self.play.state)
        self.misses = 0 if self.play.state in self.wanted else self.misses + 1

    def _meet(self, state: int) -> bool:
        if state == ENDED or state in self.known or self.errand is Errand.FETCH:
            return False
        self.known.add(state)
        self.wanted[state] = [1] * self.actions
        return True

    def _note(self, state: int, action: int, next_state: int, count: int) -> None:
        self.tries[state, action] += count
        self.taken[action] += count
        if next_state == state:
            self.stayed[action] += count
        elif next_state != ENDED:
            if self.barren and next_state not in self.barren and state in self.barren:
                self.barren.clear()
            self.moves[state][action, next_state] += count

    def _tick_off(self, state: int, action: int) -> bool:
        left = self.wanted.get(state)
        if left is None or not left[action]:
            return False
        left[action] -= 1
        if not any(left):
            del self.wanted[state]
        self.route = {}
        return True

    def _choose(self, state: int) -> int | None:
        """None asks for a new episode."""
        if left := self.wanted.get(state):
            # Actions that tend to go nowhere come first, as they cost no journey back.
            return max(
                (action for action in range(self.actions) if left[action]),
                key=lambda action: self.stayed[action] / self.taken[action] + self.rng.random() / 2,
            )
        if self.play.length and self.misses < MOST_MISSES:
            return None  # while starts are fruitful, they spread the tries and save journeys
        if state not in self.route and self.wanted and state not in self.barren:
            self.route |= self._find_route(state)
            self.longest_route = max(self.longest_route, len(self.route))
        if state in self.route:
            return self.route.pop(state)
        # A look at a start state is not free: every episode takes a step.
        return None if self.play.length else int(self.rng.integers(self.actions))

    def _find_route(self, origin: int) -> dict[int, int]:
        """Dijkstra's search, in which a move costs more the less often it has come off."""
        came_by: dict[int, tuple[int, int]] = {}
        queue = [(0.0, origin, origin, 0)]
        while queue:
            cost, state, before, action = heapq.heappop(queue)
            if state in came_by:
                continue
            came_by[state] = before, action
            if state in self.wanted or state in self.route:  # after a slip, rejoin the route
                route = {}
                while state != origin:
                    state, action = came_by[state]
                    route[state] = action
                return route
            for (action, next_state), count in self.moves[state].items():
                if next_state not in came_by and next_state not in self.barren:
                    toll = (self.tries[state, action] / count) ** 2
                    heapq.heappush(queue, (cost + toll, next_state, state, action))
        self.barren.update(came_by)
        return {}
