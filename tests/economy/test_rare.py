from dataclasses import replace

import numpy as np
import pytest

from economy.protocol.accounting import BID, UNIT
from ehq_market import END, Domain, Subtask
from scripts.benchmarks.rare_domains import as_simulator, door, shortcut, ticket, toll
from tests.markets import economy_for, trade, value_of

TASKS = {
    "door": (door(), 901),
    "ticket": (ticket(), 10),
    "shortcut": (shortcut(), -4.99),
    "toll": (toll(), -20 * 0.0001 / 0.9),
    # A simulator runs in Python, which would take most of a minute over the whole road.
    "end of the shortcut": (replace(shortcut(), start=lambda s: s.x == 190), -3.09),
}


def value_when_settled(task, played, seed):
    economy = economy_for(played, seed=seed, worlds=None)
    trade(economy)
    assert economy.market.scheduler.settled
    return value_of(economy, task)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["door", "ticket", "shortcut", "toll"])
def test_it_settles_on_the_right_policy(name, seed):
    task, optimum = TASKS[name]
    assert value_when_settled(task, task, seed) == pytest.approx(optimum)


def test_episodes_of_one_step_leave_enough_retries_of_what_the_policy_avoids():
    task = replace(door(), step=lambda s, action: [(1.0, END, float(action == "quit"))])
    economy = economy_for(task, worlds=None)
    trade(economy)
    assert economy.market.scheduler.settled
    assert economy.market.scheduler.fewest_tries > 1000  # to see a chance of 1 in 100 for sure


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "name"), [(0, "door"), (2, "end of the shortcut")])
def test_it_does_so_too_when_outcomes_can_only_be_sampled(name, seed):
    task, optimum = TASKS[name]
    assert value_when_settled(task, as_simulator(task), seed) == pytest.approx(optimum)


def test_a_simulator_lists_nothing_and_draws_with_the_listed_chances():
    task = as_simulator(replace(shortcut(p=0.25), start=lambda s: s.x == 199))
    episode, rewards = task.simulator.open(task.space, task.actions), []
    for seed in range(2000):
        assert episode.reset(seed) == 199
        rewards.append(episode.step(0).reward)
    assert task.table is None
    assert set(rewards) == {-1, -1000}
    assert rewards.count(-1000) == pytest.approx(500, abs=100)  # five standard deviations


def trek(cells, chance):
    """Each step costs 1, and with some chance gains a cell."""

    def step(s, action):
        onward = END if s.cell == cells - 1 else (s.cell + 1,)
        return [(chance, onward, -1.0), (1 - chance, s, -1.0)]

    return Domain(
        variables={"cell": cells},
        actions=["on"],
        step=step,
        start=lambda s: s.cell == 0,
        root=Subtask("Root", [Subtask("Trek", ["on"], until=lambda s: False)]),
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("cells", "chance", "steps", "error"),
    [(12_000, 1.0, 100_000, 1e-6), (1, 1 / 20_000, 2_000_000, 0.4)],
    ids=["a long corridor", "an unlikely exit"],
)
def test_a_long_task_that_only_costs_is_bid_for_at_its_cost(cells, chance, steps, error, seed):
    transfers = trade(economy_for(trek(cells, chance), seed=seed), steps).transfers
    last = transfers[np.flatnonzero(transfers["kind"] == BID)[-1]]
    assert last["bidders"] > 0
    assert last["amount"] / UNIT == pytest.approx(-cells / chance, rel=error)


@pytest.mark.parametrize("seed", range(3))
def test_all_is_tried_beyond_a_start_that_is_seldom_met_before_anything_is_tried_again(seed):
    def step(s, action):
        cell = min(max(s.cell + (1 if action == "on" else -1), 0), 8)
        return [(1.0, END if cell == s.room % 3 + 6 else s._replace(cell=cell), -1)]

    starts = [(room, 0) for room in range(30)]
    domain = Domain(
        variables={"room": 30, "cell": 9}, actions=["on", "back"], step=step, start=starts
    )
    economy, untried = economy_for(domain, seed=seed), []

    def note(progress):
        if economy.market.scheduler.exploring.repeats > 1:
            experience = economy.host.hosted[0].agent.knowledge.model.experience
            untried.append(np.count_nonzero(experience.entries["tries"] == 0))

    trade(economy, each=note)
    assert untried[0] == 2 * 10 * (3 + 2 + 1)  # the cells from each room's goal on
