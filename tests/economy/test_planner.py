import dataclasses
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domains.exact.optima import hierarchical_optimum
from economy.agents import planning
from economy.agents.planner import Planner
from economy.protocol import contexts
from economy.protocol.accounting import BID, UNIT
from ehq_market import END, Child, Domain, DomainError, Subtask
from scripts.benchmarks.random_domains import random_domain
from tests.builtin_domains import builtin
from tests.markets import economy_for, learned, steps_to_reach, trade, value_of

OPTIMA = {"two-room": -6, "ho1": 3, "ho-fuel": 3, "taxi": 88.555, "taxi-fuel": 205037 / 2400}


def optimum(domain):
    return hierarchical_optimum(domain.hierarchy, domain.table).value


@pytest.mark.parametrize("worlds", [1, 256])
@pytest.mark.parametrize("name", OPTIMA)
def test_it_settles_at_the_hierarchical_optimum(name, worlds):
    assert learned(builtin(name), worlds=worlds) == pytest.approx(OPTIMA[name], abs=1e-9)


@pytest.mark.parametrize("discs", [3, 7], ids=["a context for each caller", "shared contexts"])
def test_it_solves_subtasks_that_end_on_exits(discs):
    assert learned(builtin("hanoi", discs=discs)) == pytest.approx(-(2 * (2**discs - 1) / 3 + 1))


@settings(max_examples=6, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), discounted=st.booleans(), worlds=st.sampled_from([1, 7]))
def test_it_is_exact_on_random_deterministic_hierarchies(seed, discounted, worlds):
    domain = random_domain(seed, stochastic=False, discounted=discounted)
    assert learned(domain, seed=seed, worlds=worlds) == pytest.approx(optimum(domain), abs=1e-7)


@pytest.mark.slow
def test_a_guessed_loop_that_pays_for_ever_is_not_planned_again_on_every_pass(monkeypatch):
    monkeypatch.setattr(planning, "MAX_WORK", 100_000)
    cutoffs, replan = Counter(), Planner._replan

    def counted(planner, work, steps, sheets):
        posting = replan(planner, work, steps, sheets)
        cutoffs[planner, steps] += posting.capped
        return posting

    monkeypatch.setattr(Planner, "_replan", counted)
    domain = random_domain(2142, stochastic=True, discounted=False)
    trade(economy_for(domain, seed=2142, worlds=None), 5000)
    assert 0 < max(cutoffs.values()) < 10


@pytest.mark.slow
@settings(max_examples=4, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10**6), discounted=st.booleans())
def test_it_comes_within_one_percent_on_random_stochastic_hierarchies(seed, discounted):
    domain = random_domain(seed, stochastic=True, discounted=discounted)
    assert learned(domain, seed=seed) == pytest.approx(optimum(domain), rel=0.01)


@pytest.mark.slow
def test_taxi_takes_hundreds_of_steps_whatever_the_population():
    needed = [steps_to_reach(builtin("taxi"), 88.5549, 20_000, agents=n) for n in (1, 2, 32)]
    assert max(needed) == min(needed) <= 600


@pytest.mark.slow
def test_a_slippery_taxi_comes_within_one_percent_and_goes_on_improving():
    domain = builtin("taxi", slip=0.2)
    assert steps_to_reach(domain, 0.99 * optimum(domain), 30_000) <= 15_000
    assert learned(domain, steps=1_000_000, worlds=16) >= 0.9995 * optimum(domain)


@pytest.mark.slow
@pytest.mark.parametrize("factor", [1000, 0.001])
def test_the_size_of_rewards_makes_no_difference(factor):
    taxi = builtin("taxi")
    scaled = dataclasses.replace(
        taxi, step=lambda s, a: [(p, to, factor * reward) for p, to, reward in taxi.step(s, a)]
    )
    needed = steps_to_reach(scaled, 88.5549 * factor, 2000)
    assert needed == pytest.approx(steps_to_reach(taxi, 88.5549, 2000), rel=0.25)


def corridor(length, at_the_end, slip=0.0):
    """Stop at once for 1, or walk on at a cost of 1 a step."""

    def step(s, action):
        if action == "stop":
            return [(1.0, END, 1.0)]
        onward = [(1 - slip, (s.cell + 1,), -1.0), (slip, s, -1.0)]
        return at_the_end if s.cell == length - 1 else onward

    return Domain(
        variables={"cell": length}, actions=["stop", "on"], step=step, start=lambda s: s.cell == 0
    )


def test_it_finds_a_jackpot_far_beyond_anything_that_it_has_seen():
    assert learned(corridor(1100, [(1.0, END, 2000.0)]), steps=2_000_000) == pytest.approx(901)


def test_it_does_not_settle_while_a_slippery_way_still_leads_somewhere_new():
    assert learned(corridor(161, [(1.0, END, 1000.0)], slip=0.2)) == pytest.approx(800)


def test_a_variable_that_a_child_changes_unseen_is_hidden_from_its_callers():
    """Walk always arrives with its boots muddy, so the root never learns what clean ones do."""

    def step(s, action):
        if action == "ring":
            return [(1.0, END, 10.0 if s.cell == 2 else -10.0)]
        return [(1.0, s._replace(cell=min(s.cell + 1, 2), muddy=1), -1.0)]

    walk = Subtask("Walk", ["on"], until=lambda s: s.cell == 2, sees=["cell"])
    domain = Domain(
        variables={"cell": 3, "muddy": 2},
        actions=["on", "ring"],
        step=step,
        start=lambda s: s == (0, 0),
        root=Subtask("Root", [walk, "ring"]),
    )
    assert learned(domain) == 8


@pytest.mark.slow
def test_prices_around_a_cycle_of_calls_settle_in_few_calls_under_a_high_discount():
    out = Subtask("Out", ["flip"], until=lambda s: s.side == 1)
    domain = Domain(
        variables={"side": 2},
        actions=["flip"],
        step=lambda s, action: [(1.0, (1 - s.side,), 1.0)],
        start=lambda s: s.side == 0,
        root=Subtask("Root", [out, Child("flip", when=lambda s: s.side == 1)]),
        discount=0.999,
    )
    outcome = trade(economy_for(domain))
    assert outcome.calls < 10_000
    last_bid = outcome.transfers["amount"][outcome.transfers["kind"] == BID][-1]
    assert last_bid == pytest.approx(1000 * UNIT, rel=1e-6)


def test_it_notices_a_rare_outcome_in_a_world_that_seemed_deterministic():
    lottery = corridor(2, [(0.98, END, 0.0), (0.02, END, 500.0)])
    assert learned(lottery) == pytest.approx(9)


def test_a_trap_with_no_step_limit_is_left_and_then_avoided():
    assert learned(corridor(3, [(1.0, (2,), -1.0)])) == 1


def test_a_wrong_guess_is_put_right_by_trying():
    def step(s, action):  # every shade drives alike, but for a hole in the rarest
        if action == "drive" and (s.shade, s.cell) == (5, 6):
            return [(1.0, END, -50.0)]
        cost = -1.0 if action == "drive" else -3.0
        return [(1.0, END if s.cell == 9 else s._replace(cell=s.cell + 1), cost)]

    domain = Domain(
        variables={"shade": 6, "cell": 10},
        actions=["drive", "walk"],
        step=step,
        start=lambda s: (s.cell == 0) * (1 if s.shade == 5 else 20),
    )
    assert learned(domain) == pytest.approx(-10 - 2 / 101)


@pytest.mark.slow
def test_every_agent_explores_and_then_shares_in_the_open_market():
    outcome = trade(economy_for(builtin("taxi"), agents=5))
    bids = outcome.transfers[outcome.transfers["kind"] == BID]
    assert set(bids["payer"][-300:]) == set(range(2, 17))


@pytest.mark.slow
def test_a_large_population_is_not_called_for_each_contract():
    settled = trade(economy_for(builtin("taxi"), agents=32, worlds=4))
    outcome = trade(settled.economy, 1_000_000)
    assert 50 * (outcome.calls - settled.calls) < np.count_nonzero(outcome.transfers["kind"] == BID)


def test_an_episode_that_ends_inside_a_shared_context_is_an_error_not_a_wrong_answer(monkeypatch):
    walk = Subtask("Walk", ["stop", Child("on", exits=lambda s: s.cell == 1)])
    domain = dataclasses.replace(corridor(3, [(1.0, END, 9.0)]), root=Subtask("Root", [walk, "on"]))
    assert value_of(trade(economy_for(domain)).economy, domain) == 7
    monkeypatch.setattr(contexts, "SHARE_ABOVE_ROWS", 0)
    monkeypatch.setattr(contexts, "SHARE_ABOVE_ROWS_PER_STATE", 0)
    with pytest.raises(DomainError, match="ended inside Walk"):
        trade(economy_for(domain))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_trying_near_actions_again_does_not_hide_a_far_one_that_was_never_tried(seed):
    domain = random_domain(323, stochastic=False, discounted=True)
    assert learned(domain, seed=seed, worlds=2) == pytest.approx(optimum(domain))


@pytest.mark.parametrize("seed", range(3))
def test_it_does_not_settle_before_it_has_tried_what_only_one_start_in_200_leads_to(seed):
    def step(s, action):
        if (action, s.colour, s.cell) == ("push", 77, 6):
            return [(1.0, END, 10_000.0)]
        onward = END if s.cell == 9 else s._replace(cell=s.cell + 1)
        return [(1.0, onward, -1.0 if action == "drive" else -3.0)]

    variables = {"colour": 200, "cell": 10}
    domain = Domain(
        variables=variables, actions=["push", "drive"], step=step, start=lambda s: s.cell == 0
    )
    assert learned(domain, seed=seed) == pytest.approx((199 * -10 + 9994) / 200)


@pytest.mark.parametrize("seed", range(3))
def test_a_walk_does_not_use_up_the_retries_of_what_lies_at_its_end(seed):
    def step(s, action):
        if s.cell < 19:
            return [(1.0, (s.cell + 1,), -0.01)]
        return [(1.0, END, 1.0)] if action == "sure" else [(0.98, END, 0.0), (0.02, END, 500.0)]

    domain = Domain(
        variables={"cell": 20}, actions=["sure", "bet"], step=step, start=lambda s: s.cell == 0
    )
    assert learned(domain, seed=seed) == pytest.approx(9.81)
