"""The central learners, held to exact solutions and to updates worked by hand."""

import dataclasses

import numpy as np
import pytest

from domains.domain import Domain
from domains.errors import EhqError, TooLarge
from domains.exact.optima import flat_optimum, hierarchical_optimum, recursive_optimum
from domains.exact.value import appraise
from domains.simulator import REFUSED, Sampler, Transition
from domains.subtask import Subtask
from domains.table import END, ENDED
from ehq_market import resume, run
from ehq_market.config.loading import find_domain
from ehq_market.config.settings import Settings
from ehq_market.learners.baselines import contexts, methods
from ehq_market.running.setups import setup_for
from scripts.benchmarks.random_domains import random_domain
from tests.builtin_domains import builtin
from tests.engines import drive

AIMS = (
    dict.fromkeys(["q", "rmax"], flat_optimum)
    | dict.fromkeys(["hsmq", "maxq"], recursive_optimum)
    | dict.fromkeys(["hamq", "alisp", "hocq"], hierarchical_optimum)
)


def start(domain, algorithm, **settings):
    return setup_for(domain, Settings.of({"algorithm": algorithm, **settings})).start()


def learned(domain, algorithm, steps, **settings):
    engine = start(domain, algorithm, **settings)
    drive(engine, steps)
    return engine


def value(domain, engine):
    return appraise(engine.hierarchy, domain.table, engine.strategy()).value


def aim(domain, algorithm):
    return AIMS[algorithm](domain.hierarchy, domain.table).value


@pytest.mark.parametrize("algorithm", AIMS)
@pytest.mark.parametrize(("name", "recursive"), [("ho1", -6), ("ho-fuel", -50)])
def test_each_settles_at_the_optimum_that_table_3_1_promises(name, recursive, algorithm):
    engine = learned(builtin(name), algorithm, steps=None)
    assert engine.settled
    assert value(builtin(name), engine) == (recursive if algorithm in ("hsmq", "maxq") else 3)


@pytest.mark.parametrize(
    ("algorithm", "steps", "expected"), [("maxq", 600_000, 75.517917), ("rmax", 700_000, 85.432083)]
)
def test_taxi_fuel_tells_the_optima_apart(algorithm, steps, expected):
    domain = builtin("taxi-fuel")
    assert value(domain, learned(domain, algorithm, steps)) == pytest.approx(expected)


def test_figure_5_4_as_pseudo_rewards_makes_maxq_hierarchically_optimal():
    subsidies = {(row, col): 10 - 2 * row + 2 * (col - 2) for row in range(6) for col in (2, 3)}
    del subsidies[0, 3]
    words = [f"LeaveLeftRoom:row={row},col={col}:{n}" for (row, col), n in subsidies.items()]
    engine = learned(builtin("ho1"), "maxq", 5000, pseudo_reward=words)
    assert value(builtin("ho1"), engine) == 3
    # The root's own estimate is the true return, with no pseudo-reward in it.
    assert engine.learner.memory.lines["value"][
        builtin("ho1").space.index((0, 2))
    ] == pytest.approx(8)


@pytest.mark.parametrize("algorithm", AIMS)
@pytest.mark.parametrize(("seed", "discounted"), [(0, False), (1, False), (0, True), (1, True)])
def test_each_finds_its_optimum_among_exits_arguments_and_pits(seed, discounted, algorithm):
    free = random_domain(seed, stochastic=False, discounted=discounted)
    domain = dataclasses.replace(
        free, step=lambda s, a: [(p, to, reward or -1.0) for p, to, reward in free.step(s, a)]
    )
    # Without a discount, the sum of the rewards can exceed any one of them.
    engine = learned(domain, algorithm, 200_000, initial_value=None if discounted else 40)
    assert value(domain, engine) == pytest.approx(aim(domain, algorithm))


@pytest.mark.parametrize("algorithm", ["hsmq", "maxq", "alisp", "hocq"])
def test_actions_handed_up_through_levels_are_learned(algorithm):
    domain = builtin("hanoi", discs=4)
    assert value(domain, learned(domain, algorithm, 600_000, c_epsilon=50)) == pytest.approx(
        aim(domain, "q")
    )


def test_call_stacks_past_the_limit_are_refused():
    with pytest.raises(TooLarge, match="such as maxq"):
        start(builtin("hanoi"), "hamq")


def gamble(sampled=False):
    """Cross's short cut ends the episode half the time, which the hierarchy does not reveal."""

    def step(s, action):
        if action == "cash":
            return [(1.0, END, 20.0 * (s.cell == 2))]
        if action == "jump":
            return [(0.5, END, -1.0), (0.5, (2,), -1.0)]
        return [(1.0, (min(s.cell + 1, 2),), -1.0)]

    def sample(s, action, rng):
        outcomes = step(s, action)
        return outcomes[rng.integers(len(outcomes))][1:]

    cross = Subtask("Cross", ["jump", "walk"], until=lambda s: s.cell == 2)
    return Domain(
        variables={"cell": 3},
        actions=["walk", "jump", "cash"],
        step=step,
        start=lambda s: s.cell == 0,
        root=Subtask("Root", [cross, "cash"]),
        simulator=Sampler(lambda rng: (0,), sample) if sampled else None,
    )


@pytest.mark.parametrize("algorithm", AIMS)
def test_a_subtask_that_proves_to_have_two_exits_is_not_taken_for_a_funnel(algorithm):
    domain = gamble()
    assert (aim(domain, "maxq"), aim(domain, "alisp")) == (9, 18)
    settings = {"tries": 20} if algorithm == "rmax" else {"c_epsilon": 100}
    assert value(domain, learned(domain, algorithm, 20_000, **settings)) == aim(domain, algorithm)


def corridor():
    walk = Subtask("Walk", ["right"], until=lambda s: s.cell == 3)
    return Domain(
        variables={"cell": 4},
        actions=["right", "ring"],
        step=lambda s, a: [(1.0, (min(s.cell + 1, 3),), -1.0) if a == "right" else (1.0, END, 8.0)],
        start=lambda s: s.cell == 0,
        root=Subtask("Root", [walk, Subtask("Ring", ["ring"], until=lambda s: s.cell < 3)]),
        discount=0.5,
    )


def test_maxq_updates_the_completion_of_every_state_that_a_call_passed():
    # With values starting at 4, the root's best in cell 3 is C(Root, Ring) + C(Ring, ring) = 8.
    engine = learned(corridor(), "maxq", 3, initial_value=4)
    calls = engine.learner.schema.choices["entry"][:6:2]
    assert engine.learner.memory.entries["q_c"][calls].tolist() == [8 / 8, 8 / 4, 8 / 2]


def test_hsmq_learns_a_call_from_its_discounted_rewards():
    engine = learned(corridor(), "hsmq", 3, initial_value=4)
    calls = engine.learner.schema.choices["entry"][:6:2]
    assert engine.learner.memory.entries["q_c"][calls].tolist() == [-1.75 + 4 / 8, 4, 4]


def test_hocq_learns_where_a_choice_leads_and_how_likely_that_is():
    engine = learned(gamble(), "hocq", 100_000, c_epsilon=1e9, c_alpha=1)
    cross = engine.learner.schema.contexts[1]
    jump, walk = engine.learner.schema.choices["entry"][cross["first_choice"] :][:2]
    chances = engine.learner.memory.exits["weight"].sum(axis=1)
    assert (chances[jump], chances[walk]) == pytest.approx((0.5, 1), abs=0.03)


def test_greedy_execution_abandons_a_subtask_when_a_better_one_appears():
    far = Subtask("Far", ["right"], until=lambda s: s.cell == 3)
    domain = Domain(
        variables={"cell": 4},
        actions=["right", "stop"],
        step=lambda s, a: [
            (1.0, (min(s.cell + 1, 3),), -1.0) if a == "right" else (1.0, END, 9.0 * (s.cell > 0))
        ],
        start=lambda s: (2, 1, 0, 0)[s.cell],
        root=Subtask("Root", [far, "stop"]),
    )
    values = [
        value(domain, learned(domain, "maxq", 2000, greedy_execution=greedy, c_epsilon=20))
        for greedy in (False, True)
    ]
    assert values == pytest.approx([(2 * 6 + 9) / 3, (2 * 8 + 9) / 3])


@pytest.mark.parametrize("algorithm", ["rmax", "maxq"])
def test_slippery_roads_are_learned_to_within_a_few_percent(algorithm):
    domain = builtin("taxi", slip=0.2)
    found = value(domain, learned(domain, algorithm, 300_000))
    assert found == pytest.approx(aim(domain, algorithm), rel=0.02)


@pytest.mark.parametrize(("algorithm", "steps"), [("maxq", 10_000), ("q", 50_000)])
@pytest.mark.slow
def test_gymnasiums_taxi_is_learned_in_the_environment_itself(algorithm, steps):
    domain = find_domain("gym:Taxi-v4", {})
    assert value(domain, learned(domain, algorithm, steps)) == pytest.approx(7.93, rel=0.01)


class Turnstile:
    """Its first action is always refused, and its second ends the episode at a cost."""

    def open(self, space, actions):
        return self

    def reset(self, seed):
        return 0

    def step(self, action):
        return Transition(ENDED, -5.0) if action else Transition(REFUSED, 0.0)

    def close(self):
        pass


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", AIMS)
def test_an_action_that_is_refused_is_not_mistaken_for_a_free_one(algorithm):
    domain = Domain(variables={"only": 1}, actions=["push", "pay"], simulator=Turnstile())
    assert learned(domain, algorithm, 10).strategy().choice.tolist() == [1]


@pytest.fixture
def growing(monkeypatch):
    """Every table grows, from next to nothing."""
    monkeypatch.setattr(contexts, "MAX_AT_ONCE", 0)
    monkeypatch.setattr(methods, "FIRST_ROOM", 1)


@pytest.mark.parametrize("algorithm", AIMS)
def test_tables_that_grow_reach_what_whole_ones_do(algorithm, growing):
    domain = builtin("ho-fuel")
    engine = learned(domain, algorithm, 100_000)
    assert value(domain, engine) == pytest.approx(aim(domain, algorithm))
    assert len(engine.strategy().listed) == len(engine.strategy().choice) > 20


def test_tables_that_grow_share_the_entries_of_a_funnel(growing):
    domain = builtin("hanoi", discs=3)
    assert value(domain, learned(domain, "maxq", 20_000)) == pytest.approx(-17 / 3)


@pytest.mark.parametrize("algorithm", ["maxq", "q"])
def test_tables_follow_what_is_met_among_ten_million_states(algorithm):
    engine = learned(builtin("deliveries", size=30, battery=15, parcels=6), algorithm, 3000)
    assert 100 < len(engine.strategy().choice) < 13 * 3000


def test_tables_that_grow_too_far_are_refused(growing, monkeypatch):
    monkeypatch.setattr("ehq_market.learners.baselines.growing.MAX_ENTRIES", 100)
    with pytest.raises(TooLarge, match="have grown to over 100 entries"):
        learned(builtin("taxi"), "q", 1000)


@pytest.mark.parametrize("algorithm", ["rmax", pytest.param("hocq", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("sampled", "grows"), [(False, False), (True, False), (False, True)])
def test_a_resumed_run_is_the_undisturbed_one(tmp_path, request, algorithm, sampled, grows):
    if grows:
        request.getfixturevalue("growing")
    domain = gamble(sampled) if sampled else builtin("taxi", slip=0.2)
    whole = run(domain, algorithm=algorithm, steps=900, out=tmp_path / "whole")
    run(domain, algorithm=algorithm, steps=333, out=tmp_path / "parts")
    parts = resume(tmp_path / "parts", domain, steps=900)
    query = "FROM episodes ORDER BY episode"
    assert parts.ledger.rows(query) == whole.ledger.rows(query)
    assert sum(row[1] for row in whole.ledger.rows(query)) == 900
    np.testing.assert_equal(parts.results("strategy/"), whole.results("strategy/"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": "q", "agents": 4}, "agents has no effect on q"),
        ({"algorithm": "rmax", "c_alpha": 5}, "c_alpha has no effect on rmax"),
        ({"algorithm": "planner", "greedy_execution": True}, "no effect on planner"),
        ({"algorithm": "maxq", "pseudo_reward": "row=0"}, "write it as"),
        ({"algorithm": "maxq", "pseudo_reward": "Leave:row=0:1"}, "try LeaveLeftRoom"),
        ({"algorithm": "maxq", "pseudo_reward": "LeaveLeftRoom:col=0:1"}, "never ends there"),
        ({"algorithm": "maxq", "pseudo_reward": "LeaveLeftRoom:fuel=0:1"}, "fuel"),
        ({"algorithm": "maxq", "pseudo_reward": "LeaveLeftRoom:col=2:nan"}, "finite"),
    ],
)
def test_settings_that_would_do_nothing_are_refused(settings, message):
    with pytest.raises(EhqError, match=message):
        setup_for(builtin("ho1"), Settings.of(settings))
