"""Wait for something that may never return, and that no signal can interrupt.

Many of Ray's calls block in compiled code, with no time limit. So the driver makes each on a thread
of its own, which it can walk away from. Time is counted in ticks spent waiting, not by the clock,
so that a job that was suspended does not wake to find every deadline passed.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait

from domains.errors import EhqError

TICK = 0.1  # seconds


class DeadlineError(EhqError):
    """Something took too long. The message names it."""


def in_background[Result](function: Callable[[], Result]) -> Future[Result]:
    """Unlike an executor's, this thread does not keep the process from ending."""
    future: Future[Result] = Future()

    def work() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


def result_within[Result](seconds: float, future: Future[Result], failure: str) -> Result:
    """`failure` says what did not happen, as in "Ray did not start"."""
    waited = 0.0
    while not wait([future], TICK).done:
        if (waited := waited + TICK) >= seconds:
            raise DeadlineError(f"{failure} within {seconds:g} s")
    return future.result()
