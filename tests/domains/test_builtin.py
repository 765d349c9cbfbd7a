import functools

import numpy as np
import pytest
from pytest import approx

from domains.errors import EhqError
from domains.exact.optima import flat_optimum, hierarchical_optimum, recursive_optimum
from tests.builtin_domains import builtin

OPTIMA = (flat_optimum, hierarchical_optimum, recursive_optimum)


@functools.cache
def solved(name, **options):
    domain = builtin(name, **options)
    return domain.space, *(optimum(domain.hierarchy, domain.table) for optimum in OPTIMA)


def root_values(name):
    space, _, hierarchical, _ = solved(name)
    return hierarchical.values.reshape(space.sizes)


@pytest.mark.parametrize(
    ("name", "states", "values"),
    [
        ("two-room", 20, [-6, -6, -8]),
        ("ho1", 24, [3, 3, -6]),
        ("ho-fuel", 144, [3, 3, -50]),
        ("taxi", 500, [88.555] * 3),
        ("taxi-fuel", 5500, [205037 / 2400, 205037 / 2400, 181243 / 2400]),
        ("hanoi", 2187, [-257 / 3] * 3),
    ],
)
def test_the_three_optima_match_the_reference_values(name, states, values):
    space, *optima = solved(name)
    assert len(space) == states
    assert [optimum.value for optimum in optima] == approx(values, abs=1e-9)


def test_two_room_prefers_the_upper_door_by_three():
    assert root_values("two-room")[[0, 3], 2].tolist() == [-2, -5]


def test_ho1_has_the_subsidies_of_figure_5_4():
    exits = root_values("ho1")[:, 2:]
    subsidies = exits - exits.min()
    assert subsidies[:, 0].tolist() == [10, 8, 6, 4, 2, 0]
    assert subsidies[1:, 1].tolist() == [10, 8, 6, 4, 2]


def test_ho_fuel_subsidises_the_fuel_left_at_each_door():
    assert (root_values("ho-fuel")[[0, 5], 2] + 56).tolist() == [
        [55, 65, 65, 65, 65, 65],
        [0, 10, 20, 30, 40, 50],
    ]


def test_taxi_start_states_are_worth_82_to_98():
    waiting = root_values("taxi")[:, :, :4]
    assert (waiting.min(), waiting.max()) == (82, 98)


def test_taxi_fuel_loses_nothing_to_its_hierarchy_but_much_to_selfish_subtasks():
    space, flat, hierarchical, recursive = solved("taxi-fuel")
    assert hierarchical.values == approx(flat.values)
    loss = (hierarchical.values - recursive.values)[builtin("taxi-fuel").starts.states]
    assert (len(loss), np.count_nonzero(loss), loss.max()) == (2400, 1012, 49)
    state = space.index((3, 2, "R", "G", 5))
    assert (hierarchical.values[state], recursive.values[state]) == (81, 32)


def test_taxi_fuel_stretches_to_42000_states():
    domain = builtin("taxi-fuel", size=10, tank=20)
    assert len(domain.space) == 42_000
    assert flat_optimum(domain.hierarchy, domain.table).value == approx(69.965966, abs=1e-6)


def test_a_slipping_taxi_goes_to_either_side():
    domain = builtin("taxi", slip=0.2)
    assert domain.step(domain.space.state(0), "south") == [
        (0.8, (1, 0, 0, 0), -1),
        (0.1, (0, 1, 0, 0), -1),
        (0.1, (0, 0, 0, 0), -10),
    ]


def test_deliveries_gains_5_by_arriving_with_the_right_charge():
    space, _, hierarchical, recursive = solved("deliveries")
    assert (len(space), hierarchical.value, recursive.value) == (6300, -56, -61)


def test_a_stacked_tower_starts_on_the_first_peg():
    assert solved("hanoi", discs=3, stacked=True)[2].value == -8
    assert builtin("hanoi", discs=14, stacked=True).starts.states.tolist() == [0]


@pytest.mark.parametrize("discs", range(1, 8))
def test_hanoi_follows_its_closed_form_under_all_three_optima(discs):
    _, flat, *others = solved("hanoi", discs=discs)
    assert flat.value == approx(-(2 * (2**discs - 1) / 3 + 1))
    assert flat.values[0] == -(2**discs)
    for other in others:
        assert other.values == approx(flat.values)


@pytest.mark.parametrize(
    ("name", "option", "value", "message"),
    [
        ("taxi", "size", 7, "size must be a multiple of 5"),
        ("taxi", "slip", float("nan"), "slip must be a probability"),
        ("taxi-fuel", "tank", 0, "tank must be a whole number from 1"),
        ("deliveries", "parcels", 0, "parcels must be a whole number from 1"),
        ("hanoi", "stacked", 1, "stacked must be true or false"),
        ("hanoi", "discs", "3", "discs must be a whole number"),
        ("hanoi", "discs", 40, "from 1 to 14, not 40"),
    ],
)
def test_a_bad_option_is_named(name, option, value, message):
    with pytest.raises(EhqError, match=message):
        builtin(name, **{option: value})
