import numpy as np
import pytest

from domains.exact.optima import hierarchical_optimum
from economy.protocol.accounting import BID, SUBSIDY, UNIT
from economy.protocol.members import Traits
from ehq_market import END, Child, Domain, Subtask
from tests.builtin_domains import builtin
from tests.markets import economy_for, learned, trade


@pytest.mark.parametrize(
    ("name", "kind", "value"),
    [("ho1", "ehq", 3), ("ho-fuel", "ehq", 3), ("ho1", "rehq", -6), ("ho-fuel", "rehq", -50)],
)
@pytest.mark.parametrize(
    "seed", [0, pytest.param(1, marks=pytest.mark.slow), pytest.param(2, marks=pytest.mark.slow)]
)
def test_subsidies_make_the_difference_between_the_two_optima(name, kind, value, seed):
    assert learned(builtin(name), kind, seed=seed) == value


@pytest.mark.slow
def test_it_solves_taxi():
    """With one agent a subtask, since a rival's stale bid can win at any one check."""
    assert learned(builtin("taxi"), "ehq", steps=1_000_000, agents=1) == pytest.approx(88.555)


def test_it_solves_subtasks_that_end_on_exits():
    assert learned(builtin("hanoi", discs=3), "ehq", steps=200_000) == pytest.approx(-17 / 3)


def test_the_updates_are_those_of_the_thesis():
    """Walk earns -1 and finishes; the root then earns 10. With alpha 1 and a lone exit:
    Walk bids 0 and then -1, and the root's completion value catches up an episode later."""
    walk = Subtask("Walk", ["on"], until=lambda s: s.cell == 1)
    domain = Domain(
        variables={"cell": 2},
        actions=["on"],
        step=lambda s, a: [(1.0, END, 10.0) if s.cell else (1.0, (1,), -1.0)],
        start=lambda s: s.cell == 0,
        root=Subtask("Root", [walk, Child("on", when=lambda s: s.cell == 1)]),
    )
    economy = economy_for(domain, "ehq", agents=1, c_alpha=1e18, lockstep=True, cooling="global")
    first = trade(economy, 2).transfers
    root, walk = economy.tables()
    assert (root.q_v[0, 0], root.q_c[0, 0], root.q_v[1, 1], walk.q_v[0, 0]) == (0, 0, 10, -1)
    second = trade(economy, 4).transfers
    root, _ = economy.tables()
    assert (root.q_v[0, 0], root.q_c[0, 0]) == (-1, 10)
    assert [rows[rows["kind"] == BID]["amount"].item() for rows in (first, second)] == [0, -UNIT]


def two_steps():
    """Walk takes two steps at -1 each, and then the root earns 10."""
    walk = Subtask("Walk", ["on"], until=lambda s: s.cell == 2)
    return Domain(
        variables={"cell": 3},
        actions=["on"],
        step=lambda s, a: [(1.0, END, 10.0) if s.cell == 2 else (1.0, (s.cell + 1,), -1.0)],
        start=lambda s: s.cell == 0,
        root=Subtask("Root", [walk, Child("on", when=lambda s: s.cell == 2)]),
    )


@pytest.mark.parametrize(("all_states", "learned_midway"), [(True, (-1, 10)), (False, (0, 0))])
def test_a_caller_learns_of_a_state_in_which_only_its_child_has_been(all_states, learned_midway):
    settings = {"agents": 1, "c_alpha": 1e18, "lockstep": True, "all_states": all_states}
    root, _ = trade(
        economy_for(two_steps(), "ehq", cooling="global", **settings), 6
    ).economy.tables()
    assert (root.q_v[1, 0], root.q_c[1, 0]) == learned_midway


def test_a_subsidy_table_holds_the_subsidy_and_leaves_the_others_to_rewards():
    """From ho1's start, the upper door costs 5 to reach."""
    economy = economy_for(builtin("ho1"), "ehq", agents=1, subsidy_table=True)
    transfers = trade(economy, 100_000).transfers
    q_v, q_c, q_s, *_ = economy.tables()[1]
    paid = transfers[(transfers["kind"] == SUBSIDY) & (transfers["payee"] == 2)]["amount"][-100:]
    start = builtin("ho1").space.index((3, 0))
    best = np.nanargmax((q_v + q_c + q_s)[start])
    assert (q_v[start, best], q_c[start, best]) == pytest.approx((-1, -4), abs=0.05)
    assert q_s[start, best] == pytest.approx(np.median(paid) / UNIT, abs=0.05)
    assert q_s[start, best] > 5


def test_subsidies_can_be_switched_on_late():
    economy = economy_for(builtin("ho1"), "ehq", subsidies_from=3000)
    early, late = trade(economy, 3000).transfers, trade(economy, 6000).transfers
    assert not early["amount"][early["kind"] == SUBSIDY].any()
    assert late["amount"][late["kind"] == SUBSIDY].any()


def test_the_literal_settings_solve_ho1():
    literal = {"cooling": "global", "c_alpha": 100, "c_epsilon": 50, "minimum": "all"}
    assert learned(builtin("ho1"), "ehq", steps=5000, lockstep=True, **literal) == 3


@pytest.mark.parametrize("kind", ["ehq", "planner"])
def test_a_discounted_task_that_never_ends_is_learned(kind):
    """A ring of cells, in which the long way round pays better."""

    def step(s, action):
        cell = (s.cell + (2 if action == "leap" else 1)) % 8
        return [(1.0, (cell,), {3: 1.0, 5: 4.0}.get(cell, 0.0))]

    left = Subtask("Left", ["step", "leap"], until=lambda s: s.cell >= 4)
    right = Subtask("Right", ["step", "leap"], until=lambda s: s.cell < 4)
    domain = Domain(
        variables={"cell": 8},
        actions=["step", "leap"],
        step=step,
        start=lambda s: 1,
        root=Subtask("Root", [left, right]),
        discount=0.9,
    )
    best = hierarchical_optimum(domain.hierarchy, domain.table).value
    assert np.isclose(learned(domain, kind), best)


@pytest.mark.parametrize(("rate", "wanders"), [(1e9, True), (1e-9, False)])
def test_global_cooling_heeds_a_cohorts_own_rate(rate, wanders):
    population = {"ReachGoal": {"c_epsilon": rate}}
    settings = {"cooling": "global", "c_epsilon": 100, "population": population}
    episodes = trade(economy_for(builtin("ho1"), "ehq", **settings), 20_000).episodes
    # The best way takes 7 steps, and a random walk from the door many more.
    assert (episodes["steps"][-100:].mean() > 12) == wanders


def test_a_learner_whose_own_view_hides_nothing_acts_as_one_with_no_view():
    """Its rows are the same lines in another order, with END first in each context."""

    def step(s, action):
        move = {"back": -1, "on": 1}.get(action)
        return [(1.0, END if move is None else (min(max(s.cell + move, 0), 3),), 0.0)]

    go = Subtask("Go", ["back", "on", "quit"], until=lambda s, to: s.cell == to, arguments=[0, 3])
    domain = Domain(
        variables={"cell": 4},
        actions=["back", "on", "quit"],
        step=step,
        start=[(1,), (2,)],
        root=Subtask("Root", [go(0), go(3)]),
    )
    economy = economy_for(domain, "ehq", agents=1)
    factory, exchange = economy.host.hosted[1].factory, economy.market.exchange
    twin, compared = factory.create(Traits("ehq", view=(0,))), []

    def to_both(notices):
        postings = exchange(notices)
        if 1 in notices:
            ours, its = (each.orders for each in (postings[1], twin.receive(notices[1])))
            compared.append(np.array_equal(np.sort(ours, order="line"), its))
        return postings

    economy.market.exchange = to_both
    trade(economy, 3000)
    assert len(compared) > 100 and all(compared)
