"""Learning tasks that have a reward machine."""

import random

import pytest

from economy.agents.planner import Charter
from economy.protocol.contexts import Contexts
from ehq_market import Domain, EhqError, RewardMachine, Settings, resume, run
from ehq_market.compare.trial import run_trial
from ehq_market.reproduce import Bench
from ehq_market.reproduce.machines import compare_on
from ehq_market.running.evaluator import Evaluator
from tests.builtin_domains import builtin


def trial(domain, **settings):
    return run_trial(Evaluator(domain, 0), 1000, Settings.of({"runtime": "local"} | settings))


def random_task(seed):
    """Rewards that do not add exactly, on loops and on the way, in a ring with one-way jumps."""
    rng = random.Random(seed)
    jumps, marks = [rng.randrange(9) for _ in range(9)], rng.sample("abc......", 9)

    def step(s, action):
        return [(1, ((s.cell + 1) % 9 if action == "on" else jumps[s.cell],), -0.1 - s.cell / 3)]

    edges = []
    for state in range(4):
        edges.append((state, rng.choice("abc"), state + 1, rng.uniform(0, 50)))
        edges.append((state, rng.choice("abc"), rng.randrange(state + 1), -rng.uniform(150, 200)))
        edges.append((state, "True", state, -rng.random()))
    world = Domain(
        variables={"cell": 9}, actions=["on", "jump"], step=step, start=lambda s: 1, discount=0.95
    )
    return RewardMachine(edges, terminal=[4]).on(world, lambda s: marks[s.cell])


@pytest.mark.slow
@pytest.mark.parametrize("task", ["coffee", "mail", "both", "patrol"])
def test_the_planner_needs_at_most_half_the_steps_of_rmax(task):
    office = builtin("office", task=task)
    ours = trial(office, worlds=1, steps=1200).steps_to_optimum
    assert 2 * ours <= trial(office, algorithm="rmax", steps=5000).steps_to_optimum


@pytest.mark.parametrize("seed", range(5))
def test_one_try_of_the_world_serves_every_state_of_the_machine(seed):
    task = random_task(seed)
    assert len(Charter.of(Contexts(task.hierarchy).terms(1, True)).entries.action) == 9 * 2
    assert trial(task, worlds=1, steps=200).steps_to_optimum
    assert trial(task, algorithm="crm", c_epsilon=100, steps=10_000).steps_to_optimum


@pytest.mark.slow
def test_under_chance_the_plan_does_not_bank_on_slipping_through_a_wall():
    office = builtin("office", slip=0.2)
    curve = run_trial(
        Evaluator(office, 0), 1, Settings(runtime="local", worlds=1, steps=25_000)
    ).curve
    assert min(point.value for point in curve if point.steps > 3000) > 0.98 * 0.0879463


def test_hrm_levels_off_at_the_nearest_coffee():
    result = run("office", algorithm="hrm")
    assert result.value == pytest.approx(0.9**30) and "levelled off" in result.manifest.shortfall


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["crm", "hrm"])
def test_a_rival_resumes_exactly(tmp_path, algorithm):
    given = {"algorithm": algorithm, "option": {"slip": 0.2}}
    run("office", steps=2000, out=tmp_path / "run", **given)
    resumed, whole = resume(tmp_path / "run", steps=9000), run("office", steps=9000, **given)
    assert 0 < resumed.value == whole.value


def test_a_rival_needs_a_machine():
    with pytest.raises(EhqError, match="crm needs a task that has a reward machine"):
        run("ho1", algorithm="crm")


@pytest.mark.slow
def test_the_experiment_tunes_each_rival_and_shows_the_plateau(tmp_path):
    bench = Bench(tmp_path, "local", on_chart=lambda chart, path: chart.to_dict())
    rows = compare_on(bench, "coffee", 0.0, 10_000, range(1), range(1, 2))
    shares = {algorithm: share for _, _, algorithm, *_, share in rows}
    assert shares == {"planner": 100, "rmax": 100, "crm": 100, "hrm": round(100 * 0.9**16, 1)}
    assert (tmp_path / "coffee.csv").read_text().startswith("algorithm,seed,steps,value")


def test_a_discovered_subtask_that_does_not_see_the_machine_is_not_told_of_it():
    machine = RewardMachine(
        [(0, "far", 1, 0), (0, "True", 0, 0), (1, "near", 2, 1), (1, "True", 1, 0)], terminal=[2]
    )
    world = Domain(
        variables={"cell": 4},
        actions=["left", "right"],
        step=lambda s, a: [(1, (min(max(s.cell + (a == "right") * 2 - 1, 0), 3),), -1)],
        start=[(1,)],
    )
    task = machine.on(world, lambda s: {0: "near", 3: "far"}.get(s.cell))
    assert run(task, runtime="local", discover=True, steps=6000).value == -4
