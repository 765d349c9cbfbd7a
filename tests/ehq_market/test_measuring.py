import dataclasses
import json

import numpy as np
import pytest
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.wrappers import TimeLimit
from pytest import approx

from ehq_market import END, Domain, Sampler, from_gymnasium, run
from ehq_market.cli.app import main
from ehq_market.running.evaluator import Evaluator
from ehq_market.running.optima import Optima
from tests.domains.small import listed, picking


def corridor(**fields):
    """Quit for 1, or walk ten cells to a prize of 100."""
    go = {x: [(1, x + 1, -1)] for x in range(9)} | {9: [(1, END, 100)]}
    return listed({"quit": {x: [(1, END, 1)] for x in range(10)}, "go": go}, **fields)


def measured(domain, slots):
    return Evaluator(domain, 0).measure(domain.hierarchy, picking(domain.hierarchy, slots), True)


class Counted:
    """A walk over five cells that slips, and counts how often it is called."""

    def __init__(self):
        self.calls = 0
        simulator = Sampler(self.start, self.step)
        self.domain = Domain(variables={"x": 5}, actions=["stay", "go"], simulator=simulator)

    def start(self, rng):
        self.calls += 1
        return (0,)

    def step(self, s, action, rng):
        self.calls += 1
        x = s.x + (action == "go" and rng.random() < 0.8)
        return END if x == 5 else (x,), -1


@pytest.mark.parametrize(("limit", "optimum"), [(5, 1), (9, 1), (10, 91), (None, 91)])
def test_the_optimum_counts_no_reward_that_no_episode_can_reach(limit, optimum):
    assert Optima(corridor(step_limit=limit)).hierarchical == optimum


def test_both_figures_are_shown_where_a_step_limit_changes_what_is_earned(tmp_path):
    coin = {"toss": {0: [(0.5, END, 8), (0.5, 0, 0)]}}
    assert measured(listed(coin, step_limit=2), 0)[::4] == (approx(8), 6)
    assert measured(listed(coin, step_limit=200), 0).value_within_limit is None
    toss = Sampler(lambda rng: (0,), lambda s, _, rng: (END, 8) if rng.random() < 0.5 else (s, 0))
    sampled = listed(coin, step_limit=2, step=None, start=None, simulator=toss)
    summary = run(sampled, runtime="local", steps=10, out=tmp_path).summary()
    assert (summary["value"], summary["value_within_limit"]) == (8, approx(6, abs=0.2))


def test_a_gymnasium_task_is_valued_within_its_time_limit(capsys):
    assert main(["solve", "gym:FrozenLake-v1", "--json"]) == 0
    assert list(json.loads(capsys.readouterr().out).values()) == [approx(0.7442, abs=5e-5)] * 3
    domain = from_gymnasium(lambda: TimeLimit(TimeLimit(FrozenLakeEnv(), 100), 500))
    safest = measured(domain, [0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0])  # 14/17 unlimited
    assert (safest.value, safest.solved) == (approx(0.7402, abs=5e-5), True)


@pytest.mark.parametrize("idling", [0, -1])
def test_a_policy_that_never_finishes_never_reads_as_better_than_the_optimum(idling):
    domain = listed({"idle": {0: [(1, 0, idling)]}, "pay": {0: [(1, END, -5000)]}})
    measure = measured(domain, 0)
    assert (measure.value < -5000, measure.complete, measure.solved) == (True, False, False)


def test_a_constant_added_to_discounted_rewards_leaves_the_tolerance_alone():
    def gap(bonus):
        toss = {0: [(0.5, 0, bonus + 4), (0.5, 0, bonus)]}
        optima = Optima(listed({"toss": toss, "rest": {0: [(1, 0, bonus)]}}, discount=0.9))
        return optima.hierarchical - optima.threshold(optima.hierarchical, 0.01)

    assert gap(0) == approx(0.01 * (20 - 10)) == gap(200)


def test_a_large_loss_that_is_easy_to_avoid_hides_no_small_difference():
    roads = {
        name: {0: [(1, END, reward)]} for name, reward in zip("abc", (-1, -1.1, -1e9), strict=True)
    }
    assert [measured(listed(roads), slot).solved for slot in range(3)] == [True, False, False]


@pytest.mark.slow
def test_the_tolerance_is_printed_and_can_be_set(tmp_path, capsys):
    def printed(name, *flags):
        flags = ["--runtime", "local", "--steps", "3k", "--out", str(tmp_path / name), *flags]
        assert main(["run", "taxi", "--option", "slip=0.2", *flags]) == 0
        return capsys.readouterr().out, json.loads((tmp_path / name / "run.json").read_text())

    for name, flags, share in [("a", [], 0.01), ("b", ["--tolerance", "40%"], 0.4)]:
        text, record = printed(name, *flags)
        assert f"tolerance of {share:.0%}" in text
        assert record["threshold"] == approx(record["optimum"] - share * abs(record["optimum"]))
        for check in record["checks"]:
            assert check["solved"] == (check["complete"] and check["value"] >= record["threshold"])


@pytest.mark.slow
def test_roll_outs_that_all_agree_still_have_an_interval():
    safe_so_far = Sampler(lambda rng: (0,), lambda s, _, rng: (END, -(rng.random() < 1e-9)))
    measure = measured(Domain(variables={"x": 1}, actions=["go"], simulator=safe_so_far), 0)
    assert (measure.value, measure.margin) == (0, approx(3 / measure.rollouts, rel=0.01))


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["planner", "q"])
def test_measuring_calls_a_simulator_no_more_than_learning_does(tmp_path, algorithm):
    walk = Counted()
    result = run(walk.domain, algorithm=algorithm, runtime="local", steps=1000, out=tmp_path)
    curve = result.curve()
    assert len(curve["steps"]) > 3
    assert (np.cumsum(curve["rollout_calls"]) <= curve["steps"])[:-1].all()
    assert curve["rollout_calls"].sum() + 1000 < walk.calls <= 50_000
    assert result.value == approx(-5 / 0.8, abs=2 * result.summary()["value_margin"])


def test_measuring_can_be_rarer_and_more_precise_and_changes_no_ledger(tmp_path):
    def learned(name, **settings):
        return run(Counted().domain, runtime="local", steps=1000, out=tmp_path / name, **settings)

    usual, chosen = learned("a"), learned("b", measure_every=400, measure_episodes=30)
    assert (chosen.curve()["steps"] // 400).tolist()[-3:] == [1, 2, 2]
    assert set(chosen.curve()["rollouts"]) == {30}
    assert chosen.ledger_digest == usual.ledger_digest


def test_every_copy_that_is_opened_for_roll_outs_is_closed():
    sampler, closed = Counted().domain.simulator, []

    class Watched:
        def open(self, space, actions):
            episode = sampler.open(space, actions)
            episode.close = lambda: closed.append(episode)
            return episode

    measured(dataclasses.replace(Counted().domain, simulator=Watched()), 1)
    assert len(closed) == 1
