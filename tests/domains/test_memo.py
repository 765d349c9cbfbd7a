"""A table that fills itself says what a listed one does."""

import dataclasses
import os
import signal

import numpy as np
import pytest

from domains import memo
from domains.domain import Domain
from domains.errors import DomainError
from domains.sampling.environments import open_environment
from domains.sampling.generator import stream
from domains.sampling.sites import outcomes_of, sample_of
from domains.table import END
from scripts.benchmarks.random_domains import random_domain
from tests.builtin_domains import builtin
from tests.domains.small import unlisted


def every_outcome(domain, table):
    states = np.arange(len(domain.space))
    return outcomes_of(table, states[:, None], np.arange(len(domain.actions)))


def odd_step(s, action):
    """It swaps variables, sets one unread, reads in an order that varies, and misleads tracing."""
    if action == "swap":
        return [(0.5, (s.y, s.x, s.z), 0), (0.5, s, 0)]
    if action == "set":
        return [(1, s._replace(z="high"), s.y if s.x else 1)]
    if action == "pick":
        return [(1, END if s[s.z] == 2 else s, 0)]
    return [(1, s, s.x if type(s.y) is int else -1)]


ODD = Domain(
    variables={"x": 3, "y": 3, "z": ["low", "high"]},
    actions=["swap", "set", "pick", "mislead"],
    step=odd_step,
    start=[(0, 0, 0)],
)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ODD,
        lambda: builtin("taxi", slip=0.2),
        lambda: builtin("hanoi", discs=4),
        lambda: builtin("deliveries", size=4, battery=2, slip=0.2),
        lambda: random_domain(0, stochastic=True, discounted=False),
    ],
)
@pytest.mark.parametrize("capacity", [memo.CAPACITY, 20])
def test_it_has_the_listed_outcomes_whatever_it_has_room_for(make, capacity, monkeypatch):
    monkeypatch.setattr(memo, "CAPACITY", capacity)
    domain = make()
    assert np.array_equal(every_outcome(domain, unlisted(domain).table()), sample_of(domain.table))


def test_step_is_called_once_for_all_states_that_agree_on_what_it_reads():
    domain = builtin("deliveries", size=100, battery=15, parcels=8)
    table, states = unlisted(domain).table(), 7 * 10**8 + np.arange(3**8)
    states -= states[0] % 3**8
    outcomes = outcomes_of(table, states, list(domain.actions).index("drive-east"))
    row, col, charge = domain.space.state(states[0])[:3]
    assert {domain.space.state(state)[:3] for state in outcomes["next_state"]} == {
        (row, col + 1, charge - 1)
    }
    assert len(set(outcomes["next_state"] - states)) == table.calls == 1


def test_an_action_that_always_reads_everything_is_soon_traced_no_more():
    calls = []

    def step(s, action):
        calls.append(action)
        return [(1, s, -s.x - s.y)]

    domain = dataclasses.replace(ODD, variables={"x": 2**40, "y": 2}, step=step, start=[(0, 0)])
    states = 2 * np.arange(1000)
    assert outcomes_of(domain.table, states, 0)["reward"].tolist() == list(range(0, -1000, -1))
    assert len(calls) == 1000 + memo.PATIENCE


def take(step, actions=("go",)):
    domain = dataclasses.replace(ODD, variables={"x": 2**40, "y": 2}, actions=actions, step=step)
    domain = dataclasses.replace(domain, start=[(5, 0)])
    environment = open_environment(domain.source, domain.hierarchy, 1, 0)
    return environment.take(0, stream(0)[0], domain.starts.states[0], 0)


def test_a_real_step_may_change_only_what_its_action_declares():
    def step(s, action):
        return [(1, (s.x + 2**39, 1), -1)]

    assert take(step) == (2 * (5 + 2**39) + 1, -1, False)
    with pytest.raises(DomainError, match=r"\(x=5, y=0\) with go: it changes y, which the action"):
        take(step, {"go": ["x"]})


def test_an_undeclared_variable_may_be_read_only_while_it_makes_no_difference():
    def step(s, action):
        return [(1, s, -1 if s.x < 7 else -2)]

    fields = {"variables": {"x": 2**40, "y": 2}, "actions": {"go": ["y"]}, "start": [(5, 0)]}
    domain = dataclasses.replace(ODD, step=step, **fields)
    environment, own = open_environment(domain.source, domain.hierarchy, 1, 0), stream(0)[0]
    assert [environment.take(0, own, 2 * x, 0)[1] for x in (5, 6)] == [-1, -1]
    with pytest.raises(DomainError, match=r"\(x=7, y=0\) with go: it does otherwise at \(x=5, y=0"):
        environment.take(0, own, 14, 0)


@pytest.mark.parametrize(
    ("step", "error", "message"),
    [
        (lambda s, action: 1 / 0, DomainError, r"step at \(x=5, y=0\) with go: ZeroDivisionError"),
        (lambda s, action: [(1, (0, 2), 0)], DomainError, "y is 2, but its values are 0 to 1"),
        (lambda s, action: [(1, (0,), 0)], DomainError, "is not a state"),
        (lambda s, action: os.kill(os.getpid(), signal.SIGINT), KeyboardInterrupt, None),
    ],
)
def test_errors_and_ctrl_c_pass_up_through_compiled_code(step, error, message):
    with pytest.raises(error, match=message):
        take(step)
