"""Import Ray with its outside contacts switched off, and trim what a new cluster starts.

Ray has no public setting for some of this, so every private name that we rely on is listed here,
and nothing starts if one of them is gone.
"""

import os
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from actors.process_group import ProcessGroup
from domains.errors import EhqError

# Ray reads these as it is imported, here and in each process that it starts.
os.environ.update(
    RAY_USAGE_STATS_ENABLED="0",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # binds to loopback, on Linux too
    RAY_ENABLE_UV_RUN_RUNTIME_ENV="0",
    RAY_ENABLE_AUTO_CONNECT="0",  # or a call with no cluster would run a plain ray.init()
    RAY_DISABLE_FAILURE_SIGNAL_HANDLER="1",  # or SIGTERM would print a stack dump
)

import ray

__all__ = ["OurPackagesFirst", "guard", "hushed", "ray", "replaced", "reread_token"]

# The constants that those flags feed, which are set too in case Ray was imported before us.
SWITCHES = (
    "ray._private.ray_constants:ENABLE_RAY_CLUSTER",
    "ray._private.ray_constants:RAY_ENABLE_UV_RUN_RUNTIME_ENV",
    "ray._private.auto_init_hook:enable_auto_connect",
)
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
PRIVATE_NAMES = (
    *SWITCHES,
    *NEEDLESS_SERVERS,
    ERROR_PRINTER,
    EXTRAS_PROBE,
    TOKEN_RESET,
    RAYLET_START,
    PROCESS_START,
    "ray._private.node:Node.kill_all_processes",
    "ray._private.worker:_global_node",
    "ray.job_config:JobConfig._serialize",
)

CLUSTER_ENVIRONMENT = {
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
        self._py_driver_sys_path.append(str(Path(__file__).parents[1]))
        return super()._serialize()


@contextmanager
def guard() -> Iterator[ProcessGroup]:
    """Make safe the nodes started inside, as by `ray.cluster_utils.Cluster.add_node`.

    They live until the yielded group is killed or this process ends.
    """
    _switch_off()
    _create_token()
    processes = ProcessGroup()
    replacements: dict[str, object] = {
        **dict.fromkeys(NEEDLESS_SERVERS, _do_nothing),
        EXTRAS_PROBE: ImportError,
        RAYLET_START: _awaited(resolve_name(RAYLET_START)),
        PROCESS_START: processes.start,
    }
    with _environment(CLUSTER_ENVIRONMENT), ExitStack() as stack:
        for name, replacement in replacements.items():
            stack.enter_context(replaced(*_locate(name), replacement))
        try:
            yield processes
        except BaseException:
            processes.kill()
            raise


@contextmanager
def hushed() -> Iterator[None]:
    """A driver that connects inside will not print the cluster's warnings."""
    with replaced(*_locate(ERROR_PRINTER), _do_nothing):
        yield


def reread_token() -> None:
    """Make Ray read its token and mode again, as it keeps those of the last cluster."""
    resolve_name(TOKEN_RESET)()


@contextmanager
def replaced(owner: object, attribute: str, value: object) -> Iterator[None]:
    original = getattr(owner, attribute)
    setattr(owner, attribute, value)
    try:
        yield
    finally:
        setattr(owner, attribute, original)


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables.keys() - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)


def _awaited(start_raylet: Callable[..., None]) -> Callable[..., None]:
    """Ray looks for a new node only once a second, so we wait for it more attentively."""

    def start(node: Any, *arguments: Any) -> None:
        start_raylet(node, *arguments)
        node_id = ray.NodeID.from_hex(node.node_id)
        while node_id not in node.get_gcs_client().get_all_node_info():
            if node.dead_processes():
                raise EhqError(f"its node stopped at once: see {node.get_logs_dir_path()}")
            time.sleep(0.02)

    return start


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


def _switch_off() -> None:
    for name in PRIVATE_NAMES:
        _locate(name)
    for name in SWITCHES:
        setattr(*_locate(name), False)


def _do_nothing(*_: object, **__: object) -> None:
    pass


_switch_off()
