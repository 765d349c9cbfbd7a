"""A task's effectors as plain arrays. Each has a state of the domain: its own variables, and the
shared ones."""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, helper

AS_DRAWN = -1  # in place of a variable's first value
NO_CLAIM = -1
IDLE = -1  # in place of an action


class EffectorTable(NamedTuple):
    starts: Ints  # (effectors, variables)
    is_own: Bools  # by variable
    tick_reward: Floats  # one number
    own_part: Ints  # by state: the same with 0 in every shared variable
    is_over: Bools  # by state: whether the root's `until` holds
    claims: Ints  # (states, actions): the number of a resource
    strides: Ints  # by variable, as is the next
    sizes: Ints

    def first_states(self, drawn: Ints) -> Ints:
        """(starts, effectors), for these starts of the domain."""
        return np.stack([first_state(self, each, drawn) for each in range(len(self.starts))], 1)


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
