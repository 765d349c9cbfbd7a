"""Joining a cluster that is already there. All these tests share one."""

import json
import os
import socket
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from actors import nodes
from actors.cluster import connect, disconnect, ray
from actors.payload import pack
from actors.safeguards import reread_settings
from domains.source import SOURCE_DIGEST
from ehq_market import EhqError, Watcher, from_gymnasium, resume, run
from ehq_market.compare import compare
from tests.processes import driver, output, tree

GB = 2**30
SMALL = {"algorithm": "ehq", "agents_per_actor": 9, "worlds": 2, "steps": 50}

# A head that offers no CPU, and a worker. Each line of input adds a node, until the next line.
CLUSTER = f"""
import json
from actors.patching import environment
from ray.cluster_utils import Cluster

def add(variables={{}}, **options):
    with guard(), environment(variables):
        return cluster.add_node(resources={{"TPU": 0}}, **options)

with guard():
    cluster = Cluster()
add(num_cpus=0, memory={100 * GB})
worker = add(num_cpus=1, memory={GB})
print(cluster.address, worker.all_processes["raylet"][0].process.pid, flush=True)
for line in sys.stdin:
    node = add(**json.loads(line))
    print(flush=True)
    sys.stdin.readline()
    cluster.remove_node(node)
    print(flush=True)
"""


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    disconnect()
    with (
        pytest.MonkeyPatch.context() as patch,
        driver(tmp_path_factory.mktemp("home"), CLUSTER, RAY_AUTH_TOKEN="of these tests") as holder,
    ):
        patch.setenv("RAY_AUTH_TOKEN", "of these tests")
        patch.setenv("RAY_AUTH_MODE", "token")
        address, worker = holder.stdout.readline().split()
        yield SimpleNamespace(address=address, worker=int(worker), holder=holder)
        disconnect()
    reread_settings()


@pytest.fixture(autouse=True)
def visible(monkeypatch):
    """The processes whose nodes are on "this machine". Any other cluster stays out of sight."""
    owners, every = [], psutil.process_iter

    def only_ours(*arguments, **options):
        ours = {process.pid for owner in owners for process in tree(owner)}
        return (process for process in every(*arguments, **options) if process.pid in ours)

    monkeypatch.setattr(psutil, "process_iter", only_ours)
    monkeypatch.setattr(ray._private.services.psutil, "process_iter", only_ours)
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as scratch:
        monkeypatch.setenv("RAY_TMPDIR", scratch)
        yield owners


@pytest.fixture
def cluster(shared, visible, monkeypatch):
    visible.append(shared.holder)
    monkeypatch.setenv("RAY_ADDRESS", shared.address)
    return shared


@pytest.fixture
def add_node(cluster, request):
    def tell(line):
        print(line, file=cluster.holder.stdin, flush=True)
        assert cluster.holder.stdout.readline() == "\n"

    def add(**options):
        tell(json.dumps(options))
        request.addfinalizer(lambda: tell(""))

    return add


@pytest.fixture
def nowhere():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{ours.getsockname()[1]}"


def joined(address=None):
    with closing(connect(address)):
        return ray.get_runtime_context().gcs_address


class Raylets(Watcher):
    def update(self, manifest):
        self.pids = {psutil.Process(agent.pid).ppid() for agent in manifest.agents}


ENVIRONMENT = """
import gymnasium

class Walk(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(4), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return 0, {}

    def step(self, action):
        self.cell += int(action and self.np_random.random() < 0.8)
        return self.cell, -1.0, self.cell == 3, False, {}

gymnasium.register(f"{__name__}-v0", f"{__name__}:Walk", max_episode_steps=20)
"""


def test_a_payload_holds_the_code_that_an_entry_point_names(tmp_path, monkeypatch):
    (file := tmp_path / "packed_walk.py").write_text(ENVIRONMENT)
    monkeypatch.syspath_prepend(tmp_path)
    domain = from_gymnasium("packed_walk:packed_walk-v0")
    [payload] = pack([domain.simulator], with_code=True)
    file.unlink()
    del sys.modules["packed_walk"]
    with closing(payload.unpack().open(domain.space, domain.actions)) as episode:
        assert (episode.reset(0), episode.step(0)) == (0, (0, -1.0, False))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*Overriding environment")
def test_a_run_goes_to_the_workers_of_ray_address_with_its_entry_point(
    cluster, tmp_path, monkeypatch, nowhere
):
    """No node can import the file, since it is loaded under another name."""
    domain = "from ehq_market import from_gymnasium\ndomain = from_gymnasium('_ehq_walk-v0')"
    (tmp_path / "walk.py").write_text(ENVIRONMENT + domain)
    task, out, raylets = f"{tmp_path}/walk.py:domain", tmp_path / "ray", Raylets()
    settings = SMALL | {"measure_episodes": 5}
    result = run(task, out=out, watcher=raylets, **settings)
    assert raylets.pids == {cluster.worker}
    assert cluster.address not in (out / "settings.toml").read_text()

    monkeypatch.setenv("RAY_ADDRESS", nowhere)
    local = run(task, out=tmp_path / "local", runtime="local", **settings)
    assert result.ledger_digest == local.ledger_digest
    with pytest.raises(EhqError, match=rf"no Ray cluster answers .* \(RAY_ADDRESS is {nowhere}\)"):
        resume(out, steps=100)


@pytest.mark.slow
@pytest.mark.parametrize("has_lock", [False, True])
def test_a_module_that_no_node_can_import_is_sent_if_it_can_be(
    cluster, tmp_path, monkeypatch, has_lock
):
    class Remover(Watcher):
        def opened(self, folder):
            file.unlink()

    name, lock = f"walk_{has_lock}", "import threading\nWalk.lock = threading.Lock()"
    (file := tmp_path / f"{name}.py").write_text(ENVIRONMENT + lock * has_lock)
    monkeypatch.syspath_prepend(tmp_path)
    task = f"gym:{name}:{name}-v0"
    expected = run(task, out=tmp_path / "first", **SMALL).ledger_digest  # which the node imports
    if has_lock:
        with pytest.raises(EhqError, match=r"neither imported \(No module .* nor sent .*lock"):
            run(task, out=tmp_path / "sent", watcher=Remover(), **SMALL)
    else:
        sent = run(task, out=tmp_path / "sent", watcher=Remover(), **SMALL)
        assert sent.ledger_digest == expected


def test_a_comparison_heeds_ray_address(tmp_path, monkeypatch, nowhere):
    monkeypatch.setenv("RAY_ADDRESS", nowhere)
    with pytest.raises(EhqError, match=f"no Ray cluster answers at {nowhere}"):
        compare("ho1", ["q"], seeds=1, out=tmp_path, draw=False)


def test_auto_finds_the_cluster_whatever_ray_address_says(cluster, monkeypatch):
    monkeypatch.setenv("RAY_ADDRESS", "local")  # with which Ray's own auto starts a cluster
    assert joined("auto") == cluster.address


def test_auto_starts_nothing_if_there_is_no_cluster(tmp_path):
    with pytest.raises(EhqError, match="no Ray cluster has a node on this machine"):
        run("ho1", address="auto", out=tmp_path / "run")
    assert (ray.is_initialized(), list(tmp_path.iterdir())) == (False, [])


@pytest.mark.slow
def test_local_is_a_private_cluster_which_auto_passes_over(cluster, visible, monkeypatch, request):
    request.addfinalizer(disconnect)
    visible.append(psutil.Process())
    private = joined("local")
    assert private != cluster.address == joined("auto")
    monkeypatch.setenv("RAY_ADDRESS", "local")
    assert joined() == private


@pytest.mark.slow
def test_of_several_clusters_auto_takes_the_latest_or_asks(cluster, visible, tmp_path, nowhere):
    code = "with hold_cluster() as address: print(address, flush=True); sys.stdin.read()"
    with driver(tmp_path, code, RAY_ADDRESS=nowhere) as other:
        second = other.stdout.readline().strip()
        visible.append(other)
        with pytest.raises(EhqError, match=f"several Ray clusters .*{second}"):
            connect("auto")
        (folder := Path(os.environ["RAY_TMPDIR"], "ray")).mkdir()
        (folder / "ray_current_cluster").write_text(cluster.address)
        assert joined("auto") == cluster.address


def test_memory_is_that_of_the_nodes_that_get_actors(cluster, tmp_path):
    with pytest.raises(EhqError, match=r"processes need more than the 1\.0 GB that the cluster's"):
        run("ho1", agents=8, out=tmp_path / "run")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_actors_are_shared_out_by_cores_and_the_fullest_node_limits_memory(add_node):
    add_node(num_cpus=3, memory=30 * GB)
    with closing(connect()):
        assert sorted(node.cores for node in nodes.homes(8)) == [1] * 2 + [3] * 6
        assert nodes.memory_for(8) == 4 * GB


@pytest.mark.slow
def test_a_cluster_with_no_cpu_is_refused(tmp_path):
    code = """
        from ehq_market import run
        with guard():
            ray.init("local", num_cpus=0, resources={"TPU": 0}, logging_level="error")
        try:
            run("ho1", out="run")
        except ValueError as error:
            print(error, flush=True)
        os._exit(0)  # Ray's own shutdown is slow
    """
    assert output(tmp_path, code).startswith("no node of the Ray cluster offers a CPU")


@pytest.mark.slow
def test_half_a_core_is_enough_for_the_private_cluster(tmp_path):
    code = """
        from actors.nodes import homes
        ray._private.utils._get_docker_cpus = lambda: 0.5
        connect()
        print(homes(1)[0].cores)
    """
    assert output(tmp_path, code) == "1.0\n"


# Run as each process of a node starts, to hide from it what this machine has installed.
HIDING = """
import importlib.metadata, sys, types
def version(name, real=importlib.metadata.version):
    if name == {hidden!r}:
        raise importlib.metadata.PackageNotFoundError(name)
    return real(name)
importlib.metadata.version = version
"""
NO_PACKAGES = "sys.modules.update(dict.fromkeys(['actors', 'domains', 'economy', 'ehq_market']))"
OTHER_SOURCE = "sys.modules['domains.source'] = types.SimpleNamespace(SOURCE_DIGEST='other')"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hidden", "code", "fault"),
    [
        ("ehq-market", NO_PACKAGES, "lacks ehq-market"),
        ("numba", "", "lacks numba"),
        ("", OTHER_SOURCE, rf"has ehq-market \S+ \(source other\), not .*{SOURCE_DIGEST}"),
    ],
    ids=["missing", "library", "other"],
)
def test_a_node_without_our_code_is_named(add_node, tmp_path, hidden, code, fault):
    (tmp_path / "sitecustomize.py").write_text(HIDING.format(hidden=hidden) + code)
    add_node(node_name="odd", variables={"PYTHONPATH": str(tmp_path)})
    with pytest.raises(EhqError, match=f"^the Ray node odd {fault}"):
        run("ho1", out=tmp_path / "run")
    with pytest.raises(EhqError, match=f"^the Ray node odd {fault}"):
        compare("ho1", ["q"], seeds=1, out=tmp_path / "run", draw=False)


def test_a_python_version_that_differs_is_named(cluster, monkeypatch):
    ours = ray.__version__, "3.99.1"
    monkeypatch.setattr(ray._private.utils, "compute_version_info", lambda: ours)
    with pytest.raises(EhqError, match=r"runs Python 3\.14\..* this process runs Python 3\.99\.1"):
        connect()


def test_a_cluster_with_no_node_on_this_machine_is_refused(cluster, visible, monkeypatch):
    monkeypatch.setattr("actors.cluster.ANSWER_SECONDS", 0.9)
    visible.clear()
    with pytest.raises(EhqError, match=f"{cluster.address}: it has no node on this machine"):
        connect()


@pytest.mark.parametrize(("scheme", "service"), [("ray", "Ray Client"), ("http", "dashboard")])
def test_the_address_of_another_service_is_explained(nowhere, scheme, service):
    with pytest.raises(EhqError, match=f"{service}.*ray job submit"):
        connect(f"{scheme}://{nowhere}")
