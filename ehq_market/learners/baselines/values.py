"""Reading the tables: Q = Q_V + Q_C + Q_E, where a call's Q_V is its callee's best Q_V + Q_C.

An open callee's Q_E stands for all that follows it, which is the caller's Q_C + Q_E. So the Q_E of
such a call is read from the callee. Learned apart, it would describe where the callee used to go,
and the sum would be the value of no policy at all.
"""

import numpy as np

from domains.arrays import Ints, helper, inlined, kernel
from ehq_market.learners.baselines.memory import DECOMPOSED, Memory, floor_of
from ehq_market.learners.baselines.schema import NONE, Schema, line_at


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
        verdict = verdicts[member]
        if verdict.stamp == stamp:
            verdict.line, verdict.first_choice = line_at(schema, member, state)
            memory.pending[waiting], waiting = member, waiting + 1
            if decomposed and schema.contexts[member].relatives > 1:
                first = verdict.first_choice
                for choice in schema.choices[first : first + schema.contexts[member].slots]:
                    if choice.callee != NONE:
                        verdicts[choice.callee].stamp = stamp
    for place in range(waiting - 1, -1, -1):
        _judge(schema, memory, memory.pending[place], decomposed, penalty)
    return float(verdicts[context].inside + verdicts[context].outside)


@inlined
def _judge(schema: Schema, memory: Memory, context: int, decomposed: bool, penalty: float) -> None:
    """Ties go to the first slot, so that a callee's exit does not waver."""
    verdict = memory.verdicts[context]
    first = verdict.first_choice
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
    for number in range(len(choice)):
        line = schema.lines[number]
        evaluate(schema, memory, line.context, line.state, True)
        choice[number] = slot = memory.verdicts[line.context].slot
        if slot != NONE:
            callee[number] = schema.choices[line.first_choice + slot].callee
