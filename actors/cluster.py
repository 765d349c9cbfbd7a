"""The one place that starts Ray or connects to it. Import `ray` from here, never directly.

Left to itself, Ray listens on the machine's network address, asks cloud metadata services where it
is, and under `uv run` ships the working directory to its workers. A cluster started here talks
over loopback alone, requires Ray's token, prints nothing, and dies with the process that owns it.

That cluster stays up between runs, but this process is attached to it only while a `Connection` is
open. At other times the caller is free to call `ray.init`.
"""

import atexit
import logging
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from actors import addresses, safeguards
from actors.deadlines import DeadlineError, in_background, result_within
from actors.patching import environment, replaced
from actors.process_group import ProcessGroup
from actors.safeguards import guard, ray
from domains.errors import EhqError

__all__ = [
    "TIMEOUT",
    "Connection",
    "connect",
    "disconnect",
    "guard",
    "hold_cluster",
    "is_private",
    "prepare",
    "ray",
]

OBJECT_STORE_BYTES = 512 * 2**20  # holds only messages in flight, and is mapped as it is used
TIMEOUT = 300.0  # seconds, where there is no run to take the setting from
MIN_START_SECONDS = 60.0  # for Ray's own work and new processes, however short the timeout
CLOSE_SECONDS = 10.0  # short, since a Ctrl-C may be waiting
ANSWER_SECONDS = 3
VERSIONS = re.compile(r"Ray: (\S+)\s+Python: (\S+)")  # as Ray lists them when they differ


@dataclass
class _State:
    """Ray allows a process one session, which all our connections share."""

    connections: set[Connection] = field(default_factory=set)
    undo: ExitStack = field(default_factory=ExitStack)  # what the first of them did
    joined: tuple[str | None, ...] = ()  # the cluster's addresses; none for the caller's session
    processes: ProcessGroup | None = None  # of the private cluster
    prepared: ProcessGroup | None = None  # for the next one
    private_address: str = ""
    is_held: bool = False  # for other processes to join, whose code may differ from ours


_state = _State()
_lock = threading.Lock()  # taken only on background threads, since Ray may hang while it is held
_stderr_lock = threading.Lock()


class Connection:
    """Keeps this process attached to Ray until it is closed. Made by `connect`."""

    def __init__(self, timeout: float) -> None:
        self.timeout = max(timeout, MIN_START_SECONDS)
        self.on_close = ExitStack()  # calls to Ray that tidy up
        self._calls: list[Future[Any]] = []
        self._is_closed = False

    def call[Result](
        self, function: Callable[[], Result], failure: str = "the Ray cluster did not answer"
    ) -> Result:
        """Call Ray with a deadline, and so that Ctrl-C is heard."""
        self._calls = [*(call for call in self._calls if not call.done()), in_background(function)]
        result: Result = result_within(self.timeout, self._calls[-1], failure)
        return result

    @property
    def is_private(self) -> bool:
        return _state.joined[:1] == (None,)

    def close(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        try:
            result_within(CLOSE_SECONDS, in_background(self._release), "Ray did not shut down")
        except DeadlineError as error:
            logging.getLogger(__name__).warning(error)  # no result depends on it
            if _state.connections <= {self}:
                _stop_private_cluster()

    def _is_calling(self) -> bool:
        return not all(call.done() for call in self._calls)

    def _acquire(self, address: str | None) -> None:
        with _lock:
            if not _state.connections:
                with ExitStack() as undo:
                    undo.enter_context(safeguards.switched_off())
                    if not ray.is_initialized():
                        _attach(address, undo)
                    _state.undo = undo.pop_all()
            elif _state.joined and address not in _state.joined:
                raise EhqError(f"this process is still using the Ray cluster at {_state.joined[1]}")
            _state.connections.add(self)

    def _release(self) -> None:
        wait(self._calls)  # Ray ends the process if it is shut down during a call
        try:
            self.on_close.close()
        finally:
            with _lock:
                _state.connections.discard(self)
                if not _state.connections:
                    _state.undo.close()


def connect(address: str | None = None, timeout: float = TIMEOUT) -> Connection:
    """Use the caller's Ray session, or else join `address` or RAY_ADDRESS, or else the private
    cluster."""
    connection, target = Connection(timeout), addresses.wanted(address)
    failure = f"the Ray cluster at {target} did not let us join" if target else "Ray did not start"
    with ExitStack() as on_failure:
        on_failure.callback(connection.close)
        try:
            with _without_stderr() if target else nullcontext():  # Ray would log a rejected token
                connection.call(lambda: connection._acquire(target), failure)
        except EhqError as error:
            if target and address is None:
                error.args = (f"{error} ({addresses.VARIABLE} is {target})",)
            raise
        on_failure.pop_all()
    return connection


def is_private(address: str | None) -> bool:
    """Whether `connect` would use the private cluster."""
    return addresses.wanted(address) is None and not _has_own_session()


def prepare(address: str | None) -> None:
    """If `connect` would start the private cluster, let its fork server begin to load."""
    is_up = _state.processes and _state.processes.is_intact()
    if is_private(address) and not (is_up or _state.prepared):
        _state.prepared = safeguards.with_fork_server()


def _has_own_session() -> bool:
    return ray.is_initialized() and not _state.joined


@atexit.register
def disconnect() -> None:
    """Close every connection, and stop the private cluster. The caller's own session stays."""
    try:
        for connection in list(_state.connections):
            connection.close()
    finally:
        _stop_private_cluster()
        if _state.prepared:
            _state.prepared.kill()
            _state.prepared = None


@contextmanager
def hold_cluster() -> Iterator[str]:
    """Keep a private cluster open, and yield the address at which other processes can join it.

    Those of the same user find its token where Ray keeps it, in ~/.ray/auth_token.
    """
    if _has_own_session():
        raise EhqError("cannot hold a cluster in a process that has a Ray session of its own")
    disconnect()
    try:
        _state.is_held = True
        connect(addresses.PRIVATE)
        yield _state.private_address
    finally:
        _state.is_held = False
        disconnect()


def _attach(address: str | None, undo: ExitStack) -> None:
    """Attach this process to a cluster. `undo` detaches it, and leaves Ray as it was."""
    logger = logging.getLogger("ray")
    undo.callback(logger.setLevel, logger.level)
    undo.callback(safeguards.reread_settings)
    # At exit Ray's own hook would wait, with no deadline, for a start or a shutdown that hangs.
    atexit.unregister(ray.shutdown)
    undo.callback(atexit.register, ray.shutdown, _exiting_interpreter=True)
    if address is not None:
        addresses.knock(found := addresses.located(address), ANSWER_SECONDS)
        with safeguards.own_node_required(ANSWER_SECONDS):
            _init(found, safeguards.ENVIRONMENT)
    elif _state.processes and _state.processes.is_intact():
        _init(_state.private_address, safeguards.CLUSTER_ENVIRONMENT)
    else:
        _start()
    _state.joined = (address, ray.get_runtime_context().gcs_address)
    undo.callback(_detach, ray._private.worker._global_node)


def _detach(node: Any) -> None:
    _state.joined = ()
    if node is ray._private.worker._global_node:
        with replaced(node, "kill_all_processes", lambda **_: None):
            ray.shutdown()


def _start() -> None:
    _stop_private_cluster()  # or what is left of it
    forking = None if _state.is_held else _state.prepared or safeguards.with_fork_server()
    _state.prepared = None
    with guard(forking) as _state.processes:
        options = {"num_gpus": 0, "resources": {"TPU": 0}, "include_dashboard": False}
        _init(None, {}, object_store_memory=OBJECT_STORE_BYTES, **options)
    _state.private_address = ray.get_runtime_context().gcs_address


def _stop_private_cluster() -> None:
    """Ray's own way takes seconds, and does not wait for the workers."""
    # Ray ends this process if its node goes during a call. The cluster then dies with us anyway.
    if _state.processes and not any(each._is_calling() for each in list(_state.connections)):
        _state.processes.kill()


def _init(address: str | None, variables: Mapping[str, str], **options: Any) -> None:
    debugger = {"PYTHONBREAKPOINT": os.environ.get("PYTHONBREAKPOINT", "")}  # which Ray overwrites
    try:
        with (
            environment({**variables, **debugger}),
            safeguards.hushed(),
            safeguards.node_checked(lambda node: addresses.knock(node, TIMEOUT)),
        ):
            safeguards.reread_settings()
            ray.init(
                address or addresses.PRIVATE,
                job_config=safeguards.OurPackagesFirst(),
                log_to_driver=False,
                logging_level=logging.CRITICAL,
                **options,
            )
    except Exception as error:
        ray.shutdown()
        task = f"join the Ray cluster at {address}" if address else "start Ray"
        raise EhqError(f"cannot {task}: {_cause(error)}") from error


def _cause(error: BaseException) -> str:
    """On one line. Ray puts the reason under a general error, or a heading."""
    while isinstance(error, ConnectionError) and error.__cause__:
        error = error.__cause__
    text = str(error).strip()
    if text.startswith("Version mismatch") and len(found := VERSIONS.findall(text)) == 2:
        theirs, ours = (f"Python {python} and Ray {release}" for release, python in found)
        return f"it runs {theirs}, but this process runs {ours}: they must be the same"
    return text.partition("\n")[0]


@contextmanager
def _without_stderr() -> Iterator[None]:
    with _stderr_lock, os.fdopen(os.dup(2), "wb") as stderr, Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
