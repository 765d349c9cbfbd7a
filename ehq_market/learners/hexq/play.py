"""One episode after another of a domain. No other part of HEXQ touches its dynamics."""

import numpy as np

from domains.arrays import Records
from domains.domain import Domain
from domains.sampling.environments import Environment, open_environment
from domains.sampling.generator import stream
from domains.sampling.horizons import horizon
from domains.simulator import REFUSAL, REFUSED
from domains.table import ENDED
from economy.learning.snapshots import Saved, Stateful


class Play(Stateful):
    environment: Saved[Environment]
    stream: Saved[Records]
    state: Saved[int] = ENDED  # between episodes, however the last one stopped
    length: Saved[int] = 0
    episodes: Saved[int] = 0

    def __init__(self, domain: Domain, seed: int) -> None:
        # The root's predicate is part of the task.
        self.finished = domain.hierarchy.done(0, np.arange(len(domain.space)))
        self.horizon, self.stream = horizon(domain.hierarchy), stream(seed)
        self.environment = open_environment(domain.source, domain.hierarchy, 1, seed)

    def begin(self) -> None:
        state = self.environment.start(0, self.stream[0], self.episodes)
        self.state, self.length = ENDED if self.finished[state] else state, 0
        self.episodes += 1

    def step(self, action: int) -> tuple[int, float]:
        """The next state and the reward. A refused action stays where it is, for REFUSAL."""
        state, reward, cut_short = self.environment.take(0, self.stream[0], self.state, action)
        if state == REFUSED:
            state, reward = self.state, REFUSAL
        elif state != ENDED and self.finished[state]:
            state = ENDED
        self.length += 1
        self.state = ENDED if cut_short or self.length >= self.horizon else state
        return state, float(reward)

    def abandon(self) -> None:
        self.state = ENDED

    def close(self) -> None:
        self.environment.close()
