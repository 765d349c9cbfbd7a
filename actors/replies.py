"""Wait for the replies to calls, and say why when there is none."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from actors.cluster import Connection, ray
from actors.deadlines import DeadlineError
from actors.heartbeat import Heartbeat
from domains.errors import EhqError
from economy.runtime import ProcessLostError

MAX_NAMES = 4  # in one message
LOSSES = (
    ray.exceptions.ActorUnschedulableError,  # its node has gone
    ray.exceptions.LocalRayletDiedError,
    ray.exceptions.NodeDiedError,
    ray.exceptions.ObjectLostError,
    ray.exceptions.OutOfMemoryError,
    ray.exceptions.RayActorError,
    ray.exceptions.TaskUnschedulableError,
    ray.exceptions.WorkerCrashedError,
)


def fetch(calls: Sequence[Any], timeout: float | None = None) -> list[Any]:
    """The replies to these calls. A failure is raised as the local runtime would raise it."""
    try:
        return list(ray.get(list(calls), timeout=timeout))
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, EhqError | ProcessLostError):
            raise error.cause from None
        if isinstance(error.cause, LOSSES):  # of the process that was to supply an argument
            raise _loss(error.cause) from None
        raise
    except LOSSES as error:
        raise _loss(error) from None


def as_completed(
    connection: Connection,
    calls: Sequence[Any],
    heartbeat: Heartbeat,
    timeout: float,
    blame: Callable[[list[int]], str],
) -> Iterator[tuple[int, Any]]:
    """Yield each call's place and its reply, for as long as replies or heartbeats keep coming.

    `blame(places)` begins the error's message, as in "Root/0 did not answer".
    """
    places = {call: place for place, call in enumerate(calls)}
    silence, last_beat = 0.0, None
    while places:
        if ready := connection.call(partial(_ready, list(places), heartbeat.period)):
            silence = 0.0
            for call, reply in ready:
                yield places.pop(call), reply
        elif (beat := connection.call(heartbeat.read)) != last_beat:
            silence, last_beat = 0.0, beat
        elif (silence := silence + heartbeat.period) > timeout:
            raise DeadlineError(f"{blame(list(places.values()))} within {timeout:g} s")


def listed(names: Sequence[str]) -> str:
    others = f" and {len(names) - MAX_NAMES} more" if len(names) > MAX_NAMES else ""
    return ", ".join(names[:MAX_NAMES]) + others


def _ready(calls: list[Any], timeout: float) -> list[tuple[Any, Any]]:
    ready, _ = ray.wait(calls, timeout=timeout)
    return list(zip(ready, fetch(ready), strict=True))


def _loss(error: Exception) -> ProcessLostError:
    # An actor that was idle when Ray killed it is reported as dead, with the reason further down.
    if isinstance(error, ray.exceptions.OutOfMemoryError) or "low on memory" in str(error):
        return ProcessLostError("Ray killed one because its node was low on memory")
    return ProcessLostError(str(error).strip().partition("\n")[0])
