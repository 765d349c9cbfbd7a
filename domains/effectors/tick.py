"""What one tick does, given a state and an action for each effector."""

import numpy as np

from domains.arrays import Floats, Ints, Records, allocating, helper, kernel
from domains.effector_table import AS_DRAWN, IDLE, NO_CLAIM, EffectorTable
from domains.table import ENDED, Table

OUTCOME = np.dtype([("probability", np.float64), ("reward", np.float64)])
ALL_OF_IT = 2.0  # above any draw


def first_states(rules: EffectorTable, drawn: Ints) -> Ints:
    """(starts, effectors), for these starts of the domain."""
    return np.stack([first_state(rules, each, drawn) for each in range(len(rules.starts))], 1)


@helper
def first_state[States: (int, Ints)](rules: EffectorTable, effector: int, drawn: States) -> States:
    """An effector's own, where the domain has drawn this start."""
    state = drawn
    for place, value in enumerate(rules.starts[effector]):
        if value != AS_DRAWN:
            stride = rules.strides[place]
            state = state + (value - drawn // stride % rules.sizes[place]) * stride
    return state


@helper
def with_shared(rules: EffectorTable, state: int, source: int) -> int:
    """One effector's state, with the shared variables of another's."""
    return int(rules.own_part[state] + source - rules.own_part[source])


@helper
def share(rules: EffectorTable, states: Ints, effector: int, state: int) -> None:
    """One effector has reached a state, whose shared variables all the others now have too."""
    for other in range(len(states)):
        states[other] = with_shared(rules, states[other], state)
    states[effector] = state


@kernel
def play(
    table: Table, rules: EffectorTable, before: Ints, actions: Ints, draws: Floats, after: Ints
) -> tuple[float, float]:
    """The chance and the reward of the outcome that some uniform draws pick.

    `after` gets its states, or ENDED. Each draw becomes the least that picks a later outcome.
    """
    chance, reward, has_ended = 1.0, rules.tick_reward[0], False
    for effector, state in enumerate(before):
        after[effector] = state
    for effector, action in enumerate(actions):
        draw, draws[effector] = draws[effector], ALL_OF_IT
        if has_ended or action == IDLE or _is_preceded(rules, before, actions, effector):
            continue
        site = after[effector] * table.actions + action
        outcome, last = table.first[site], table.first[site + 1] - 1
        total = table.probability[outcome]
        while outcome < last and total <= draw:
            outcome, total = outcome + 1, total + table.probability[outcome + 1]
        if outcome < last:
            draws[effector] = total
        chance *= table.probability[outcome]
        reward += table.reward[outcome] - rules.tick_reward[0]
        has_ended = table.next_state[outcome] == ENDED or rules.is_over[table.next_state[outcome]]
        if not has_ended:
            share(rules, after, effector, table.next_state[outcome])
    if has_ended:
        after[:] = ENDED
    return chance, reward


@allocating
def outcomes(
    table: Table, rules: EffectorTable, before: Ints, actions: Ints, found: Records, after: Ints
) -> int:
    """Write as many of a tick's outcomes as fit, and count them up to one more than that."""
    return write_outcomes(table, rules, before, actions, np.zeros((2, len(before))), found, after)


@helper
def write_outcomes(
    table: Table,
    rules: EffectorTable,
    before: Ints,
    actions: Ints,
    room: Floats,
    found: Records,
    after: Ints,
) -> int:
    """`room` has two rows. The draws run through the outcomes as the digits of a counter do."""
    draws, later = room[0], room[1]
    draws[:] = 0
    for count in range(len(found)):
        for effector, draw in enumerate(draws):
            later[effector] = draw
        row = found[count]
        row.probability, row.reward = play(table, rules, before, actions, later, after[count])
        effector = len(draws) - 1
        while effector >= 0 and later[effector] == ALL_OF_IT:
            draws[effector], effector = 0, effector - 1
        if effector < 0:
            return count + 1
        draws[effector] = later[effector]
    return len(found) + 1


@helper
def _is_preceded(rules: EffectorTable, states: Ints, actions: Ints, effector: int) -> bool:
    """Whether an earlier effector claims the same resource."""
    claim = rules.claims[states[effector], actions[effector]]
    for other in range(effector * (claim != NO_CLAIM)):
        if actions[other] != IDLE and rules.claims[states[other], actions[other]] == claim:
            return True
    return False
