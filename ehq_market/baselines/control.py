"""One episode at a time, by the rules of `domains.hierarchy`: choose down, act, and return up.

An untried choice is worth the largest reward yet met within its anchor, and at least 0. When a
larger one turns up, the anchor's values all rise by the difference, as if it had been known from
the start. Only costs wear such optimism off, so it stops rising once a step has been free.
"""

import numpy as np

from domains.arrays import Record, inlined, kernel
from domains.simulator import REFUSAL, REFUSED
from domains.table import ENDED
from economy.agents.exploring import follow, may_explore, nearest
from economy.books import CUT, FINISHED
from economy.world.chance import below, uniform
from ehq_market.baselines.layout import NONE, Layout
from ehq_market.baselines.memory import (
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
from ehq_market.baselines.rmax import learn_model
from ehq_market.baselines.updates import Outcome, learn_choice_points, learn_decisions
from ehq_market.baselines.values import evaluate, first_option_at, line_at


@kernel
def begin(layout: Layout, memory: Memory, state: int) -> None:
    status = memory.status[0]
    status.state, status.depth, status.began, status.reward = state, 0, status.steps, 0.0
    status.episodes += 1
    memory.frames[0].context, memory.entrances[0] = 0, state
    status.stake = evaluate(layout, memory, 0, state, False)
    if memory.verdicts[0].slot == NONE:
        _close(memory, FINISHED if layout.done[line_at(layout, 0, state)] else CUT)


@kernel
def decide(layout: Layout, memory: Memory) -> int:
    """Choose, from the frame in control down to an action."""
    status, frames = memory.status[0], memory.frames
    step = memory.trail[status.steps % TRAIL]
    step.state = status.state
    step.chooser = status.chooser = status.depth
    while True:
        frame = frames[status.depth]
        if status.rule != DECOMPOSED or (status.stale and status.depth == status.chooser):
            evaluate(layout, memory, frame.context, status.state, False)
        _choose(layout, memory, frame)
        option = layout.options[frame.option]
        if option.callee == NONE:
            status.taker = _past_exits(layout, memory, status.depth)
            return int(option.action)
        status.depth += 1
        frames[status.depth].context = option.callee
        memory.entrances[option.callee] = status.state


@inlined
def _choose(layout: Layout, memory: Memory, frame: Record) -> None:
    status, verdict = memory.status[0], memory.verdicts[frame.context]
    line = memory.lines[line_at(layout, frame.context, status.state)]
    first, slot = first_option_at(layout, frame.context, status.state), verdict.slot
    slots, effort = layout.contexts[frame.context].slots, memory.efforts[frame.context]
    if status.depth <= status.explorer and may_explore(effort, status.allowance):
        effort.spent += 1
        slot = nearest(memory.tracks, first, slots)
    elif status.allowance and status.has_free_steps and _is_indifferent(layout, memory, frame):
        slot = nearest(memory.tracks, first, slots)
    elif status.c_epsilon > 0 and uniform(status) < epsilon_after(status, line.visits):
        slot = below(status, slots)
        while layout.options[first + slot].entry == NONE:
            slot = below(status, slots)
    if slot != verdict.slot:
        _disown(layout, memory, status.depth, status.steps + 1)
    line.visits += 1
    frame.slot, frame.option, frame.state = slot, first + slot, status.state
    frame.began, frame.greedy_since, frame.earned = status.steps, 0, 0.0


@inlined
def _is_indifferent(layout: Layout, memory: Memory, frame: Record) -> bool:
    """Whether every choice here is worth exactly 0, as before any reward has been heard of."""
    verdict = memory.verdicts[frame.context]
    if verdict.inside != 0 or verdict.outside != 0:
        return False
    first = first_option_at(layout, frame.context, memory.status[0].state)
    for option in layout.options[first : first + layout.contexts[frame.context].slots]:
        if option.entry != NONE and memory.entries[option.entry].q_c != 0:
            return False
        if option.leaf != NONE and memory.leaves[option.leaf].q_v != 0:
            return False
    return True


@inlined
def _disown(layout: Layout, memory: Memory, depth: int, until: int) -> None:
    """Keep callers from learning from what a frame has done. A funnel ends alike regardless."""
    while depth > 0 and not layout.contexts[memory.frames[depth].context].funnel:
        depth -= 1
        memory.frames[depth].greedy_since = until


@inlined
def _past_exits(layout: Layout, memory: Memory, depth: int) -> int:
    while depth >= 0 and layout.options[memory.frames[depth].option].leaves:
        depth -= 1
    return depth


@kernel
def observe(
    layout: Layout, memory: Memory, model: Model, state: int, reward: float, cut: bool
) -> None:
    """Learn from the outcome of the action last decided on, and return from finished jobs."""
    status = memory.status[0]
    status.steps += 1
    status.reward += reward
    status.scale = max(status.scale, abs(reward))
    if not status.stochastic:
        _look_for_chance(layout, memory, state, reward)
    is_free = reward == 0 and state != REFUSED
    status.has_free_steps |= is_free
    follows_rewards = np.isnan(status.initial_value) and not status.has_free_steps
    if state == REFUSED:
        state, reward = status.state, REFUSAL
        _disown(layout, memory, status.taker, status.steps)
    elif is_free and status.discount == 1 and status.rule != MODEL:
        reward = -status.charge * scale_of(status)
    elif reward > 0 and follows_rewards and status.rule != MODEL:
        _raise_hopes(layout, memory, reward)
    outcome = _arrive(layout, memory, state, reward, is_free, cut)
    _track(layout, memory, outcome)
    if status.rule == MODEL:
        learn_model(layout, memory, model, outcome)
    elif status.rule == CHOICE_POINTS:
        learn_choice_points(layout, memory, outcome)
    else:
        learn_decisions(layout, memory, outcome)
        _test_funnels(layout, memory, outcome)
    # The verdicts were reached before the update, which matters if it was about the same state.
    status.stale = state == status.state
    status.state, status.depth = state, outcome.resumer
    if outcome.resumer == NONE or outcome.cut or status.disproved:
        _close(memory, FINISHED if outcome.resumer == NONE else CUT)


@inlined
def _look_for_chance(layout: Layout, memory: Memory, state: int, reward: float) -> None:
    status = memory.status[0]
    first = memory.sightings[
        status.state, layout.options[memory.frames[status.depth].option].action
    ]
    if np.isnan(first.reward):
        first.state, first.reward = state, reward
    status.stochastic = first.state != state or first.reward != np.float32(reward)


@inlined
def _arrive(
    layout: Layout, memory: Memory, state: int, reward: float, is_free: bool, cut: bool
) -> Outcome:
    status, frames = memory.status[0], memory.frames
    depth = NONE if state == ENDED else status.taker
    while depth != NONE and layout.done[line_at(layout, frames[depth].context, state)]:
        depth = _past_exits(layout, memory, depth - 1)
    if depth == NONE:
        return Outcome(status.state, state, reward, is_free, depth, 0.0, False)
    context = frames[depth].context
    value = evaluate(layout, memory, context, state, False)
    if status.rule != MODEL:
        memory.lines[line_at(layout, context, state)].value = value
    stuck = memory.verdicts[context].slot == NONE
    cut = cut or stuck or status.steps - status.began >= status.horizon
    return Outcome(status.state, state, reward, is_free, depth, value, cut)


@inlined
def _track(layout: Layout, memory: Memory, outcome: Outcome) -> None:
    """Update the distance of every decision that this step completes."""
    status = memory.status[0]
    for depth in range(status.depth, max(outcome.resumer, 0) - 1, -1):
        frame = memory.frames[depth]
        goes_on, track = depth == outcome.resumer, memory.tracks[frame.option]
        state = outcome.after if goes_on else memory.entrances[frame.context]
        first = first_option_at(layout, frame.context, state)
        if track.tries == 0:
            status.first_tries += 1
            memory.efforts[frame.context].known += 1
        onward = first if goes_on else NONE
        follow(track, onward, memory.tracks, first, layout.contexts[frame.context].slots)


@kernel
def _raise_hopes(layout: Layout, memory: Memory, reward: float) -> None:
    status = memory.status[0]
    # Averages would take too long to come down from a reward at every step.
    hope = reward if status.stochastic else reward * max(discount_horizon(status), 1)
    for frame in memory.frames[: status.taker + 1]:
        rise = hope - memory.hopes[frame.context]
        if rise <= 0 or layout.contexts[frame.context].height > 0:
            continue
        memory.hopes[frame.context] = hope
        for context in layout.contexts:
            if context.anchor == frame.context:
                for entry in memory.entries[context.first_entry :][: context.entries]:
                    if context.height > 0 and status.rule == DECOMPOSED:
                        entry.q_e += rise
                    else:
                        entry.q_c += rise


@inlined
def _test_funnels(layout: Layout, memory: Memory, outcome: Outcome) -> None:
    """Note a funnel that has just ended elsewhere than the hierarchy says."""
    status = memory.status[0]
    for depth in range(max(outcome.resumer, 0) + 1, status.depth + 1):
        context = layout.contexts[memory.frames[depth].context]
        if context.funnel:
            entered = layout.hidden[context.sight, memory.frames[depth - 1].state]
            left = outcome.before if depth > status.taker else outcome.after
            if left == ENDED or layout.hidden[context.sight, left] != entered:
                status.disproved = context.job


@inlined
def _close(memory: Memory, ending: int) -> None:
    status = memory.status[0]
    row = memory.journal[status.closed]
    row.episode, row.steps = status.episodes - 1, status.steps - status.began
    row.reward, row.ending = status.reward, ending
    status.closed += 1
    status.depth = BETWEEN_EPISODES
