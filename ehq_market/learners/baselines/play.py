"""Feed a learner steps. Nothing else in this package touches the environment."""

from typing import Any

import numba

from domains.arrays import kernel
from domains.sampling.environments import Environment, Tabulated
from domains.simulator import REFUSED
from ehq_market.learners.baselines.control import begin, decide, observe, resumer_at
from ehq_market.learners.baselines.growing import admit
from ehq_market.learners.baselines.lines import Growth, has_room
from ehq_market.learners.baselines.memory import BETWEEN_EPISODES, Memory, Model
from ehq_market.learners.baselines.schema import NONE, Schema, grows


@kernel
def play(
    environment: Environment,
    schema: Schema,
    growth: Growth,
    memory: Memory,
    model: Model,
    until: int,
) -> None:
    """Stop at step `until`, or as soon as the learner needs attention."""
    status, is_growing = memory.status[0], grows(schema)
    while _may_go_on(memory, model, until) and (not is_growing or has_room(schema, growth)):
        if status["depth"] == BETWEEN_EPISODES:
            state = environment.start(0, status, int(status["episodes"]))
            if is_growing:
                admit(schema, growth, memory, int(memory.frames[0]["context"]), state)
            begin(schema, memory, state)
        else:
            action = decide(schema, memory)
            state, reward, cut_short = environment.take(0, status, status["state"], action)
            if is_growing:
                _admit_resumer(schema, growth, memory, state)
            observe(schema, memory, model, state, reward, cut_short)


def compile_for(
    environment: Environment, schema: Schema, growth: Growth, memory: Memory, model: Model
) -> None:
    """Have the kernels compiled or loaded, without taking a step."""
    if isinstance(environment, Tabulated):
        play(environment, schema, growth, memory, model, 0)
        return
    _may_go_on(memory, model, 0)
    calls: list[tuple[Any, ...]] = [(begin, 0), (decide,), (observe, model, 0, 0.0, False)]
    for function, *rest in calls:
        function.compile(tuple(map(numba.typeof, (schema, memory, *rest))))


@kernel
def _admit_resumer(schema: Schema, growth: Growth, memory: Memory, state: int) -> None:
    state = memory.status[0].state if state == REFUSED else state
    depth = resumer_at(schema, memory, state)
    if depth != NONE:
        admit(schema, growth, memory, memory.frames[depth].context, state)


@kernel
def _may_go_on(memory: Memory, model: Model, until: int) -> bool:
    status = memory.status[0]
    has_space = status.closed < len(memory.journal) and model.agenda[0].edges < len(model.edges)
    return bool(status.steps < until and has_space and not status.disproved)
