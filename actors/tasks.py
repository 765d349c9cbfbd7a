"""Independent jobs, spread over a cluster as Ray tasks."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import lru_cache
from typing import Any

from actors.cluster import TIMEOUT, connect, ray
from actors.heartbeat import Heartbeat
from actors.nodes import require_our_code
from actors.payload import Payload, pack
from actors.replies import as_completed
from domains.errors import EhqError
from economy.runtime import ProcessLostError


def spread[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    address: str | None = None,
    timeout: float = TIMEOUT,
) -> Generator[tuple[int, Result]]:
    """Yield each item's place and its result, in the order in which they finish.

    The function travels once, with all that is bound to it. Closing the generator cancels the rest.
    A job may take any time: `timeout` is how long to wait while none is running.
    """
    [payload] = pack([function], with_code=True)
    heartbeat = Heartbeat(timeout)
    with closing(connect(address, timeout)) as connection:
        require_our_code(connection)

        def submit() -> list[Any]:
            connection.on_close.callback(heartbeat.erase)
            shared, task = ray.put(payload), ray.remote(_call)
            calls = [task.remote(shared, item, heartbeat) for item in items]
            for call in calls:
                connection.on_close.callback(ray.cancel, call, force=True)
            return calls

        def blame(late: list[int]) -> str:
            return f"{len(late)} of {len(items)} Ray tasks gave no sign of life"

        calls = connection.call(submit)
        try:
            yield from as_completed(connection, calls, heartbeat, connection.timeout, blame)
        except ProcessLostError as error:
            raise EhqError(f"a task's process keeps dying: {error}") from error


def _call(payload: Payload, item: Any, heartbeat: Heartbeat) -> Any:
    with heartbeat.while_alive():
        return _unpack(payload)(item)


_unpack = lru_cache(maxsize=1)(Payload.unpack)
