"""Tasks whose best policy turns on an outcome that is rare, or on a difference that is small.

task       best policy                 worth      the tempting one is worth
door       keep trying                 901        0
ticket     buy the ticket              10         0.5
shortcut   go the long way             -4.99      -22.97
toll       walk                        -0.002222  -0.004
"""

from dataclasses import replace

import numpy as np

from domains.space import State
from domains.table import Outcome
from ehq_market import END, Domain, Sampler

DOOR_CHANCE, TICKET_CHANCE = 0.01, 0.003
JUNCTION, LAST_MILE = 199, 19  # the last cells of the shortcut's road, and of the toll's


def door() -> Domain:
    """Leave for nothing, or pay 1 to push at a door that hides 1,000 and seldom gives."""
    outcomes: dict[str, list[Outcome]] = {
        "quit": [(1.0, END, 0.0)],
        "try": [(1 - DOOR_CHANCE, (0,), -1.0), (DOOR_CHANCE, END, 1000.0)],
    }
    return _one_choice("door", outcomes)


def ticket() -> Domain:
    """A coin pays 1 half of the time. A ticket nearly always pays nothing, but 10 on average."""
    outcomes: dict[str, list[Outcome]] = {
        "coin": [(0.5, END, 0.0), (0.5, END, 1.0)],
        "ticket": [(1 - TICKET_CHANCE, END, 0.0), (TICKET_CHANCE, END, 10 / TICKET_CHANCE)],
    }
    return _one_choice("ticket", outcomes)


def shortcut(p: float = 0.02, loss: float = 1000) -> Domain:
    """A long road forks. The long way costs 3; the short way costs 1, or `loss` with chance `p`."""
    ways: dict[str, list[Outcome]] = {
        "short": [(1 - p, END, -1.0), (p, END, -loss)],
        "long": [(1.0, END, -3.0)],
    }

    def step(s: State, action: str) -> list[Outcome]:
        return ways[action] if s.x == JUNCTION else [(1.0, (s.x + 1,), -0.01)]

    return Domain(
        name="shortcut",
        variables={"x": JUNCTION + 1},
        actions=list(ways),
        step=step,
        start=_at_the_first_cell,
    )


def toll() -> Domain:
    """Walking saves about 0.002 on the toll, and a crash that nobody need risk costs 10,000."""

    def step(s: State, action: str) -> list[Outcome]:
        if action == "toll":
            return [(1.0, END, -0.004)]
        if action == "crash":
            return [(1.0, END, -10_000.0)]
        onward = END if s.x == LAST_MILE else (s.x + 1,)
        return [(0.9, onward, -0.0001), (0.1, s, -0.0001)]

    return Domain(
        name="toll",
        variables={"x": LAST_MILE + 1},
        actions=["toll", "walk", "crash"],
        step=step,
        start=_at_the_first_cell,
    )


def as_simulator(domain: Domain) -> Domain:
    """The same task with nothing listed, so that a run cannot know its optimum."""
    listed, table, states = domain.step, domain.table, domain.space.states
    if listed is None or table is None:
        raise ValueError(f"{domain.name} lists no outcomes to draw from")
    starts = [(float(chance), states[index]) for index, chance in zip(*table.starts, strict=True)]

    def start(rng: np.random.Generator) -> State:
        return _draw(starts, rng)

    def step(s: State, action: str, rng: np.random.Generator) -> tuple[State, float]:
        return _draw([(chance, (to, reward)) for chance, to, reward in listed(s, action)], rng)

    return replace(domain, step=None, start=None, simulator=Sampler(start, step))


def _draw[Result](lots: list[tuple[float, Result]], rng: np.random.Generator) -> Result:
    left = rng.random()
    for chance, result in lots:
        if (left := left - chance) < 0:
            return result
    return max(lots, key=lambda lot: lot[0])[1]  # rounding left the sum just short of 1


def _one_choice(name: str, outcomes: dict[str, list[Outcome]]) -> Domain:
    return Domain(
        name=name,
        variables={"x": 1},
        actions=list(outcomes),
        step=lambda s, action: outcomes[action],
        start=_at_the_first_cell,
    )


def _at_the_first_cell(s: State) -> float:
    return float(s.x == 0)
