from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from domains.exact.limits import out_of_reach
from domains.exact.optima import hierarchical_optimum, recursive_optimum
from domains.exact.value import random_value
from domains.table import END
from scripts.benchmarks.random_domains import random_domain
from tests.builtin_domains import builtin
from tests.domains.brute_force import best_of_first_steps
from tests.domains.small import listed


@settings(derandomize=True, deadline=None, max_examples=16)
@given(st.integers(0, 10_000), st.booleans(), st.booleans(), st.integers(1, 6))
def test_the_optimum_within_a_time_limit_agrees_with_recursion(seed, stochastic, discounted, steps):
    domain = random_domain(seed, stochastic=stochastic, discounted=discounted)
    optimum = hierarchical_optimum(domain.hierarchy, domain.table, steps)
    assert optimum.value == approx(best_of_first_steps(domain.hierarchy, domain.table, steps))


def test_a_time_limit_that_never_binds_changes_no_optimum_and_costs_no_time():
    domain = builtin("ho1")
    assert hierarchical_optimum(domain.hierarchy, domain.table, 10**15).value == 3
    assert recursive_optimum(domain.hierarchy, domain.table, 10**15).value == -6


def test_the_last_step_before_the_limit_is_within_reach_and_the_next_is_not():
    walk = {"go": {x: [(1, x + 1 if x < 3 else END, -1)] for x in range(4)}}
    domain = listed(walk, step_limit=3)
    assert out_of_reach(domain.hierarchy, domain.table).tolist() == [False, False, False, True]


def test_a_random_policy_is_valued_by_hand():
    domain = listed({"stay": {0: [(1, 0, 2)]}, "quit": {0: [(1, END, 4)]}}, discount=0.5)
    assert random_value(domain.hierarchy, domain.table) == approx(3 / (1 - 0.25))
    assert random_value(domain.hierarchy, domain.table, 2) == approx(3 + 0.25 * 3)
