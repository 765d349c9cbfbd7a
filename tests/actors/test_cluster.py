"""Real clusters, each in a process of its own, since import order and exit are under test."""

import os
import signal
import socket

import pytest

from actors.cluster import connect
from actors.safeguards import with_fork_server
from domains.errors import EhqError
from tests.processes import driver, hosts, output, survivors, tree

HOLD = """
with hold_cluster() as address:
    probe = Probe.remote()
    ray.get(probe.call.remote(os.getpid))
    print(address, flush=True)
    try:
        sys.stdin.read()
    except KeyboardInterrupt:
        pass
"""


@pytest.mark.parametrize(
    "ending",
    [
        None,
        *(pytest.param(each, marks=pytest.mark.slow) for each in (signal.SIGINT, signal.SIGKILL)),
    ],
    ids=["exit", "Ctrl-C", "SIGKILL"],
)
def test_a_cluster_is_silent_stays_on_loopback_and_leaves_nothing(tmp_path, ending):
    with driver(tmp_path, HOLD) as process:
        assert process.stdout.readline().startswith("127.0.0.1:")
        processes = tree(process)
        commands = " ".join(word for each in processes for word in each.cmdline())
        assert "ray::Probe" in commands
        assert "dashboard.py" not in commands
        assert {host.is_loopback for host in hosts(processes)} == {True}
        if ending == signal.SIGINT:
            os.killpg(process.pid, ending)  # as a terminal does
        elif ending:
            process.send_signal(ending)
        assert process.communicate(timeout=30) == ("", "")
        assert survivors(processes, 20 if ending == signal.SIGKILL else 0) == []


@pytest.mark.slow
def test_a_held_cluster_admits_its_token_alone_and_outlives_its_guests(tmp_path):
    with driver(tmp_path, HOLD, RAY_AUTH_MODE="disabled") as holder:
        address = holder.stdout.readline().strip()
        visit = f"""
            try:
                connect({address!r})
                print(in_worker(os.getppid))
            except ValueError as error:
                print(error)
        """
        refusal = output(tmp_path, visit, RAY_AUTH_TOKEN="another cluster's")
        assert refusal.startswith("cannot join the Ray cluster")
        assert "token" in refusal.lower()
        raylet = int(output(tmp_path, visit))
        assert raylet in [process.pid for process in survivors(tree(holder), 0)]


@pytest.mark.slow
def test_one_quiet_cluster_serves_many_runs_with_our_own_packages(tmp_path):
    for name in ("actors", "domains", "economy"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('the wrong one')")
    (tmp_path / "helper.py").write_text("ANSWER = 42")
    code = """
        from concurrent.futures import ThreadPoolExecutor
        from contextlib import closing

        def node():
            with closing(connect()):
                return ray.get_runtime_context().get_node_id()

        with ThreadPoolExecutor() as threads:
            [first] = {each.result() for each in [threads.submit(node), threads.submit(node)]}
        connect()
        assert node() == first

        def look():
            import actors.cluster, domains.errors, economy.protocol.accounting, helper
            return helper.ANSWER, os.environ["OPENBLAS_NUM_THREADS"]
        print(*in_worker(look))

        try:
            in_worker(lambda: os._exit(1))
        except ray.exceptions.RayActorError:
            time.sleep(0.3)  # in which Ray would print its obituary

        disconnect()
        connect()
        assert in_worker(lambda: ray.get_runtime_context().get_node_id()) != first
        assert os.environ == before_import
    """
    first = "import os; before_import = dict(os.environ)"
    assert output(tmp_path, code, first=first) == "42 1\n"


@pytest.mark.slow
def test_the_callers_session_is_left_running_and_its_newest_node_gets_actors(tmp_path):
    code = """
        from ray.cluster_utils import Cluster
        from actors.nodes import create_actors

        class Resident:
            def raylet(self):
                return os.getppid()

        with guard():
            cluster = Cluster()
            cluster.add_node(resources={"TPU": 0})
            ray.init(cluster.address, logging_level="error")
            connect().close()
            disconnect()
            cluster.add_node(resources={"TPU": 0})
        residents = create_actors([Resident, Resident])
        print(len(set(ray.get([each.raylet.remote() for each in residents]))), flush=True)
        sys.stdin.read()
    """
    # As on a busy machine, the news of a node's resources is slow to spread.
    delay = "RaySyncer.ProcessBufferedSyncMessages=2000000:2000000"
    with driver(tmp_path, code, RAY_testing_asio_delay_us=delay) as process:
        assert process.stdout.readline() == "2\n"
        assert {host.is_loopback for host in hosts(tree(process))} == {True}


def test_a_run_leaves_the_environment_and_ray_as_they_were(tmp_path):
    first = """
import logging, os, signal, ray, ray.cluster_utils
from ray._private import auto_init_hook, node, ray_constants, services, utils, worker

def everything():
    owners = (auto_init_hook, node.Node, ray_constants, services)
    return {
        **os.environ,
        **{(owner, name): value for owner in owners for name, value in vars(owner).items()},
        "patched": (
            worker.listen_error_messages,
            worker.connect,
            node.wait_for_persisted_port,
            utils.get_dashboard_dependency_error,
        ),
        "SIGTERM": signal.getsignal(signal.SIGTERM),
        "logging": logging.getLogger("ray").level,
        "authentication": ray._raylet.get_authentication_mode(),
        "session": ray.is_initialized(),
    }

before = everything()
"""
    code = """
        from actors.safeguards import reread_settings
        from ehq_market import run
        run("ho1", steps=10, agents_per_actor=9, out="run")
        after = everything()
        print([name for name in before | after if before.get(name) != after.get(name)])

        with guard():
            reread_settings()  # the guard requires a token
            own = {"resources": {"TPU": 0, "own": 1}, "include_dashboard": False}
            ray.init(logging_level="error", **own)
        print(ray.cluster_resources()["own"], flush=True)
        os._exit(0)  # Ray's own shutdown is slow
    """
    variables = {"RAY_AUTH_MODE": "disabled", "OMP_NUM_THREADS": "3"}
    assert output(tmp_path, code, first=first, **variables) == "[]\n1.0\n"


def test_a_stray_call_does_not_start_ray_while_we_use_it(tmp_path):
    code = """
        connect()
        ray.shutdown()
        ray.init = lambda: print("started")  # a failing test must not start a plain cluster
        try:
            ray.put(1)
        except ray.exceptions.RaySystemError:
            print("refused")
    """
    assert output(tmp_path, code) == "refused\n"


def test_a_temporary_folder_whose_path_is_too_long_is_named(tmp_path, monkeypatch):
    (long := tmp_path / ("x" * 110)).mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(long))
    with pytest.raises(EhqError, match="set TMPDIR to a folder with a short path"):
        with_fork_server()
    assert not list(long.iterdir())


def test_nothing_starts_if_a_private_name_is_gone(tmp_path):
    code = """
        ray.init = lambda *_, **__: print("started")
        del ray._private.node.Node.start_api_server
        try:
            connect()
        except ValueError as error:
            print(error)
    """
    assert "has no start_api_server, so it cannot be started safely" in output(tmp_path, code)


@pytest.mark.parametrize("listening", [False, True])
def test_an_address_with_no_cluster_is_refused(monkeypatch, listening):
    monkeypatch.setattr("actors.cluster.ANSWER_SECONDS", 0.1)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listening:
            ours.listen()
        with pytest.raises(EhqError, match="no Ray cluster answers at"):
            connect(f"127.0.0.1:{ours.getsockname()[1]}")


@pytest.mark.parametrize("address", ["", "tcp://127.0.0.1:1", "127.0.0.1:port", "127.0.0.1:99999"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(EhqError, match="HOST:PORT"):
        connect(address)
