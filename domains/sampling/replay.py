"""Record calls to a simulator, and make them again.

A simulator's state cannot be copied, so an episode's seed and actions stand for it. That is sound
only if every copy, in every process, answers the same calls alike. So a recording holds the answers
too, and every replay compares them.
"""

import time
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from domains.arrays import Record, Records
from domains.errors import DomainError
from domains.hierarchy import Hierarchy
from domains.sampling.random_play import Chooser, random_steps
from domains.simulator import REFUSED, Episode, Simulator, Transition
from domains.space import StateSpace
from domains.table import ENDED

RESET = -1  # in place of an action
CALL = np.dtype(
    [("seed", "i8"), ("action", "i4"), ("state", "i8"), ("reward", "f8"), ("cut_short", "?")]
)
LENGTHS = [4**power for power in range(5)]  # short episodes test the starts, long ones reach far
SAMPLE_CALLS = 150

SEEDING = (
    "draw only from rng in a Sampler, and in a Gymnasium environment only from self.np_random, "
    "after super().reset(seed=seed)"
)
FIXED_LAYOUT = (
    "if it draws a map or the like when it is made or imported, give it a fixed one or a fixed seed"
)


class Call(NamedTuple):
    seed: int  # of its episode
    action: int  # or RESET
    state: int  # this and the rest are the answer, as in a `Transition`
    reward: float = 0.0
    cut_short: bool = False


class Recorder:
    """An episode that notes each call."""

    def __init__(self, episode: Episode) -> None:
        self.episode = episode
        self.calls: list[Call] = []

    def reset(self, seed: int) -> int:
        state = self.episode.reset(seed)
        self.calls.append(Call(seed, RESET, state))
        return state

    def step(self, action: int) -> Transition:
        transition = self.episode.step(action)
        self.calls.append(Call(self.calls[-1].seed, action, *transition))
        return transition

    def close(self) -> None:
        self.episode.close()


def opened(simulator: Simulator, hierarchy: Hierarchy) -> closing[Episode]:
    return closing(simulator.open(hierarchy.space, hierarchy.actions))


def record(hierarchy: Hierarchy, episode: Episode, calls: int = SAMPLE_CALLS) -> list[Call]:
    """So many calls of random play."""
    recorder = Recorder(episode)
    deque(random_steps(Chooser(hierarchy, calls), recorder, calls, LENGTHS), maxlen=0)
    return recorder.calls


def to_array(calls: list[Call]) -> Records:
    return np.array(calls, CALL)


def from_array(calls: Iterable[Record]) -> list[Call]:
    return [Call._make(call.item()) for call in calls]


def difference(space: StateSpace, calls: Iterable[Call], *copies: Episode) -> str:
    """Make each call to each copy in turn, and describe the first answer that differs, if any."""
    step = 0
    for call in calls:
        step = 0 if call.action == RESET else step + 1
        for copy in copies:
            answer = copy.step(call.action) if step else (copy.reset(call.seed),)
            if (again := Call(call.seed, call.action, *answer)) != call:
                where = f"step {step} after the reset" if step else "the reset"
                was, now = (_described(space, each) for each in (call, again))
                return f"{where} with seed {call.seed} gave {was}, and then {now}"
    return ""


def replay(space: StateSpace, calls: Iterable[Call], episode: Episode) -> None:
    if evidence := difference(space, calls, episode):
        raise not_restored(evidence)


def _described(space: StateSpace, call: Call) -> str:
    outcome = {ENDED: "the end", REFUSED: "a refusal"}.get(call.state)
    outcome = outcome or f"({space.describe(call.state)})"
    reward = "" if call.action == RESET else f" for a reward of {call.reward}"
    return outcome + reward + (", truncated" if call.cut_short else "")


def not_restored(evidence: str) -> DomainError:
    return DomainError(
        f"the run cannot be restored, since its simulator does not repeat what was saved: "
        f"{evidence}. If the simulator has changed, undo that or start a new run. Otherwise "
        f"{SEEDING}; and {FIXED_LAYOUT}"
    )


class _Timed(Recorder):
    """Notes how long each step takes, by the clock and on the processor."""

    def __init__(self, episode: Episode) -> None:
        super().__init__(episode)
        self.times = [(0.0, 0.0)]

    def step(self, action: int) -> Transition:
        clock, processor = time.perf_counter(), time.thread_time()
        transition = super().step(action)
        self.times.append((time.perf_counter() - clock, time.thread_time() - processor))
        return transition


@dataclass
class Pinned:
    """A simulator with a sample of its answers, which its first copy must repeat. Sent to another
    process, it shows that the task there is the one that was checked and is measured here."""

    simulator: Simulator
    unconfirmed: list[Call]
    seconds: float  # that a step takes, as a rule
    processor_seconds: float

    @classmethod
    def of(cls, simulator: Simulator, hierarchy: Hierarchy) -> Pinned:
        with opened(simulator, hierarchy) as episode:
            timed = _Timed(episode)
            calls = record(hierarchy, timed)
        return cls(simulator, calls, *np.median(timed.times, axis=0).tolist())

    def open(self, space: StateSpace, actions: Sequence[str]) -> Episode:
        with ExitStack() as on_failure:
            episode = on_failure.enter_context(closing(self.simulator.open(space, actions)))
            if evidence := difference(space, self.unconfirmed, episode):
                raise DomainError(
                    f"the simulator differs from one process to another: {evidence}; "
                    f"{FIXED_LAYOUT}, and sort any set whose order it depends on"
                )
            on_failure.pop_all()
        self.unconfirmed = []
        return episode
