"""Populations, firms and reuse, as a user sets them up."""

import shutil

import numpy as np
import pytest

from ehq_market import END, Cohort, Domain, EhqError, Subtask, resume, run
from ehq_market.cli.app import main
from ehq_market.reproduce import Bench
from ehq_market.reproduce.market_cases import cases
from ehq_market.reproduce.markets import reproduce
from tests.builtin_domains import builtin
from tests.markets import economy_for, steps_to_reach, trade

MIXED = """
domain = "ho-fuel"
endowment = 500
auction = "second"

[[population.ReachGoal]]
count = 2
bidding = "learned"

[[population.ReachGoal]]
kind = "ehq"
c-alpha = 5
sees = ["row", "col"]
enters = 2_000
"""


@pytest.mark.slow
def test_a_file_and_python_give_the_same_population_and_the_run_repeats(tmp_path):
    (tmp_path / "mixed.toml").write_text(MIXED)
    common = {"runtime": "local", "steps": 20_000}
    first = run(config=tmp_path / "mixed.toml", out=tmp_path / "a", **common)
    described = [(each.kind, each.bidding, each.sees) for each in first.manifest.agents[3:6]]
    assert described == [*[("planner", "learned", None)] * 2, ("ehq", "truthful", ["row", "col"])]
    learner = Cohort(kind="ehq", c_alpha=5, sees=["col", "row"], enters=2000)
    population = {"ReachGoal": [{"count": 2, "bidding": "learned"}, learner]}
    settings = {"endowment": 500, "auction": "second", "population": population}
    second = run("ho-fuel", out=tmp_path / "b", **settings, **common)
    third = run(config=tmp_path / "a" / "settings.toml", out=tmp_path / "c")
    assert first.ledger_digest == second.ledger_digest == third.ledger_digest


@pytest.mark.slow
def test_an_entrants_tables_are_found_after_resuming(tmp_path):
    settings = {"endowment": 50, "population": {"ReachGoal": [{}, {"margin": -2}]}}
    whole = run("ho1", runtime="local", steps=30_000, out=tmp_path / "a", **settings)
    assert (
        run("ho1", runtime="local", steps=20_000, out=tmp_path / "b", **settings)
        .manifest.agents[4]
        .fate
    )
    resumed = resume(tmp_path / "b", steps=30_000)
    assert resumed.manifest.accounts == whole.manifest.accounts
    heir = next(each for each in resumed.manifest.agents[5:] if each.left is None)
    assert np.nanmax(resumed.tables(heir.name).q_v) > 0
    np.testing.assert_equal(resumed.tables(heir.name).q_v, resumed.tables("ReachGoal/0").q_v)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"population": {"Walk": {}}}, "no subtask is named 'Walk'"),
        ({"population": {"Get": {"colour": 1}}}, "no setting 'population.Get.0.colour'.*margin"),
        ({"population": {"Get": []}}, "some agent must be there from the start"),
        ({"population": {"Get": {"enters": 5}}}, "some agent must be there from the start"),
        ({"population": {"Get": {"kind": "ehq"}}}, "each subtask needs one from the start"),
        ({"population": {"Get": {"c_alpha": 1}}}, "c_alpha has no effect on a planner"),
        ({"population": {"Get": {"kind": "planner"}}, "algorithm": "ehq"}, "algorithm planner"),
        ({"population": {"Get": {"count": 2, "firm": "A"}}}, "a firm has one a subtask"),
        ({"population": {"Get": {"count": 10**9}}}, "the limit is 10,000"),
        ({"population": {"Get": {}}, "agents": "Get=3"}, "both say who works on Get"),
        ({"population": {"Navigate": {"sees": "fuel"}}}, "names the variable 'fuel'"),
        ({"population": {"Navigate": {"sees": "passenger"}}}, "cannot see passenger"),
        ({"population": {"Navigate": {"sees": "row"}}}, "Navigate/0: .*--allow-unsafe"),
        ({"population": {"Navigate": {"sees": "row"}}, "endowment": 9}, "a rival sees enough"),
        ({"population": {"Get": [{}, {"enters": 10**9}]}}, "before it enters"),
        ({"endowment": 1e15}, "endowment should be less than"),
        ({"competing_views": "Navigate", "agents": 1}, "needs at least 2 agents"),
        ({"rent": 1}, "rent needs an endowment"),
        ({"endowment": 1, "discover": True}, "the domain's own hierarchy"),
        ({"firms": True, "algorithm": "q"}, "no effect on q"),
        ({"reuse": "nowhere"}, "is not a run"),
    ],
)
def test_a_population_that_makes_no_sense_is_refused(tmp_path, settings, cause):
    with pytest.raises(EhqError, match=cause):
        run(builtin("taxi"), runtime="local", out=tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_a_blind_agent_labels_the_run_only_while_it_is_in_the_market(tmp_path):
    settings = {"population": {"Navigate": [{}, {"sees": ["row", "col"]}]}, "endowment": 500}
    settings |= {"runtime": "local", "steps": 1000}
    assert (
        run(builtin("taxi-fuel"), out=tmp_path, **settings)
        .manifest.unsafe[0]
        .startswith("Navigate/1: ")
    )
    later = resume(tmp_path, builtin("taxi-fuel"), steps=200_000)
    assert (later.manifest.unsafe, later.value) == ([], pytest.approx(later.optimum))


@pytest.mark.slow
def test_firms_hear_only_of_their_own_and_reach_the_optimum_sooner():
    domain = builtin("taxi-fuel")
    population = {name: [{"firm": "Acme"}, {}] for name in ("Navigate", "Refuel")}
    economy = economy_for(domain, population=population, worlds=64)
    deliver, listeners = economy.market.exchange, set()

    def eavesdrop(notices):
        listeners.update(seat for seat, notice in notices.items() if len(notice.shared_experience))
        return deliver(notices)

    economy.market.exchange = eavesdrop
    trade(economy, 100_000)
    assert {economy.market.seats.member(seat).name for seat in listeners} == {
        "Navigate/0",
        "Refuel/0",
    }
    alone, together = (
        sum(steps_to_reach(domain, 85.432, 5000, firms=firms, seed=seed) for seed in range(3))
        for firms in (False, True)
    )
    assert together < 0.8 * alone < np.inf


def test_learners_of_a_firm_learn_an_action_that_only_their_partner_has_taken():
    there, back = (Subtask(name, ["on"], until=lambda s: s.cell == 2) for name in ("There", "Back"))
    domain = Domain(
        variables={"cell": 3},
        actions=["on"],
        step=lambda s, action: [(1.0, (s.cell + 1,) if s.cell < 2 else END, -1.0 - s.cell)],
        start=lambda s: s.cell == 0,
        root=Subtask("Root", [there, back], until=lambda s: s.cell == 2),
    )
    settings = {"agents": 1, "firms": True, "c_alpha": 1e18, "lockstep": True}
    _, *tables = trade(economy_for(domain, "ehq", **settings), 2).economy.tables()
    # The last step ends a contract, whose subsidy only the one that took it knows.
    assert sorted(each.q_v[:2, 0].tolist() for each in tables) == [[-1, -2], [-1, 0]]


def corridor(goal, cost=1.0):
    def step(s, action):
        if action == "ring":
            return [(1.0, END, 20.0) if s.cell == goal else (1.0, s, -1.0)]
        return [(1.0, (min(max(s.cell + (1 if action == "right" else -1), 0), 29),), -cost)]

    walk = Subtask("Walk", ["left", "right"], until=lambda s: s.cell == goal)
    return Domain(
        variables={"cell": 30},
        actions=["left", "right", "ring"],
        step=step,
        start=lambda s: 1,
        root=Subtask("Root", [walk, "ring"]),
    )


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["planner", "ehq"])
def test_reused_agents_start_from_what_they_learned(tmp_path, algorithm):
    settings = {"algorithm": algorithm, "runtime": "local", "agents": 1}
    old = run(corridor(29), out=tmp_path / "old", steps=100_000, **settings)
    new = run(corridor(29), out=tmp_path / "new", steps=1, reuse=old.folder, **settings)
    assert new.value == pytest.approx(new.optimum)
    assert new.manifest.agents[1].origin == f"{old.folder}:Walk/0"
    shutil.rmtree(old.folder)
    assert resume(new.folder, corridor(29), steps=10).steps == 10


def sees_chance(domain, reuse):
    market = trade(economy_for(domain, reuse=reuse), 5000).economy.market
    return any(seat.has_seen_chance for seat in market.seats.seats)


@pytest.mark.slow
@pytest.mark.parametrize("changes", [{"goal": 3}, {"goal": 29, "cost": 0.1}])
def test_reused_planners_are_exact_in_a_world_that_has_changed(tmp_path, changes):
    old = run(corridor(29), runtime="local", out=tmp_path / "old")
    new = run(corridor(**changes), runtime="local", reuse=old.folder, out=tmp_path / "new")
    assert new.value == pytest.approx(new.optimum)
    assert not sees_chance(corridor(**changes), old.folder)


@pytest.mark.slow
def test_a_planner_from_a_world_of_chance_takes_none_into_a_certain_one(tmp_path):
    old = run(builtin("taxi", slip=0.2), runtime="local", steps=30_000, out=tmp_path / "old")
    new = run(builtin("taxi"), runtime="local", reuse=old.folder, out=tmp_path / "new")
    assert new.value == pytest.approx(88.555)
    assert not sees_chance(builtin("taxi"), old.folder)
    assert sees_chance(builtin("taxi", slip=0.2), old.folder)


def test_subsidies_count_once_for_a_learner_reused_without_its_subsidy_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {"algorithm": "ehq", "runtime": "local", "agents": 1, "steps": 50_000}
    old = run("ho1", subsidy_table=True, out="old", **settings).tables("LeaveLeftRoom/0")
    new = run("ho1", reuse="old", out="new", **settings)
    assert np.nanmax(old.q_s) > 5
    paid = new.exits("LeaveLeftRoom")["latest"][0]
    assert float(new.episode().events[0].amount) == pytest.approx(float(paid) - 5, abs=0.5)
    assert new.manifest.settings["reuse"] == str(tmp_path / "old")


def test_a_run_with_no_agent_that_fits_is_not_reused(tmp_path, capsys):
    run(corridor(29), runtime="local", steps=100, out=tmp_path / "old")
    assert main(["run", "ho1", "--reuse", str(tmp_path / "old"), "--runtime", "local"]) == 2
    assert "has no agent to reuse" in capsys.readouterr().err


@pytest.mark.slow
def test_the_experiments_on_markets_report_medians_tallies_and_ratios(tmp_path):
    assert all(
        (case.topic, case.baseline) in {each[:2] for each in cases()}
        for case in cases()
        if case.baseline
    )
    rows = reproduce(Bench(tmp_path, "local"), ["overbidder", "ehq on hanoi"], seeds=1).values
    found = {row[1:3]: row[3] for row in rows}
    assert found["a planner, 5 over", "goes bankrupt"] == "1/1"
    assert float(found["an ehq novice, 200 over", "lowest value after entry"]) < 0
    assert found["an ehq novice, 200 over", "ends at the optimum"] == "1/1"
    steps = [float(found[case, "steps to the optimum"]) for case in ("all states", "neither")]
    assert float(found["all states", "ratio to neither"]) == pytest.approx(
        steps[0] / steps[1], 0.01
    )
    assert "ehq on hanoi" in (tmp_path / "markets.svg").read_text()
