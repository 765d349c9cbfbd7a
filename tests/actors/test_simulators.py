"""Simulators that are stepped in several actors."""

import os
import signal
import time

import pytest

from actors.cluster import disconnect
from actors.simulators import processes_for
from ehq_market import END, Domain, DomainError, Sampler, Subtask, resume, run


@pytest.fixture(scope="module", autouse=True)
def cluster():
    yield
    disconnect()


@pytest.fixture
def cheap_calls(monkeypatch):
    monkeypatch.setattr("actors.simulators.CALL_SECONDS", 0.0004)


def slow_walk(folder, on_step=lambda: None):
    """It waits rather than works, and leaves a file named after each process that steps it."""

    def step(s, action, rng):
        time.sleep(0.0001)
        (folder / f"pid-{os.getpid()}").touch()
        on_step()
        cell = max(s.cell + (1 if action == "on" and rng.random() < 0.8 else -1), 0)
        return END if cell == 4 else (cell,), -1

    simulator = Sampler(lambda rng: (rng.integers(3),), step)
    return Domain(variables={"cell": 4}, actions=["back", "on"], simulator=simulator)


@pytest.mark.parametrize(
    ("seconds", "working", "cores", "processes"),
    [(1e-5, 1e-5, 16, 1), (1e-3, 1e-3, 2, 2), (1e-3, 1e-3, 256, 5), (0.1, 0.0, 2, 32)],
)
def test_there_are_as_many_as_help(seconds, working, cores, processes):
    assert processes_for(seconds, working, 64, cores) == processes


@pytest.mark.slow
def test_the_ledger_and_the_measurements_are_those_of_one_process(tmp_path, cheap_calls):
    task = slow_walk(tmp_path)
    settings = {"worlds": 12, "agents": 1, "measure_episodes": 9, "measure_every": 100}
    first = run(task, steps=150, out=tmp_path / "ray", **settings)
    assert len(list(tmp_path.glob("pid-*"))) > 2  # this one checks the simulator
    spread = resume(first.folder, task, steps=300)
    local = run(task, steps=300, pauses=[150], runtime="local", out=tmp_path / "one", **settings)
    assert (spread.ledger_digest, spread.value) == (local.ledger_digest, local.value)


SESSIONS = """
import time, gymnasium
from ehq_market import from_gymnasium

CELLS = {}

class Walk(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(5), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        CELLS[id(self)] = 0
        return 0, {}

    def step(self, action):
        time.sleep(0.0001)
        CELLS[id(self)] = cell = max(CELLS[id(self)] + 2 * int(action) - 1, 0)
        return cell, -1.0, cell == 4, False, {}

domain = from_gymnasium(Walk)
"""


@pytest.mark.slow
def test_roll_outs_leave_the_state_of_the_users_module_alone(tmp_path, cheap_calls):
    (tmp_path / "sessions.py").write_text(SESSIONS)
    settings = {"worlds": 12, "steps": 300, "measure_episodes": 4, "measure_every": 100}
    spread = run(f"{tmp_path}/sessions.py:domain", out=tmp_path / "ray", **settings)
    assert (spread.value, len(spread.manifest.checks) > 2) == (-4, True)


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["kill", "raise"])
def test_a_fault_in_another_actor_is_recovered_from_or_named(tmp_path, cheap_calls, fault):
    def on_step():
        from pathlib import Path

        if "Simulator" in Path("/proc/self/cmdline").read_text():
            if fault == "raise":
                raise ValueError("out of order")
            if not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)

    settings = {"worlds": 12, "steps": 300, "measure_episodes": 2}
    if fault == "raise":
        with pytest.raises(DomainError, match="out of order"):
            run(slow_walk(tmp_path, on_step), out=tmp_path / "ray", **settings)
        return
    spread = run(slow_walk(tmp_path, on_step), out=tmp_path / "ray", **settings)
    local = run(slow_walk(tmp_path), runtime="local", out=tmp_path / "one", **settings)
    assert (spread.ledger_digest, spread.manifest.recoveries) == (local.ledger_digest, 1)


@pytest.mark.slow
def test_live_agents_and_a_simulator_wait_for_each_other():
    def step(s, action, rng):
        return END if action == "ring" and s.cell == 3 else (min(s.cell + (action == "on"), 3),), -1

    walk = Subtask("Walk", ["on", "stay"], until=lambda s: s.cell == 3)
    task = Domain(
        variables={"cell": 4},
        actions=["on", "stay", "ring"],
        simulator=Sampler(lambda rng: (0,), step),
        root=Subtask("Root", [walk, "ring"]),
    )
    for algorithm in ("planner", "ehq"):
        settings = {"live": True, "worlds": 8, "steps": 1500, "measure_episodes": 2}
        result = run(task, algorithm=algorithm, runtime="local", **settings)
        assert (result.value, result.steps) == (-4, 1500)
