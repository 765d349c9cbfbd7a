"""Independent jobs, spread over a cluster as Ray tasks."""

from collections.abc import Callable, Generator, Sequence
from functools import lru_cache
from typing import Any

from actors.cluster import connect, ray
from actors.luggage import Luggage, pack
from actors.processes import fetch
from domains.errors import EhqError


def spread[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], address: str | None = None
) -> Generator[tuple[int, Result]]:
    """Yield each item's place and its result, in the order in which they finish.

    The function travels once, with all that is bound to it. Closing the generator cancels the rest.
    """
    [luggage] = pack([function], with_code=True)
    connect(address)
    shared, task = ray.put(luggage), ray.remote(_call)
    places = {task.remote(shared, item): place for place, item in enumerate(items)}
    try:
        while places:
            [ready], _ = ray.wait(list(places))
            yield places.pop(ready), fetch([ready])[0]
    except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise EhqError(f"a task's process keeps dying: {cause}") from error
    finally:
        for reference in places:
            ray.cancel(reference, force=True)


def _call(luggage: Luggage, item: Any) -> Any:
    return _unpack(luggage)(item)


_unpack = lru_cache(maxsize=1)(Luggage.unpack)
