"""The outcomes of many tries at once, from a table that may not be listed."""

import numpy as np
from numpy.typing import ArrayLike

from domains.arrays import Ints, Records, kernel
from domains.memo import outcomes_at, successor
from domains.table import ENDED, Table

OUTCOME = np.dtype(
    [
        ("case", np.int64),  # which of the states and actions that were asked about
        ("probability", np.float64),
        ("next_state", np.int64),
        ("reward", np.float64),
    ]
)
SAMPLE_ROUNDS, SAMPLE_STATES = 64, 8


def outcomes_of(table: Table, states: ArrayLike, actions: ArrayLike) -> Records:
    """Those of each action in each state, in order, after broadcasting."""
    cases = [np.array(each, np.int64).ravel() for each in np.broadcast_arrays(states, actions)]
    outcomes = np.empty(len(cases[0]), OUTCOME)
    if (count := _gather(table, cases[0], cases[1], outcomes)) > len(outcomes):
        _gather(table, cases[0], cases[1], outcomes := np.empty(count, OUTCOME))
    return outcomes


def sample_of(table: Table) -> Records:
    """All outcomes of a listed table, and of another those along a few seeded random walks."""
    if table.is_listed:
        states = np.arange((len(table.first) - 1) // table.actions)
        return outcomes_of(table, states[:, None], np.arange(table.actions))
    rng, states, parts = np.random.default_rng(0), table.starts.states, list[Records]()
    while len(states) and len(parts) < SAMPLE_ROUNDS:
        states = states[(rng.random(SAMPLE_STATES) * len(states)).astype(np.int64)]
        parts.append(outcomes_of(table, states[:, None], np.arange(table.actions)))
        states = np.setdiff1d(parts[-1]["next_state"], [ENDED, *states])
    return np.concatenate(parts)


def largest_reward(table: Table) -> float:
    """In size; of a table that is not listed, in its sample."""
    return float(np.abs(table.reward if table.is_listed else sample_of(table)["reward"]).max())


@kernel
def _gather(table: Table, states: Ints, actions: Ints, outcomes: Records) -> int:
    """Returns how many there are, and writes as many as fit."""
    count = 0
    for case in range(len(states)):
        first, stop, shift = outcomes_at(table, states[case], actions[case])
        for outcome in range(first, stop):
            if count < len(outcomes):
                row = outcomes[count]
                row.case, row.probability = case, table.probability[outcome]
                row.next_state, row.reward = successor(table, outcome, shift), table.reward[outcome]
            count += 1
    return count
