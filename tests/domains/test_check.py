import dataclasses
import itertools
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from domains.builtin import BUILTIN
from domains.check import Learner, Severity, all_findings, quick_findings
from domains.domain import Domain
from domains.simulator import Sampler
from domains.subtask import Child, Subtask
from domains.table import END
from scripts.benchmarks.random_domains import random_domain
from tests.builtin_domains import builtin
from tests.domains.small import listed

HIERARCHICAL = [Learner.CONTEXTUAL, Learner.CONTEXT_FREE, Learner.RECURSIVE]


def report(domain, learner=Learner.CONTEXTUAL, check=quick_findings):
    return [str(finding) for finding in check(domain, learner)]


def faults(domain):
    """The rules broken for each kind of learner that uses the hierarchy."""
    return [[each.rule for each in quick_findings(domain, learner)] for learner in HIERARCHICAL]


def corridor(walk, finish=None, *, sees=("x",), until=None, children=("walk",), **fields):
    """Walk takes x from 0 to 2, where Root finishes. Each test gives y and z their own part."""
    until = until or (lambda s: s.x == 2)

    def step(s, action):
        if action == "finish":
            return [(1, END, finish(s) if finish else 0)]
        return walk(s, s._replace(x=min(s.x + 1, 2)), action)

    inner = Subtask("Walk", children, until=until, sees=sees)
    defaults = {
        "variables": {"x": 3, "y": 2, "z": 2},
        "actions": ["walk", "run", "finish"],
        "start": lambda s: s.x == 0,
        "root": Subtask("Root", [inner, Child("finish", when=until)]),
    }
    return Domain(step=step, **defaults | fields)


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.slow] * (name == "building")) for name in BUILTIN],
)
def test_builtins_pass_unless_one_table_for_a_job_cannot_see_the_next_journey(name):
    context_free = (
        ["context_dependent_choices"] if name in ("taxi-fuel", "deliveries", "craft") else []
    )
    assert faults(builtin(name)) == [[], context_free, []]


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=24)
@given(st.integers(0, 10_000), st.booleans(), st.booleans())
def test_random_domains_are_safe_for_the_planner(seed, stochastic, discounted):
    domain = random_domain(seed, stochastic=stochastic, discounted=discounted)
    assert Severity.ERROR not in {
        each.severity for each in all_findings(domain, Learner.CONTEXTUAL)
    }


def test_an_unseen_cause_of_reward_comes_with_two_states_and_a_remedy():
    domain = corridor(lambda s, ahead, _: [(1, ahead, -1 - s.y)])
    assert report(domain, check=all_findings)[:2] == [
        "error: Walk does not see y, but in Walk the reward of walk differs between "
        "(x=0, y=0, z=0) and (x=0, y=1, z=0)",
        "note: the smallest safe view of Walk is [x, y]; it sees [x]",
    ]
    assert quick_findings(domain, Learner.RECURSIVE)[0].unsafe_view
    assert report(domain, Learner.FLAT) == []


@pytest.mark.parametrize(("other", "what"), [(END, "chance of ending"), (None, "effect of walk")])
def test_an_unseen_cause_of_ending_or_movement_is_unsafe(other, what):
    domain = corridor(lambda s, ahead, _: [(1 - s.y / 2, ahead, -1), (s.y / 2, other or s, -1)])
    assert faults(domain) == [["unpredictable_actions"]] * 3
    assert what in report(domain)[0]


def test_states_that_cannot_be_reached_are_not_judged():
    domain = corridor(lambda s, ahead, _: [(1, ahead, -1 - s.y)], start=lambda s: s == (0, 0, 0))
    assert faults(domain) == [[]] * 3


def test_an_action_must_declare_what_it_reads_and_changes():
    fields = {"sees": None, "actions": {"walk": ["x"], "finish": None}}
    reads = corridor(lambda s, ahead, _: [(1, ahead, -1 - s.y)], **fields)
    changes = corridor(lambda s, ahead, _: [(1, ahead._replace(y=1), -1)], **fields)
    assert "walk does not declare y" in report(reads)[0]
    assert "walk leads from (x=0, y=0, z=0) to (x=1, y=1, z=0)" in report(changes)[0]
    assert faults(changes) == [["undeclared_changes"]] * 3


def flip_y(s, ahead, _):
    return [(1, ahead._replace(y=1 - s.y), -1)]


def test_changing_an_unseen_variable_is_unsafe_only_with_subsidies_and_if_it_matters():
    assert faults(corridor(flip_y)) == [[]] * 3
    assert faults(corridor(flip_y, lambda s: s.y)) == [["unseen_changes"], ["unseen_changes"], []]


def test_a_variable_can_matter_through_another():
    def walk(s, ahead, action):
        return [(1, s._replace(z=s.y), -1)] if action == "run" else flip_y(s, ahead, action)

    inner = Subtask("Walk", ["walk"], until=lambda s: s.x == 2, sees=["x"])
    domain = corridor(walk, lambda s: s.z, root=Subtask("Root", [inner, "run", "finish"]))
    assert "the effect of run on x, z differs" in report(domain)[0]


def test_an_exit_may_change_what_only_its_taker_sees():
    exit_only = [Child("walk", exits=lambda s: True)]
    assert faults(corridor(flip_y, lambda s: s.y, children=exit_only)) == [[]] * 3


def test_a_predicate_may_read_an_unseen_variable_that_stays_put_if_tables_are_kept_apart():
    def until(s):
        return s.x >= 1 + s.y

    still = corridor(lambda s, ahead, _: [(1, ahead, -1)], until=until)
    assert faults(still) == [[], [], ["unseen_conditions"]]
    assert faults(corridor(flip_y, until=until)) == [["moving_conditions"]] * 3


def test_one_table_cannot_serve_two_callers_that_want_different_exits():
    outcomes = {
        "left": {0: [(1, 1, 0)]},
        "right": {0: [(1, 2, 0)]},
        "cash-left": {1: [(1, END, 5)], 2: [(1, END, 0)]},
        "cash-right": {1: [(1, END, 0)], 2: [(1, END, 5)]},
    }
    leave = Subtask("Leave", ["left", "right"], until=lambda s: s.x > 0)
    callers = [Subtask(side, [leave, f"cash-{side}"]) for side in ("left", "right")]
    found = report(
        listed(outcomes, root=Subtask("Root", callers)), Learner.CONTEXT_FREE, all_findings
    )
    assert "the best choice of Leave depends on its caller" in found[0]
    assert found[1] == "note: no view of Leave is safe, not even the whole state"


def test_taxi_fuel_needs_the_destination_for_one_table_a_job():
    found = report(builtin("taxi-fuel"), Learner.CONTEXT_FREE, all_findings)
    assert "smallest safe view of Navigate is [row, col, destination, fuel]" in found[1]


def test_variables_that_only_drive_each_other_are_dropped_together():
    domain = corridor(lambda s, ahead, _: [(1, ahead._replace(y=s.z, z=s.y), -1)], sees=None)
    assert "view of Walk is [x]; it sees [x, y, z]" in report(domain, check=all_findings)[0]


def test_the_cost_of_a_hierarchy_is_stated():
    outcomes = {"slow": {0: [(1, END, -5)]}, "fast": {0: [(1, END, -2)]}}
    assert report(listed(outcomes, root=Subtask("Root", ["slow"])), check=all_findings)[-1] == (
        "note: the hierarchy costs 3: its optimum is -5, and the flat one is -2"
    )


@pytest.mark.parametrize(
    ("child", "problem"),
    [
        (Child("stray", when=lambda s: s.x == 0), "Stray has no child allowed at (x=1)"),
        ("stray", "Stray cannot finish from (x=0)"),
    ],
)
def test_a_hazard_is_an_error_only_if_it_cannot_be_avoided(child, problem):
    outcomes = {"stray": {0: [(1, 1, 0)]}, "quit": {0: [(1, END, 0)]}}
    stray = Subtask("Stray", [child])
    avoidable = listed(outcomes, states=2, root=Subtask("Root", [stray, "quit"]))
    unavoidable = dataclasses.replace(avoidable, root=Subtask("Root", [stray]))
    assert report(avoidable) == [f"warning: {problem}"]
    assert report(unavoidable) == [
        f"error: no policy is safe from the start state (x=0): {problem}"
    ]


def test_a_task_without_an_end_needs_a_discount():
    endless = {"stay": {0: [(1, 0, 1)]}}
    assert report(listed(endless, discount=0.9)) == []
    [error] = report(listed(endless))
    assert error.startswith("error") and "cannot end from (x=0), and there is no discount" in error


def test_faults_in_the_definition_become_findings():
    assert report(listed({"go": {0: [(0.5, END, 0)]}})) == [
        "error: step at (x=0) with go: the probabilities sum to 0.5, not 1"
    ]


def sampled(step, **fields):
    simulator = Sampler(lambda rng: (0,), step)
    return listed({"go": {}}, states=2, step=None, start=None, simulator=simulator, **fields)


def test_a_simulator_is_tried_out():
    counter = itertools.count()
    sound = sampled(lambda s, action, rng: ((rng.integers(2),), rng.random()))
    unseeded = sampled(lambda s, action, rng: (END, next(counter)))
    broken = sampled(lambda s, action, rng: (s, math.nan))
    assert report(sound, check=all_findings) == []
    assert "different transitions for the same seed" in report(unseeded, check=all_findings)[0]
    assert "the reward is nan" in report(broken, check=all_findings)[0]


def test_a_simulator_is_checked_before_a_run():
    root = Subtask("Root", [Child("go", when=lambda s: s.x == 0)])
    domain = sampled(lambda s, action, rng: ((1,), 0), actions={"go": []}, root=root)
    undeclared, dead_end = report(domain)
    assert undeclared.endswith("without declaring it: go leads from (x=0) to (x=1)")
    assert dead_end == "warning: Root has no child allowed at (x=1), if that can be reached"
