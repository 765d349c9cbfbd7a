import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from economy.agents.forecast import revised
from economy.agents.pooling import Guesses
from economy.agents.trees import FEATURE, LEAF, fit, leaf_of
from ehq_market import END, Domain
from tests.markets import economy_for, steps_to_reach, trade, value_of
from tests.models import Pupil

quick = settings(max_examples=40, deadline=None, derandomize=True)


def grown(sizes, samples, has_chance=False):
    """A tree from samples of (features, class, weight)."""
    features, classes, weights = (np.array(column) for column in zip(*samples, strict=True))
    return fit(features, np.array(sizes), classes.astype(np.int64), weights, has_chance)


def counts_at(tree, *features):
    return tree.counts[leaf_of(tree.nodes, np.array(features))].tolist()


def class_at(tree, *features):
    return np.argmax(counts_at(tree, *features))


def grid(*sizes):
    return list(itertools.product(*map(range, sizes)))


def test_a_threshold_is_put_midway_between_the_samples_on_either_side():
    tree = grown([10], [((x,), x > 4, 1) for x in (0, 2, 7, 9)])
    assert [class_at(tree, x) for x in range(10)] == [0] * 5 + [1] * 5


def test_one_odd_value_is_singled_out_whatever_the_other_feature():
    tree = grown([5, 9], [((x, y), x == 2, 1) for x, y in grid(5, 2)])
    assert [class_at(tree, x, 8) for x in range(5)] == [0, 0, 1, 0, 0]
    assert counts_at(tree, 0, 8) == [8, 0]  # both sides of it share a leaf


@pytest.mark.parametrize("has_chance", [False, True])
def test_it_finds_two_features_that_matter_only_together(has_chance):
    tree = grown([2, 2], [((x, y), x != y, 20) for x, y in grid(2, 2)], has_chance)
    assert [counts_at(tree, x, y) for x, y in grid(2, 2)] == [[20, 0], [0, 20], [0, 20], [20, 0]]


def test_under_chance_noise_is_pruned_and_a_real_difference_is_kept():
    def tree_for(chances, seed):
        rng = np.random.default_rng(seed)
        heads = {(x, y): rng.binomial(20, chances[x]) for x, y in grid(4, 4)}
        samples = [(at, side, n if side else 20 - n) for at, n in heads.items() for side in (0, 1)]
        return grown([4, 4], samples, has_chance=True)

    def has_two_halves(tree):
        leaves = [(class_at(tree, *at), sum(counts_at(tree, *at))) for at in grid(4, 4)]
        return leaves == [(0, 160)] * 8 + [(1, 160)] * 8

    assert sum(tree_for([0.5] * 4, seed).nodes[0, FEATURE] == LEAF for seed in range(100)) >= 90
    assert sum(has_two_halves(tree_for([0.2, 0.2, 0.8, 0.8], seed)) for seed in range(100)) >= 90


@quick
@given(st.dictionaries(st.sampled_from(grid(6, 2, 4)), st.integers(0, 3), min_size=1))
def test_without_chance_a_tree_reproduces_every_sample(classes):
    tree = grown([6, 2, 4], [(at, kind, 1) for at, kind in classes.items()])
    assert {at: class_at(tree, *at) for at in classes} == classes


def driver():
    """It has driven east from every cell with three levels of fuel. A wall follows cell 3."""
    pupil = Pupil({"cell": 8, "fuel": 10}, ["east", "west"])
    for cell, fuel in itertools.product(range(7), (7, 8, 9)):
        to, reward = (cell, -5.0) if cell == 3 else (cell + 1, -1.0)
        pupil.tell((cell, fuel), "east", (to, fuel - 1), reward)
    return pupil


@pytest.mark.parametrize("fuel", range(1, 7))
def test_a_wall_met_with_some_levels_of_fuel_is_expected_with_the_others(fuel):
    pupil = driver()
    assert pupil.expects((3, fuel), "east") == {(3, fuel - 1): 1}
    assert pupil.expects((4, fuel), "east") == {(5, fuel - 1): 1}
    assert [pupil.reward((cell, fuel), "east") for cell in (3, 4)] == [-5, -1]


def test_nothing_is_guessed_of_one_action_from_another():
    assert driver().expects((4, 8), "west") == {}


def test_a_guess_never_takes_a_variable_out_of_its_range():
    assert driver().expects((7, 0), "east") == {(7, 0): 1}


def test_an_effect_may_be_a_new_value_in_place_of_a_shift():
    pupil = Pupil({"fuel": 10}, ["fill"])
    for fuel in (0, 1, 2):
        pupil.tell((fuel,), "fill", (9,))
    assert pupil.expects((6,), "fill") == {(9,): 1}


def test_without_chance_one_try_of_its_own_outweighs_the_guess():
    pupil = driver()
    assert pupil.expects((5, 2), "east") == {(6, 1): 1}
    assert pupil.tell((5, 3), "east", (6, 2)).surprises == 0
    assert pupil.tell((5, 2), "east", END, -50.0).surprises == 1
    assert pupil.expects((5, 2), "east") == {END: 1}
    assert pupil.reward((5, 2), "east") == -50
    assert pupil.expects((5, 3), "east") == {(6, 2): 1}


def test_under_chance_its_own_tries_outweigh_the_guess_gradually():
    """A step slips one time in five, in every cell but the seventh, where it always does."""
    pupil, slips = Pupil({"cell": 21}, ["on"]), []
    for cell in set(range(20)) - {7}:
        pupil.tell((cell,), "on", (cell + 1,), times=4)
        pupil.tell((cell,), "on", (cell,))
    assert pupil.expects((7,), "on") == pytest.approx({(8,): 0.8, (7,): 0.2})
    for times in (1, 9, 990):
        pupil.tell((7,), "on", (7,), times=times)
        pupil.tell((0,), "on", (1,), times=4 * times)  # so that the trees are grown again
        pupil.tell((0,), "on", (0,), times=times)
        slips.append(pupil.expects((7,), "on")[7,])
    assert 0.2 < slips[0] < 0.5 < slips[1] <= slips[2] == pytest.approx(1, abs=0.01)
    assert pupil.expects((8,), "on")[8,] == pytest.approx(0.2, abs=0.01)


def blended(throws):
    """The forecast of an entry that is guessed to land on any of 20 cells alike, and to pay 1."""
    pupil = Pupil({"cell": 40}, ["throw"])
    for to, reward, times in throws:
        pupil.tell((0,), "throw", (to,), reward, times)
    model, guess = pupil.model, (np.arange(20), np.full(20, 0.05), np.ones(20))
    guesses, entry = Guesses(np.array([0, 20]), *guess, pooled=40), np.zeros(1, np.int32)
    [span, *_], prospects, _ = revised(
        model.forecast, model.experience, entry, guesses, model.changed
    )
    chances = np.zeros(40)
    chances[prospects["shift"][: span["stop"]]] = prospects["chance"][: span["stop"]]
    return chances, span["reward"]


def test_outcomes_that_are_only_guessed_pay_as_its_own_have():
    chances, reward = blended([(3, 5.0, 1), (4, 5.0, 1)])
    assert (np.count_nonzero(chances), reward) == (20, pytest.approx(5))


def test_outcomes_that_the_guess_lacks_count_against_it_though_none_repeats():
    chances, _ = blended([(to, 1.0, 1) for to in range(20, 40)])
    assert chances[20:].sum() > 0.5


def test_a_skew_among_many_outcomes_outweighs_the_guess():
    chances, _ = blended([(to, 1.0, 16 if to < 10 else 4) for to in range(20)])
    assert chances[:10].sum() == pytest.approx(0.8, abs=0.05)


def test_nothing_is_guessed_from_a_few_of_very_many_outcomes():
    pupil = Pupil({"cell": 200}, ["throw"])
    for cell, to in itertools.product((198, 199), range(150)):
        pupil.tell((cell,), "throw", (to,))
    assert pupil.expects((0,), "throw") == {}


states = st.sampled_from(grid(4, 3))
steps = st.tuples(states, states | st.just(END), st.sampled_from([-1.0, 2.0]), st.integers(1, 50))


@quick
@given(st.lists(steps, min_size=1, max_size=30))
def test_chances_sum_to_one_and_allow_for_all_that_was_seen(history):
    pupil = Pupil({"x": 4, "y": 3}, ["go"])
    for state, to, reward, times in history:
        pupil.tell(state, "go", to, reward, times)
        assert pupil.expects(state, "go")[to] > 0
    assert all(pupil.expects(state, "go")[to] > 0 for state, to, *_ in history)
    for chances in filter(None, (pupil.expects(state, "go") for state in grid(4, 3))):
        assert sum(chances.values()) == pytest.approx(1)
        assert set(chances) <= {END, *grid(4, 3)}


LIVERIES, CELLS = 200, 10


def fleet(has_pothole=False):
    """Vans of every livery drive alike, unless a pothole wrecks those of one."""

    def step(s, action):
        if has_pothole and (action, s.livery, s.cell) == ("drive", 77, 6):
            return [(1.0, END, -500.0)]
        onward = END if s.cell == CELLS - 1 else s._replace(cell=s.cell + 1)
        return [(1.0, onward, -1.0 if action == "drive" else -3.0)]

    return Domain(
        variables={"livery": LIVERIES, "cell": CELLS},
        actions=["push", "drive"],
        step=step,
        start=lambda s: s.cell == 0,
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_market_reaches_the_optimum_in_far_fewer_steps_than_there_are_entries(seed):
    entries = 2 * LIVERIES * CELLS
    assert steps_to_reach(fleet(), -CELLS - 1e-9, entries, seed=seed) < entries / 8


@pytest.mark.parametrize("seed", range(3))
def test_a_market_acts_on_a_wrong_guess_until_a_try_puts_it_right(seed):
    domain = fleet(has_pothole=True)
    economy, values = economy_for(domain, seed=seed), []
    trade(economy, each=lambda progress: values.append(value_of(economy, domain)))
    assert pytest.approx(-CELLS - (506 - CELLS) / LIVERIES) in values  # every van drives
    assert values[-1] == pytest.approx(-CELLS - 2 / LIVERIES, rel=0.01)  # none is wrecked
