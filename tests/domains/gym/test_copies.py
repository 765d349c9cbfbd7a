"""Copies of an environment: how they are made, what they must answer, and that they are closed."""

import itertools
import pickle
from contextlib import closing, suppress

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

from domains.check import Learner, quick_findings
from domains.errors import DomainError
from domains.gym.adapter import from_gymnasium
from domains.gym.view import to_gymnasium
from domains.sampling.environments import Simulated


class Walk(gymnasium.Env):
    """From a random cell to the last of four. It notes each call."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(2)

    def __init__(self):
        self.calls = []

    def reset(self, *, seed=None, options=None):
        self.calls.append("reset")
        assert 0 <= seed < 2**31
        self.cell = seed % 3
        return self.cell, {}

    def step(self, action):
        self.calls.append("step")
        self.cell += action
        return self.cell, -1.0, self.cell == 3, False, {}

    def close(self):
        self.calls.append("close")


class Dearer(gymnasium.RewardWrapper):
    def reward(self, reward):
        return 2 * reward


def dearer_walk():
    return Dearer(Walk())


def dearer_lake():
    lake = gymnasium.make("FrozenLake-v1", is_slippery=False)
    return wrappers.TransformReward(lake, lambda reward: reward - 2)


@pytest.fixture
def register(monkeypatch):
    def registered(entry_point):
        spec = gymnasium.envs.registration.EnvSpec("Own-v0", entry_point, max_episode_steps=9)
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        return spec.id

    return registered


@pytest.mark.parametrize("entry_point", [dearer_walk, dearer_lake])
def test_an_entry_points_wrapper_is_applied_once_even_without_the_registry(entry_point, register):
    domain = from_gymnasium(register(entry_point), options={"max_episode_steps": 2})
    del gymnasium.registry["Own-v0"]
    episode = pickle.loads(pickle.dumps(domain.simulator)).open(domain.space, domain.actions)
    episode.reset(0)
    assert [episode.step(0)[1:] for _ in range(2)] == [(-2, False), (-2, True)]
    assert (domain.name, domain.step_limit) == ("Own-v0", 2)


@pytest.mark.parametrize("wrapper", [None, lambda env: wrappers.RecordEpisodeStatistics(env)])
@pytest.mark.parametrize(
    ("method", "code", "problem"),
    [
        ("reset", lambda self: 0, "old Gym API.*seed=None"),
        ("reset", lambda self, **_: 0, r"old Gym API.*return \(observation, info\)"),
        ("reset", lambda self, **_: (0, 1), r"old Gym API.*return \(observation, info\)"),
        ("reset", lambda self, **_: None, r"return \(observation, info\)"),
        ("step", lambda self, _: (0, -1, False, {}), "old Gym API.*terminated, truncated"),
        ("step", lambda self, _: (0, -1, False, False, None), "info is a dict"),
        ("step", lambda self, _: (0, np.ones(1), False, False, {}), r"array.*float\(reward"),
        ("step", lambda self, _: (0, np.ones(2), False, False, {}), r"array.*float\(reward"),
        ("step", lambda self, _: divmod(1, 0), r"with \d: ZeroDivisionError"),
    ],
)
def test_an_answer_of_the_wrong_shape_is_named(method, code, problem, wrapper, register):
    code.__qualname__ = f"Odd.{method}"  # as Python names it in errors
    kind = type("Odd", (Walk,), {method: code})
    env = register(lambda: wrapper(kind())) if wrapper else kind
    with pytest.raises(DomainError, match=problem) as caught:
        from_gymnasium(env)
    assert "\n" not in str(caught.value)


def test_copies_that_list_other_transitions_are_refused():
    maps = itertools.cycle([["SFG"], ["SFG"], ["SGF"]])
    with pytest.raises(DomainError, match=r"copies of the environment differ.*a fixed one"):
        from_gymnasium(lambda: gymnasium.make("FrozenLake-v1", desc=next(maps)))


def test_every_seed_fits_32_bits():
    domain = from_gymnasium(Walk)
    to_gymnasium(domain).reset(seed=0)
    Simulated(domain.simulator, domain.hierarchy, 1, seed=2**63 - 1).start(0, None, 10**12)


@pytest.mark.parametrize("fails_at", [None, 2, 3, 4, 6, 11, 13])
@pytest.mark.parametrize("fails_in", ["making", "step"])
def test_every_copy_is_closed_whatever_fails(fails_in, fails_at):
    made = []

    def make():
        env = Walk()
        if len(made) + 1 == fails_at:
            if fails_in == "making":
                raise OSError("no more")
            env.step = None
        made.append(env)
        return env

    with suppress(DomainError):
        domain = from_gymnasium(make, actions={"stay": [], "go": None})
        quick_findings(domain, Learner.CONTEXTUAL, steps=1)
        Simulated(domain.simulator, domain.hierarchy, 2, seed=0).close()
        with closing(to_gymnasium(domain)):
            pass
    assert len(made) >= (fails_at or 2) - (fails_in == "making")  # it got as far as the fault
    assert all(env.calls.count("close") == 1 and env.calls[-1] == "close" for env in made)


def test_the_checks_of_a_short_run_are_cheap():
    made = []
    domain = from_gymnasium(
        lambda: made.append(Walk()) or made[-1], actions={"stay": [], "go": None}
    )
    assert "cannot be proved" in quick_findings(domain, Learner.CONTEXTUAL, steps=1000)[0].message
    assert sum(len(env.calls) for env in made) < 7_500
