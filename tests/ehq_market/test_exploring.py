"""The planner's peers on sparse rewards and free loops, with their defaults."""

from contextlib import closing

import numpy as np
import pytest

from domains.domain import Domain
from domains.exact.value import appraise
from domains.simulator import Sampler
from economy.learning.exploring import TRACK, follow, nearest
from ehq_market.config.settings import Settings
from ehq_market.learners.baselines import learner as central
from ehq_market.running.discovered import supervisor
from ehq_market.running.setups import setup_for
from tests.engines import drive
from tests.factored_domains import corridors
from tests.sparse_domains import errand, free_moves, lock, rare_prize, river

SEEDS = range(3)
ALGORITHMS = ["q", "maxq", "hexq", "ehq", "rehq", "hsmq", "hamq", "alisp", "hocq"]


def start(domain, algorithm, **settings):
    settings = Settings.of({"algorithm": algorithm, "runtime": "local"} | settings)
    return setup_for(domain, settings).start()


def value(domain, engine):
    appraisal = appraise(engine.hierarchy, domain.table, engine.strategy())
    return appraisal.value if appraisal.complete else -np.inf


def test_a_distance_is_the_steps_to_a_little_tried_choice_or_else_its_own_tries():
    tracks = np.zeros(4, TRACK)  # two lines of two slots
    tracks["distance"][2:] = np.inf, 2
    found = []
    for _ in range(5):
        follow(tracks[0], 1, tracks, 2, 2)
        found.append(tracks["distance"][0])
    assert found == [1, 2, 3, 3, 3]
    assert (nearest(tracks, 0, 2), nearest(tracks, 2, 2)) == (1, 1)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(
    ("domain", "best"),
    [(lock(), 0.9**15), (free_moves(), 1), (errand(), 0.9**8), (errand(costs=True), 11)],
    ids=["lock", "free moves", "errand", "errand with costs"],
)
def test_each_is_at_the_optimum_when_it_settles(domain, best, algorithm):
    for seed in SEEDS:
        engine = start(domain, algorithm, seed=seed)
        assert drive(engine, 5_000_000, stop_if_settled=True).settled
        assert value(domain, engine) == pytest.approx(best)


@pytest.mark.parametrize("algorithm", ["q", "maxq", "hexq", "ehq"])
def test_a_trifle_does_not_hide_the_reward_upstream(algorithm):
    for seed in SEEDS:
        engine = start(river(), algorithm, seed=seed)
        drive(engine, 50_000, stop_if_settled=True)
        assert value(river(), engine) == pytest.approx(22.713, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["q", "hamq", "ehq"])
def test_a_free_loop_is_left_although_finishing_costs_more(algorithm):
    for seed in SEEDS:
        engine = start(free_moves(prize=-1.0), algorithm, seed=seed)
        assert drive(engine, 10_000_000, stop_if_settled=True).settled
        assert value(free_moves(prize=-1.0), engine) == -1


def test_a_learner_that_is_driven_on_finds_more_and_settles_again():
    for seed in SEEDS:
        engine = start(rare_prize(), "rmax", seed=seed)
        assert drive(engine, 1_000_000, stop_if_settled=True).settled
        assert drive(engine, 3_000_000).settled
        assert value(rare_prize(), engine) == pytest.approx(9.002)


def test_the_thesiss_cooling_explores_by_random_choices_alone():
    engine = start(lock(), "q", cooling="global")
    drive(engine, 50_000)
    assert value(lock(), engine) == 0


@pytest.mark.parametrize("algorithm", ["maxq", "ehq"])
def test_a_run_restored_while_it_explores_is_the_undisturbed_one(algorithm):
    whole, rest = (start(free_moves(), algorithm) for _ in range(2))
    phases = whole.learner.phases if algorithm == "maxq" else whole.market.scheduler.phases
    while phases.explorer < 1:
        drive(whole, phases.due_at + 1)
    rest.restore(whole.snapshot())
    for engine in (whole, rest):
        drive(engine, 30_000)
    resumed, undisturbed = rest.snapshot(), whole.snapshot()
    for name in undisturbed:  # as text, in which NaN equals NaN
        assert repr(resumed[name].tolist()) == repr(undisturbed[name].tolist()), name


def test_rmax_does_not_settle_on_a_plan_that_was_cut_short(monkeypatch):
    assert drive(start(lock(), "rmax"), 200_000, stop_if_settled=True).settled
    monkeypatch.setattr(central, "greedy_plan", lambda *_: False)
    assert not drive(start(lock(), "rmax"), 200_000, stop_if_settled=True).settled


def test_hexq_does_not_settle_on_a_review_that_was_cut_short(monkeypatch):
    assert drive(start(corridors(), "hexq"), 20_000, stop_if_settled=True).settled
    monkeypatch.setattr(supervisor, "MOST_STEPS", 0)
    assert not drive(start(corridors(), "hexq"), 20_000, stop_if_settled=True).settled


@pytest.mark.parametrize("algorithm", ["q", "hexq"])
def test_every_copy_of_a_simulator_is_closed_with_the_engine(algorithm):
    listed, copies = corridors(), []

    class Counted(Sampler):
        def open(self, space, actions):
            copies.append(copy := super().open(space, actions))
            copy.close = lambda: copies.remove(copy)
            return copy

    sampler = Counted(lambda rng: (0, 0), lambda s, action, rng: listed.step(s, action)[0][1:])
    domain = Domain(variables=listed.variables, actions=listed.actions, simulator=sampler)
    with closing(start(domain, algorithm)) as engine:
        drive(engine, 2000)
        assert len(copies) == 1
    assert not copies
