import json
import os
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from ehq_market import builtin, run
from ehq_market.config.loading import find_domain

EHQ = Path(sys.executable).with_name("ehq")
TASK = """
from ehq_market import END, Domain, Sampler, Subtask
from own_layout import LAST

def step(s, action, rng):
    import own_prices

    if action == "ring":
        return (END, own_prices.BELL) if s.cell == LAST else (s, -1)
    return s._replace(cell=min(s.cell + (rng.random() < 0.9), LAST)), -1

walk = Subtask("Walk", ["right"], until=lambda s: s.cell == LAST)
domain = Domain(
    variables={"cell": LAST + 1},
    actions=["right", "ring"],
    simulator=Sampler(lambda rng: (0,), step),
    root=Subtask("Root", [walk, "ring"]),
)
"""


def call(*words, cwd):
    return subprocess.run(words, cwd=cwd, capture_output=True, text=True, timeout=300)


@pytest.mark.slow
def test_a_file_named_like_our_package_with_local_imports_runs_alike_on_both_runtimes(tmp_path):
    (folder := tmp_path / "elsewhere").mkdir()
    (folder / "domains.py").write_text(TASK)
    (folder / "own_layout.py").write_text("LAST = 9")
    (folder / "own_prices.py").write_text("BELL = 30")
    for name in ("domains.py", "actors.py"):
        (tmp_path / name).write_text("raise RuntimeError('not ours')")
    results = []
    for runtime in ("local", "ray"):
        flags = ["--runtime", runtime, "--agents", "1", "--steps", "500", "--json"]
        done = call(EHQ, "run", "elsewhere/domains.py:domain", *flags, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        results.append(json.loads(done.stdout))
    assert results[0]["ledger_digest"] == results[1]["ledger_digest"]
    assert results[0]["value"] == pytest.approx(30 - 9 / 0.9, abs=0.1)


def test_a_script_is_told_which_file_hides_our_package(tmp_path):
    (tmp_path / "actors.py").touch()
    (tmp_path / "script.py").write_text("import ehq_market")
    assert (
        f"{tmp_path}{os.sep}actors.py hides"
        in call(sys.executable, "script.py", cwd=tmp_path).stderr
    )


@pytest.mark.slow
def test_a_stored_policy_is_optimal_in_gymnasium_and_needs_no_gymnasium(tmp_path):
    result = run("gym:Taxi-v4", runtime="local", worlds=1, steps=1500, out=tmp_path)
    policy, env, returns = result.policy(), gymnasium.make("Taxi-v4"), []
    for start in np.flatnonzero(env.unwrapped.initial_state_distrib):
        env.reset()
        policy.reset()
        env.unwrapped.s = observation = start
        total, over = 0, False
        while not over:
            observation, reward, *ends, _ = env.step(policy.act(observation))
            total, over = total + reward, any(ends)
        returns.append(total)
    assert np.mean(returns) == pytest.approx(7.93) == result.value

    script = "import sys, ehq_market; action = ehq_market.load('.').policy().act(1)\n"
    script += "print(action, 'gymnasium' in sys.modules)"
    assert call(sys.executable, "-c", script, cwd=tmp_path).stdout == "4 False\n"


@pytest.mark.parametrize("name", ["Two-Room", "two_room", "TWO_ROOM"])
def test_a_built_in_domain_is_found_however_it_is_spelled(name):
    assert find_domain(name, {}).name == builtin(name).name == "two-room"
