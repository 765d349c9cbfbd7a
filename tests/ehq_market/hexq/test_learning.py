import re
from contextlib import closing
from itertools import islice

import pytest
from pytest import approx

from domains.domain import Domain
from domains.errors import EhqError
from domains.exact.optima import flat_optimum
from domains.exact.value import appraise
from domains.simulator import Sampler
from domains.table import END
from economy.protocol import contexts
from ehq_market import anytime_policy, resume, run
from ehq_market.config.settings import Settings
from ehq_market.learners.hexq.discovery import Discovery
from ehq_market.ledger.audit import audit
from ehq_market.reproduce import Bench, hexq
from ehq_market.running.setups import setup_for
from tests.builtin_domains import builtin
from tests.engines import drive
from tests.factored_domains import corridors, layered

MARKET, HEXQ = {"discover": True}, {"algorithm": "hexq"}
both = pytest.mark.parametrize("learner", [MARKET, HEXQ], ids=["market", "hexq"])


def started(domain, **settings):
    return setup_for(domain, Settings.of({"runtime": "local"} | settings)).start()


def learned(domain, steps=None, **settings):
    with closing(started(domain, **settings)) as engine:
        drive(engine, steps)
        return engine, appraise(engine.hierarchy, domain.table, engine.strategy()).value


def rare_exit(outcome, reward):
    """A step that seems ordinary, but once in 200 tries is not."""

    def twist(s, action):
        if (s.cell, action) == (3, "right"):
            return [(0.995, s._replace(cell=4), -1.0), (0.005, outcome(s), reward)]
        return None

    return corridors(twist, halls=3)


def assert_jobs_end_where_their_names_say(result):
    """A job such as `Level1(cell=3: right)` hands back in that cell, unless the episode ends."""
    before, *_, after = result.manifest.numberings
    assert before.jobs != after.jobs[: len(before.jobs)]
    ends = [(row["job"], row["exit"]) for row in result.exits().records()]
    _, rows = result.episode(before.first_episode).rows()
    early = [(row[6], row[7]) for row in rows if row[3] == "subsidy"]
    assert early
    for job, state in ends + early:
        assert state == "END" or re.findall(r"cell=\d+", job) == re.findall(r"cell=\d+", state)


def seeds_that_miss_it(domain):
    """With most seeds, but not all, discovery ends before the rare exit has shown itself."""
    seeds = (
        seed
        for seed in range(20)
        if len(started(domain, seed=seed, **HEXQ).discovery.levels[0].exits) == 3
    )
    return list(islice(seeds, 2))


@both
@pytest.mark.parametrize(
    "domain", [builtin("taxi"), builtin("hanoi", discs=5), layered(1), layered(6)], ids=repr
)
def test_a_deterministic_domain_is_solved_exactly(domain, learner):
    engine, value = learned(domain, **learner)
    assert len(engine.hierarchy.subtasks) > 1
    assert value == approx(flat_optimum(domain.hierarchy, domain.table).value)


@pytest.mark.parametrize("learner", [MARKET, HEXQ, MARKET | {"algorithm": "maxq"}])
def test_a_slippery_domain_is_solved(learner):
    domain = corridors(slip=0.2)
    best = flat_optimum(domain.hierarchy, domain.table).value
    assert learned(domain, 20_000, **learner)[1] == approx(best, rel=0.01)


@pytest.mark.parametrize("learner", [MARKET, HEXQ, MARKET | {"algorithm": "maxq"}])
def test_without_structure_the_run_says_so_and_goes_on_flat(learner, caplog):
    engine, value = learned(builtin("ho-fuel"), **learner)
    assert "no usable structure" in caplog.text
    assert (len(engine.hierarchy.subtasks), value) == (1, approx(3))


@both
def test_a_discount_is_respected(learner):
    domain = layered(1, discount=0.9)
    best = flat_optimum(domain.hierarchy, domain.table).value
    assert learned(domain, **learner)[1] == approx(best)


@pytest.mark.parametrize("greedy", [False, True])
def test_depth_0_is_optimal_on_hanoi(greedy):
    engine, value = learned(builtin("hanoi"), search_depth=0, greedy_execution=greedy, **HEXQ)
    assert (value, engine.count_entries()) == (approx(-257 / 3), 342)
    assert (len(engine.hierarchy.subtasks), engine.strategy().polls[0]) == (7, greedy)


def test_a_deepening_search_costs_more_each_time_and_ends_at_the_best_action():
    decisions = list(anytime_policy("taxi")((2, 2, "G", "Y")))
    assert [each.lookups for each in decisions] == [4 + 8 + 6, 4 * 8 + 8 * 6, 4 * 8 * 6]
    assert decisions[-1].action in ("north", "east")


@both
@pytest.mark.parametrize("which", range(2))
@pytest.mark.slow
def test_an_exit_met_late_is_added_and_resuming_changes_nothing(learner, which, tmp_path):
    domain = rare_exit(lambda s: s._replace(hall=0), -1.0)
    settings = learner | {"runtime": "local", "seed": seeds_that_miss_it(domain)[which]}
    whole = run(domain, out=tmp_path / "whole", steps=30_000, **settings)
    assert "cell=3: right" in whole.domain.hierarchy.subtasks[1].arguments
    assert (whole.steps, whole.value) == (30_000, approx(whole.optimum))
    assert learner == HEXQ or audit(whole.ledger) == []
    if learner == MARKET:
        assert_jobs_end_where_their_names_say(whole)
    for number, pause in enumerate([whole.manifest.checks[place].steps for place in (5, -4)]):
        folder = run(domain, out=tmp_path / str(number), steps=pause, **settings).folder
        resumed = resume(folder, domain, steps=30_000)
        whole = run(domain, out=tmp_path / f"{number}b", steps=30_000, pauses=[pause], **settings)
        assert resumed.ledger_digest == whole.ledger_digest
        assert resumed.manifest.numberings == whole.manifest.numberings
        assert resumed.sql("FROM episodes ORDER BY ALL")["reward"].tolist() == approx(
            whole.sql("FROM episodes ORDER BY ALL")["reward"].tolist()
        )


@pytest.mark.parametrize("which", range(2))
def test_an_ending_inside_a_shared_job_becomes_an_exit(which, tmp_path, monkeypatch):
    for limit in ("SHARE_ABOVE_ROWS", "SHARE_ABOVE_ROWS_PER_STATE"):
        monkeypatch.setattr(contexts, limit, 0)
    domain = rare_exit(lambda s: END, 0.0)
    seed = seeds_that_miss_it(domain)[which]
    result = run(domain, out=tmp_path, steps=30_000, runtime="local", seed=seed, **MARKET)
    assert "cell=3: right" in result.domain.hierarchy.subtasks[1].arguments
    assert result.value == approx(result.optimum)
    assert audit(result.ledger) == []


def test_jobs_keep_their_names_when_the_hierarchy_is_given_up(tmp_path, monkeypatch):
    def give_up(discovery, *limits):
        discovery.flatten()
        return True

    monkeypatch.setattr(Discovery, "review", give_up)
    result = run(corridors(), out=tmp_path, steps=3000, runtime="local", **MARKET)
    assert len(result.domain.hierarchy.subtasks) == 1
    assert_jobs_end_where_their_names_say(result)
    assert "tenders Level1(cell=" in result.report().read_text()


def test_a_simulator_is_measured_on_the_discovered_hierarchy(tmp_path):
    listed = corridors()
    sampler = Sampler(lambda rng: (0, 0), lambda s, action, rng: listed.step(s, action)[0][1:])
    domain = Domain(variables=listed.variables, actions=listed.actions, simulator=sampler)
    result = run(domain, out=tmp_path, steps=1000, runtime="local", **MARKET)
    assert result.value == 20 - 23
    assert [agent.name for agent in result.manifest.agents] == ["Root/0", "Level1/0", "Level1/1"]


def test_steps_of_discovery_count_against_the_budget(tmp_path):
    with pytest.raises(EhqError, match="discovery needs more than 100 steps"):
        run("taxi", out=tmp_path, steps=100, runtime="local", **MARKET)
    assert run("taxi", out=tmp_path, steps=100, **HEXQ).steps == 100
    assert resume(tmp_path, steps=20_000).value == approx(88.555)


def test_a_depth_is_refused_where_it_has_no_effect():
    with pytest.raises(EhqError, match="merge_depth has no effect on planner"):
        started(corridors(), merge_depth=0, **MARKET)


@pytest.mark.slow
def test_the_papers_tables_are_set_beside_ours(tmp_path):
    columns, values = hexq.reproduce(Bench(tmp_path, "local"), seeds=1, steps=60_000, points=1)
    rows = {row[1]: dict(zip(columns, row, strict=True)) for row in values}
    assert [row["storage"] for row in rows.values()] == [4257, 4257, 4257, 3951, 3351, 3135]
    assert rows["HEXQ"]["reward per step"] == approx(1.171, rel=0.05)  # it is still learning
    assert all(rows[label]["%"] > 90 for label in ("HS-0", "lifts"))
    assert {path.name for path in tmp_path.glob("*.svg")} == {"figure-3.svg", "figure-4.svg"}
