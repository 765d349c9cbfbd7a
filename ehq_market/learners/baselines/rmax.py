"""R-max: plan in a model where every action that is not yet known is worth as much as any can be.

The plan is repaired backwards from whatever changed. The model goes on counting after an action is
known. The policy handed over comes from a second plan, in which untried actions are never taken.
The hierarchy is flat, so there is one context, and all lines have as many choices.
"""

import numpy as np

from domains.arrays import Floats, Ints, helper, inlined, kernel
from ehq_market.learners.baselines.memory import Memory, Model, discount_horizon, floor_of, scale_of
from ehq_market.learners.baselines.schema import NONE, Schema, lines_in
from ehq_market.learners.baselines.updates import Outcome

TRIES_UNDER_CHANCE = 20
BACKUPS = 2000  # at most, for each step
# As shares of the scale: what exploring pays for a step that is free, so that no loop holds it; a
# change worth passing on; and a gain worth another sweep of the greedy plan.
CHARGE, TOLERANCE, GAIN = 3e-3, 1e-3, 1e-9
# The greedy plan may take one sweep for each state, some to spare, and enough to forget its start
# under a discount. A small model may take as many as read SPARE_WORK outcomes.
SPARE_SWEEPS, HORIZONS, SPARE_WORK = 2000, 40, 10_000_000


@helper
def learn_model(schema: Schema, memory: Memory, model: Model, outcome: Outcome) -> None:
    status, agenda = memory.status[0], model.agenda[0]
    entry = schema.choices[memory.frames[0].choice].entry
    origin = memory.frames[0].choice // schema.contexts[0].slots
    successor = NONE if outcome.resumer == NONE else memory.verdicts[0].line
    _count(memory, model, entry, origin, successor, outcome.reward)
    _review_optimism(schema, memory, model)
    _enqueue(model, origin)
    for _ in range(BACKUPS):
        if agenda.waiting == 0:
            break
        line = model.queue[agenda.head]
        agenda.head = (agenda.head + 1) % len(model.queue)
        agenda.waiting -= 1
        model.queued[line] = False
        value, known = _backup(schema, memory, model, line), memory.lines[line]
        if abs(value - known.value) > TOLERANCE * scale_of(status):
            status.drift += abs(value - known.value)
            known.value = value
            link = model.first_in[line]
            while link:
                _enqueue(model, model.edges[link - 1].origin)
                link = model.edges[link - 1].next_in


@inlined
def _count(
    memory: Memory, model: Model, entry: int, origin: int, successor: int, reward: float
) -> None:
    agenda, edges = model.agenda[0], model.edges
    link = model.first_out[entry]
    while link and edges[link - 1].successor != successor:
        link = edges[link - 1].next_out
    if not link:
        agenda.edges = link = agenda.edges + 1
        new = edges[link - 1]
        new.origin, new.successor, new.reward = origin, successor, reward
        new.next_out, model.first_out[entry] = model.first_out[entry], link
        if successor != NONE:
            new.next_in, model.first_in[successor] = model.first_in[successor], link
    edge, own = edges[link - 1], memory.entries[entry]
    own.tries += 1
    edge.times += 1
    edge.reward += (reward - edge.reward) / edge.times
    if own.tries <= agenda.tries:  # not at rest while there is more to try
        memory.status[0].drift += scale_of(memory.status[0])


@inlined
def _review_optimism(schema: Schema, memory: Memory, model: Model) -> None:
    """Plan afresh if the scale has grown, or chance has first shown itself."""
    status, agenda = memory.status[0], model.agenda[0]
    optimism = status.initial_value
    if np.isnan(optimism):
        optimism = scale_of(status) / (1 if status.discount == 1 else 1 - status.discount)
    tries = status.tries or (TRIES_UNDER_CHANCE if status.stochastic else 1)
    if optimism != agenda.optimism or tries != agenda.tries:
        agenda.optimism, agenda.tries = optimism, tries
        memory.blanks[0].q_c = optimism
        for entry in memory.entries:
            entry.q_c = optimism
        for line in range(lines_in(schema)):
            memory.lines[line].value = optimism
            _enqueue(model, line)


@inlined
def _enqueue(model: Model, line: int) -> None:
    agenda = model.agenda[0]
    if not model.queued[line]:
        model.queue[(agenda.head + agenda.waiting) % len(model.queue)] = line
        model.queued[line] = True
        agenda.waiting += 1


@inlined
def _backup(schema: Schema, memory: Memory, model: Model, line: int) -> float:
    status, agenda = memory.status[0], model.agenda[0]
    best, first = floor_of(memory), line * schema.contexts[0].slots
    for choice in schema.choices[first : first + schema.contexts[0].slots]:
        if choice.entry == NONE:
            continue
        entry = memory.entries[choice.entry]
        if entry.tries >= agenda.tries:
            total, link = 0.0, model.first_out[choice.entry]
            while link:
                edge = model.edges[link - 1]
                worth = edge.reward if edge.reward != 0 else -CHARGE * scale_of(status)
                if edge.successor != NONE:
                    worth += status.discount * memory.lines[edge.successor].value
                total, link = total + edge.times * worth, edge.next_out
            entry.q_c = total / entry.tries
        best = max(best, entry.q_c)
    return best


@kernel
def greedy_plan(schema: Schema, memory: Memory, model: Model, values: Floats, choice: Ints) -> bool:
    """Value iteration from below. It switches only for a gain, so never to a loop that is free.

    Returns whether it converged.
    """
    status, lines, slots = memory.status[0], len(values), schema.contexts[0].slots
    values[:], choice[:] = floor_of(memory), NONE
    gain = GAIN * scale_of(status)
    spare = max(
        SPARE_SWEEPS + int(HORIZONS * discount_horizon(status)), SPARE_WORK // len(model.edges)
    )
    for sweep in range(lines + spare):
        moved = False
        for turn in range(lines):
            line = turn if sweep % 2 else lines - 1 - turn
            for slot in range(slots):
                entry = schema.choices[line * slots + slot].entry
                if entry == NONE or memory.entries[entry].tries == 0:
                    continue
                total, link = 0.0, model.first_out[entry]
                while link:
                    edge = model.edges[link - 1]
                    onward = 0.0 if edge.successor == NONE else values[edge.successor]
                    total += edge.times * (edge.reward + status.discount * onward)
                    link = edge.next_out
                if total / memory.entries[entry].tries > values[line] + gain:
                    values[line], choice[line] = total / memory.entries[entry].tries, slot
                    moved = True
        if not moved:
            return True
    return False
