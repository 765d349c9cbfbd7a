"""What the experiments on an open economy read from a finished run."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from ehq_market.ledger.agents import AgentRecord
from ehq_market.ledger.audit import audit
from ehq_market.results import Run
from ehq_market.running.optima import UNDER_CHANCE

LAST_RECKONINGS = 20
GOLD_TRIP, WOOD_TRIP = 6, 10  # in ticks


def profit(whose: str, per: Literal["tenders", "won"]) -> Callable[[Run], float]:
    """That of an agent or of a subtask's agents, over the last reckonings of the open market."""

    def measure(run: Run) -> float:
        rows = run.reckonings()
        names = [each.name for each in run.manifest.agents if whose in (each.name, each.subtask)]
        since = np.unique(rows["steps"])[-LAST_RECKONINGS]
        theirs = np.isin(rows["agent"], names) & (rows["steps"] >= since)
        return round(float(rows["profit"][theirs].sum() / rows[per][theirs].sum()), 6) + 0.0

    return measure


def goes_bankrupt(name: str) -> Callable[[Run], bool]:
    return lambda run: _agent(run, name).fate == "bankrupt"


def lifetime(name: str) -> Callable[[Run], int | None]:
    def measure(run: Run) -> int | None:
        agent = _agent(run, name)
        return None if agent.left is None else agent.left - agent.entered

    return measure


def lowest_value_since(name: str) -> Callable[[Run], float]:
    return lambda run: min(
        check.value for check in run.manifest.checks if check.steps >= _agent(run, name).entered
    )


def top_winner_sees(subtask: str, *variables: str) -> Callable[[Run], bool]:
    """By all the contracts in the ledger, from the first step on."""

    def measure(run: Run) -> bool:
        won = _contracts(run, subtask, since=0)
        return _agent(run, max(won, key=won.__getitem__)).sees == list(variables)

    return measure


def late_share(name: str) -> Callable[[Run], float]:
    """Of its subtask's contracts in the last quarter of the ledger, terms included."""

    def measure(run: Run) -> float:
        won = _contracts(run, _agent(run, name).subtask, since=0.75 * run.ledger.index.transfers)
        return won.get(name, 0) / sum(won.values())

    return measure


def entrants(run: Run) -> int:
    return sum(agent.entered > 0 for agent in run.manifest.agents)


def entries(run: Run) -> int:
    """The values of Q_V that all agents hold. One that sees less has one for many states."""
    space, total = run.domain.hierarchy.space, 0
    for agent in run.manifest.agents:
        tables = run.tables(agent.name)
        own = space.size(space.view(agent.sees or list(tables.states), agent.name))
        total += int(np.isfinite(tables.q_v).sum()) * own // tables.states.height
    return total


def fixed_roles(run: Run) -> int:
    """The best return on `peasants` if each fetches only one good. Miners queue for the mine."""
    count, space = run.manifest.effectors or 1, run.domain.hierarchy.space
    gold, wood = (space.sizes[space.names.index(good)] - 1 for good in ("gold", "wood"))

    def ticks(miners: int) -> int:
        rounds, last = divmod(gold - 1, miners)
        return max(GOLD_TRIP * (rounds + 1) + last, WOOD_TRIP * math.ceil(wood / (count - miners)))

    return -min(map(ticks, range(1, count)))


def is_optimal(run: Run) -> bool:
    return run.steps_to_optimum is not None


def is_near_optimal(run: Run) -> bool:
    assert run.value is not None and run.optimum is not None
    return run.value >= run.optimum - UNDER_CHANCE * abs(run.optimum)


def is_sound(run: Run) -> bool:
    return not audit(run.ledger)


def _agent(run: Run, name: str) -> AgentRecord:
    return next(agent for agent in run.manifest.agents if agent.name == name)


def _contracts(run: Run, subtask: str, since: float) -> dict[str, int]:
    query = """
        SELECT payer, count(*) FROM ledger JOIN agents ON payer = agent
        WHERE ledger.kind = 'bid' AND subtask = ? AND seq >= ? GROUP BY ALL"""
    return dict(run.named_ledger().rows(query, [subtask, since]))
