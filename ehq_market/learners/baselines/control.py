"""One episode at a time, by the rules of `domains.hierarchy`: choose down, act, and return up.

An untried choice is worth the largest reward yet met within its anchor, and at least 0. When a
larger one turns up, the anchor's values all rise by the difference, as if it had been known from
the start. Only costs wear such optimism off, so it stops rising once a step has been free.
"""

import numpy as np

from domains.arrays import Record, helper, inlined, kernel
from domains.sampling.generator import below, uniform
from domains.simulator import REFUSAL, REFUSED
from domains.table import ENDED
from economy.learning.episodes import CUT, FINISHED
from economy.learning.exploring import follow, may_explore, nearest
from ehq_market.learners.baselines.memory import (
    BETWEEN_EPISODES,
    CHOICE_POINTS,
    DECOMPOSED,
    MODEL,
    TRAIL,
    Memory,
    Model,
    discount_horizon,
    epsilon_after,
    scale_of,
)
from ehq_market.learners.baselines.rmax import learn_model
from ehq_market.learners.baselines.schema import (
    NONE,
    Schema,
    is_done,
    line_at,
    unseen,
)
from ehq_market.learners.baselines.updates import Outcome, learn_choice_points, learn_decisions
from ehq_market.learners.baselines.values import evaluate


@kernel
def begin(schema: Schema, memory: Memory, state: int) -> None:
    status = memory.status[0]
    status.state, status.depth, status.began, status.reward = state, 0, status.steps, 0.0
    status.episodes += 1
    memory.frames[0].context, memory.entrances[0] = 0, state
    status.stake = evaluate(schema, memory, 0, state, False)
    if memory.verdicts[0].slot == NONE:
        _close(memory, FINISHED if is_done(schema, 0, state) else CUT)


@kernel
def decide(schema: Schema, memory: Memory) -> int:
    """Choose, from the frame in control down to an action."""
    status, frames = memory.status[0], memory.frames
    step = memory.trail[status.steps % TRAIL]
    step.state = status.state
    step.chooser = status.chooser = status.depth
    while True:
        frame = frames[status.depth]
        if status.rule != DECOMPOSED or (status.stale and status.depth == status.chooser):
            evaluate(schema, memory, frame.context, status.state, False)
        _choose(schema, memory, frame)
        choice = schema.choices[frame.choice]
        if choice.callee == NONE:
            status.taker = _past_exits(schema, memory, status.depth)
            return int(choice.action)
        status.depth += 1
        frames[status.depth].context = choice.callee
        memory.entrances[choice.callee] = status.state


@inlined
def _choose(schema: Schema, memory: Memory, frame: Record) -> None:
    status, verdict = memory.status[0], memory.verdicts[frame.context]
    line = memory.lines[verdict.line]
    first, slot = verdict.first_choice, verdict.slot
    slots, effort = schema.contexts[frame.context].slots, memory.efforts[frame.context]
    if status.depth <= status.explorer and may_explore(effort, status.allowance):
        effort.spent += 1
        slot = nearest(memory.tracks, first, slots)
    elif status.allowance and status.has_free_steps and _is_indifferent(schema, memory, frame):
        slot = nearest(memory.tracks, first, slots)
    elif status.c_epsilon > 0 and uniform(status) < epsilon_after(status, line.visits):
        slot = below(status, slots)
        while schema.choices[first + slot].entry == NONE:
            slot = below(status, slots)
    if slot != verdict.slot:
        _disown(schema, memory, status.depth, status.steps + 1)
    line.visits += 1
    frame.slot, frame.choice, frame.state = slot, first + slot, status.state
    frame.began, frame.greedy_since, frame.earned = status.steps, 0, 0.0


@inlined
def _is_indifferent(schema: Schema, memory: Memory, frame: Record) -> bool:
    """Whether every choice here is worth exactly 0, as before any reward has been heard of."""
    verdict = memory.verdicts[frame.context]
    if verdict.inside != 0 or verdict.outside != 0:
        return False
    first = verdict.first_choice
    for choice in schema.choices[first : first + schema.contexts[frame.context].slots]:
        if choice.entry != NONE and memory.entries[choice.entry].q_c != 0:
            return False
        if choice.leaf != NONE and memory.leaves[choice.leaf].q_v != 0:
            return False
    return True


@inlined
def _disown(schema: Schema, memory: Memory, depth: int, until: int) -> None:
    """Keep callers from learning from what a frame has done. A funnel ends alike regardless."""
    while depth > 0 and not schema.contexts[memory.frames[depth].context].funnel:
        depth -= 1
        memory.frames[depth].greedy_since = until


@inlined
def _past_exits(schema: Schema, memory: Memory, depth: int) -> int:
    while depth >= 0 and schema.choices[memory.frames[depth].choice].leaves:
        depth -= 1
    return depth


@kernel
def observe(
    schema: Schema, memory: Memory, model: Model, state: int, reward: float, cut: bool
) -> None:
    """Learn from the outcome of the action last decided on, and return from finished jobs."""
    status = memory.status[0]
    if status.discount < 1 and reward != 0:
        status.discounted += status.discount ** (status.steps - status.began) * reward
    status.steps += 1
    status.reward += reward
    status.scale = max(status.scale, abs(reward))
    if not status.stochastic:
        _look_for_chance(schema, memory, state, reward)
    is_free = reward == 0 and state != REFUSED
    status.has_free_steps |= is_free
    follows_rewards = np.isnan(status.initial_value) and not status.has_free_steps
    if state == REFUSED:
        state, reward = status.state, REFUSAL
        _disown(schema, memory, status.taker, status.steps)
    elif is_free and status.discount == 1 and status.rule != MODEL:
        reward = -status.charge * scale_of(status)
    elif reward > 0 and follows_rewards and status.rule != MODEL:
        _raise_optimism(schema, memory, reward)
    outcome = _arrive(schema, memory, state, reward, is_free, cut)
    _track(schema, memory, outcome)
    if status.rule == MODEL:
        learn_model(schema, memory, model, outcome)
    elif status.rule == CHOICE_POINTS:
        learn_choice_points(schema, memory, outcome)
    else:
        learn_decisions(schema, memory, outcome)
        _test_funnels(schema, memory, outcome)
    # The verdicts were reached before the update, which matters if it was about the same state.
    status.stale = state == status.state
    status.state, status.depth = state, outcome.resumer
    if outcome.resumer == NONE or outcome.cut or status.disproved:
        _close(memory, FINISHED if outcome.resumer == NONE else CUT)


@inlined
def _look_for_chance(schema: Schema, memory: Memory, state: int, reward: float) -> None:
    status = memory.status[0]
    action = schema.choices[memory.frames[status.depth].choice].action
    first = memory.sightings[status.state % len(memory.sightings), action]
    if np.isnan(first.reward) or first.origin != status.state:
        first.origin, first.state, first.reward = status.state, state, reward
    status.stochastic = first.state != state or first.reward != np.float32(reward)


@kernel
def resumer_at(schema: Schema, memory: Memory, state: int) -> int:
    """The frame that chooses next, if the action last decided on leads to this state; or NONE."""
    depth = NONE if state == ENDED else int(memory.status[0].taker)
    while depth != NONE and is_done(schema, memory.frames[depth].context, state):
        depth = _past_exits(schema, memory, depth - 1)
    return depth


@inlined
def _arrive(
    schema: Schema, memory: Memory, state: int, reward: float, is_free: bool, cut: bool
) -> Outcome:
    status, frames = memory.status[0], memory.frames
    depth = resumer_at(schema, memory, state)
    if depth == NONE:
        return Outcome(status.state, state, reward, is_free, depth, 0.0, False)
    context = frames[depth].context
    value = evaluate(schema, memory, context, state, False)
    if status.rule != MODEL:
        memory.lines[memory.verdicts[context].line].value = value
    stuck = memory.verdicts[context].slot == NONE
    cut = cut or stuck or status.steps - status.began >= status.horizon
    return Outcome(status.state, state, reward, is_free, depth, value, cut)


@inlined
def _track(schema: Schema, memory: Memory, outcome: Outcome) -> None:
    """Update the distance of every decision that this step completes."""
    status = memory.status[0]
    for depth in range(status.depth, max(outcome.resumer, 0) - 1, -1):
        frame = memory.frames[depth]
        goes_on, track = depth == outcome.resumer, memory.tracks[frame.choice]
        first = memory.verdicts[frame.context].first_choice
        if not goes_on:
            first = line_at(schema, frame.context, memory.entrances[frame.context])[1]
        if track.tries == 0:
            status.first_tries += 1
            memory.efforts[frame.context].known += 1
        onward = first if goes_on else NONE
        follow(track, onward, memory.tracks, first, schema.contexts[frame.context].slots)


@helper
def _raise_optimism(schema: Schema, memory: Memory, reward: float) -> None:
    status = memory.status[0]
    # Averages would take too long to come down from a reward at every step.
    optimism = reward if status.stochastic else reward * max(discount_horizon(status), 1)
    for frame in memory.frames[: status.taker + 1]:
        rise = optimism - memory.optimism[frame.context]
        if rise <= 0 or schema.contexts[frame.context].height > 0:
            continue
        memory.optimism[frame.context] = optimism
        for context in range(len(schema.contexts)):
            _raise(schema, memory, memory.blanks[context], context, frame.context, rise)
        for entry, owner in enumerate(schema.owners):
            _raise(schema, memory, memory.entries[entry], owner, frame.context, rise)


@helper
def _raise(
    schema: Schema, memory: Memory, entry: Record, owner: int, anchor: int, rise: float
) -> None:
    if owner != NONE and schema.contexts[owner].anchor == anchor:
        if schema.contexts[owner].height > 0 and memory.status[0].rule == DECOMPOSED:
            entry.q_e += rise
        else:
            entry.q_c += rise


@inlined
def _test_funnels(schema: Schema, memory: Memory, outcome: Outcome) -> None:
    """Note a funnel that has just ended elsewhere than the hierarchy says."""
    status = memory.status[0]
    for depth in range(max(outcome.resumer, 0) + 1, status.depth + 1):
        context = memory.frames[depth].context
        if schema.contexts[context].funnel:
            entered = unseen(schema, context, memory.frames[depth - 1].state)
            left = outcome.before if depth > status.taker else outcome.after
            if left == ENDED or unseen(schema, context, left) != entered:
                status.disproved = schema.contexts[context].job


@inlined
def _close(memory: Memory, ending: int) -> None:
    status = memory.status[0]
    row = memory.journal[status.closed]
    row.episode, row.steps = status.episodes - 1, status.steps - status.began
    row.reward, row.ending = status.reward, ending
    status.returns += status.discounted
    status.discounted = 0.0
    status.closed += 1
    status.depth = BETWEEN_EPISODES
