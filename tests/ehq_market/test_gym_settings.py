"""The settings that say what a Gymnasium task is."""

import json

import gymnasium
import pytest
from gymnasium import spaces

from ehq_market import EhqError, builtin, find_domain, load, resume, run
from ehq_market.cli.app import main
from ehq_market.compare import compare

FLAGS = ["gym:Countdown-v0", "--discount", "0.5", "--reset-option", "count-from=3"]


class Countdown(gymnasium.Env):
    """The action (1, 0) counts down, and reaching 0 earns 8."""

    observation_space = spaces.Dict(left=spaces.Discrete(5))
    action_space = spaces.MultiDiscrete([2, 2])

    def reset(self, *, seed=None, options=None):
        self.left = options["count-from"]
        return {"left": self.left}, {}

    def step(self, action):
        self.left -= action.tolist() == [1, 0]
        return {"left": self.left}, 8.0 * (not self.left), not self.left, False, {}


@pytest.fixture(autouse=True)
def registered(monkeypatch, tmp_path):
    spec = gymnasium.envs.registration.EnvSpec("Countdown-v0", Countdown, max_episode_steps=20)
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    monkeypatch.chdir(tmp_path)


def test_a_run_keeps_its_discount_and_reset_options():
    brief = ["--steps", "100", "--measure-episodes", "2", "--runtime", "local", "--out", "run"]
    assert main(["run", *FLAGS, *brief]) == 0
    assert load("run").value == resume("run", steps=120).value == 2
    assert load("run").policy().act({"left": 2}).tolist() == [1, 0]
    with pytest.raises(EhqError, match="discount cannot change"):
        resume("run", discount=0.9)


def test_a_comparison_and_a_discovered_hierarchy_keep_them_too():
    task = {"discount": 0.5, "reset_option": {"count-from": 3}}
    result = compare(
        FLAGS[0],
        ["rmax measure_episodes=2"],
        seeds=1,
        steps=200,
        runtime="local",
        draw=False,
        **task,
    )
    assert [trial.value for [trial] in result.trials.values()] == [2]
    assert main(["discover", *FLAGS, "--steps", "500", "--out", "found.py"]) == 0
    found = find_domain("found.py:domain")
    assert (found.discount, found.simulator.reset_options) == (0.5, {"count-from": 3})


def test_solve_discounts(capsys):
    main(["solve", "gym:FrozenLake-v1", "--option", "is_slippery=false", *FLAGS[1:3], "--json"])
    assert json.loads(capsys.readouterr().out)["flat"] == pytest.approx(0.5**5)


@pytest.mark.parametrize("command", ["run", "solve", "check", "compare", "discover"])
@pytest.mark.parametrize("flag", [FLAGS[1:3], FLAGS[3:]])
def test_other_domains_refuse_them(command, flag, capsys):
    assert main([command, "ho1", *flag]) != 0
    assert "only for a domain named gym:ID" in capsys.readouterr().err


def test_a_domain_object_refuses_them():
    with pytest.raises(EhqError, match="a Domain object has its own"):
        run(builtin("ho1"), discount=0.5)
