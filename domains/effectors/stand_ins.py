"""States in which an effector could not finish alone, since others hold part of the task.

The *stand-in* of such a state is the nearest in which it could, once the others have changed the
shared variables in ways that jobs are known to. The effector works as if it were there.
"""

import numpy as np

from domains.arrays import Ints, Records
from domains.effector_table import EffectorTable
from domains.effectors.totals import can_finish
from domains.strategy import NO_FORECAST


def with_stand_ins(forecasts: Records, rules: EffectorTable) -> Records:
    """Each state gets the forecasts of its stand-in, which move it by as much as they move that."""
    states = np.arange(forecasts.shape[1])
    values = states[:, None] // rules.strides % rules.sizes
    stand_ins = _stand_ins(forecasts, rules, values)
    moved = np.flatnonzero(stand_ins != states)
    borrowed = forecasts[1:, stand_ins[moved]]
    onward = borrowed["next_state"]
    reached = values[moved] + values[onward.clip(0)] - values[stand_ins[moved]]
    is_state = ((reached >= 0) & (reached < rules.sizes)).all(axis=-1)
    onward[onward >= 0] = np.where(is_state, reached @ rules.strides, NO_FORECAST)[onward >= 0]
    borrowed["value"][onward == NO_FORECAST] = -np.inf
    forecasts[1:, moved], forecasts["next_state"][0] = borrowed, stand_ins
    return forecasts


def _stand_ins(forecasts: Records, rules: EffectorTable, values: Ints) -> Ints:
    """Of the equally near, the best. A state is its own if the others would leave nothing to do."""
    states = np.arange(len(values))
    stand_ins, changes = states.copy(), _changes(forecasts, rules, values)
    worths = np.where(rules.is_over, 0.0, forecasts["value"].max(axis=0))
    worths[~can_finish(forecasts)] = -np.inf
    while True:
        is_open, found = np.isneginf(worths), worths.copy()
        for place, before, after in changes:
            own = np.flatnonzero(is_open & (values[:, place] == before))
            others = own + (after - before) * rules.strides[place]
            is_better = worths[others] > found[own]
            own, others = own[is_better], others[is_better]
            found[own], stand_ins[own] = worths[others], stand_ins[others]
        if np.array_equal(found, worths):
            return np.where(rules.is_over[stand_ins], states, stand_ins)
        worths = found


def _changes(forecasts: Records, rules: EffectorTable, values: Ints) -> list[tuple[int, int, int]]:
    """Each shared variable, with two values between which some job is expected to move it."""
    onward = forecasts["next_state"][1:]
    jobs, states = np.nonzero(onward >= 0)
    before, after = values[states], values[onward[jobs, states]]
    moves, places = np.nonzero((before != after) & ~rules.is_own)
    found = np.unique([places, before[moves, places], after[moves, places]], axis=1)
    return list(map(tuple, found.T.tolist()))
