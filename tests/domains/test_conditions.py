"""Conditions are stored over the variables that they read, and say what the user's functions do."""

import copy
import functools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domains.conditions import diagram_of
from domains.diagrams import Diagrams, states_where, variables_in
from domains.domain import Domain
from domains.errors import DomainError, TooLarge
from domains.lookup import evaluate_all, project
from domains.space import StateSpace
from domains.subtask import Child, Subtask

HUGE = StateSpace.of({"row": 9, "col": 7, **{f"bit{place}": 2 for place in range(54)}})
GOAL = (3, 4, *[1] * 54)
WALLS = np.arange(63).reshape(9, 7) % 5 == 0
sizes = st.lists(st.integers(1, 4), min_size=1, max_size=5)


def space_of(sizes):
    return StateSpace.of({f"x{place}": size for place, size in enumerate(sizes)})


def packed(space, function):
    diagrams = Diagrams(space)
    return diagrams.packed([diagram_of(diagrams, lambda s: int(function(s)), "it")])


def unpacking(s):
    row, col, *_ = s
    return row > col


def matching(s):
    match s:
        case (int() as row, 2, *_):
            return row
    return 0


remembered = functools.cache(lambda row: row % 2)


@pytest.mark.parametrize(
    ("function", "reads"),
    [
        (unpacking, {0, 1}),
        (matching, {0, 1}),
        (lambda s: s == GOAL, set(range(56))),
        (lambda s: s[:2] in {(1, 2), (8, 6)}, {0, 1}),
        (lambda s: WALLS[s.row, s.col], {0, 1}),
        (lambda s: WALLS[tuple(np.array(s[:2]))], {0, 1}),
        (
            lambda s: np.int64(2) * s.col + math.isqrt(s.row) + (7 - s.bit3) // 2 ** s[-1],
            {0, 1, 5, 55},
        ),
        (lambda s: s[2 + s.col], set(range(1, 9))),
        (lambda s: s[s.bit53], {0, 1, 55}),
        (lambda s: f"{s.row}" == "4" or str(s.col) == "1", {0, 1}),
        (lambda s: s._replace(row=0).col.bit_length(), {1}),
        (lambda s: remembered(s.row) + remembered(s.col), {0, 1}),
        (lambda s: copy.copy(s.row) + copy.deepcopy(s[1:3])[0], {0, 1}),
        (lambda s: s.row * 0, set()),
    ],
)
def test_a_diagram_agrees_with_its_function_and_tests_only_what_matters(function, reads):
    nodes, roots = packed(HUGE, function)
    states = [HUGE.index(GOAL), *np.random.default_rng(0).integers(len(HUGE), size=200)]
    expected = [function(HUGE.state(state)) for state in states]
    assert evaluate_all(nodes, roots, 0, states).tolist() == expected
    assert variables_in(nodes, roots) == reads


@settings(derandomize=True, deadline=None, max_examples=40)
@given(sizes, st.data())
def test_projections_and_listings_agree_with_going_through_every_state(sizes, data):
    space = space_of(sizes)
    view, hidden = (tuple(sorted(data.draw(st.sets(st.sampled_from(space.whole))))) for _ in "ab")
    states, values = np.arange(len(space)), np.array(space.states)
    shape = [sizes[place] for place in view]

    def kept(places):
        return values * np.isin(space.whole, places)

    restricted = np.ravel_multi_index(kept(view).T, sizes)
    assert space.restrict(view, states).tolist() == restricted.tolist()
    assert space.embed(view)[space.project(view, states)].tolist() == restricted.tolist()
    projections = space.projections([space.weights(view, hidden), space.weights(space.whole)])
    shown = kept(space.outside(hidden))[:, list(view)]
    expected = [np.ravel_multi_index(row, shape) if view else 0 for row in shown]
    assert [project(projections, 0, state) for state in states] == expected

    table = np.random.default_rng(data.draw(st.integers(0, 99))).integers(3, size=len(space))
    table = table[space.restrict(space.outside(hidden), states)]
    nodes, roots = packed(space, lambda s: table[space.index(s)] == 2)
    found = states_where(space, nodes, roots[0], view)
    assert found.tolist() == np.unique(restricted[table == 2]).tolist()
    given = data.draw(st.sampled_from(states))
    is_near = states - restricted == given - restricted[given]
    found = states_where(space, nodes, roots[0], view, given)
    assert found.tolist() == restricted[is_near & (table == 2)].tolist()


def huge(**fields):
    variables = dict(zip(HUGE.names, HUGE.sizes, strict=True))
    usual = {"actions": ["go"], "step": lambda s, action: [(1, s, -1)], "start": [GOAL]}
    return Domain(variables=variables, **usual | fields)


def test_a_hierarchy_over_a_huge_space_is_combined_and_listed_by_what_it_reads():
    reach = Subtask(
        "Reach",
        [Child("go", exits=lambda s, row: s.col == 6)],
        arguments=[1, 2],
        until=lambda s, row: s.row == row,
        sees=["row", "col"],
    )
    call = Child(reach(lambda s: [1, 2][s.col]), when=lambda s: s.col < 2)
    hierarchy = huge(root=Subtask("Root", [call], until=lambda s: s == GOAL)).hierarchy
    states = [HUGE.index((row, col, *GOAL[2:])) for row, col in [(0, 0), (0, 1), (1, 0), (0, 2)]]
    assert hierarchy.child(0, states).ravel().tolist() == [2, 3, -1, -1]
    assert (hierarchy.children(0), hierarchy.reads[1]) == ([2, 3], (0, 1))
    assert hierarchy.where_done(0, HUGE.whole).tolist() == [HUGE.index(GOAL)]
    assert HUGE.project((0,), hierarchy.where_exits(1, 0, (0,))).tolist() == [0, *range(2, 9)]


@pytest.mark.parametrize(
    ("until", "message"),
    [
        (lambda s: sum(s) == 9, "reads too many combinations of values: the limit is 1,000,000"),
        (lambda s: type(s.row) is int and s.row == 3, "gives other results when the values"),
    ],
)
def test_a_condition_that_cannot_be_stored_is_refused_by_name(until, message):
    with pytest.raises(TooLarge, match=f"in Walk, the until {message}"):
        huge(root=Subtask("Root", [Subtask("Walk", ["go"], until=until)])).hierarchy  # noqa: B018


def test_a_condition_that_fails_in_a_huge_space_is_shown_where():
    with pytest.raises(DomainError, match=r"the until failed at \(row=0, col=2, bit0=1, bit1=0"):
        huge(root=Subtask("Root", ["go"], until=lambda s: 1 / (s.col * s.bit0 - 2) > 9)).hierarchy  # noqa: B018


def test_a_condition_that_tracing_misleads_is_listed_where_the_states_are_few():
    space = space_of([40, 40, 10])
    nodes, roots = packed(space, lambda s: type(s.x2) is int and s.x2 > 4)
    assert evaluate_all(nodes, roots, 0, np.arange(10)).tolist() == [0] * 5 + [1] * 5


@pytest.mark.parametrize(
    "start",
    [
        lambda s: s[1:] == GOAL[1:] and {0: 1, 3: 3}.get(s.row, 0),
        {GOAL: 1.5, (0, *GOAL[1:]): 0.5, (1, *GOAL[1:]): 0},
        [GOAL, (0, *GOAL[1:]), GOAL, GOAL],
    ],
)
def test_starts_may_be_a_function_a_mapping_or_a_list(start):
    states, probability = huge(start=start).starts
    assert list(map(HUGE.state, states)) == [(0, *GOAL[1:]), GOAL]
    assert probability.tolist() == [0.25, 0.75]


def test_too_many_starts_are_refused():
    with pytest.raises(TooLarge, match="start: it holds in over 20,000,000 states"):
        huge(start=lambda s: s.row == 0).starts  # noqa: B018
