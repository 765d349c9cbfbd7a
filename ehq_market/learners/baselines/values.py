"""Reading the tables: Q = Q_V + Q_C + Q_E, where a call's Q_V is its callee's best Q_V + Q_C.

An open callee's Q_E stands for all that follows it, which is the caller's Q_C + Q_E. So the Q_E of
such a call is read from the callee. Learned apart, it would describe where the callee used to go,
and the sum would be the value of no policy at all.
"""

import numpy as np

from domains.arrays import Ints, Record, helper, inlined, kernel
from ehq_market.learners.baselines.memory import DECOMPOSED, Memory, floor_of
from ehq_market.learners.baselines.schema import NONE, Schema


@inlined
def line_at(schema: Schema, context: int, state: int) -> int:
    own = schema.contexts[context]
    return int(own.first_line + schema.views[own.sight, state])


@inlined
def first_choice_at(schema: Schema, context: int, state: int) -> int:
    own = schema.contexts[context]
    return int(own.first_choice + schema.views[own.sight, state] * own.slots)


@helper
def evaluate(schema: Schema, memory: Memory, context: int, state: int, wary: bool) -> float:
    """Give a context its verdict, and return its value. Callees come first, if they count.

    A `wary` verdict prefers any choice that has been tried to one that is good only by optimism.
    """
    status, verdicts = memory.status[0], memory.verdicts
    decomposed, penalty = status.rule == DECOMPOSED, floor_of(memory) if wary else 0.0
    status.stamp = stamp = status.stamp + 1
    verdicts[context].stamp = stamp
    own = schema.contexts[context]
    # The contexts that it may ever call, callers first, narrow down to those that it can call here.
    family = schema.families[own.first_relative :][: own.relatives if decomposed else 1]
    waiting = 0
    for member in family:
        if verdicts[member].stamp == stamp:
            memory.pending[waiting], waiting = member, waiting + 1
            if decomposed and schema.contexts[member].relatives > 1:
                first = first_choice_at(schema, member, state)
                for choice in schema.choices[first : first + schema.contexts[member].slots]:
                    if choice.callee != NONE:
                        verdicts[choice.callee].stamp = stamp
    for place in range(waiting - 1, -1, -1):
        _judge(schema, memory, memory.pending[place], state, decomposed, penalty)
    return float(verdicts[context].inside + verdicts[context].outside)


@inlined
def _judge(
    schema: Schema, memory: Memory, context: int, state: int, decomposed: bool, penalty: float
) -> None:
    """Ties go to the first slot, so that a callee's exit does not waver."""
    first = first_choice_at(schema, context, state)
    best, chosen, best_inside, best_outside = -np.inf, NONE, floor_of(memory), 0.0
    for slot in range(schema.contexts[context].slots):
        choice = schema.choices[np.uintp(first + slot)]  # unsigned, to skip the test for a negative
        if choice.entry == NONE:
            continue
        entry = memory.entries[np.uintp(choice.entry)]
        inside, outside, untried = entry.q_c, entry.q_e, entry.tries == 0
        if decomposed and choice.callee != NONE:
            inside += memory.verdicts[np.uintp(choice.callee)].inside
        elif decomposed and choice.leaf != NONE:
            inside += memory.leaves[np.uintp(choice.leaf)].q_v
        if decomposed and choice.opens:
            outside, untried = memory.verdicts[choice.callee].outside - entry.q_c, False
        elif memory.exits.shape[1] and schema.contexts[context].height > 0:
            outside += exits_value(memory, choice.entry)
        worth = inside + outside + penalty * untried
        if worth > best:
            best, chosen, best_inside, best_outside = worth, slot, inside, outside
    verdict = memory.verdicts[context]
    verdict.slot, verdict.inside, verdict.outside = chosen, best_inside, best_outside
    verdict.entry = schema.choices[first + max(chosen, 0)].entry


@inlined
def exits_value(memory: Memory, entry: int) -> float:
    """The part of Q_E that comes from an entry's exit distribution."""
    total = 0.0
    for place in range(memory.exits.shape[1]):
        known = memory.exits[entry, place]
        if known.weight > 0:
            total += known.weight * memory.lines[known.line].value
    return total


@kernel
def greedy_choices(schema: Schema, memory: Memory, choice: Ints, callee: Ints) -> None:
    """Fill in the best slot of each line, and the context that it calls."""
    for context, own in enumerate(schema.contexts):
        for line in range(own.first_line, own.first_line + own.lines):
            state: int = schema.states[line]
            evaluate(schema, memory, context, state, True)
            choice[line] = slot = memory.verdicts[context].slot
            if slot != NONE:
                chosen: Record = schema.choices[first_choice_at(schema, context, state) + slot]
                callee[line] = chosen.callee
