"""The exact policy and values by state."""

import csv
import dataclasses
import json

import numpy as np
import pytest
from pytest import approx

from ehq_market import END, Domain, EhqError, Sampler, from_arrays, from_gymnasium, solve
from ehq_market.cli.app import main
from tests import textbook

GAMBLERS = [textbook.gambler, textbook.gambler_as_arrays]


def graph(edges, **fields):
    """`edges[action][node]` is the next node and the reward."""

    def step(s, action):
        after, reward = edges[action][s[0]]
        return [(1, after if after is END else (after,), reward)]

    nodes = len(next(iter(edges.values())))
    fields = {"variables": {"node": nodes}, "start": [(0,)]} | fields
    return Domain(actions=list(edges), step=step, **fields)


@pytest.mark.parametrize("gambler", GAMBLERS)
def test_the_gambler_stakes_as_in_the_textbook(gambler):
    states = solve(gambler(0.4)).by_state()
    hill = [*range(1, 13), *range(12, 0, -1)]
    stakes = [*hill, 25, *hill, 50, *hill, 25, *hill]
    assert states["action"].tolist() == [None, *map(str, stakes), None]
    assert states["value"][::25] == approx([0, 0.16, 0.4, 0.64, 0])
    assert states["best"][51] == ("1", "49")
    bold = [str(min(capital, 100 - capital)) for capital in range(1, 100)]
    assert [best[-1] for best in states["best"][1:100]] == bold


@pytest.mark.parametrize("gambler", GAMBLERS)
def test_with_the_odds_in_his_favour_he_stakes_one(gambler):
    states, ratio = solve(gambler(0.55)).by_state().where(slice(1, 100)), 0.45 / 0.55
    assert set(states["best"]) == {("1",)}
    assert states["value"] == approx((1 - ratio ** np.arange(1, 100)) / (1 - ratio**100), abs=1e-12)


@pytest.mark.slow
def test_jack_moves_cars_as_in_the_textbook():
    solution = solve(textbook.car_rental_as_arrays())
    assert solution.hierarchical == approx(421.414, abs=5e-4)
    moves = solution.by_state()["action"].astype(int).reshape(21, 21)
    assert moves[0].tolist() == [0] * 8 + [-1] * 2 + [-2] * 3 + [-3] * 5 + [-4] * 3
    assert (moves[20, 0], moves[10, 10], moves[20, 20]) == (5, 0, 0)


def test_a_small_car_rental_is_the_same_both_ways():
    stepped, given = (
        solve(make(6)).by_state() for make in (textbook.car_rental, textbook.car_rental_as_arrays)
    )
    assert stepped["value"] == approx(given["value"])
    assert stepped["best"].tolist() == given["best"].tolist()


def test_the_policy_finishes_though_a_free_loop_ties():
    edges = {
        "stay": [(0, 0), (1, 0), (2, 0)],
        "swap": [(1, 0), (0, 0), (2, 0)],
        "leave": [(2, 0), (END, 1), (2, 0)],
    }
    assert solve(graph(edges)).by_state().records() == [
        {"node": 0, "value": 1, "action": "swap", "best": ("swap",)},
        {"node": 1, "value": 1, "action": "leave", "best": ("swap", "leave")},
        {"node": 2, "value": -np.inf, "action": None, "best": ()},
    ]


def test_ties_are_not_broken_by_rounding_nor_made_by_a_large_value_elsewhere():
    edges = {
        "once": [(END, 0.3), (END, 0.1999), (END, -1e8)],
        "twice": [(1, 0.1), (END, 0.2), (END, -1e8)],
    }
    assert solve(graph(edges)).by_state()["best"][:2].tolist() == [("once", "twice"), ("twice",)]


def test_under_a_discount_staying_put_is_a_choice():
    states = solve(from_arrays([[[1]], [[1]]], [[1, 1]], 0.5)).by_state()
    assert states.records() == [{"state": 0, "value": 2, "action": "0", "best": ("0", "1")}]


def test_with_subtasks_the_rows_are_flat_unless_the_root_is_asked_for():
    solution = solve("ho1")
    flat, root = (solution.by_state(root=root).records()[3 * 4] for root in (False, True))
    assert (flat["value"], flat["best"]) == (3, ("north", "east"))
    assert (root["value"], root["best"]) == (3, ("LeaveLeftRoom",))


def test_under_a_time_limit_the_rows_are_for_the_first_step():
    lake = from_gymnasium("FrozenLake-v1", options={"is_slippery": False})

    def first(limit):
        return solve(dataclasses.replace(lake, step_limit=limit)).by_state().records()[0]

    assert (first(5)["value"], first(6)["value"], first(6)["best"]) == (0, 1, ("1", "2"))
    assert first(100)["action"] == "1"


def test_a_task_too_large_to_list_has_rows_for_what_is_reached():
    def step(s, action):
        return [(1, END if s.x == 2 else s._replace(x=s.x + 1), -1 - (action == "dear"))]

    variables = {"x": 3, "y": 10**4, "z": 10**4}
    domain = Domain(variables=variables, actions=["dear", "cheap"], step=step, start=[(1, 7, 9)])
    rows = [tuple(row.values())[:-1] for row in solve(domain).by_state().records()]
    assert rows == [(1, 7, 9, -2, "cheap"), (2, 7, 9, -1, "cheap")]


def test_what_can_only_be_sampled_is_refused():
    coin = Sampler(lambda rng: (0,), lambda s, action, rng: (END, 1))
    with pytest.raises(EhqError, match="can only be sampled"):
        solve(Domain(variables={"x": 1}, actions=["toss"], simulator=coin))


def awkward():
    edges = {"=1+1": [(END, -2), (1, 0)], "a,b": [(END, -2), (1, 0)]}
    return graph(edges, variables={"value": ["@home", "\x1b[2J"]})


def test_the_command_prints_and_saves_names_as_text(tmp_path, capsys):
    command, file = ["solve", f"{__file__}:awkward"], tmp_path / "policy.csv"
    assert main([*command, "--policy", "--out", str(file)]) == 0
    assert capsys.readouterr().out.splitlines()[-2:] == [
        "@home       -2  =1+1    =1+1 | a,b",
        r"\x1b[2J   -inf",
    ]
    assert list(csv.reader(file.read_text().splitlines()))[:2] == [
        ["value_", "value", "action", "best"],
        ["'@home", "-2.0", "'=1+1", "'=1+1 | a,b"],
    ]
    assert main([*command, "--policy", "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        **dict.fromkeys(["flat", "hierarchical", "recursive"], -2),
        "policy": [
            {"value_": "@home", "value": -2, "action": "=1+1", "best": ["=1+1", "a,b"]},
            {"value_": "\x1b[2J", "value": None, "action": None, "best": []},
        ],
    }
    assert main([*command, "--out", str(tmp_path / "absent/policy.csv")]) == 2
    assert "cannot write" in capsys.readouterr().err
