"""The model-free updates. A decision that took N steps, from s to s', moves towards:

    hamq, q   Q   <- r + gamma V(the next choice point), or for a call, V(the callee's first)
    hsmq      Q   <- the rewards meanwhile + gamma^N max Q(s', .)
    the rest  Q_V <- r, for an action
              Q_C <- gamma^N (Q_V + Q_C)(s', a*), or 0 if the job is over
              Q_E <- gamma^N Q_E(s', a*), or gamma^N times the value of the exit

where a* is the best choice by Q_V + Q_C + Q_E. For maxq the value of an exit is its pseudo-reward,
so that Q_C is Dietterich's C, and Q_C + Q_E is his C-tilde. For alisp it is the caller's value at
the time. For hocq it is the caller's value whenever it is read. The reward of an action that was
handed up counts in the Q_C of the job that takes it.

A call teaches nothing about the steps before its callee's last random choice, as in Watkins's
Q(lambda): the caller is to learn what the callee does when it tries its best.
"""

from typing import NamedTuple

from domains.arrays import Record, helper, inlined
from domains.table import ENDED
from economy.learning.exploring import tie_break
from ehq_market.learners.baselines.exits import blend_exits
from ehq_market.learners.baselines.memory import (
    DECOMPOSED,
    TARGET,
    TRAIL,
    Memory,
    alpha_after,
    floor_of,
    scale_of,
)
from ehq_market.learners.baselines.schema import (
    NONE,
    Schema,
    line_at,
    pseudo_reward,
)
from ehq_market.learners.baselines.values import evaluate, exits_value


class Outcome(NamedTuple):
    """One step, and where it leaves the call stack."""

    before: int
    after: int  # or ENDED
    reward: float
    is_free: bool  # whether the reward was 0 before any charge
    resumer: int  # the frame that chooses next, or NONE
    value: float  # of that choice
    cut: bool  # whether the episode is cut short here


@inlined
def learn_choice_points(schema: Schema, memory: Memory, outcome: Outcome) -> None:
    status = memory.status[0]
    target = outcome.reward + status.discount * outcome.value
    for depth in range(status.depth, status.chooser - 1, -1):
        frame = memory.frames[depth]
        entry = memory.entries[schema.choices[frame.choice].entry]
        change = alpha_after(status, entry.tries) * (target - entry.q_c)
        entry.q_c += change
        entry.tries += 1
        _note_drift(status, change)
        if depth > status.chooser:
            target = evaluate(schema, memory, frame.context, outcome.before, False)


@helper
def learn_decisions(schema: Schema, memory: Memory, outcome: Outcome) -> None:
    """Update every decision that this step completes, or that the end of the episode cuts off."""
    status = memory.status[0]
    leaf = schema.choices[memory.frames[status.depth].choice].leaf
    if status.rule != DECOMPOSED:
        for frame in memory.frames[: status.taker + 1]:
            frame.earned += _power(status.discount, status.steps - 1 - frame.began) * outcome.reward
    elif leaf != NONE:
        own = memory.leaves[leaf]
        own.q_v += alpha_after(status, own.tries) * (outcome.reward - own.q_v)
        own.tries += 1
    for depth in range(status.depth, -1 if outcome.cut else max(outcome.resumer, 0) - 1, -1):
        _aim(schema, memory, outcome, depth)
        _learn_decision(schema, memory, depth)


@inlined
def _aim(schema: Schema, memory: Memory, outcome: Outcome, depth: int) -> None:
    """Put in TARGET what follows the frame's decision, as of its end."""
    status, frame, target = memory.status[0], memory.frames[depth], memory.entries[TARGET]
    choice, verdict = schema.choices[frame.choice], memory.verdicts[frame.context]
    target.q_c = target.q_e = 0.0
    for place in range(memory.exits.shape[1]):
        memory.exits[TARGET, place].weight = 0.0
    if depth > outcome.resumer:
        _aim_at_exit(schema, memory, outcome, depth)
    elif depth == outcome.resumer:
        target.q_c, target.q_e = verdict.inside, verdict.outside
        if verdict.slot != NONE:
            _copy_exits(memory, verdict.entry)
            target.q_e -= exits_value(memory, verdict.entry)
    elif status.rule != DECOMPOSED and outcome.value <= floor_of(memory):
        target.q_c = outcome.value
    else:  # the call was cut off, and is worth what making it afresh would be
        sequel = _same_call(schema, frame.context, outcome.after, frame.slot, frame.choice)
        if sequel == NONE:  # or, if it cannot be made here, what it was worth before
            sequel = choice.entry
        target.q_c, target.q_e = memory.entries[sequel].q_c, memory.entries[sequel].q_e
        _copy_exits(memory, sequel)
    if status.rule == DECOMPOSED and depth == status.taker and choice.callee != NONE:
        target.q_c += outcome.reward / status.discount  # it came a step before the end


@inlined
def _copy_exits(memory: Memory, entry: int) -> None:
    for place in range(memory.exits.shape[1]):
        memory.exits[TARGET, place] = memory.exits[entry, place]


@inlined
def _aim_at_exit(schema: Schema, memory: Memory, outcome: Outcome, depth: int) -> None:
    status, target = memory.status[0], memory.entries[TARGET]
    context, handed_up = memory.frames[depth].context, depth > status.taker
    anchor = depth - schema.contexts[context].height
    if anchor == depth:
        state = outcome.before if handed_up else outcome.after
        if state != ENDED:
            target.q_e = pseudo_reward(schema, context, state)
        if outcome.is_free and depth > 0:
            target.q_e += tie_break(status.charge, status.discount, state == ENDED) * scale_of(
                status
            )
        return
    if handed_up and status.taker >= anchor:
        target.q_e = outcome.reward
    if outcome.resumer >= anchor:
        weight = status.discount if handed_up else 1.0
        if memory.exits.shape[1]:
            known = memory.exits[TARGET, 0]
            known.line = memory.verdicts[memory.frames[outcome.resumer].context].line
            known.weight = weight
        else:
            target.q_e += weight * outcome.value


@inlined
def _learn_decision(schema: Schema, memory: Memory, depth: int) -> None:
    status, frame = memory.status[0], memory.frames[depth]
    choice, end = schema.choices[frame.choice], status.steps - (depth > status.taker)
    if status.rule == DECOMPOSED and choice.callee != NONE:
        _learn_passed_states(schema, memory, depth, end)
    if frame.greedy_since <= frame.began:
        _move(memory, choice.entry, frame.earned, _power(status.discount, end - frame.began))


@helper
def _learn_passed_states(schema: Schema, memory: Memory, depth: int, end: int) -> None:
    """All-states updating: the call might as well have begun wherever its callee chose."""
    status, frame = memory.status[0], memory.frames[depth]
    own = schema.choices[frame.choice]
    if schema.contexts[own.callee].funnel:  # those states share one entry
        return
    for time in range(end - 1, max(frame.began, frame.greedy_since - 1, status.steps - TRAIL), -1):
        step = memory.trail[time % TRAIL]
        if step.chooser == depth + 1:
            entry = _same_call(schema, frame.context, step.state, frame.slot, frame.choice)
            if entry != NONE:
                _move(memory, entry, 0.0, _power(status.discount, end - time))


@inlined
def _same_call(schema: Schema, context: int, state: int, slot: int, choice: int) -> int:
    """The entry of a slot in another state, if it makes the same call there."""
    first = line_at(schema, context, state)[1]
    if first == NONE:
        return NONE
    one, other = schema.choices[choice], schema.choices[first + slot]
    return int(other.entry) if other.callee == one.callee and other.leaves == one.leaves else NONE


@inlined
def _move(memory: Memory, index: int, earned: float, weight: float) -> None:
    """Move an entry towards `earned + weight * TARGET`."""
    status, entry, target = memory.status[0], memory.entries[index], memory.entries[TARGET]
    alpha = alpha_after(status, entry.tries)
    inside = alpha * (earned + weight * target.q_c - entry.q_c)
    outside = alpha * (weight * target.q_e - entry.q_e)
    if memory.exits.shape[1]:
        outside += blend_exits(memory.exits, memory.lines, index, alpha, weight)
    entry.q_c += inside
    entry.q_e += outside
    entry.tries += 1
    _note_drift(status, inside)
    _note_drift(status, outside)


@helper
def _note_drift(status: Record, change: float) -> None:
    """A value that falls in an exploring phase matters only if greedy play then feels it."""
    if change > 0 or status.explorer < 0:
        status.drift += abs(change)


@helper
def _power(discount: float, steps: int) -> float:
    return 1.0 if discount == 1 else discount**steps
