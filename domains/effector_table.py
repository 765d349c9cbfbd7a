"""A task's effectors as plain arrays. Each has a state of the domain: its own variables, and the
shared ones."""

from typing import NamedTuple

from domains.arrays import Bools, Floats, Ints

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
