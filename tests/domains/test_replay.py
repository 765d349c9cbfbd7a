"""A simulator must repeat: for a seed, in every copy and process, and after a resume."""

import itertools
import random

import numpy as np
import pytest

from domains.check import Learner, quick_findings
from domains.domain import Domain
from domains.errors import DomainError
from domains.sampling.environments import Simulated
from domains.sampling.replay import Pinned
from domains.simulator import SEEDS, Sampler, episode_seed
from domains.subtask import Child, Subtask
from domains.table import END
from ehq_market import resume, run
from ehq_market.store import format_1


def task(simulator, **fields):
    return Domain(variables={"x": 50}, actions=["go"], simulator=simulator, **fields)


def walker(stride=1, reward=-1.0, start=lambda rng: (rng.integers(10),)):
    def step(s, action, rng):
        x = s.x + stride * rng.integers(3)
        return (x,) if x < 50 else END, reward

    return Sampler(start, step)


class Variants:
    """Each copy is of the next simulator."""

    def __init__(self, *simulators):
        self.simulators = itertools.cycle(simulators)

    def open(self, space, actions):
        return next(self.simulators).open(space, actions)


def seeding_a_shared_generator():
    shared = random.Random()

    def start(rng):
        shared.seed(rng.random())
        return (0,)

    return Sampler(start, lambda s, action, rng: (s, shared.random()))


def alternating():
    starts = itertools.cycle([(0,), (1,)])
    return Sampler(lambda rng: next(starts), lambda s, action, rng: (END, 0.0))


def unseeded():
    return walker(start=lambda rng: (random.randrange(10),))


@pytest.mark.parametrize("learner", [Learner.FLAT, Learner.CONTEXTUAL])
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (unseeded, "for the same seed"),
        (alternating, "for the same seed"),
        (lambda: Variants(walker(), walker(), walker(), walker(reward=-2)), "simulator differ"),
        (seeding_a_shared_generator, "disturb one another"),
    ],
)
def test_the_cause_is_named_before_a_run(make, cause, learner):
    [finding] = quick_findings(task(make()), learner)
    assert cause in finding.message and not finding.unsafe_view


@pytest.mark.parametrize("algorithm", ["planner", "q"])
def test_neither_a_flag_nor_listed_outcomes_excuse_it(algorithm, tmp_path):
    domain = task(unseeded(), step=lambda s, action: [(1, END, 0)], start=lambda s: 1)
    with pytest.raises(DomainError, match="draw only from rng"):
        run(domain, algorithm=algorithm, allow_unsafe=True, out=tmp_path / "run")


def test_the_check_tries_nothing_that_a_run_could_not():
    def step(s, action, rng):
        assert action == "go" and s.x < 5
        return (s.x + 1,), 0

    root = Subtask("Root", ["go", Child("never", when=lambda s: s.x > 9)])
    simulator = Sampler(lambda rng: (0,), step)
    domain = Domain(
        variables={"x": 20}, actions=["go", "never"], simulator=simulator, root=root, step_limit=5
    )
    assert quick_findings(domain, Learner.CONTEXTUAL) == []


def test_a_simulator_that_differs_in_another_process_is_refused_there():
    domain = task(walker())
    here, there = (Pinned.of(domain.simulator, domain.hierarchy) for _ in range(2))
    there.simulator = walker(stride=2)
    here.open(domain.space, ["go"])
    with pytest.raises(DomainError, match="from one process to another"):
        there.open(domain.space, ["go"])


def worlds(simulator):
    return Simulated(simulator, task(simulator).hierarchy, 2, seed=0)


def test_a_restored_episode_goes_on_as_it_would_have():
    first, second = worlds(walker()), worlds(walker())
    first.start(1, None, 0)
    first.take(1, None, 0, 0)
    second.restore(first.snapshot())
    assert [first.take(1, None, 0, 0) for _ in range(9)] == [
        second.take(1, None, 0, 0) for _ in range(9)
    ]
    assert first.snapshot()["calls/1"].tolist() == second.snapshot()["calls/1"].tolist()


@pytest.mark.parametrize("changed", [walker(stride=2), Variants(walker(), walker(reward=-2))])
def test_a_replay_that_differs_is_refused(changed):
    first = worlds(walker())
    first.start(1, None, 0)
    first.take(1, None, 0, 0)
    with pytest.raises(DomainError, match=r"cannot be restored.*step \d+ after the reset"):
        worlds(changed).restore(first.snapshot())


def test_a_checkpoint_without_answers_is_replayed_with_its_own_seeds():
    seed, domain = 2**61 + 5, task(walker())
    episode = domain.simulator.open(domain.space, ["go"])
    episode.reset(seed)
    state = [episode.step(0) for _ in range(9)][-1].next_state
    saved = {"0": np.array([seed, *[0] * 9]), "1": np.zeros(0, np.int64)}
    where = [{"depth": 0, "state": state}, {"depth": -1}]
    restored = worlds(walker())
    restored.restore(format_1._episodes(saved, where, domain))
    assert [restored.take(0, None, 0, 0) for _ in range(9)] == [episode.step(0) for _ in range(9)]
    for stride, symptom in ((2, "another state"), (40, "ends sooner")):
        with pytest.raises(DomainError, match=symptom):
            format_1._episodes(saved, where, task(walker(stride)))


def test_a_run_is_not_resumed_on_another_simulator(tmp_path):
    run(task(walker()), runtime="local", steps=30, out=tmp_path)
    with pytest.raises(DomainError, match="cannot be restored"):
        resume(tmp_path, task(walker(reward=-2)), steps=60)


def test_no_seed_recurs_in_a_run_or_in_its_neighbours():
    seeds = [episode_seed(run, episode) for run in range(4) for episode in range(-2000, 2000)]
    assert len(set(seeds)) == len(seeds) and 0 <= min(seeds) <= max(seeds) < SEEDS
