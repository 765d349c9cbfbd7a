"""Solving, checking and measuring where the transitions are not listed."""

import dataclasses
import json
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from domains import activity
from domains.check import Learner, Severity, all_findings, quick_findings
from domains.check import run as checks
from domains.domain import Domain, Grid
from domains.errors import TooLarge
from domains.exact import unfold
from domains.exact.budget import Effort
from domains.exact.optima import flat_optimum, hierarchical_optimum, recursive_optimum
from domains.exact.value import appraise
from domains.strategy import Controllers, strategy_from
from domains.subtask import Child, Subtask
from domains.table import END
from ehq_market import resume, run
from ehq_market.cli.app import main
from ehq_market.ledger.audit import audit
from ehq_market.running import evaluator
from scripts.benchmarks.random_domains import random_domain
from tests.builtin_domains import builtin
from tests.domains.small import picking, unlisted
from tests.domains.test_check import corridor, flip_y

BITS = {f"bit{place}": 2 for place in range(50)}


def padded(domain):
    """The same task with 2^50 times the states, none of which can be reached."""
    width, pad = len(domain.space.sizes), (1,) * len(BITS)

    def step(s, action):
        outcomes = domain.step(domain.space.make(s[:width]), action)
        return [(p, to if to is END else (*to, *s[width:]), reward) for p, to, reward in outcomes]

    starts = {(*domain.space.state(s), *pad): p for s, p in zip(*domain.starts, strict=True)}
    return dataclasses.replace(domain, variables=domain.variables | BITS, step=step, start=starts)


def solved(optimum, domain, table):
    return optimum(domain.hierarchy, table).value


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=16)
@given(st.integers(0, 10_000), st.booleans(), st.booleans(), st.sampled_from([0, 12, 10**6]))
def test_optima_and_values_are_those_of_the_listed_table(seed, stochastic, discounted, scope):
    domain = random_domain(seed, stochastic=stochastic, discounted=discounted)
    tables, strategy = (unlisted(domain).table(), domain.table), picking(domain.hierarchy, 0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(unfold, "MAX_SCOPE", scope)
        for optimum in (flat_optimum, hierarchical_optimum, recursive_optimum):
            found, expected = (solved(optimum, domain, table) for table in tables)
            assert found == approx(expected)
    found, expected = (appraise(domain.hierarchy, table, strategy) for table in tables)
    assert found == approx(expected)


@pytest.mark.slow
def test_deliveries_of_118800_states_has_its_reference_values():
    domain = builtin("deliveries", size=20, battery=10, parcels=3)
    assert solved(hierarchical_optimum, domain, domain.table) == -114
    assert solved(recursive_optimum, domain, domain.table) == -119


def test_a_stacked_tower_is_solved_over_the_few_discs_that_each_level_uses():
    domain = builtin("hanoi", discs=11, stacked=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(unfold, "MAX_SCOPE", 6 * 3**7)
        assert solved(hierarchical_optimum, domain, domain.table) == -(2**11)
    assert domain.table.calls < 1000


def test_no_step_is_needed_of_states_that_cannot_be_reached():
    def walk(s, ahead, _):
        return [(1, ahead, -1 / (1 - s.y))]

    domain = padded(corridor(walk, sees=("x", "y"), start=[(0, 0, 0)]))
    assert solved(hierarchical_optimum, domain, domain.table) == -2
    assert quick_findings(domain, Learner.CONTEXTUAL) == []


@pytest.mark.parametrize(
    ("effort", "cause"),
    [(Effort(1000, 10**6), "over 1,000 transitions"), (Effort(10**6, 100), "over 100 calls")],
)
def test_solving_stops_at_either_limit_of_work(effort, cause):
    domain = builtin("deliveries", size=100, battery=15, parcels=8)
    with pytest.raises(TooLarge, match=cause):
        hierarchical_optimum(domain.hierarchy, unlisted(domain).table(), effort=effort)


def dearer_with_y(s, ahead, _):
    return [(1, ahead, -1 - s.y)]


@pytest.mark.parametrize(
    "domain",
    [
        corridor(dearer_with_y),
        corridor(flip_y),
        corridor(flip_y, lambda s: s.y),
        corridor(flip_y, until=lambda s: s.x >= 1 + s.y),
        corridor(lambda s, ahead, _: [(1, s, -1)]),
    ],
)
def test_the_checker_finds_among_reachable_states_what_it_finds_in_a_listed_table(domain):
    def rules(task):
        found = all_findings(task, Learner.CONTEXT_FREE)
        return [(each.severity, each.rule) for each in found if each.rule != "smallest_views"]

    assert rules(padded(domain)) == rules(domain)


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        (lambda s: s.x == 0, [(Severity.ERROR, "unpredictable_actions")]),
        (
            [(0, 0, 0)],
            [(Severity.WARNING, "possibly_unpredictable"), (Severity.NOTE, "sampled_views")],
        ),
    ],
)
def test_a_sample_proves_a_fault_only_between_states_that_it_met(start, expected, monkeypatch):
    monkeypatch.setattr(checks, "BEFORE_A_RUN", Effort(1, 1))
    findings = quick_findings(padded(corridor(dearer_with_y, start=start)), Learner.CONTEXTUAL)
    assert [(each.severity, each.rule) for each in findings] == expected
    assert "Walk does not see y" in findings[0].message


def counter(chance):
    """Each toss doubles x and may add 1, so all 2^40 states can be reached."""

    def step(s, action):
        if action == "stop" or s.x >= 2**39:
            return [(1, END, 5)]
        return [(1 - chance, (2 * s.x,), -1), (chance, (2 * s.x + 1,), -1)]

    root = Subtask("Root", [Child("toss"), "stop"])
    domain = Domain(
        variables={"x": 2**40}, actions=["toss", "stop"], step=step, start=[(1,)], root=root
    )
    never = Controllers(0, 0, np.zeros(0, np.int16))
    return domain, strategy_from(domain.hierarchy.projections(), [never], {0: np.zeros(0, int)})


@pytest.mark.parametrize(("chance", "is_exact"), [(0, True), (0.5, False)])
def test_a_policy_is_valued_exactly_unless_it_reaches_too_much(chance, is_exact, monkeypatch):
    monkeypatch.setattr("domains.exact.value.USUAL", Effort(999, 99))
    domain, strategy = counter(chance)
    judge = evaluator.Evaluator(domain, 0)
    judge.optima.hierarchical = None
    measure = judge.measure(domain.hierarchy, strategy, final=False, steps=1000)
    assert (measure.value, measure.complete, measure.rollouts == 0) == (5 - 39, True, is_exact)
    assert (judge.is_due(1100), judge.is_due(4000)) == (is_exact, True)


@pytest.mark.slow
def test_a_run_of_billions_of_states_opens_in_the_ledger_tools_and_the_report(tmp_path):
    def step(s, action):
        return [(1, END, 9) if s.col == 2 else (1, s._replace(col=s.col + 1), -1)]

    walk = Subtask("Walk", ["on"], until=lambda s: s.col == 2, sees=["col"])
    domain = Domain(
        variables={"serial": 2**31, "row": 2, "col": 3},
        actions={"on": ["col"]},
        step=step,
        start=[(2**31 - 1, 1, 0)],
        root=Subtask("Root", [walk, Child("on", when=lambda s: s.col == 2)], sees=["col"]),
        grid=Grid(),
    )
    first = run(domain, runtime="local", worlds=2, steps=30, out=tmp_path)
    result = resume(first.folder, domain, steps=60)
    assert (result.value, result.optimum, audit(result.ledger)) == (7, 7, [])
    met = result.sql("SELECT serial, col FROM states")
    assert (set(met["serial"]), met["col"].tolist()) == ({2**31 - 1}, [0, 1, 2])
    assert result.exits()["exit"].tolist() == ["serial=2147483647, row=1, col=2"]
    assert result.policy().act((0, 0, 2)) == "on"
    assert "Subsidies for Walk" in result.report().read_text()


def test_a_quick_check_shows_no_progress_however_long_the_run_has_gone_on(monkeypatch):
    domain, strategy = counter(0)
    judge, heard = evaluator.Evaluator(domain, 0), []
    judge.optima.hierarchical = None
    monkeypatch.setattr(activity, "INTERVAL", 0)
    with activity.listening(heard.append):
        monkeypatch.setattr(activity, "INTERVAL", 1000)
        judge.measure(domain.hierarchy, strategy, final=False)
    assert heard == []


def test_a_long_solve_shows_its_progress(monkeypatch, capsys):
    monkeypatch.setattr(activity, "INTERVAL", 0)
    assert main(["solve", "ho1"]) == 0
    assert re.search(r"Following what can happen: [1-9]\d* transitions", capsys.readouterr().err)
    assert main(["solve", "ho1", "--json"]) == 0
    out, err = capsys.readouterr()
    assert (json.loads(out)["hierarchical"], err) == (3, "")
