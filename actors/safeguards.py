"""Switch off Ray's outside contacts while we use it, and trim what a new cluster starts.

Each change is undone afterwards, so that the caller's own use of Ray is as it would have been.
Ray has no public setting for some of this, so every private name that it takes is listed here,
and nothing starts if one of them is gone.
"""

import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from actors import fork_request
from actors.patching import environment, replaced
from actors.process_group import ProcessGroup
from domains.errors import EhqError

with environment({"RAY_CLIENT_MODE": "0"}):  # which the import sets
    import ray

__all__ = [
    "CLUSTER_ENVIRONMENT",
    "ENVIRONMENT",
    "OurPackagesFirst",
    "guard",
    "hushed",
    "latest_address",
    "node_checked",
    "own_node_required",
    "ray",
    "reread_settings",
    "switched_off",
    "with_fork_server",
]

ROOT = Path(__file__).parents[1]  # which holds our packages
ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # binds to loopback, on Linux too
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # or a call with no cluster would run a plain ray.init()
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",  # or SIGTERM would print a stack dump
    "RAY_CLIENT_MODE": "0",
    "RAY_task_oom_retries": "3",  # or a task that is too large for memory is retried for ever
}
# The constants that Ray fills from those variables, once, as it is imported.
SWITCHES = {
    "ray._private.ray_constants:ENABLE_RAY_CLUSTER": False,
    "ray._private.ray_constants:RAY_ENABLE_UV_RUN_RUNTIME_ENV": False,
    "ray._private.auto_init_hook:enable_auto_connect": False,
    "ray._private.ray_constants:RAY_DISABLE_FAILURE_SIGNAL_HANDLER": True,
}
NEEDLESS_SERVERS = (
    "ray._private.node:Node.start_api_server",  # queries cloud metadata addresses
    "ray._private.node:Node.start_monitor",
    "ray._private.node:Node.start_log_monitor",
    "ray._private.node:Node.start_reaper_process",
)
ERROR_PRINTER = "ray._private.worker:listen_error_messages"
# Where this reports nothing amiss, Ray's agent opens a web server and a metrics exporter.
EXTRAS_PROBE = "ray._private.utils:get_dashboard_dependency_error"
TOKEN_RESET = "ray._private.authentication_test_utils:reset_auth_token_state"
RAYLET_START = "ray._private.node:Node.start_raylet"
PROCESS_START = "ray._private.services:ConsolePopen"
# These two wait in compiled code that keeps the GIL, and so hold up deadlines and Ctrl-C.
PORT_WAIT = "ray._private.node:wait_for_persisted_port"
DRIVER_START = "ray._private.worker:connect"
NODE_SEARCH = "ray._private.services:get_node_to_connect_for_driver"
LATEST_ADDRESS = "ray._private.utils:read_ray_address"
CORE_COUNT = "ray._private.utils:get_num_cpus"
PRIVATE_NAMES = (
    *SWITCHES,
    *NEEDLESS_SERVERS,
    ERROR_PRINTER,
    EXTRAS_PROBE,
    TOKEN_RESET,
    RAYLET_START,
    PROCESS_START,
    PORT_WAIT,
    DRIVER_START,
    NODE_SEARCH,
    LATEST_ADDRESS,
    CORE_COUNT,
    "ray._private.node:Node.kill_all_processes",
    "ray._private.worker:_global_node",
    *(f"ray.experimental.internal_kv:_internal_kv_{verb}" for verb in ("put", "get", "del")),
    "ray.job_config:JobConfig._serialize",
)

CLUSTER_ENVIRONMENT = ENVIRONMENT | {
    "RAY_AUTH_MODE": "token",
    "RAY_process_group_cleanup_enabled": "0",  # or each worker would leave our process group
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_timeline": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_worker_niceness": "0",
    # There are more actors than cores, so threads within one only get in the way.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
}


class OurPackagesFirst(ray.job_config.JobConfig):
    """Keeps a user's `domains.py` or `actors.py` from hiding our packages in the workers."""

    def _serialize(self) -> Any:
        # Ray has just listed the script's folder and the working directory. The last one wins.
        self._py_driver_sys_path.append(str(ROOT))
        return super()._serialize()


@contextmanager
def switched_off() -> Iterator[None]:
    """Inside, Ray keeps this process to loopback, and starts no cluster of its own accord."""
    for name in PRIVATE_NAMES:
        _locate(name)
    with _all_replaced(SWITCHES):
        yield


@contextmanager
def guard(forking: ProcessGroup | None = None) -> Iterator[ProcessGroup]:
    """Make safe the nodes started inside, as by `ray.cluster_utils.Cluster.add_node`, and any
    `ray.init` that joins them.

    They live until the yielded group is killed or this process ends. Given a group from
    `with_fork_server`, they join it, and get their workers from that server.
    """
    with switched_off(), environment(CLUSTER_ENVIRONMENT):
        _create_token()
        processes, start_raylet = forking or ProcessGroup(), resolve_name(RAYLET_START)
        count_cores = resolve_name(CORE_COUNT)
        replacements: dict[str, object] = {
            **dict.fromkeys(NEEDLESS_SERVERS, _do_nothing),
            EXTRAS_PROBE: ImportError,
            RAYLET_START: _awaited(_forking(start_raylet, forking) if forking else start_raylet),
            PROCESS_START: processes.start,
            # Ray rounds a container's half a core down, and a node with none gets no work.
            CORE_COUNT: lambda *arguments, **options: count_cores(*arguments, **options) or 1,
            PORT_WAIT: _polled(resolve_name(PORT_WAIT), processes),
        }
        with _all_replaced(replacements):
            try:
                yield processes
            except BaseException:
                processes.kill()
                raise


def with_fork_server() -> ProcessGroup:
    """A new group, whose first process is a fork server."""
    processes = ProcessGroup()
    with socket.socket(socket.AF_UNIX) as listener, environment(CLUSTER_ENVIRONMENT):
        try:
            listener.bind(_fork_socket(processes))
        except OSError as error:
            processes.kill()
            problem = f"cannot make a socket in {processes.folder.parent} ({error})"
            raise EhqError(f"{problem}: set TMPDIR to a folder with a short path") from error
        listener.listen(socket.SOMAXCONN)  # requests wait here until it has loaded
        command = [sys.executable, "-m", "actors.fork_server", str(listener.fileno())]
        silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        processes.start(command, pass_fds=[listener.fileno()], cwd=ROOT, **silent)
    return processes


@contextmanager
def hushed() -> Iterator[None]:
    """A driver that connects inside will not print the cluster's warnings."""
    with replaced(*_locate(ERROR_PRINTER), _do_nothing):
        yield


@contextmanager
def node_checked(check: Callable[[str], None]) -> Iterator[None]:
    """A driver that connects inside first calls `check` with its node's HOST:PORT."""
    attach = resolve_name(DRIVER_START)

    def attach_checked(node: Any, *arguments: Any, **options: Any) -> None:
        check(f"{node.node_ip_address}:{node.node_manager_port}")
        attach(node, *arguments, **options)

    with replaced(*_locate(DRIVER_START), attach_checked):
        yield


@contextmanager
def own_node_required(seconds: float) -> Iterator[None]:
    """A driver that connects inside looks so long for a node on its machine, and not a minute."""
    search = resolve_name(NODE_SEARCH)

    def search_briefly(*arguments: Any, **options: Any) -> Any:
        try:
            return search(*arguments, **options, timeout_seconds=seconds)
        except RuntimeError as error:
            if not str(error).startswith("No node info found"):
                raise
            raise EhqError(
                "it has no node on this machine: run on one of its nodes, use `ray job submit`, or "
                "add this machine with `ray start --address HOST:PORT --num-cpus 0`"
            ) from error

    with replaced(*_locate(NODE_SEARCH), search_briefly):
        yield


def latest_address() -> str:
    """That which `ray start` last noted in Ray's temporary folder. It may be stale, or empty."""
    with suppress(OSError):
        return resolve_name(LATEST_ADDRESS)() or ""
    return ""


def reread_settings() -> None:
    """Make Ray read its token and its variables again, as it keeps those of the last cluster."""
    resolve_name(TOKEN_RESET)()


@contextmanager
def _all_replaced(values: Mapping[str, object]) -> Iterator[None]:
    with ExitStack() as stack:
        for name, value in values.items():
            stack.enter_context(replaced(*_locate(name), value))
        yield


def _fork_socket(processes: ProcessGroup) -> str:
    return str(processes.folder / "fork")


def _forking(start_raylet: Callable[..., None], processes: ProcessGroup) -> Callable[..., None]:
    def start(node: Any, *arguments: Any) -> None:
        node._ray_params.worker_path = fork_request.__file__
        with environment({fork_request.SOCKET: _fork_socket(processes)}):
            start_raylet(node, *arguments)

    return start


def _awaited(start_raylet: Callable[..., None]) -> Callable[..., None]:
    """Ray looks for a new node only once a second, so we wait for it more attentively."""

    def start(node: Any, *arguments: Any) -> None:
        start_raylet(node, *arguments)
        node_id = ray.NodeID.from_hex(node.node_id)
        while not node.dead_processes():
            with suppress(ray.exceptions.RpcError):
                if node_id in node.get_gcs_client().get_all_node_info(timeout=1):
                    return
            time.sleep(0.02)
        raise EhqError(f"its node stopped at once: see {node.get_logs_dir_path()}")

    return start


def _polled(wait_for_port: Callable[..., int], processes: ProcessGroup) -> Callable[..., int]:
    def poll(folder: str, *arguments: str, timeout_ms: int) -> int:
        while processes.is_intact():
            with suppress(RuntimeError):
                return wait_for_port(folder, *arguments, timeout_ms=0)
            time.sleep(0.02)
        raise EhqError(f"its server stopped at once: see {folder}")

    return poll


def _create_token() -> None:
    """Ray would do the same on first use, but announce it in the terminal."""
    path = Path.home() / ".ray" / "auth_token"
    if path.exists() or os.environ.keys() & {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"}:
        return
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(secrets.token_hex(32))
            draft.flush()
            path.hardlink_to(draft.name)  # of two first runs at once, only one makes the token
    except OSError as error:
        problem = f"cannot save Ray's token in {path} ({error.strerror})"
        raise EhqError(f"{problem}: set RAY_AUTH_TOKEN to a long random text") from error


def _locate(name: str) -> tuple[Any, str]:
    """The module or class that holds a private name, and the attribute."""
    owner, _, attribute = name.replace(":", ".").rpartition(".")
    try:
        resolve_name(name)
    except ImportError, AttributeError:
        problem = f"Ray {ray.__version__} has no {attribute}, so it cannot be started safely"
        raise EhqError(f"{problem}: install the version that ehq-market requires") from None
    return resolve_name(owner), attribute


def _do_nothing(*_: object, **__: object) -> None:
    pass
