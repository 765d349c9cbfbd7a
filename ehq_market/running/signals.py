"""Let Ctrl-C and SIGTERM wait until the work in hand is safe."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

GRACE = 15.0  # seconds, so that a simulator or an agent that hangs cannot hold the process


@contextmanager
def deferred_signals() -> Iterator[list[int]]:
    """Yields the signals received so far, and raises the first one's exception on the way out.

    A second signal acts at once, and so does the end of the grace period.
    """
    received: list[int] = []
    main = threading.main_thread()
    if threading.current_thread() is not main:
        yield received
        return
    timer = threading.Timer(GRACE, signal.pthread_kill, (main.ident or 0, signal.SIGINT))

    def note(number: int, _: object) -> None:
        received.append(number)
        if len(received) > 1:
            raise KeyboardInterrupt
        timer.start()

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        timer.cancel()
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
        if received:
            is_ctrl_c = received[0] == signal.SIGINT
            raise KeyboardInterrupt if is_ctrl_c else SystemExit(128 + received[0])
