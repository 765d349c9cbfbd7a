import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from domains.errors import DomainError, TooLarge
from domains.exact.optima import flat_optimum, hierarchical_optimum, recursive_optimum
from domains.exact.solve import solve
from domains.exact.unfold import Unfolder
from domains.subtask import Child, Subtask
from domains.table import END
from scripts.benchmarks.random_domains import random_domain
from tests.builtin_domains import builtin
from tests.domains.brute_force import optimal_values
from tests.domains.small import listed


def best(domain, optimum=hierarchical_optimum):
    return optimum(domain.hierarchy, domain.table)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=24)
@given(st.integers(0, 10_000), st.booleans(), st.booleans())
def test_optima_agree_with_a_linear_program_over_every_call_stack(seed, stochastic, discounted):
    domain = random_domain(seed, stochastic=stochastic, discounted=discounted)
    hierarchical, flat = best(domain).values, best(domain, flat_optimum).values
    assert hierarchical == approx(optimal_values(domain.hierarchy, domain.table), abs=1e-7)
    assert flat == approx(optimal_values(domain.hierarchy.flattened(), domain.table), abs=1e-7)
    assert (best(domain, recursive_optimum).values <= hierarchical + 1e-9).all()


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=24)
@given(st.integers(0, 10_000), st.booleans())
def test_collapsing_calls_changes_no_value(seed, stochastic):
    domain = random_domain(seed, stochastic=stochastic, discounted=False)
    unfolder = Unfolder(domain.hierarchy, domain.table)
    whole = solve(unfolder.unfold(0, unfolder.states)).values[unfolder.states]
    for job in unfolder.callees_first:
        unfolder.collapse(job)
    assert solve(unfolder.unfold(0, unfolder.states)).values[unfolder.states] == approx(whole)


@pytest.mark.parametrize("optimum", [flat_optimum, hierarchical_optimum, recursive_optimum])
def test_idling_for_free_does_not_count_as_finishing(optimum):
    leave = Subtask("Leave", ["idle", "go"], until=lambda s: s.x == 1)
    outcomes = {"idle": {0: [(1, 0, 0)]}, "go": {0: [(1, 1, -5)], 1: [(1, END, -2)]}}
    assert best(listed(outcomes, root=Subtask("Root", [leave, "go"])), optimum).value == -7


def test_no_reward_is_worth_the_risk_of_never_finishing():
    outcomes = {"gamble": {0: [(0.99, END, 1000), (0.01, 1, 0)]}, "quit": {0: [(1, END, -3)]}}
    assert best(listed(outcomes, states=2)).values.tolist() == [-3, -np.inf]


def test_a_start_that_cannot_finish_is_named():
    with pytest.raises(DomainError, match=r"certain to finish from the start state \(x=0\)"):
        best(listed({"go": {0: [(0.5, END, 0), (0.5, 1, 0)]}}, states=2))


def test_a_cycle_that_gains_is_refused_only_if_a_start_can_reach_it():
    outcomes = {
        "spin": {1: [(1, 2, 3)], 2: [(1, 1, -2)]},
        "quit": {x: [(1, END, 0)] for x in range(3)},
    }
    assert best(listed(outcomes)).values.tolist() == [0, np.inf, np.inf]
    with pytest.raises(DomainError, match=r"from \(x=1\) has no bound"):
        best(listed(outcomes, start=lambda s: s.x == 1))


def test_a_continuing_task_is_a_geometric_series():
    outcomes = {"stay": {0: [(1, 0, 1)], 1: [(1, 1, 2)]}, "move": {0: [(1, 1, -10)]}}
    assert best(listed(outcomes, discount=0.5)).value == approx(2)
    assert best(listed(outcomes, discount=0.999)).value == approx(-10 + 0.999 * 2000)


def test_a_long_slippery_corridor_is_solved_exactly():
    cells = 3000
    ahead = {x: x + 1 for x in range(cells - 1)} | {cells - 1: END}
    outcomes = {
        "back": {x: [(0.9, max(x - 1, 0), -1), (0.1, to, -1)] for x, to in ahead.items()},
        "on": {x: [(0.8, to, -1), (0.2, x, -1)] for x, to in ahead.items()},
    }
    assert best(listed(outcomes)).value == approx(-cells / 0.8, abs=1e-7)


def doors(*children):
    """Two ways out of state 0. The cheap one leads to the worse ending."""
    outcomes = {
        "cheap": {0: [(1, 1, -1)]},
        "dear": {0: [(1, 2, -4)]},
        "finish": {1: [(1, END, 0)], 2: [(1, END, 10)]},
    }
    leave = Subtask("Leave", children, until=lambda s: s.x > 0)
    return listed(outcomes, root=Subtask("Root", [leave, "finish"]))


def test_a_selfish_subtask_counts_its_own_actions_but_not_its_exits():
    assert best(doors("cheap", "dear")).value == 6
    assert best(doors("cheap", "dear"), recursive_optimum).value == -1
    assert best(doors("cheap", Child("dear", exits=lambda s: True)), recursive_optimum).value == 6


def test_recursive_ties_go_to_the_child_listed_first():
    cheap, dear = (Child(door, exits=lambda s: True) for door in ("cheap", "dear"))
    assert best(doors(cheap, dear), recursive_optimum).value == -1
    assert best(doors(dear, cheap), recursive_optimum).value == 6


def test_a_recursive_policy_that_never_finishes_is_worth_minus_infinity():
    domain = doors("cheap", "dear")
    cheap_is_a_trap = dataclasses.replace(
        domain, step=lambda s, action: [(1, s, -1)] if s.x == 1 else domain.step(s, action)
    )
    assert best(cheap_is_a_trap, recursive_optimum).value == -np.inf


@pytest.mark.slow
def test_too_many_call_stacks_are_refused():
    with pytest.raises(TooLarge, match="too many to solve exactly"):
        best(dataclasses.replace(builtin("hanoi"), discount=0.99))
