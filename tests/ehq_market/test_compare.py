import csv
import json
import math
import re
from collections import defaultdict
from xml.etree import ElementTree

import numpy as np
import pytest

from actors.cluster import disconnect
from domains.domain import Domain
from domains.errors import EhqError
from domains.table import END
from ehq_market import run
from ehq_market.cli.app import main
from ehq_market.compare import compare
from ehq_market.compare.curves import curves
from ehq_market.compare.entrants import entrants_of
from ehq_market.compare.statistics import median_of
from ehq_market.compare.trial import Point, Trial
from ehq_market.report import style
from tests.builtin_domains import builtin


def bandit():
    return Domain(
        name="<b>=bandit",
        variables={"only": 1},
        actions=["bad", "good"],
        step=lambda s, action: [(1.0, END, -1.0 if action == "good" else -4.0)],
        start=lambda s: 1,
    )


def timeless(comparison):
    return {
        label: [t.model_dump(exclude={"learn_seconds", "seconds_to_optimum"}) for t in trials]
        for label, trials in comparison.trials.items()
    }


def test_settings_vary_only_for_the_algorithms_that_read_them():
    axes = [("agents", [1, 8]), ("c_epsilon", [5])]
    entrants = entrants_of(["planner", "q c_epsilon=1,2", "maxq", "rmax"], axes, {})
    assert [each.label for each in entrants] == [
        *("planner agents=1", "planner agents=8", "q c_epsilon=1", "q c_epsilon=2"),
        *("maxq c_epsilon=5", "rmax"),
    ]
    assert entrants[1].settings.agents == ["8"]


@pytest.mark.slow
def test_a_trial_is_the_run_with_the_same_settings(tmp_path):
    algorithms, domain = ["planner", "ehq", "hocq"], builtin("ho-fuel")
    same = {"steps": 4000, "runtime": "local"}
    found = compare(domain, algorithms, seeds=2, out=tmp_path / "c", draw=False, **same)
    for name in algorithms:
        own = run(domain, algorithm=name, seed=1, out=tmp_path / name, **same)
        trial = found.trials[name][1]
        assert (trial.value, trial.steps_to_optimum) == (own.value, own.steps_to_optimum)
        over = own.ledger.rows("SELECT reward FROM episodes WHERE ending != 'open'")
        assert trial.regret == pytest.approx(sum(3 - reward for (reward,) in over))
        curve = own.curve()
        is_short = (curve["value"] < -50) | ~curve["complete"]  # of the recursive optimum
        assert trial.steps_to_recursive == curve["steps"][np.flatnonzero(is_short)[-1] + 1]


def test_regret_and_entries_are_those_worked_by_hand(tmp_path):
    found = compare(
        bandit(), ["q c_epsilon=1e-9"], seeds=1, steps=50, runtime="local", out=tmp_path
    )
    [[trial]] = found.trials.values()
    with (tmp_path / "results.csv").open() as file:
        [row] = csv.DictReader(file)
    assert (trial.regret, trial.entries, trial.steps_to_optimum) == (3, 2, 2)  # one bad try
    assert (row["entrant"], row["regret"]) == ("q c_epsilon=1e-9", "3.0")
    assert "&lt;b&gt;=bandit" in (tmp_path / "curves.svg").read_text()
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "curves.pdf").read_bytes().startswith(b"%PDF")


def test_curves_that_coincide_or_barely_differ_can_be_told_apart():
    def trial(last):
        checks = [3**power for power in range(12)]  # fewer than there is room for symbols
        curve = [Point(steps, -9000.0 if steps < 4 else last, None) for steps in checks]
        return Trial.model_construct(curve=curve, regret=None)

    trials = {"a": [trial(0.5)], "b": [trial(0.5)], "c": [trial(0.498)]}
    svg = ElementTree.fromstring(style.to_svg(curves("task", 0.5, trials, discount=0.9)))
    words = {"Return with exploration off", "optimum, 0.5", "Rewards are discounted by 0.9 a step"}
    assert words <= set(svg.itertext())
    keys = [g[0] for g in svg.iter() if "role-legend-symbol" in g.get("class", "")]
    assert [each.get("stroke-dasharray") for each in keys] == [None] * 3
    assert {"1,0", "6,3", "2,2"} <= {each.get("stroke-dasharray") for each in svg.iter()}
    *_, gaps = (g for g in svg.iter() if "mark-symbol role-mark" in g.get("class", ""))
    places = defaultdict(set)
    for symbol in gaps:
        x, y = map(float, re.findall(r"[\d.]+", symbol.get("transform")))
        if x > style.NARROW / 2:
            places[symbol.get("fill")].add((x, y))
    a, b, c = (places[colour] for colour in style.PALETTE[:3])
    assert len({y for _, y in a | b}) == 1 and not a & b
    assert min(a)[1] - min(c)[1] > 5  # pixels


@pytest.mark.parametrize("algorithm", ["q", "planner worlds=4", "ehq worlds=4"])
def test_regret_under_a_discount_compares_discounted_returns(tmp_path, algorithm):
    """The first move wins 1 or nothing, and 8 comes two steps later either way."""

    def step(s, action):
        return [(1.0, END, 8.0) if s.x == 2 else (1.0, (s.x + 1,), s.x == 0 and action == "good")]

    domain = Domain(
        variables={"x": 3}, actions=["bad", "good"], step=step, start=[(0,)], discount=0.5
    )
    same = {"steps": 200, "runtime": "local"}
    found = compare(domain, algorithm, seeds=1, out=tmp_path / "c", draw=False, **same)
    [entrant] = entrants_of([algorithm], [], {})
    own = run(domain, out=tmp_path / "r", **entrant.settings.model_dump(exclude_unset=True), **same)
    [(missed,)] = own.ledger.rows("SELECT count(*) FROM episodes WHERE reward = 8")
    assert (found.optimum, found.discount) == (1 + 8 / 4, 0.5) and missed > 0
    assert found.trials[algorithm][0].regret == pytest.approx(missed)


def test_an_agent_that_sees_too_little_is_refused_as_in_a_run(tmp_path):
    blind = {"Navigate": [{"sees": ["row"]}]}
    with pytest.raises(EhqError, match=r"^Navigate/0: "):
        compare("taxi", "planner", vary={"population": [blind]}, out=tmp_path, runtime="local")


def test_a_broken_link_in_place_of_runs_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").symlink_to("gone")
    with pytest.raises(EhqError, match="cannot create a folder under runs"):
        compare(bandit(), "q", seeds=1, runtime="local")


def test_a_regret_that_would_leave_out_discovery_is_not_given(tmp_path):
    algorithms = ["hexq", "q discover=true", "q"]
    found = compare(bandit(), algorithms, seeds=1, steps=500, runtime="local", out=tmp_path)
    assert [trial.regret is None for [trial] in found.trials.values()] == [True, True, False]
    assert "Regret while learning" in (tmp_path / "curves.svg").read_text()


def test_an_interrupted_comparison_runs_only_what_it_lacks(tmp_path):
    def interrupt(folder, done, total):
        if done == 3:
            raise KeyboardInterrupt

    same = {
        "algorithms": ["q", "maxq"],
        "seeds": 3,
        "steps": 500,
        "runtime": "local",
        "draw": False,
    }
    with pytest.raises(KeyboardInterrupt):
        compare("ho1", **same, out=tmp_path / "parts", on_progress=interrupt)
    with (tmp_path / "parts/trials.jsonl").open("a") as file:
        file.write('\n{"key": "torn')
    heard = []
    parts = compare(
        "ho1", **same, out=tmp_path / "parts", on_progress=lambda *n: heard.append(n[1])
    )
    assert heard == [3, 4, 5, 6]
    assert timeless(parts) == timeless(compare("ho1", **same, out=tmp_path / "whole"))
    assert compare("two-room", **same, out=tmp_path / "parts").trials["q"][0].value == -6


def test_ray_tasks_give_the_same_trials_as_this_process(tmp_path):
    same = {"algorithms": ["q", "rmax"], "seeds": 2, "steps": 100, "draw": False}
    local = compare(bandit(), **same, runtime="local", out=tmp_path / "local")
    try:
        assert timeless(compare(bandit(), **same, out=tmp_path / "ray")) == timeless(local)
    finally:
        disconnect()


def test_seeds_that_fail_count_against_the_median():
    assert median_of([1, 2, 3, None, None]).median == 3
    assert median_of([1, None, None]) == (math.inf, 1, math.inf)
    middle, low, high = median_of(range(101))
    assert (middle, low, high) == pytest.approx((50, 40, 60), abs=2)


@pytest.mark.slow
def test_the_command_prints_a_table_or_one_object(tmp_path, capsys):
    command = ["compare", "ho1", "--algorithm", "maxq", "--algorithm", "q", "--seeds", "2"]
    command += ["--steps", "2e3", "--runtime", "local", "--out", str(tmp_path)]
    assert main(command) == 0
    assert [line.split()[:2] for line in capsys.readouterr().out.splitlines()[4:6]] == [
        ["maxq", "0/2"],
        ["q", "2/2"],
    ]
    assert main([*command, "--json"]) == 0
    maxq, q = json.loads(capsys.readouterr().out)["entrants"]
    assert (maxq["value"]["median"], q["value"]["median"]) == (-6, 3)
    assert maxq["steps_to_optimum"]["median"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"algorithms": ["sarsa"]}, "algorithm"),
        ({"algorithms": ["q tries=3"]}, "tries has no effect on q"),
        ({"algorithms": ["q seed=3"]}, "same for a whole comparison"),
        ({"algorithms": ["q c_alpha"]}, "KEY=VALUE"),
        ({"algorithms": ["q"], "vary": {"agents": [1, 2]}}, "no effect on any"),
        ({"algorithms": ["q"], "vary": {"c_alpha": range(1, 5000)}}, "combinations"),
        ({"seeds": 0}, "seeds must be"),
    ],
)
def test_bad_requests_are_refused_before_anything_is_written(tmp_path, arguments, message):
    with pytest.raises(EhqError, match=message):
        compare("ho1", **arguments, runtime="local", out=tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_a_folder_that_holds_something_else_is_left_alone(tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(EhqError, match="not empty"):
        compare("ho1", runtime="local", out=tmp_path)
