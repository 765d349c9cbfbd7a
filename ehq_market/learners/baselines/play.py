"""Feed a learner steps, drawn from a domain's table or played in its simulator.

Nothing else in this package touches either.
"""

from typing import Any

import numba
import numpy as np

from domains.arrays import kernel
from domains.sampling.generator import uniform
from domains.sampling.outcomes import Starts, outcome_at, start_at
from domains.table import Table
from economy.world.dynamics import Simulated, Tabulated
from ehq_market.learners.baselines.control import begin, decide, observe
from ehq_market.learners.baselines.memory import BETWEEN_EPISODES, Memory, Model
from ehq_market.learners.baselines.schema import Schema


def play(
    world: Tabulated | Simulated, schema: Schema, memory: Memory, model: Model, until: int
) -> None:
    """Stop at step `until`, or as soon as the learner needs attention."""
    if isinstance(world, Tabulated):
        _sample(schema, memory, model, world.table, world.starts, until)
        return
    status = memory.status[0]
    while _may_go_on(memory, model, until):
        if status["depth"] == BETWEEN_EPISODES:
            begin(schema, memory, world.reset(0, int(status["episodes"])))
        else:
            state, reward, cut_short = world.step(0, decide(schema, memory))
            observe(schema, memory, model, int(state), float(reward), bool(cut_short))


def compile_for(world: Tabulated | Simulated, schema: Schema, memory: Memory, model: Model) -> None:
    """Have the kernels compiled or loaded, without taking a step."""
    play(world, schema, memory, model, until=0)
    if isinstance(world, Simulated):
        calls: list[tuple[Any, ...]] = [(begin, 0), (decide,), (observe, model, 0, 0.0, False)]
        for function, *rest in calls:
            function.compile(tuple(map(numba.typeof, (schema, memory, *rest))))


@kernel
def _may_go_on(memory: Memory, model: Model, until: int) -> bool:
    status = memory.status[0]
    has_room = status.closed < len(memory.journal) and model.agenda[0].edges < len(model.edges)
    return bool(status.steps < until and has_room and not status.disproved)


@kernel
def _sample(
    schema: Schema, memory: Memory, model: Model, table: Table, starts: Starts, until: int
) -> None:
    status, actions = memory.status[0], (len(table.first) - 1) // len(table.start)
    while _may_go_on(memory, model, until):
        if status.depth == BETWEEN_EPISODES:
            begin(schema, memory, start_at(starts, uniform(status)))
        else:
            site = status.state * actions + decide(schema, memory)
            outcome, last = table.first[site], table.first[site + 1] - 1
            if outcome < last:
                outcome = outcome_at(table.probability, outcome, last, uniform(status))
            state: Any = np.int64(table.next_state[outcome])  # as a simulator gives it
            observe(schema, memory, model, state, table.reward[outcome], False)
