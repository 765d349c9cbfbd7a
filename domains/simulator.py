"""Dynamics that can only be sampled, one episode at a time."""

import reprlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from domains.errors import DomainError
from domains.space import State, StateSpace
from domains.table import END, ENDED, blame, finite_reward

REFUSED = -2
"""The next state of an action that the simulator does not allow where it was tried. The try counts
as a step with no reward and no effect, from which a learner must learn never to repeat it."""
REFUSAL = -1e30  # the reward to learn from in its place
SEEDS = 2**31  # an episode's seed is below this, so that it fits 32 bits, signed or not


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


def episode_seed(run_seed: int, episode: int) -> int:
    """The seed of a run's episode of this number, which may be negative.

    Each run has a permutation of the seeds to itself. So it repeats none, and two runs share a
    seed only by coincidence, however close their own seeds are.
    """
    stride, first = _permutation(run_seed)
    return (first + stride * episode) % SEEDS


@lru_cache
def _permutation(run_seed: int) -> tuple[int, int]:
    stride, first = np.random.SeedSequence(run_seed).generate_state(2).tolist()
    return stride | 1, first  # an odd stride visits every seed before it comes round


def as_reward(reward: Any) -> float:
    try:
        number = float(reward)
    except TypeError, ValueError:
        given = f"the reward is {reprlib.repr(reward)}"
        if isinstance(reward, np.ndarray | list | tuple):
            remedy = "return one number, such as float(reward[0])"
            raise DomainError(f"{given}, an array rather than a number: {remedy}") from None
        raise DomainError(f"{given}: return a number") from None
    return finite_reward(number)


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
            transition = Transition(index, as_reward(reward))
        except Exception as error:
            where = self.space.describe(self.state)
            raise blame(f"the sampler's step at ({where}) with {name}", error) from error
        self.state = index
        return transition

    def close(self) -> None:
        pass
