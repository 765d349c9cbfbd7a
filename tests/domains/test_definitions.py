"""A fault in a domain's definition gets a message that says where it is."""

import math
import re

import pytest

from domains.errors import DomainError
from domains.subtask import Child, Subtask
from domains.table import END
from tests.domains.small import listed


def domain(**fields):
    return listed({"go": {}}, states=3, **fields)


def raises(message):
    return pytest.raises(DomainError, match=re.escape(message))


def cycle():
    children = []
    outer = Subtask("Outer", [Subtask("Inner", children)])
    children.append(outer)
    return [outer]


def nested(depth):
    return [Subtask(f"Level{depth}", nested(depth - 1))] if depth else ["go"]


GOTO = Subtask("Goto", ["go"], arguments=[0, 1])


@pytest.mark.parametrize(
    ("children", "message"),
    [
        (cycle(), "the hierarchy has a cycle: Outer -> Inner -> Outer"),
        (["og"], "Root has the child 'og', which is neither a Subtask nor one of the actions go"),
        ([], "Root needs a list of children"),
        ([Subtask("A", ["go"]), Subtask("A", ["go"])], "two different subtasks are named A"),
        ([Subtask("A", ["go"], sees=["y"])], "A names the variable 'y', but there are only x"),
        ([Subtask("A", ["go"])(1)], "Root passes an argument that A lacks"),
        ([Subtask("A", ["go"], arguments=[1, 1])], "the arguments of A must be a list of distinct"),
        ([Subtask("A", ["go"], arguments=[[1]])], "the arguments of A must be a list of distinct"),
        ([Subtask("A", ["go"], arguments=4)], "the arguments of A must be a list of distinct"),
        ([GOTO(lambda s: s.x)], "in Root, the call of Goto failed at (x=2)"),
        ([GOTO(7)], "7 is not one of the arguments of Goto"),
        ([Subtask("A", ["go"], until=lambda s: s.y)], "in A, the until failed at (x=0): Attribute"),
        ([Child("go", when=lambda s: 1 / (s.x - 1))], "the when of go failed at (x=1): ZeroDiv"),
        ([Child("go", exits=lambda s: True)], "Root is the root, so it can have neither"),
        (nested(16), "more than 16 subtasks deep"),
        ([Subtask("A", ["go"], arguments=range(40_000))], "the limits are 32,767 subtasks"),
    ],
)
def test_a_faulty_hierarchy_is_explained(children, message):
    with raises(message):
        domain(root=Subtask("Root", children)).hierarchy  # noqa: B018


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ([(0.5, END, 0)], "the probabilities sum to 0.5, not 1"),
        ([], "the probabilities sum to 0, not 1"),
        ([(1.5, END, 0), (-0.5, END, 1)], "a probability is -0.5"),
        ([(math.nan, END, 0)], "a probability is nan"),
        ([(1, END, math.nan)], "the reward is nan"),
        ([(1, (3,), 0)], "x is 3, but its values are 0 to 2"),
        ([(1, 2, 0)], "2 is not a state: give a tuple (x)"),
        ((1, END, 0), "expected a list of (probability, next, reward)"),
        (None, "expected a list of (probability, next, reward)"),
    ],
)
def test_a_faulty_step_is_told_with_its_state_and_action(outcomes, message):
    with raises(f"step at (x=1) with go: {message}"):
        domain(step=lambda s, action: outcomes if s.x == 1 else [(1, s, 0)]).table  # noqa: B018


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"start": lambda s: -s.x}, "start failed at (x=1): the weight is -1.0"),
        ({"start": [(3,)]}, "start has (3,): x is 3, but its values are 0 to 2"),
        ({"start": {(1,): -1}}, "start has (1,): the weight is -1.0"),
        ({"start": (0,)}, "start has 0: 0 is not a state: give a tuple (x)"),
        ({"start": []}, "start gives no state a positive weight"),
        ({"start": lambda s: 0}, "start gives no state a positive weight"),
        ({"step": lambda s, action: {}[action]}, "step at (x=0) with go: KeyError: 'go'"),
        ({"step": None}, "needs a function step and its start, or a simulator"),
        ({"discount": 0}, "discount must be above 0 and at most 1"),
        ({"step_limit": 0.5}, "step_limit must be a positive whole number"),
        ({"actions": ["go", "go"]}, "two actions share a name"),
        ({"variables": {"x": 0}}, "the variable x needs a positive size or labels"),
        ({"variables": {"x y": 2}}, "must be a Python identifier"),
        ({"variables": {"x": 10**10, "y": 10**9}}, "the limit is 2^62"),
    ],
)
def test_a_faulty_field_is_named(fields, message):
    with raises(message):
        domain(**fields).table  # noqa: B018


def test_equal_outcomes_merge_and_impossible_ones_vanish():
    table = listed({"go": {0: [(0.5, END, 2), (0, 0, 9), (0.5, END, 2)]}}).table
    assert table.deterministic
    assert table.reward.tolist() == [2]
