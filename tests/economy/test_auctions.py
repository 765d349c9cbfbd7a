"""Prices under each auction rule, worked by hand on ho1, where the three quotes are 3, 5 and 8."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domains.exact.optima import hierarchical_optimum
from economy.agents.shading import Shader
from economy.learning.episodes import FINISHED
from economy.protocol.accounting import BID, UNIT, WORLD
from economy.protocol.messages import TAKINGS
from ehq_market import END, Domain, Subtask
from scripts.benchmarks.random_domains import random_domain
from tests.builtin_domains import builtin
from tests.markets import economy_for, learned, trade, value_of


def last_bids(outcome):
    last = outcome.episodes[outcome.episodes["ending"] == FINISHED]["episode"].max()
    rows = outcome.transfers[outcome.transfers["episode"] == last]
    return rows[rows["kind"] == BID]


def late_profits(outcome, per="won"):
    """By agent, over the last ten reckonings."""
    rows = outcome.reckonings
    rows = rows[rows["steps"] >= np.unique(rows["steps"])[-10]]
    counts = np.bincount(rows["agent"], rows[per])
    return np.bincount(rows["agent"], rows["profit"]) / np.maximum(counts, 1)


@pytest.mark.parametrize(("auction", "price"), [("first", 7), ("second", 5.5)])
def test_the_highest_bidder_pays_its_own_bid_or_the_next(auction, price):
    population = {"ReachGoal": [{"margin": 2.5}, {"margin": 1}, {"margin": 4}]}
    outcome = trade(economy_for(builtin("ho1"), auction=auction, population=population))
    last = last_bids(outcome)[-1]
    bid, *_, subsidy = outcome.transfers[outcome.transfers["contract"] == last["contract"]]
    assert (bid["payer"], bid["amount"] - subsidy["amount"]) == (5, price * UNIT)


def test_a_lone_bidder_pays_its_own_bid_under_second_price():
    outcome = trade(economy_for(builtin("ho1"), auction="second", agents=1))
    assert (last_bids(outcome)["amount"] / UNIT).tolist() == [5, 8]


@pytest.mark.parametrize(("auction", "value"), [("first", 10), ("second", 8)])
def test_a_caller_values_the_payment_and_not_the_best_quote(auction, value):
    """Hiring earns 10, and doing it oneself 8. A second price would leave the root only 7."""
    hire = Subtask("Hire", ["well"], until=lambda s: False)
    domain = Domain(
        variables={"only": 1},
        actions=["well", "badly"],
        step=lambda s, action: [(1.0, END, 10.0 if action == "well" else 8.0)],
        start=lambda s: 1,
        root=Subtask("Root", [hire, "badly"]),
    )
    population = {"Hire": [{}, {"margin": 3}]}
    assert learned(domain, auction=auction, population=population) == value


@pytest.mark.parametrize("kind", ["planner", "ehq"])
def test_competing_roots_pay_the_world_what_the_episode_is_worth(kind):
    economy = economy_for(builtin("ho1"), kind, agents="Root=3")
    first = last_bids(trade(economy, 100_000 if kind == "ehq" else None))[0]
    assert first["payee"] == WORLD
    assert first["amount"] / UNIT == pytest.approx(3, abs=0.2 if kind == "ehq" else 0)


def test_a_root_that_calls_in_a_loop_can_still_compete():
    outcome = trade(economy_for(builtin("taxi"), agents="Root=2", worlds=8))
    rows = outcome.reckonings[outcome.reckonings["steps"] == outcome.steps]
    assert rows["agent"][:2].tolist() == [0, 1]
    assert min(rows["won"][:2]) > rows["tenders"][0] / 4
    assert rows["profit"] == pytest.approx(0, abs=1e-6)


def test_a_lone_bidder_keeps_the_widest_margin_and_rivals_bid_it_away():
    def rent(count):
        population = {"ReachGoal": {"count": count, "bidding": "learned"}}
        economy = economy_for(builtin("ho1"), agents=1, population=population, worlds=8)
        return late_profits(trade(economy, 80_000))[2:].mean()

    lone, two, eight = map(rent, (1, 2, 8))
    assert lone == pytest.approx(1, abs=0.01)  # a tenth of the largest reward
    assert abs(eight) < 0.1  # one step of margin
    assert eight < two < 0.2


@pytest.mark.parametrize(
    ("auction", "least", "truthful"), [("first", 0.3, 0), ("second", 0.44, 0.45)]
)
def test_shading_pays_under_first_price_only(auction, least, truthful):
    def profit(bidding):
        population = {"ReachGoal": [{"bidding": bidding}, {"margin": 0.45}]}
        economy = economy_for(builtin("ho1"), auction=auction, population=population, worlds=8)
        return late_profits(trade(economy, 80_000), per="tenders")[3]

    assert profit("truthful") == pytest.approx(truthful, abs=1e-6)
    assert least < profit("learned") <= 0.45 + 1e-6


def test_a_bidder_whose_quotes_are_too_low_learns_to_inflate_them():
    """It wins, and makes 5 steps less whatever it adds, only if it bids two steps over."""
    shader = Shader()
    shader.shade = -1
    for _ in range(5):
        shades = shader.shade + np.arange(-1, 2)
        takings = np.zeros(3, TAKINGS)
        takings["tenders"], takings["profit"] = 10, np.where(shades <= -2, 10 * (5 + shades), 0)
        shader.learn(takings, scale=100.0)
    assert shader.shade == -2


def test_a_bidder_that_has_driven_its_callers_away_narrows_its_margin():
    shader = Shader()
    shader.shade = 3
    assert [shader.learn(np.zeros(3, TAKINGS), scale=1.0) for _ in range(4)] == [2, 1, 0, 0]


@pytest.mark.slow
def test_learners_solve_taxi_at_second_price():
    assert learned(builtin("taxi"), "ehq", 1_500_000, auction="second", worlds=4) > 88


def assert_rivals_break_even_at_the_optimum(seed, discounted):
    domain = random_domain(seed, stochastic=False, discounted=discounted)
    best = hierarchical_optimum(domain.hierarchy, domain.table).value
    economy = economy_for(domain, auction="second", agents=[2, "Root=2"], worlds=4)
    outcome = trade(economy)
    assert value_of(economy, domain) == pytest.approx(best, abs=1e-6)
    last = outcome.reckonings[outcome.reckonings["steps"] == outcome.steps]
    assert last["won"].sum() > 0
    assert last["profit"] == pytest.approx(0, abs=1e-3)


@pytest.mark.slow
@settings(max_examples=20, deadline=None, derandomize=True)
@given(seed=st.integers(0, 10_000), discounted=st.booleans())
def test_truthful_rivals_reach_the_optimum_and_break_even_at_second_price(seed, discounted):
    assert_rivals_break_even_at_the_optimum(seed, discounted)


@pytest.mark.parametrize("seed", [24, 196], ids=["out of reach", "far from the starts"])
def test_a_rival_is_not_outbid_for_want_of_a_price_at_one_exit(seed):
    assert_rivals_break_even_at_the_optimum(seed, discounted=False)
