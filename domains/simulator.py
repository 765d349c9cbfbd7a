"""Dynamics that can only be sampled, one episode at a time."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from domains.space import State, StateSpace
from domains.table import END, ENDED, blame, finite_reward

REFUSED = -2
"""The next state of an action that the simulator does not allow where it was tried. The try counts
as a step with no reward and no effect, from which a learner must learn never to repeat it."""
REFUSAL = -1e30  # the reward to learn from in its place


class Transition(NamedTuple):
    next_state: int  # or ENDED, or REFUSED
    reward: float
    cut_short: bool = False


class Episode(Protocol):
    """One live copy of a simulator. The same seed and actions must give the same transitions."""

    def reset(self, seed: int) -> int:
        """Start an episode and return the index of its first state."""

    def step(self, action: int) -> Transition: ...

    def close(self) -> None:
        """Release what the copy holds, such as a window or a process. Whoever opens it does so."""


class Simulator(Protocol):
    def open(self, space: StateSpace, actions: Sequence[str]) -> Episode:
        """Make a copy that is independent of all others."""


class ImportPath:
    """Where modules were found when a simulator was defined. The world may run in another process,
    in which an `import` inside the user's function has to find them too."""

    def __init__(self) -> None:
        self.folders = [str(Path(folder).resolve()) for folder in sys.path]

    def restore(self) -> None:
        sys.path += [folder for folder in self.folders if folder not in sys.path]


@dataclass(frozen=True)
class Sampler:
    """A simulator made of two functions that draw from the NumPy generator they are given.

    Attributes:
        start: `start(rng)` returns a state, as a tuple.
        step: `step(s, action, rng)` returns `(next, reward)`, where `next` may be END.
    """

    start: Callable[[np.random.Generator], State]
    step: Callable[[State, str, np.random.Generator], tuple[State, float]]
    imports: ImportPath = field(default_factory=ImportPath, init=False, repr=False, compare=False)

    def open(self, space: StateSpace, actions: Sequence[str]) -> Episode:
        self.imports.restore()
        return _SampledEpisode(self, space, actions)


class _SampledEpisode:
    def __init__(self, sampler: Sampler, space: StateSpace, actions: Sequence[str]) -> None:
        self.sampler, self.space, self.actions = sampler, space, actions

    def reset(self, seed: int) -> int:
        self.rng = np.random.default_rng(seed)
        try:
            self.state = self.space.index(self.sampler.start(self.rng))
        except Exception as error:
            raise blame("the sampler's start", error) from error
        return self.state

    def step(self, action: int) -> Transition:
        name = self.actions[action]
        try:
            next_state, reward = self.sampler.step(self.space.state(self.state), name, self.rng)
            index = ENDED if next_state is END else self.space.index(next_state)
            transition = Transition(index, finite_reward(reward))
        except Exception as error:
            where = self.space.describe(self.state)
            raise blame(f"the sampler's step at ({where}) with {name}", error) from error
        self.state = index
        return transition

    def close(self) -> None:
        pass
