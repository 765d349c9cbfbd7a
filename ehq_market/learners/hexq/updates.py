"""Learn E by one-step updates, while following the hierarchy.

A step is an exit of every level up to one, where it is an ordinary move. What follows it does not
depend on which subtask led there, so it updates every MDP of that level, and no other.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Ints, Records, helper, kernel
from domains.sampling.generator import uniform
from domains.table import ENDED
from economy.learning.cooling import cooled
from ehq_market.learners.hexq.layers import BARRED, INSIDE
from ehq_market.learners.hexq.values import NO_SLOT, Values, entry_at, pair_at, search

# An entry for combined exits falls at once and rises at about this rate, so it stays near the worst
# of them. At their mean, going up and down again would seem to improve on the worse lift.
POOLED_ALPHA = 0.05

STATUS = np.dtype(
    [
        ("random", np.uint64),
        *((name, np.int64) for name in ("steps", "height")),  # of the subtask in control
        *((name, np.float64) for name in ("c_alpha", "c_epsilon", "scale")),
        ("charge", np.float64),  # for each step, so that a loop never ties with finishing
        ("by_visits", np.bool_),
        ("pooled", np.bool_),  # some entries stand for several exits, and so need averaging
        ("exact", np.bool_),  # nothing has shown chance, so an update is final until others change
    ],
    align=True,
)
FRAME = np.dtype([(name, np.int64) for name in ("subtask", "leaving", "changed_at")])
PAIR = np.dtype([("tries", np.int64), ("tried_at", np.int64)])


class HexqMemory(NamedTuple):
    status: Records  # one element
    frames: Records  # by layer
    pairs: Records  # as `Values.owner`
    deterministic: Bools  # by action: whether it has never shown chance


@kernel
def act(values: Values, memory: HexqMemory, state: int) -> int:
    """Go down from the subtask in control to an action, and note who has control after it."""
    status, frames, slot = memory.status[0], memory.frames, 0
    for height in range(status.height, -1, -1):
        subtask = frames[height].subtask
        slot = _choose(values, memory, height, subtask, state)
        frames[height].leaving = values.owner[pair_at(values, height, state, slot)] == subtask
        if height:
            frames[height - 1].subtask = slot
    status.height = 0
    while frames[status.height].leaving:
        status.height += 1
    return slot


@helper
def _choose(values: Values, memory: HexqMemory, height: int, subtask: int, state: int) -> int:
    """The best slot; or, to explore, the one that has been most neglected."""
    status, layer = memory.status[0], values.layers[height]
    neglected, least, own = NO_SLOT, 0, 0
    for slot in range(layer.slots):
        at = pair_at(values, height, state, slot)
        attention = memory.pairs[at].tried_at if status.exact else memory.pairs[at].tries
        if values.owner[at] == subtask:
            own = slot
        elif values.owner[at] == INSIDE and (neglected == NO_SLOT or attention < least):
            neglected, least = slot, attention
    if neglected == NO_SLOT:
        return own
    pair = memory.pairs[pair_at(values, height, state, neglected)]
    time = pair.tries if status.by_visits else status.steps
    is_stale = status.exact and pair.tried_at < memory.frames[height].changed_at
    if is_stale or uniform(status) < cooled(time, status.c_epsilon):
        return neglected
    search(values, height, state)
    best: int = values.nodes[layer.first_subtask + subtask].choice
    return neglected if best == NO_SLOT else best


@kernel
def learn(
    values: Values, memory: HexqMemory, state: int, action: int, reward: float, next_state: int
) -> None:
    status, top = memory.status[0], len(values.layers) - 1
    status.steps += 1
    slot = action
    for height in range(top + 1):
        owner = values.owner[pair_at(values, height, state, slot)]
        if owner == BARRED:
            return
        if owner != INSIDE:
            slot = owner
        elif height < top and _escapes(values.place, height, state, next_state):
            status.height = top  # an exit that has yet to be added
            return
        else:
            _update(values, memory, height, slot, state, action, reward, next_state)
            return


@kernel
def rehearse(values: Values, memory: HexqMemory, steps: Records) -> None:
    """Learn from steps that were taken before. They do not count as the learner's own."""
    for step in steps:
        learn(values, memory, step.state, step.action, step.reward, step.next)
    memory.status[0].steps = 0
    for pair in memory.pairs:
        pair.tried_at = 0
    for frame in memory.frames:
        frame.changed_at = 1


@helper
def _update(
    values: Values,
    memory: HexqMemory,
    height: int,
    slot: int,
    state: int,
    action: int,
    reward: float,
    next_state: int,
) -> None:
    status, pair = memory.status[0], memory.pairs[pair_at(values, height, state, slot)]
    time = pair.tries if status.by_visits else status.steps
    alpha = cooled(time, status.c_alpha)
    if memory.deterministic[action]:
        alpha = max(alpha, POOLED_ALPHA) if status.pooled else 1.0
    pair.tries, pair.tried_at = pair.tries + 1, status.steps
    if next_state != ENDED:
        search(values, height, next_state)
    layer = values.layers[height]
    for mdp in range(layer.mdps):
        entry = entry_at(values, layer, mdp, values.place[height, state], slot)
        target = reward - status.charge
        if next_state != ENDED:
            target += _mdp_value(values, height, mdp)
        if next_state == state and memory.deterministic[action]:
            target -= status.scale  # doing nothing never helps, but might seem to while values fall
        if target == -np.inf:
            continue
        old = values.e[entry]
        is_final = alpha == 1 or old == -np.inf or (memory.deterministic[action] and target < old)
        values.e[entry] = target if is_final else old + alpha * (target - old)
        if values.e[entry] != old:
            for frame in memory.frames[height:]:
                frame.changed_at = status.steps


@helper
def _escapes(place: Ints, height: int, state: int, next_state: int) -> bool:
    escapes = next_state == ENDED
    for above in range(height + 1, len(place)):
        escapes |= place[above, state] != place[above, next_state]
    return escapes


@helper
def _mdp_value(values: Values, height: int, mdp: int) -> float:
    """The mean over its subtasks, which differ only if their exit states have been merged."""
    layer, total, count = values.layers[height], 0.0, 0
    for node in values.nodes[layer.first_subtask : layer.first_subtask + layer.subtasks]:
        if node.mdp == mdp:
            total, count = total + node.value, count + 1
    return total / count
