"""Feed a learner steps. Nothing else in this package touches the environment."""

from typing import Any

import numba

from domains.arrays import kernel
from domains.sampling.environments import Environment, Tabulated
from ehq_market.learners.baselines.control import begin, decide, observe
from ehq_market.learners.baselines.memory import BETWEEN_EPISODES, Memory, Model
from ehq_market.learners.baselines.schema import Schema


@kernel
def play(
    environment: Environment, schema: Schema, memory: Memory, model: Model, until: int
) -> None:
    """Stop at step `until`, or as soon as the learner needs attention."""
    status = memory.status[0]
    while _may_go_on(memory, model, until):
        if status["depth"] == BETWEEN_EPISODES:
            begin(schema, memory, environment.start(0, status, int(status["episodes"])))
        else:
            action = decide(schema, memory)
            state, reward, cut_short = environment.take(0, status, status["state"], action)
            observe(schema, memory, model, state, reward, cut_short)


def compile_for(environment: Environment, schema: Schema, memory: Memory, model: Model) -> None:
    """Have the kernels compiled or loaded, without taking a step."""
    if isinstance(environment, Tabulated):
        play(environment, schema, memory, model, 0)
        return
    _may_go_on(memory, model, 0)
    calls: list[tuple[Any, ...]] = [(begin, 0), (decide,), (observe, model, 0, 0.0, False)]
    for function, *rest in calls:
        function.compile(tuple(map(numba.typeof, (schema, memory, *rest))))


@kernel
def _may_go_on(memory: Memory, model: Model, until: int) -> bool:
    status = memory.status[0]
    has_room = status.closed < len(memory.journal) and model.agenda[0].edges < len(model.edges)
    return bool(status.steps < until and has_room and not status.disproved)
