import pickle
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

from domains.builtin.gym_taxi import gym_taxi
from domains.errors import DomainError, EhqError
from domains.exact.optima import flat_optimum
from domains.gym.adapter import from_gymnasium
from domains.policy import policy_for
from domains.rollouts import rollout_value
from domains.simulator import REFUSED
from domains.table import ENDED
from tests.domains.small import picking


class Stairs(gymnasium.Env):
    """Steps -1 to 2. Action 5 climbs one at a cost of 1. Action 4 would leap to the top for 100,
    but is masked."""

    def __init__(self):
        self.observation_space = spaces.Discrete(4, start=-1)
        self.action_space = spaces.Discrete(2, start=4)
        self.initial_state_distrib = [1, 0, 0, 0]
        self.P = {
            s: {4: [(1, 2, 100, True)], 5: [(1, min(s + 1, 2), -1, s == 1)]} for s in range(-1, 3)
        }

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = -1
        return self.s, {"action_mask": np.array([0, 1], np.int8)}

    def step(self, action):
        assert action == 5
        [(_, self.s, reward, terminated)] = self.P[self.s][action]
        return self.s, reward, terminated, False, {"action_mask": np.array([0, 1], np.int8)}


def opened(domain):
    return domain.simulator.open(domain.space, list(domain.actions))


def optimum(domain):
    return flat_optimum(domain.hierarchy, domain.table).value


@pytest.mark.parametrize(
    ("make", "value"),
    [
        (lambda: gym_taxi({}), 7.93),
        (lambda: gym_taxi({"is_rainy": True}), 3.9546),
        (lambda: from_gymnasium("CliffWalking-v1"), -13),
        (lambda: from_gymnasium("CliffWalkingSlippery-v1"), -64.7092),
        (lambda: from_gymnasium("FrozenLake-v1"), 14 / 17),
    ],
)
def test_true_listings_give_the_known_optima(make, value):
    assert optimum(make()) == pytest.approx(value, abs=1e-4)


def lake(name="FrozenLake-v1"):
    return gymnasium.make(name)


def lake_with_other_chances():
    env = gymnasium.make("FrozenLake-v1", success_rate=0.45)
    return Misreported(env, lake().unwrapped.P)


class Misreported(gymnasium.Wrapper):
    def __init__(self, env, listed):
        super().__init__(env)
        self.P, self.initial_state_distrib = listed, env.unwrapped.initial_state_distrib

    unwrapped = property(lambda self: self)


@pytest.mark.parametrize(
    "make",
    [
        lambda: gymnasium.make("Taxi-v4", fickle_passenger=True),
        lambda: wrappers.TransformReward(lake("FrozenLake8x8-v1"), lambda reward: 2 * reward),
        lambda: wrappers.TransformObservation(lake(), lambda cell: 15 - cell, None),
        lambda: wrappers.TransformAction(lake(), lambda action: 3 - action, None),
        lake_with_other_chances,
        lambda: gymnasium.make("Blackjack-v1"),
    ],
)
def test_a_listing_that_is_false_or_missing_is_not_used(make):
    assert from_gymnasium(make).table is None


def test_a_decoder_that_merges_observations_leaves_no_listing():
    assert from_gymnasium(lake, variables={"row": 4}, decode=lambda n: (n // 4,)).table is None


def test_a_masked_action_is_refused_and_counts_in_no_value():
    domain = from_gymnasium(Stairs)
    episode = opened(domain)
    assert episode.reset(0) == 0
    assert [episode.step(action)[:2] for action in (0, 1, 1, 1)] == [
        (REFUSED, 0),
        (1, -1),
        (2, -1),
        (ENDED, -1),
    ]
    assert optimum(domain) == -3
    assert rollout_value(domain, picking(domain.hierarchy, 0), 2, seed=0).mean == -3


@pytest.mark.parametrize("trust_p", [True, False])
def test_a_policy_speaks_the_environments_terms_and_obeys_its_masks(trust_p):
    hierarchy = from_gymnasium(Stairs, trust_p=trust_p).hierarchy
    leaper = policy_for(hierarchy, picking(hierarchy, 0))
    assert [leaper.act(observation) for observation in (-1, np.int64(0), 1)] == [5, 5, 5]
    assert leaper.act(0, mask=[1, 1]) == 4
    for foreign in (3, (0, 0), "0", 0.5):
        with pytest.raises(EhqError, match=r"not in the observation space \(-1 to 2\)"):
            leaper.act(foreign)


def test_agents_are_not_sent_the_masks():
    space = pickle.loads(pickle.dumps(from_gymnasium(Stairs).space))
    assert space.sizes == (4,) and not hasattr(space, "translation")


def test_truncation_keeps_the_state_and_termination_outranks_it():
    def ends(limit):
        episode = opened(from_gymnasium(lambda: wrappers.TimeLimit(Stairs(), limit)))
        episode.reset(0)
        return [episode.step(1) for _ in range(limit)][-1]

    assert ends(2) == (2, -1, True)
    assert ends(3) == (ENDED, -1, False)


def test_nested_observations_become_variables_or_reach_the_decoder_as_they_are():
    nested = spaces.Tuple([spaces.MultiDiscrete([4, 2], start=[-1, 7]), spaces.Discrete(3)])

    def make():
        return wrappers.TransformObservation(Stairs(), lambda s: (np.array([s, 8]), 2), nested)

    plain = from_gymnasium(make)
    assert plain.space.describe(opened(plain).reset(0)) == "x0=-1, x1=8, x2=2"
    named = from_gymnasium(make, variables={"left": 4}, decode=lambda seen: (2 - seen[0][0],))
    assert opened(named).reset(0) == 3


def test_a_pickled_simulator_repeats_the_environment_for_the_same_seed():
    domain, env = from_gymnasium("FrozenLake8x8-v1"), lake("FrozenLake8x8-v1")
    episode = pickle.loads(pickle.dumps(domain.simulator)).open(domain.space, domain.actions)
    for seed in range(5):
        assert episode.reset(seed) == env.reset(seed=seed)[0]
        assert [episode.step(2)[0] for _ in range(4)] == [env.step(2)[0] for _ in range(4)]


def test_gymnasium_warns_of_nothing():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        from_gymnasium("FrozenLake")
    assert not caught


SHARED = Stairs()


@pytest.mark.parametrize(
    ("env", "given", "problem"),
    [
        ("CartPole-v1", {}, "observations are continuous"),
        ("Taxu-v4", {}, "Did you mean: `Taxi`"),
        ("Taxi-v4", {"options": {"snow": 1}}, "unexpected keyword argument 'snow'"),
        (SHARED, {}, "an id or a function"),
        (lambda: SHARED, {}, "a new one at each call"),
        (Stairs, {"actions": ["up"]}, "2 actions, not 1"),
        (Stairs, {"variables": {"x": 3}}, r"the observation's sizes, \[4\]"),
        (Stairs, {"decode": tuple}, "decode needs variables"),
        (Stairs, {"variables": {"x": 4}, "decode": lambda s: (s,)}, "observation -1: x is -1"),
    ],
)
def test_what_cannot_be_adapted_is_refused_with_the_cause(env, given, problem):
    with pytest.raises(DomainError, match=problem):
        from_gymnasium(env, **given)
