"""HEXQ's own learner under way."""

import math
import time

import numpy as np

from domains.arrays import Bools, Floats, Records
from domains.sampling.generator import streams
from domains.simulator import REFUSAL
from domains.strategy import Controllers, Strategy, strategy_from
from domains.table import ENDED
from economy.learning.episodes import CUT, EPISODE, FINISHED, OPEN
from economy.learning.snapshots import Saved
from ehq_market.config.settings import Settings
from ehq_market.learners.hexq.discovery import Discovery
from ehq_market.learners.hexq.layers import INSIDE, Coarseness, Layer, hierarchy_of, layers_of
from ehq_market.learners.hexq.levels import heights_of
from ehq_market.learners.hexq.play import Play
from ehq_market.learners.hexq.samples import STEP, Samples
from ehq_market.learners.hexq.updates import FRAME, PAIR, STATUS, HexqMemory, act, learn, rehearse
from ehq_market.learners.hexq.values import Values, blank_values, greedy_choices
from ehq_market.learners.learner import Learner

DEFAULTS = {"cooling": "visits", "c_alpha": 4.0, "c_epsilon": 8.0}
EXACT_CHARGE, STOCHASTIC_CHARGE = 1e-9, 1e-6  # in scales
EXACT_STEPS, STOCHASTIC_STEPS = 1000, 200_000  # the fewest in which it can settle
AT_REST = 0.005  # under chance: how little the root's table may move as the steps double


class HexqLearner(Learner):
    """`settings` must have the DEFAULTS filled in."""

    values: Saved[Values]
    memory: Saved[HexqMemory]
    play: Saved[Play]
    known: Saved[Bools]  # the states that discovery had met
    episode: Saved[Records]  # the one under way, or the next
    root_values: Saved[Floats]  # when stock was last taken

    def __init__(self, discovery: Discovery, settings: Settings, coarseness: Coarseness) -> None:
        self.layers = layers = layers_of(discovery, coarseness)
        self.hierarchy = hierarchy_of(layers, discovery.domain.hierarchy)
        self.memory = _blank_memory(layers, discovery.samples, settings)
        # Less than any step costs, so that ties cannot make a loop.
        tie = np.abs(discovery.samples.outcomes["reward"]).min() / 2
        # An entry is unknown until it has a known successor. Under chance that could hide a trap,
        # which only the top level can have.
        self.values = blank_values(layers, coarseness.search_depth, -math.inf)._replace(tie=tie)
        if not self._is_exact:
            self._root_table()[:] = 0.0
        if settings.initial_value is not None:
            self.values.e[:] = settings.initial_value
        self._rehearse(discovery, settings.seed)
        self.known = discovery.samples.known.copy()
        self.play = Play(discovery.domain, settings.seed)
        self.taken: list[tuple[int, int, int, float]] = []
        self.episode = np.zeros(1, EPISODE)
        self.root_values = self._root_table().copy()

    @property
    def steps(self) -> int:
        return int(self.memory.status["steps"][0])

    @property
    def entries(self) -> int:
        return self.values.e.size

    def collect(self) -> Records:
        """The steps taken since the last collection."""
        taken, self.taken = self.taken, []
        return np.array(taken, STEP)

    def strategy(self) -> Strategy:
        hierarchy, groups = self.hierarchy, []
        for subtask, node in enumerate(hierarchy.subtasks):
            states = hierarchy.space.embed(node.view)
            choices = np.empty((len(node.jobs), len(states)), np.int32)
            greedy_choices(self.values, len(self.layers) - 1 - subtask, states, choices)
            groups.append(Controllers(node.jobs, subtask, choices))
        return strategy_from(hierarchy.projections(), groups)

    def close(self) -> None:
        self.play.close()

    @property
    def _is_exact(self) -> bool:
        return bool(self.memory.status["exact"][0])

    def _rehearse(self, discovery: Discovery, seed: int) -> None:
        """One update for each step of discovery, the lower levels first."""
        steps = np.random.default_rng(seed).permutation(discovery.samples.as_steps())
        order = np.argsort(heights_of(discovery.levels, steps), kind="stable")
        rehearse(self.values, self.memory, steps[order])

    def learn(self, until: int, deadline: float) -> Records:
        closed = [self.episode[:0]]
        while self.steps < until and time.monotonic() < deadline:
            self._play_episode(until - self.steps)
            if self.play.state == ENDED:
                closed.append(self.episode.copy())
                self.episode[0] = (self.episode["episode"][0] + 1, 0, 0.0, OPEN)
        return np.concatenate(closed)

    def open_episodes(self) -> Records:
        return self.episode[: self.play.state != ENDED].copy()

    def _play_episode(self, most_steps: int) -> None:
        values, memory, play, episode = self.values, self.memory, self.play, self.episode[0]
        if play.state == ENDED:
            play.begin()
            memory.status["height"] = len(self.layers) - 1
        next_state, total = play.state, float(episode["reward"])
        while (state := play.state) != ENDED and (most_steps := most_steps - 1) >= 0:
            action = act(values, memory, state)
            next_state, reward = play.step(action)
            learn(values, memory, state, action, reward, next_state)
            self.taken.append((state, action, next_state, reward))
            total += reward * (reward != REFUSAL)
        stop = FINISHED if next_state == ENDED else CUT
        episode["steps"], episode["reward"] = play.length, total
        episode["ending"] = stop if play.state == ENDED else OPEN

    def _root_table(self) -> Records:
        return self.values.e[self.values.layers["first_entry"][-1] :]

    def take_stock(self) -> bool:
        settled = self._is_final() if self._is_exact else self._is_at_rest()
        self.root_values = self._root_table().copy()
        return settled

    def _is_at_rest(self) -> bool:
        columns = self.values.layers["columns"][-1]
        before = self.root_values.reshape(-1, columns).max(axis=1)
        now = self._root_table().reshape(-1, columns).max(axis=1)
        at_rest = np.abs(now - before).mean() <= AT_REST * np.abs(now).mean()
        return bool(at_rest and self.steps >= STOCHASTIC_STEPS)

    def _is_final(self) -> bool:
        """Values are exact once every pair that can be met has been updated since the last change.

        Play may never come back to some of them, so a long wait will do instead.
        """
        waiting, changes = False, self.memory.frames["changed_at"]
        for layer, span, changed_at in zip(self.layers, self.values.layers, changes, strict=True):
            pairs = self.memory.pairs[span["first_pair"] :][: layer.owner.size]
            is_stale = pairs["tried_at"].reshape(layer.owner.shape) < changed_at
            is_stale &= layer.owner == INSIDE
            waiting |= bool(is_stale[layer.level.place[self.known]].any())
        return self.steps - int(changes.max()) >= (STOCHASTIC_STEPS if waiting else EXACT_STEPS)


def _blank_memory(layers: list[Layer], samples: Samples, settings: Settings) -> HexqMemory:
    is_pooled = any(layer.column.max() + 1 < len(layer.level.exits) for layer in layers)
    is_exact = not (is_pooled or samples.stochastic.any())
    status = np.zeros(1, STATUS)
    status["random"], status["pooled"] = streams(settings.seed, 1), is_pooled
    status["c_alpha"], status["c_epsilon"] = settings.c_alpha, settings.c_epsilon
    status["by_visits"], status["exact"] = settings.cooling == "visits", is_exact
    status["scale"] = samples.scale
    status["charge"] = samples.scale * (EXACT_CHARGE if is_exact else STOCHASTIC_CHARGE)
    pairs = np.zeros(sum(layer.owner.size for layer in layers), PAIR)
    return HexqMemory(status, np.zeros(len(layers), FRAME), pairs, ~samples.stochastic)
