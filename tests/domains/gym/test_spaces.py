"""Observations and actions of every kind, from the environment to the stored policy."""

import enum

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import (
    Box,
    Dict,
    Discrete,
    MultiBinary,
    MultiDiscrete,
    OneOf,
    Text,
    Tuple,
)
from gymnasium.utils.env_checker import data_equivalence

from domains.errors import DomainError, EhqError
from domains.forms import values_of
from domains.gym.adapter import from_gymnasium
from domains.gym.spaces import form_of
from domains.policy import policy_for
from domains.strategy import Controllers, strategy_from
from domains.translation import NO_STATE
from ehq_market.store.stored_domain import restored, to_arrays

TWO = Discrete(2)
Side = enum.StrEnum("Side", ["LEFT"])
Opaque = enum.Enum("Opaque", ["KEY"])


class Shown(gymnasium.Env):
    """It shows one observation at the start, and another as the first action ends the episode."""

    def __init__(self, space, first, last=None, actions=TWO, mask=None):
        self.observation_space, self.action_space = space, actions
        self.first, self.last, self.mask = first, last, mask

    def reset(self, *, seed=None, options=None):
        return options.pop("first") if options else self.first, {"action_mask": self.mask}

    def step(self, action):
        assert action in self.action_space
        return self.last, 0.0, True, False, {}


def showing(*arguments, actions=TWO, mask=None, **keywords):
    return from_gymnasium(lambda: Shown(*arguments, actions=actions, mask=mask), **keywords)


def opened(domain):
    return domain.simulator.open(domain.space, list(domain.actions))


def stored_policy(domain, action, decode=None):
    hierarchy = restored(to_arrays(domain.hierarchy, None)).hierarchy
    blind = hierarchy.space.projections([hierarchy.space.weights(())])
    always = strategy_from(blind, [Controllers([0], 0, np.array([action]))])
    return policy_for(hierarchy, always, decode)


@pytest.mark.parametrize(
    ("space", "count"),
    [
        (MultiDiscrete([[2, 3]], start=[[-1, 5]], dtype=np.int8), 6),
        (Box(np.array([-1, 4]), np.array([1, 4]), dtype=np.int16), 3),
        (Box(0, 1, (), bool), 2),
        (MultiBinary([2, 2]), 16),
        (Tuple([Dict(b=TWO, a=Tuple([TWO, MultiBinary(1)])), Discrete(3, start=2)]), 24),
        (Dict({1: TWO, "1": TWO, (0, "a"): TWO, Side.LEFT: TWO, np.int64(7): TWO}), 32),
        (OneOf([Discrete(3), MultiBinary(2)]), 7),
    ],
)
def test_a_finite_space_serves_for_observations_and_actions_of_a_stored_policy(space, count):
    values = list(values_of(form_of(space)))
    assert len(set(map(repr, values))) == count and all(value in space for value in values)
    domain = showing(space, values[-2], actions=space)
    assert (len(domain.space), opened(domain).reset(0)) == (count, count - 2)
    policy = stored_policy(domain, count - 1)
    assert [domain.translation.listed_state(value) for value in values] == [*range(count)]
    assert data_equivalence(policy.act(values[0]), values[-1])


def test_variables_are_named_by_keys_whatever_their_order_in_an_observation():
    space = Dict(cell=Box(-1, 1, (2,), int), arm=Dict(open=TWO))
    domain = showing(space, {"arm": {"open": 1}, "cell": np.array([-1, 1])}, actions=Dict(a=TWO))
    assert domain.space.describe(opened(domain).reset(0)) == "cell_0=-1, cell_1=1, arm_open=1"
    assert domain.actions == ["a=0", "a=1"]
    with pytest.raises(EhqError, match=r"not in the observation space \(\['cell'\]\[0\] -1 to 1"):
        stored_policy(domain, 0).act({"cell": [0, 0]})


def test_any_key_gives_a_name_of_its_own():
    names = {"a b": "a_b_3", "a_b": "a_b", "a_b_2": "a_b_2", "class": "class_", "_p": "p"}
    names |= {7: "x7", "7": "x7_2", "?": "x7_3", "größe": "größe"}
    space = Dict([(key, TWO) for key in names])
    assert showing(space, dict.fromkeys(names, 0)).space.names == tuple(names.values())


def test_a_space_too_large_to_list_needs_no_decoder():
    domain = showing(MultiBinary(40), np.ones(40, np.int8), mask=[0, 1])
    assert opened(domain).reset(0) == 2**40 - 1
    policy = stored_policy(domain, 0)
    assert [policy.act(np.full(40, bit)) for bit in (0, 1)] == [0, 1]


@pytest.mark.parametrize(
    ("space", "first", "cause"),
    [
        (Dict(x=Box(0, 1, (1,))), {"x": [0.5]}, r"continuous .* at \['x'\]"),
        (Box(0, 255, (84, 84), np.uint8), np.ones((84, 84)), "too many to number"),
        (MultiBinary(63), np.ones(63), r"over 2\^62"),
        (Box(0, np.inf, (1,), int), [3], "unbounded"),
        (Box(0, 2**31, (1,), int), [3], "2,147,483,649 values"),
        (Text(9), "go", "a Text"),
        (Dict({Opaque.KEY: TWO}), {Opaque.KEY: 0}, "key <Opaque.KEY: 1>"),
    ],
)
def test_other_observations_are_decoded_as_they_are_met(space, first, cause):
    def decode(observation):
        met.append(observation)
        return (2,)

    with pytest.raises(DomainError, match=f"{cause}.*decode"):
        showing(space, first)
    met = []
    domain = showing(space, first, variables={"x": 3}, decode=decode)
    assert opened(domain).reset(0) == 2 and all(each is first for each in met)
    assert stored_policy(domain, 1, decode).act(first) == 1
    with pytest.raises(EhqError, match=r"policy\(decode=...\)"):
        stored_policy(domain, 1)
    with pytest.raises(EhqError, match=r"^decoding the observation .{,130}: x is 3"):
        stored_policy(domain, 1, lambda _: (3,)).act(first)


@pytest.mark.parametrize(
    ("actions", "cause"),
    [(Box(0, 1), "actions are continuous"), (MultiBinary(13), "8,192 actions")],
)
def test_actions_that_cannot_be_listed_are_refused(actions, cause):
    with pytest.raises(DomainError, match=cause):
        showing(TWO, 0, actions=actions)


@pytest.mark.parametrize(
    ("actions", "mask"),
    [
        (MultiDiscrete([2, 3]), (np.array([0, 1]), np.array([1, 0, 1]))),
        (MultiDiscrete([2, 3]), np.array([0, 1, 1, 0, 1])),
        (MultiDiscrete([2, 3]), np.array([[0, 0, 0], [1, 0, 1]])),
        (Dict(a=TWO, b=Discrete(3)), {"b": [1, 0, 1], "a": [0, 1]}),
    ],
)
def test_a_mask_may_be_by_part_or_by_whole_action(actions, mask):
    allowed = showing(TWO, 0, actions=actions).translation.allowed(mask)
    assert np.flatnonzero(allowed).tolist() == [3, 5]


@pytest.mark.parametrize(("last", "state"), [(1, 1), (2, NO_STATE), ("lost", NO_STATE)])
@pytest.mark.parametrize("decoder", [{}, {"variables": {"x": 2}, "decode": lambda x: (x,)}])
def test_an_episode_tells_the_state_at_which_it_terminated(last, state, decoder):
    episode = opened(showing(Box(0, 9) if decoder else TWO, 0, last, **decoder))
    for seed in range(2):
        episode.reset(seed)
        assert episode.final_state == NO_STATE
        episode.step(0)
        assert episode.final_state == state


def test_each_reset_gets_its_own_copy_of_the_options():
    episode = opened(showing(TWO, 0, reset_options={"first": 1}))
    assert [episode.reset(seed) for seed in range(2)] == [1, 1]
