"""One episode after another of a domain. No other part of HEXQ touches its dynamics."""

import numpy as np

from domains.domain import Domain
from domains.sampling.horizons import horizon
from domains.sampling.outcomes import TableEpisode, open_episode
from domains.sampling.replay import not_restored
from domains.simulator import REFUSAL, REFUSED, episode_seed
from domains.table import ENDED
from economy.learning.snapshots import Snapshot


class Play:
    """`state` is ENDED between episodes, however the last one stopped."""

    def __init__(self, domain: Domain, seed: int) -> None:
        self.finished = domain.hierarchy.done[0]  # the root's predicate is part of the task
        self.horizon = horizon(domain.hierarchy)
        self.episode = open_episode(domain, seed)
        self.seed, self.episodes = seed, 0
        self.state = ENDED
        self.history = [0]  # the episode's seed and actions, which stand for the simulator's state

    @property
    def length(self) -> int:
        return len(self.history) - 1

    def begin(self) -> None:
        self._reset(episode_seed(self.seed, self.episodes))
        self.episodes += 1

    def step(self, action: int) -> tuple[int, float]:
        """The next state and the reward. A refused action stays where it is, for REFUSAL."""
        state, reward, cut_short = self.episode.step(action)
        if state == REFUSED:
            state, reward = self.state, REFUSAL
        elif state != ENDED and self.finished[state]:
            state = ENDED
        self.history.append(action)
        self.state = ENDED if cut_short or self.length >= self.horizon else state
        return int(state), float(reward)

    def abandon(self) -> None:
        self.state = ENDED

    def close(self) -> None:
        self.episode.close()

    def snapshot(self) -> Snapshot:
        history = np.array([] if self.state == ENDED else self.history, np.int64)
        own = {
            "history": history,
            "state": np.array(self.state),
            "episodes": np.array(self.episodes),
        }
        is_table = isinstance(self.episode, TableEpisode)
        return own | ({"stream": self.episode.stream.copy()} if is_table else {})

    def restore(self, snapshot: Snapshot) -> None:
        self.abandon()
        self.episodes = int(snapshot.get("episodes", 0))
        if isinstance(self.episode, TableEpisode):
            self.episode.stream[:] = snapshot.get("stream", self.episode.stream)
            self.state = self.episode.state = int(snapshot.get("state", ENDED))
            self.history = snapshot["history"].tolist()
            return
        if history := snapshot["history"].tolist():
            self._reset(history[0])
        for action in history[1:]:
            if self.state == ENDED:
                raise not_restored(f"the episode with seed {history[0]} now ends sooner")
            self.step(action)
        if self.state != snapshot.get("state", self.state):
            raise not_restored(f"the episode with seed {history[0]} now leads to another state")

    def _reset(self, seed: int) -> None:
        state = int(self.episode.reset(seed))
        self.state, self.history = ENDED if self.finished[state] else state, [seed]
