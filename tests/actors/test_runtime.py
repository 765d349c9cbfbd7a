"""Economies on real Ray actors."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from actors.cluster import disconnect
from ehq_market import Watcher, load, resume, run
from ehq_market.running import driver
from tests import processes
from tests.processes import hosts, survivors, tree

COMMAND = [sys.executable, "-c", "from ehq_market.cli.app import main; raise SystemExit(main())"]


@pytest.fixture(scope="module", autouse=True)
def cluster():
    yield
    disconnect()


def local_digest(tmp_path, domain, **settings):
    return run(domain, runtime="local", out=tmp_path / "local", **settings).ledger_digest


@pytest.mark.parametrize(
    "settings",
    [
        {"worlds": 1, "steps": 600},
        pytest.param({"worlds": 64, "algorithm": "ehq", "steps": 5000}, marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_each_agent_has_a_process_and_the_ledger_is_that_of_a_local_run(tmp_path, settings):
    result = run("ho-fuel", out=tmp_path / "ray", **settings)
    pids = {agent["pid"] for agent in result.summary()["agents"]}
    assert len(pids - {os.getpid()}) == 5
    assert result.ledger_digest == local_digest(tmp_path, "ho-fuel", **settings)


@pytest.mark.slow
def test_a_layout_that_grows_and_a_stock_of_plans_have_the_ledger_of_a_local_run(tmp_path):
    settings = {"option": ["size=30", "battery=7", "parcels=6"], "steps": 70_000}
    result = run("deliveries", agents_per_actor=2, out=tmp_path / "ray", **settings)
    assert len(result.tables("Drive/0").states["row"]) < 30 * 30  # only its gates
    assert result.ledger_digest == local_digest(tmp_path, "deliveries", **settings)


@pytest.mark.slow
def test_an_open_economy_has_the_ledger_of_a_local_run(tmp_path):
    teacher = run("ho1", runtime="local", out=tmp_path / "teacher")
    settings = {"agents": [2, "Root=2"], "bidding": "learned", "firms": True, "endowment": 20}
    settings |= {"population": {"ReachGoal": [{}, {"margin": -5}]}, "reuse": teacher.folder}
    settings |= {"worlds": 16, "steps": 25_000}
    result = run("ho1", agents_per_actor=5, out=tmp_path / "ray", **settings)
    *_, parent, bankrupt = result.manifest.agents[:6]
    heir = next(each for each in result.manifest.agents[6:] if each.seat == bankrupt.seat)
    assert (bankrupt.fate, heir.origin, heir.pid) == ("bankrupt", parent.name, bankrupt.pid)
    assert heir.pid != parent.pid
    assert result.ledger_digest == local_digest(tmp_path, "ho1", **settings)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("domain", "settings"),
    [("peasants", {"option": "peasants=4"}), ("relay", {"indirect_subsidies": True})],
    ids=["effectors", "indirect subsidies"],
)
def test_the_extensions_of_the_thesis_have_the_ledger_of_a_local_run(tmp_path, domain, settings):
    settings = settings | {"steps": 1500, "worlds": 32}
    result = run(domain, agents_per_actor=3, out=tmp_path / "ray", **settings)
    assert result.ledger_digest == local_digest(tmp_path, domain, **settings)


@pytest.mark.slow
def test_packing_agents_changes_only_their_processes(tmp_path):
    settings = {"agents": 10, "algorithm": "ehq", "steps": 3000, "worlds": 8}
    result = run("taxi", agents_per_actor=16, out=tmp_path / "ray", **settings)
    assert len({agent["pid"] for agent in result.summary()["agents"]}) == 2
    assert result.ledger_digest == local_digest(tmp_path, "taxi", **settings)


@pytest.mark.parametrize(
    "victim", [pytest.param("AgentActor", marks=pytest.mark.slow), "WorldActor"]
)
def test_the_run_recovers_from_a_killed_process(tmp_path, monkeypatch, victim):
    class Assassin(Watcher):
        struck = False

        def update(self, manifest):
            if manifest.commit and manifest.steps > 3000 and not self.struck:
                self.struck = True
                family = psutil.Process().children(recursive=True)
                next(each for each in family if victim in " ".join(each.cmdline())).kill()

    settings = {"worlds": 16, "steps": 30_000, "option": {"slip": 0.1}}
    expected = local_digest(tmp_path, "taxi", **settings)
    monkeypatch.setattr(driver, "MIN_COMMIT_INTERVAL", 0.01)
    result = run("taxi", agents_per_actor=4, out=tmp_path / "ray", watcher=Assassin(), **settings)
    assert (result.manifest.recoveries, result.ledger_digest) == (1, expected)


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "SIGKILL"])
def test_a_stopped_command_stays_on_loopback_leaves_nothing_and_resumes(tmp_path, ending):
    flags = ["--algorithm", "ehq", "--agents", "1", "--worlds", "4", "--steps", "300000"]
    out = tmp_path / "ray"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [*COMMAND, "run", "taxi", *flags, "--out", out]
    with subprocess.Popen(command, text=True, process_group=0, **pipes) as process:
        next(line for line in process.stderr if line.startswith("Step"))
        family = tree(process)
        assert {host.is_loopback for host in hosts(family)} == {True}
        os.killpg(process.pid, ending)
        printed, errors = process.communicate(timeout=60)
    assert survivors(family, 20 if ending == signal.SIGKILL else 0) == []
    assert (printed, "Traceback" in errors, "ehq resume" in errors) == ("", False, ending == 2)
    assert load(out).steps < 300_000
    expected = local_digest(tmp_path, "taxi", algorithm="ehq", agents=1, worlds=4, steps=300_000)
    assert resume(out, runtime="local").ledger_digest == expected


TASK = """
from ehq_market import END, Domain, Sampler, Subtask

def step(s, action, rng):
    cell = max(0, s.cell + (1 if action == "right" and rng.random() < 0.8 else -1))
    return (END, 5.0) if cell == 6 else ((cell,), -1.0)

walk = Subtask("Walk", ["left", "right"], until=lambda s: s.cell >= 4)
domain = Domain(
    variables={"cell": 6},
    actions=["left", "right"],
    simulator=Sampler(lambda rng: (0,), step),
    root=Subtask("Root", [walk, "right"]),
)
"""


@pytest.mark.slow
def test_a_users_file_runs_across_two_nodes_of_the_callers_session(tmp_path):
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks" / "walk.py").write_text(TASK)
    code = """
        import json, psutil
        from ray.cluster_utils import Cluster
        from ehq_market import Watcher, run

        class Nodes(Watcher):
            def update(self, manifest):
                self.raylets = {psutil.Process(agent.pid).ppid() for agent in manifest.agents}

        with guard():
            cluster = Cluster()
            for _ in range(2):
                cluster.add_node(num_cpus=1, resources={"TPU": 0})
            ray.init(cluster.address, logging_level="error")
        nodes = Nodes()
        result = run("tasks/walk.py:domain", steps=2000, agents=3, out="ray", watcher=nodes)
        print(json.dumps([len(nodes.raylets), result.ledger_digest, ray.is_initialized()]))
    """
    with processes.driver(tmp_path, code) as process:
        printed, errors = process.communicate(timeout=120)
    expected = local_digest(tmp_path, f"{tmp_path}/tasks/walk.py:domain", steps=2000, agents=3)
    assert printed, errors
    assert json.loads(printed) == [2, expected, True]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "domain"), [("neural_bidder", "taxi"), ("reserve_price", "{}:domain")]
)
def test_the_examples_of_extensions_run_on_ray_and_resume(tmp_path, example, domain):
    file = Path(__file__).parents[2] / "examples" / f"{example}.py"
    own = {"extensions": f"{file}:extensions", "worlds": 64}
    run(domain.format(file), steps=640, out=tmp_path / "ray", agents_per_actor=8, **own)
    result = resume(tmp_path / "ray", steps=1500)
    assert result.ledger_digest == local_digest(
        tmp_path, domain.format(file), steps=1500, pauses=[640], **own
    )
