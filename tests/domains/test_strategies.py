import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from domains.errors import DomainError, EhqError
from domains.exact.value import appraise
from domains.hierarchy import FORBIDDEN
from domains.policy import STACKS_KEPT, Policy
from domains.rollouts import rollout_value
from domains.sampling.horizons import HORIZON
from domains.simulator import Sampler
from domains.strategy import Controllers, strategy_from
from domains.subtask import Child, Subtask
from domains.table import END, ENDED
from scripts.benchmarks.random_domains import random_domain
from tests.builtin_domains import builtin
from tests.domains.brute_force import tables, value_of_first_steps
from tests.domains.small import listed, picking


def value(domain, slots, **options):
    return appraise(domain.hierarchy, domain.table, picking(domain.hierarchy, slots), **options)


def play(domain, policy, state, limit):
    """The rewards of one episode of a deterministic domain."""
    policy.reset()
    rewards = []
    while state != ENDED and len(rewards) < limit:
        try:
            site = state * len(domain.actions) + policy.act_index(state)
        except EhqError as error:  # the root's predicate counts only once it is in control
            assert "has ended" in str(error) and domain.hierarchy.done(0, state)
            break
        state = domain.table.next_state[site]
        rewards.append(domain.table.reward[site])
    return rewards


def random_slots(hierarchy, seed):
    child = tables(hierarchy).child
    draws = np.random.default_rng(seed).random(child.shape)
    return (draws * (child != FORBIDDEN)).argmax(axis=2)


def solve_hanoi(domain):
    """Each job exits once its disc is on the third peg, and otherwise moves the disc there."""
    hierarchy, slots = domain.hierarchy, np.zeros(tables(domain.hierarchy).done.shape, int)
    for job, subtask in enumerate(hierarchy.subtask_of):
        node = hierarchy.subtasks[subtask]
        wanted = node.arguments[job - node.first_job] if job else "0>1"
        third = 3 - int(wanted[0]) - int(wanted[2])
        moves = [wanted if peg == third else f"{peg}>{third}" for peg in range(3)]
        pegs = hierarchy.space.project(node.view[-1:], np.arange(len(hierarchy.space)))
        slots[job] = np.array([hierarchy.actions.index(move) for move in moves])[pegs]
    return slots


@settings(derandomize=True, deadline=None, max_examples=24)
@given(st.integers(0, 10_000), st.booleans(), st.booleans())
def test_a_random_strategy_is_worth_what_following_it_by_hand_gives(seed, stochastic, discounted):
    domain = random_domain(seed, stochastic=stochastic, discounted=discounted)
    slots = random_slots(domain.hierarchy, seed)
    by_hand = value_of_first_steps(domain.hierarchy, domain.table, slots, 21)
    assert value(domain, slots, horizon=21).value == approx(by_hand)
    if discounted:
        assert value(domain, slots) == (approx(value(domain, slots, horizon=2000).value), True)


@settings(derandomize=True, deadline=None, max_examples=24)
@given(st.integers(0, 10_000))
def test_a_policy_earns_the_value_of_its_strategy(seed):
    domain = random_domain(seed, stochastic=False, discounted=False)
    slots, starts = random_slots(domain.hierarchy, seed), domain.starts
    policy = Policy(domain.hierarchy, picking(domain.hierarchy, slots))
    earned = starts.probability @ [sum(play(domain, policy, s, 50)) for s in starts.states]
    assert earned == approx(value(domain, slots, horizon=50).value)


def test_exit_actions_are_handed_up_through_seven_levels():
    domain = builtin("hanoi")
    slots = solve_hanoi(domain)
    assert value(domain, slots) == (approx(-257 / 3), True)
    assert (
        len(play(domain, Policy(domain.hierarchy, picking(domain.hierarchy, slots)), 0, 999)) == 128
    )


@pytest.mark.parametrize("stay", [[(1, 0, -2)], [(0.5, 0, -1), (0.5, 1, -3)]])
def test_a_strategy_that_never_finishes_is_valued_up_to_the_horizon(stay):
    domain = listed({"stay": {0: stay, 1: stay}, "quit": {0: [(1, END, 0)]}})
    assert value(domain, 0) == (approx(-2 * HORIZON), False)


def test_a_strategy_that_finishes_is_valued_exactly_however_long_it_takes():
    assert value(listed({"try": {0: [(1e-6, END, 0), (1 - 1e-6, 0, -1)]}}), 0) == (
        approx(1 - 1e6),
        True,
    )
    corridor = {x: [(1, x + 1 if x < 4999 else END, -1)] for x in range(5000)}
    assert value(listed({"on": corridor}), 0) == (-5000, True)


def test_a_chance_of_finishing_that_is_lost_in_rounding_counts_as_none():
    uphill = {x: [(0.1, x + 1 if x < 59 else END, -1), (0.9, max(x - 1, 0), -1)] for x in range(60)}
    assert value(listed({"on": uphill}), 0) == (approx(-HORIZON), False)


def dead_end(**fields):
    outcomes = {"stray": {0: [(1, 1, 0)]}, "quit": {0: [(1, END, -7)]}}
    root = Subtask("Root", [Child(action, when=lambda s: s.x == 0) for action in outcomes])
    return listed(outcomes, states=2, root=root, **fields)


@pytest.mark.parametrize(("discount", "expected"), [(1, -7 * (HORIZON - 1)), (0.9, -7 * 9)])
def test_a_dead_end_loses_the_largest_reward_at_every_step(discount, expected):
    assert value(dead_end(discount=discount), 0) == (approx(expected), False)


def test_controllers_let_one_job_serve_two_callers_differently():
    outcomes = {"a": {0: [(1, 1, 1)], 1: [(1, END, 10)]}, "b": {0: [(1, 1, 2)], 1: [(1, END, 20)]}}
    once = Subtask("Once", [Child(action, exits=lambda s: True) for action in outcomes])
    domain = listed(outcomes, root=Subtask("Root", [once]))

    def with_callees(*callees):
        root = Controllers(0, 0, np.array([-1, 5]), np.array(callees))
        groups = [root, Controllers([1, 1], 1, np.array([0, 1]))]
        strategy = strategy_from(domain.space.projections([[1], [0]]), groups)
        return appraise(domain.hierarchy, domain.table, strategy).value

    assert (with_callees(1, 2), with_callees(2, 1)) == (21, 12)
    assert with_callees(0, 99) == with_callees(-1, -1) == 11


@pytest.mark.parametrize(
    "column", ["job", "view", "first_line", "first_callee", "projections", "spans"]
)
def test_a_strategy_that_points_outside_its_arrays_is_refused(column):
    hierarchy = builtin("ho1").hierarchy
    strategy = picking(hierarchy, 0)
    with pytest.raises(EhqError, match="does not fit"):
        Policy(hierarchy, strategy._replace(**{column: getattr(strategy, column) + 2}))


def test_a_view_may_have_lines_for_only_some_of_its_states():
    hierarchy = listed({"a": {}, "b": {}, "c": {}}, states=2**61, start=[(0,)]).hierarchy
    lines = {0: np.array([3, 2**40, 2**60])}
    root = Controllers(0, 0, np.array([1, 2, 1]))
    policy = Policy(hierarchy, strategy_from(hierarchy.projections(), [root], lines))
    assert [policy.act((x,)) for x in (0, 3, 4, 2**40, 2**60, 2**61 - 1)] == [*"abacba"]


def test_a_policy_takes_labels_and_remembers_the_subtask_under_way():
    hierarchy = builtin("taxi").hierarchy
    policy = Policy(hierarchy, picking(hierarchy, 0))
    assert policy.act((1, 0, "R", "G")) == "north"
    assert policy.act((0, 0, "aboard", "R")) == "drop-off"
    assert policy.act((1, 0, "R", "G")) == "north"
    assert policy.act((4, 0, "Y", "G")) == "north"  # still on its way to R
    policy.reset()
    assert policy.act((4, 0, "Y", "G")) == "pickup"


@pytest.mark.slow
def test_a_policy_outlives_its_table_of_stacks():
    cells = STACKS_KEPT + 100
    reach = Subtask("Reach", ["on"], arguments=range(cells), until=lambda s, x: s.x == x)
    walk = Subtask("Walk", [reach(lambda s: (s.x + 1) % cells)])
    root = Subtask("Root", [Child(walk, when=lambda s: s.x == 0), "off"])
    hierarchy = listed({"on": {}, "off": {}}, states=cells, root=root).hierarchy
    policy = Policy(hierarchy, picking(hierarchy, 0))
    assert {policy.act_index(x) for x in range(cells)} == {0}


def test_a_policy_says_why_it_has_no_action():
    stuck, rooms = dead_end().hierarchy, builtin("ho1").hierarchy
    with pytest.raises(DomainError, match=r"Root has no child allowed at \(x=1\)"):
        Policy(stuck, picking(stuck, 0)).act((1,))
    with pytest.raises(EhqError, match="the episode has ended"):
        Policy(rooms, picking(rooms, 0)).act((0, 3))
    with pytest.raises(EhqError, match="from 0 to 23, not 24"):
        Policy(rooms, picking(rooms, 0)).act_index(24)


def coin(chance, calls):
    def step(s, action, rng):
        calls.append(action)
        return (END if rng.random() < chance else s), -1

    simulator = Sampler(lambda rng: (0,), step)
    domain = listed({"toss": {}}, states=1, step=None, start=None, simulator=simulator)
    return domain, picking(domain.hierarchy, 0)


def test_rollouts_estimate_a_geometric_wait_and_repeat_with_their_seed():
    estimate = rollout_value(*coin(0.25, []), episodes=1000, seed=0)
    assert estimate.half_width == approx(1.96 * (12 / 1000) ** 0.5, rel=0.2)
    assert estimate.mean == approx(-4, abs=2 * estimate.half_width)
    assert estimate == rollout_value(*coin(0.25, []), episodes=1000, seed=0)


def test_rollouts_stop_once_their_interval_is_narrow_enough():
    # A mean of 4 and a variance of 12 need 12 * (1.96 / 0.16) ** 2 = 1,801 episodes for 4%.
    estimate = rollout_value(*coin(0.25, []), episodes=10**6, seed=0, precision=0.04)
    assert estimate == rollout_value(*coin(0.25, []), episodes=2000, seed=0)


def test_rollouts_of_an_endless_policy_are_bounded():
    calls = []
    estimate = rollout_value(*coin(0, calls), episodes=10**9, seed=0, horizon=50, max_calls=510)
    assert (estimate.mean, estimate.complete, estimate.episodes) == (-50, False, 10)
    assert estimate.calls == len(calls) + 10 == 510


def test_rollouts_that_are_cut_to_save_calls_are_not_flattered():
    estimate = rollout_value(*coin(0, []), episodes=100, seed=0, horizon=5000, max_calls=100)
    assert (estimate.mean, estimate.complete, estimate.calls) == (-5000, False, 100)


def test_rollouts_charge_for_a_dead_end_at_every_step_left():
    domain = dead_end(simulator=Sampler(lambda rng: (0,), lambda s, action, rng: ((1,), 3)))
    estimate = rollout_value(domain, picking(domain.hierarchy, 0), episodes=2, seed=0, horizon=10)
    assert estimate.mean == 3 - 9 * 3
