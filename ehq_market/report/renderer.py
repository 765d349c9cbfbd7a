"""vl-convert, in a process of its own.

Its JavaScript engine reserves many gigabytes of address space, and aborts the process if it cannot,
as under `ulimit -v`. Run as a script, this module is that process, which ends with its parent.
"""

import atexit
import subprocess
import sys
import threading
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from domains.errors import EhqError

DEADLINE_SECONDS = 300
STOPPED = "the renderer stopped, perhaps for lack of memory or under `ulimit -v`"


class DrawingError(EhqError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"cannot draw: {cause}")


class _Renderer:
    """It starts on first use and then stays, since starting takes longer than most charts."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._stop)

    def convert(self, function: str, *arguments: Any, **options: Any) -> Any:
        """What a function of `vl_convert` returns."""
        with self._lock:
            try:
                result, failure = self._ask((function, arguments, options))
            except BaseException:  # or a late answer would be taken for the next chart
                self._stop()
                raise
        if failure is not None:
            raise DrawingError(failure)
        return result

    def _ask(self, request: object) -> Any:
        try:
            if self._process is None:
                self._start()
            self._pipe.send(request)
            if not self._pipe.poll(DEADLINE_SECONDS):
                raise DrawingError(f"the renderer did not answer within {DEADLINE_SECONDS} s")
            return self._pipe.recv()
        except (EOFError, OSError) as error:
            raise DrawingError(STOPPED) from error

    def _start(self) -> None:
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                process_group=0,  # out of reach of a Ctrl-C that its parent survives
            )

    def _stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._pipe.close()
            self._process = None


def _serve(pipe: Connection) -> None:
    import vl_convert

    while True:
        function, arguments, options = pipe.recv()
        try:
            pipe.send((getattr(vl_convert, function)(*arguments, **options), None))
        except Exception as error:
            pipe.send((None, " ".join(str(error).splitlines()[:2])))


convert = _Renderer().convert

if __name__ == "__main__":
    _serve(Connection(sys.stdin.fileno()))
