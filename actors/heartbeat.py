"""How the driver tells a slow call from one that hangs: work that gets on leaves a trace.

An actor that is busy cannot answer a second call, so the trace goes to Ray's key-value store.
"""

import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from typing import Any

from numba.core import event

from actors.cluster import ray
from domains.memo import Unlisted
from domains.sampling.environments import Source
from domains.simulator import Episode, Simulator, Transition
from domains.space import State, StateSpace
from domains.table import Outcome, Table


class Heartbeat:
    """Made by the driver, which reads it. Any process that is sent a copy can beat."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.period = min(1.0, timeout / 4)  # seconds between writes, and between reads
        self._key = f"ehq-market/heartbeat/{uuid.uuid4()}"
        self._due = 0.0

    def beat(self) -> None:
        if (now := time.monotonic()) >= self._due:
            self._due = now + self.period
            ray.experimental.internal_kv._internal_kv_put(self._key, uuid.uuid4().bytes)

    def read(self) -> object:
        """Something that changes when there has been a beat."""
        return ray.experimental.internal_kv._internal_kv_get(self._key)

    def erase(self) -> None:
        ray.experimental.internal_kv._internal_kv_del(self._key)

    def while_compiling(self) -> AbstractContextManager[object]:
        """Beat for each function that numba compiles."""
        listening: AbstractContextManager[object]
        listening = event.install_listener("numba:compile", _CompileListener(self))
        return listening

    @contextmanager
    def while_alive(self) -> Iterator[None]:
        """Beat for as long as this process runs, whatever it does."""
        done = threading.Event()

        def keep_beating() -> None:
            while not done.wait(self.period):
                self.beat()

        threading.Thread(target=keep_beating, daemon=True).start()
        try:
            yield
        finally:
            done.set()


class _CompileListener(event.Listener):  # type: ignore[misc]
    def __init__(self, heartbeat: Heartbeat) -> None:
        self.heartbeat = heartbeat

    def on_start(self, _: Any) -> None:
        self.heartbeat.beat()

    on_end = on_start


def monitored(source: Source, heartbeat: Heartbeat) -> Source:
    """Beats before each call to the user's code, so that the timeout is for a step, not a round."""
    if isinstance(source, Table):
        return source
    if not isinstance(source, Unlisted):
        return _MonitoredSimulator(source, heartbeat)

    def step(state: State, action: str) -> Iterable[Outcome]:
        heartbeat.beat()
        return source.step(state, action)

    return replace(source, step=step)


@dataclass(frozen=True)
class _MonitoredSimulator:
    simulator: Simulator
    heartbeat: Heartbeat

    def open(self, space: StateSpace, actions: Sequence[str]) -> Episode:
        self.heartbeat.beat()
        return _MonitoredEpisode(self.simulator.open(space, actions), self.heartbeat)


@dataclass(frozen=True)
class _MonitoredEpisode:
    episode: Episode
    heartbeat: Heartbeat

    def reset(self, seed: int) -> int:
        self.heartbeat.beat()
        return self.episode.reset(seed)

    def step(self, action: int) -> Transition:
        self.heartbeat.beat()
        return self.episode.step(action)

    def close(self) -> None:
        self.heartbeat.beat()
        self.episode.close()
