"""Several effectors in one market."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from domains.effectors.joint import joint_task
from domains.effectors.value import joint_chain
from domains.exact.value import value_of
from domains.rollouts import rollout_value
from economy.agents import planner
from economy.protocol.accounting import COMPENSATION, HIRE, REWARD, TICK, UNIT, Entries
from ehq_market import END, EhqError, Watcher, load, resume, run, solve
from ehq_market.compare.regret import Regret
from ehq_market.ledger.audit import audit
from ehq_market.ledger.reader import Ledger
from ehq_market.ledger.writer import LedgerWriter
from ehq_market.reproduce.market_measures import fixed_roles
from examples import effectors as crates
from tests.builtin_domains import builtin
from tests.markets import economy_for, trade

LOCAL = {"runtime": "local", "worlds": 4}
WAREHOUSE = crates.warehouse


def with_effectors(domain, **changes):
    return replace(domain, effectors=replace(domain.effectors, **changes))


def slipping(s, action):
    [(_, reached, reward)] = crates.step(s, action)
    return [(0.75, reached, reward), (0.25, s, reward)]


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return run(WAREHOUSE, out=tmp_path_factory.mktemp("warehouse"), steps=4000, **LOCAL)


@pytest.mark.parametrize(
    ("count", "optimum"), [(1, -32), (2, -16), pytest.param(3, -12, marks=pytest.mark.slow)]
)
def test_peasants_reach_the_joint_optimum(count, optimum, tmp_path):
    result = run(builtin("peasants", peasants=count), out=tmp_path, steps=2000, **LOCAL)
    assert (result.value, result.optimum) == (optimum, optimum)
    assert audit(result.ledger) == []


@pytest.mark.slow
def test_six_peasants_beat_fixed_roles_with_the_tables_of_one(tmp_path):
    many, one = (
        run(
            builtin("peasants", peasants=count, gold=6, wood=6),
            out=tmp_path / str(count),
            steps=2500,
            **LOCAL,
        )
        for count in (6, 1)
    )
    assert (many.value, fixed_roles(many), many.optimum) == (-18, -20, None)
    for agent in ("Root/0", "Gather/0", "Deliver/0"):
        assert many.tables(agent).q_v.shape == one.tables(agent).q_v.shape


def test_only_the_first_of_those_that_claim_a_resource_acts():
    joint = joint_task(builtin("peasants"))
    at_mine = joint.space.make((0, 0, 0, 0, 0, 0))
    assert joint.step(at_mine, "gather, gather") == [(1, (0, 0, 0, 1, 0, 0), -1)]
    assert joint.step(at_mine, "(idle), gather") == [(1, (0, 0, 0, 0, 0, 1), -1)]
    last_two = joint.space.make((1, 1, 2, 1, 2, 2))
    assert joint.step(last_two, "deliver, deliver") == [(1, END, -1)]


def test_the_effectors_chances_multiply():
    joint = joint_task(replace(WAREHOUSE, step=slipping))
    outcomes = joint.step(joint.space.make((3, 0, 0, 0, 0, 0)), "lift, east")
    assert {(s.loaded_0, s.cell_1): chance for chance, s, _ in outcomes} == {
        (1, 1): 9 / 16,
        (1, 0): 3 / 16,
        (0, 1): 3 / 16,
        (0, 0): 1 / 16,
    }


def test_effectors_finish_a_task_of_which_each_holds_a_part(warehouse):
    assert warehouse.value == solve(WAREHOUSE).flat == -16


def test_every_holder_breaks_even_and_the_root_keeps_the_return(warehouse):
    episode = warehouse.episode()
    assert {event.profit for event in episode.events if event.kind == "subsidy"} == {0}
    assert "compensation" in {event.kind for event in episode.events}
    for agent in warehouse.manifest.accounts[1:]:
        gains = warehouse.register(agent, episode=episode.number)["amount"]
        assert gains.sum() == (episode.reward if agent == "Root/0" else 0)
    assert audit(warehouse.ledger) == []


@pytest.mark.parametrize(
    "domain", [with_effectors(WAREHOUSE, starts=3), builtin("peasants", peasants=4)], ids=str
)
@pytest.mark.slow
def test_no_holder_gains_or_loses_by_what_others_do(domain):
    economy = economy_for(domain, worlds=4)
    trade(economy, 30_000)
    traded = trade(economy, 33_000)
    late = traded.episodes["episode"][
        traded.episodes["episode"] > traded.transfers["episode"][:50].max()
    ]
    rows = traded.transfers[np.isin(traded.transfers["episode"], late)]
    gains = np.bincount(rows["payee"], rows["amount"]) - np.bincount(rows["payer"], rows["amount"])
    assert len(late) > 100 and not gains[2:].any()


@pytest.mark.slow
def test_a_start_in_which_all_is_done_is_worth_nothing(tmp_path):
    domain = replace(WAREHOUSE, start=[(0, 0, 3, 0), (0, 0, 0, 3)])
    result = run(domain, out=tmp_path, steps=3000, **LOCAL)
    assert (result.value, result.optimum) == (-8, -8)


def test_the_saved_policy_plays_the_joint_task(warehouse):
    policy, joint = load(warehouse.folder).policy(), joint_task(WAREHOUSE)
    state, earned = joint.space.make((3, 0, 0, 0, 0, 0)), 0
    while state is not END:
        actions = policy.act([(*own, *state[:2]) for own in (state[2:4], state[4:])])
        [(_, state, reward)] = joint.step(state, ", ".join(each or "(idle)" for each in actions))
        earned += reward
    assert earned == warehouse.value


def test_a_resumed_run_has_the_ledger_of_an_unbroken_one(tmp_path):
    run(WAREHOUSE, out=tmp_path / "broken", steps=1501, **LOCAL)
    whole = run(WAREHOUSE, out=tmp_path / "whole", steps=2500, pauses=[1501], **LOCAL)
    assert resume(tmp_path / "broken", WAREHOUSE, steps=2500).ledger_digest == whole.ledger_digest


@pytest.mark.slow
def test_under_chance_roll_outs_agree_with_the_exact_value():
    domain = replace(WAREHOUSE, step=slipping)
    strategy = trade(economy_for(domain, worlds=4), 6000).economy.strategy()
    exact = value_of(joint_chain(domain.hierarchy, domain.table, strategy), domain.table)
    estimate = rollout_value(domain, strategy, episodes=300, seed=0)
    assert exact.complete and abs(estimate.mean - exact.value) < 1.5 * estimate.half_width
    assert solve(domain).flat >= exact.value > solve(replace(domain, effectors=None)).flat


def test_regret_discounts_each_tick_once():
    economy = economy_for(replace(WAREHOUSE, discount=0.9), worlds=3)
    regret = Regret(economy, optimum=0)
    traded = trade(economy, 500, each=regret.after)
    returns = dict.fromkeys(traded.episodes["episode"].tolist(), 0.0)
    ticks = Counter()
    for episode, kind, amount in traded.transfers[["episode", "kind", "amount"]].tolist():
        ticks[episode] += kind == TICK
        if episode in returns and kind in (TICK, REWARD):
            returns[episode] += 0.9 ** (ticks[episode] - 1) * amount / UNIT
    assert returns and regret.total == pytest.approx(-sum(returns.values()))


def test_a_watcher_is_told_of_the_same_columns_as_the_ledger_has(tmp_path):
    class Listener(Watcher):
        def trades(self, transfers):
            self.columns = list(transfers)

    result = run(WAREHOUSE, out=tmp_path, steps=50, watcher=(listener := Listener()), **LOCAL)
    assert listener.columns == list(result.transfers())


@pytest.mark.slow
def test_a_gap_to_the_joint_optimum_is_reported(tmp_path):
    result = run(replace(WAREHOUSE, step=slipping), out=tmp_path, steps=6000, **LOCAL)
    assert result.value < result.optimum
    assert f"{result.optimum - result.value:.4g} short of the joint optimum" in result.shortfall


@pytest.mark.parametrize(
    ("kind", "change", "verdict"),
    [
        (HIRE, {"amount": 7}, "hire does not add up"),
        (COMPENSATION, {"amount": 7}, "hire does not add up"),
        (HIRE, {"payee": 3}, "does not all go to the root"),
        (TICK, {"amount": 7}, "returned"),
    ],
)
def test_the_audit_finds_a_wrong_payment_for_time(kind, change, verdict, tmp_path):
    economy = economy_for(builtin("peasants", peasants=3, wood=0), worlds=2)
    traded, accounts = trade(economy, 600), ["world", *"abcde"]
    for field, value in change.items():
        traded.transfers[field][np.flatnonzero(traded.transfers["kind"] == kind)[0]] = value
    with LedgerWriter(tmp_path, accounts) as writer:
        writer.append(Entries(traded.transfers, traded.episodes, traded.transfers[:0]))
        index = writer.commit(economy.market.world.open_episodes())
    with Ledger(tmp_path, index, accounts, effectors=3) as ledger:
        assert verdict in " ".join(each.message for each in audit(ledger))


@pytest.mark.slow
def test_the_report_shows_the_effectors_and_their_payments(warehouse):
    page = warehouse.report().read_text()
    for words in ("Joint optimum", "[1] ", "for giving way", "to Root: hire", ": compensation"):
        assert words in page


@pytest.mark.parametrize(
    ("domain", "settings", "cause"),
    [
        (WAREHOUSE, {"algorithm": "ehq"}, "make no forecasts"),
        (WAREHOUSE, {"agents": "Root=2"}, "several roots"),
        (replace(WAREHOUSE, root=None), {}, "put the action east in a subtask"),
        (with_effectors(WAREHOUSE, starts=0), {}, "from 1 to 32"),
        (with_effectors(WAREHOUSE, starts=[{"waiting": 1}]), {}, "waiting, which is shared"),
        (with_effectors(WAREHOUSE, own=["shipped"]), {}, "only shared variables"),
        (with_effectors(WAREHOUSE, own=["hand"]), {}, "'hand'"),
        (with_effectors(WAREHOUSE, tick_reward=1), {}, "0 or negative"),
        (with_effectors(WAREHOUSE, claims=lambda s, action: 1 / 0), {}, "ZeroDivisionError"),
        (with_effectors(WAREHOUSE, starts=9), {"algorithm": "q"}, "too large to list"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_cannot_work_is_refused(domain, settings, cause, tmp_path):
    with pytest.raises(EhqError, match=cause):
        run(domain, out=tmp_path, runtime="local", **settings)


@pytest.mark.slow
def test_planning_that_is_cut_off_is_not_called_settled(monkeypatch):
    monkeypatch.setattr(planner, "sweeps_for", lambda steps, lines: 1.0)
    assert "limit of work" in run(WAREHOUSE, steps=4000, **LOCAL).shortfall
