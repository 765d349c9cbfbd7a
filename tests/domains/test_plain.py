"""Arrays as a domain."""

import dataclasses
import re
import tracemalloc

import numpy as np
import pytest
from pytest import approx
from scipy.sparse import coo_array, csc_matrix, csr_array

from domains.table import ListedStep, tabulate
from ehq_market import END, DomainError, from_arrays, run, solve

# The forest of pymdptoolbox. Waiting is best: v2 = 4 + v1, v1 = v0 + 3.24, and v0 = 26.244.
FOREST = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
PAY = np.array([[0.0, 0], [0, 1], [4, 2]])
BY_TRANSITION = np.repeat(PAY.T[:, :, None], 3, axis=2)
WALK = [[[0, 1, 0], [0, 0, 1], [0, 0, 1]]]


def cells(matrices):
    held = np.empty((1, len(matrices)), object)
    held[0, :] = list(map(csc_matrix, matrices))
    return held


def changed(array, place, value):
    array = array.copy()
    array[place] = value
    return array


def values(*arrays, **options):
    return solve(from_arrays(*arrays, **options)).by_state()["value"].tolist()


@pytest.mark.parametrize(
    "transitions, rewards",
    [
        (FOREST, PAY),
        (FOREST.tolist(), PAY.tolist()),
        (FOREST.astype(np.float32), csr_array(PAY)),
        (list(map(csr_array, FOREST)), BY_TRANSITION),
        (tuple(FOREST), list(map(csc_matrix, BY_TRANSITION))),
        (cells(FOREST), cells(BY_TRANSITION)),
        (coo_array(FOREST), coo_array(BY_TRANSITION)),
        (FOREST, [0, 0, 4]),
    ],
)
def test_every_form_gives_the_same_task(transitions, rewards):
    assert values(transitions, rewards) == approx([26.244, 29.484, 33.484])


def test_step_tells_what_the_table_holds():
    domain = from_arrays(changed(FOREST, (1, 0), 0), PAY, terminal=[2], actions=["wait", "cut"])
    assert domain.step((1,), "wait") == [(0.1, (0,), 0), (0.9, END, 0)]
    called = tabulate(domain.space, domain.actions, lambda s, action: domain.step(s, action))
    assert all(map(np.array_equal, called, domain.table[:4], strict=True))
    reordered = dataclasses.replace(domain, actions=["cut", "wait"])
    assert solve(reordered).hierarchical == approx(solve(domain).hierarchical)


def test_an_action_is_not_available_where_its_reward_is_minus_infinity_or_its_row_is_zero():
    # QuantEcon's first example: v1 = -1 / 0.05, and v0 = (5 + 0.475 v1) / 0.525.
    moves = np.array([[[0.5, 0.5], [0, 1]], [[0, 1], [0.5, 0.5]]])
    barred = from_arrays(moves, [[5, 10], [-1, -np.inf]], 0.95)
    empty = from_arrays(changed(moves, (1, 1), 0), [[5, 10], [-1, 99]], 0.95)
    for solution in map(solve, (barred, empty)):
        assert solution.by_state()["value"] == approx([-60 / 7, -20])
        assert solution.by_state()["best"].tolist() == [("0",), ("0",)]
        assert solution.flat == approx(solution.hierarchical)


def test_episodes_end_in_terminal_and_absorbing_states():
    assert values(WALK, [[-1], [-1], [0]], 1) == [-2, -1, 0]
    assert values(WALK, [[-1], [-1], [-1]], 1, terminal=[False, False, True]) == [-2, -1, 0]
    assert values(WALK, [-1, -1, 10], 0.5, terminal=2) == [1, 4, 10]
    with pytest.raises(DomainError, match="no policy is certain to finish"):
        values(WALK, [-1, -1, -1], 1)


@pytest.mark.parametrize(
    "start, value",
    [
        (None, -1.5),
        (0, -2),
        ("b", -1),
        ((1,), -1),
        ({0, "c"}, -1),
        ({"a": 3, 1: 1}, -1.75),
        ([0.5, 0, 0.5], -1),
    ],
)
def test_a_start_is_a_state_or_weights(start, value):
    domain = from_arrays(WALK, [-1, -1, 0], 1, start=start, states=["a", "b", "c"])
    assert solve(domain).hierarchical == approx(value)


def test_states_may_be_variables():
    ring = np.roll(np.eye(6), 1, axis=1)
    grid = {"row": 2, "col": ["a", "b", "c"]}
    domain = from_arrays(
        [ring], -np.ones((6, 1)), 1, states=grid, start=(0, "b"), terminal=[(1, 1)]
    )
    assert solve(domain).hierarchical == -3


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ({"transitions": FOREST.transpose(1, 0, 2)}, "transpose(1, 0, 2)"),
        ({"transitions": FOREST.transpose(1, 2, 0)}, "transpose(2, 0, 1)"),
        ({"transitions": FOREST.transpose(0, 2, 1)}, "the columns do sum to 1"),
        ({"transitions": FOREST[0]}, "with one action"),
        ({"transitions": []}, "must have the shape"),
        ({"transitions": [FOREST[0], np.eye(2)]}, "transitions[1] has the shape (2, 2)"),
        ({"transitions": [[[1, 0], [1]]]}, "rows of one length"),
        ({"transitions": FOREST * 1j}, "real numbers"),
        ({"transitions": changed(FOREST, (0, 1, 0), 0)}, "transitions[0][1] sums to 0.9"),
        ({"transitions": changed(FOREST, (1, 2, 1), np.nan)}, "transitions[1][2, 1] is nan"),
        ({"transitions": changed(FOREST, (1, 2), [2, -1, 0])}, "transitions[1][2, 1] is -1"),
        ({"transitions": changed(FOREST, np.s_[:, 1], 0)}, "no action is available at (state=1)"),
        ({"rewards": PAY.T}, "not (2, 3); transpose them"),
        ({"rewards": changed(PAY, (2, 1), np.nan)}, "rewards[2, 1] is nan"),
        ({"rewards": changed(BY_TRANSITION, (1, 2, 0), np.inf)}, "rewards[1][2, 0] is inf"),
        ({"discount": 0}, "discount must be above 0"),
        ({"start": [0, 1]}, "a weight for each of the 3 states"),
        ({"start": [1, -1, 0]}, "the weight is -1"),
        ({"start": 3}, "start has 3"),
        ({"terminal": ["old"]}, "terminal has 'old'"),
        ({"terminal": range(3)}, "every state is terminal"),
        ({"actions": ["wait"]}, "actions has 1 names"),
        ({"states": ["a", "b", "a"]}, "2 states share the name 'a'"),
        ({"states": {"x": 2, "y": 2}}, "the variables give 4 states"),
    ],
)
def test_an_error_names_its_cause(arguments, cause):
    with pytest.raises(DomainError, match=re.escape(cause)):
        from_arrays(**{"transitions": FOREST, "rewards": PAY} | arguments)


def test_cost_follows_the_non_zeros(monkeypatch):
    """In a random graph, even the factors of a sparse matrix are dense."""
    rng, states = np.random.default_rng(0), 4000
    rows = np.repeat(np.arange(states), 4)
    moves = [csr_array((np.full(len(rows), 0.25), (rows, rng.permutation(rows)))) for _ in range(2)]
    rewards = rng.random((states, 2))
    monkeypatch.setattr(ListedStep, "__call__", lambda *_: pytest.fail("step was called"))
    monkeypatch.setattr("scipy.sparse.linalg.splu", lambda _: pytest.fail("it was factored"))
    tracemalloc.start()
    domain = from_arrays(moves, rewards)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 300 * 2 * len(rows)
    found = solve(domain).by_state()["value"]
    backed_up = rewards.T + 0.9 * np.array([matrix @ found for matrix in moves])
    assert np.abs(backed_up.max(axis=0) - found).max() < 1e-11


@pytest.mark.parametrize("algorithm", ["planner", "rmax"])
def test_a_learner_reaches_the_optimum_by_available_actions(algorithm, tmp_path):
    moves = [*WALK, [[0, 0, 0], [0, 0, 1], [0, 0, 0]]]
    domain = from_arrays(moves, [[-1, 9], [-3, -2], [0, 0]], 1, start=[1, 0, 1], actions=["a", "b"])
    result = run(domain, algorithm=algorithm, steps=500, runtime="local", out=tmp_path)
    assert result.value == result.optimum == -1.5
    assert [result.policy().act((state,)) for state in (0, 1)] == ["a", "b"]
