"""How a planner files what its actions do. This follows from its terms alone.

An *entry* is an action together with the values of the variables that it declares, so one entry
serves many positions, in every context. An outcome is kept as a *shift* of the view's index, which
is the same for all of them.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Ints, inlined
from economy.protocol.messages import ACT, Terms

NONE = -1
BITS = 32  # in a set of slots; those that are this far apart share a bit
ENDS = np.iinfo(np.int32).min  # the shift of an outcome that ends the episode


class Groups(NamedTuple):
    """The members of group `g` are `members[first[g]:first[g + 1]]`."""

    first: Ints
    members: Ints


def grouped(groups: Ints, members: Ints, count: int) -> Groups:
    order = np.argsort(groups, kind="stable")
    first = np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=count))])
    return Groups(first.astype(np.int32), members[order].astype(np.int32))


def as_bits(slots: Ints) -> Ints:
    return (1 << slots % BITS).astype(np.int32)


@inlined
def members(groups: Groups, group: int) -> Ints:
    return groups.members[groups.first[group] : groups.first[group + 1]]


class Entries(NamedTuple):
    at: Ints  # (positions, actions); NONE where the action is never a choice
    positions: Groups  # by entry
    by_action: Groups
    action: Ints  # by entry
    values: Ints  # (entries, variables), with 0 in those that the action does not declare
    declares: Bools  # (actions, variables)
    slots: Ints  # by action: the set of those in which it can be taken
    sizes: Ints  # by variable of the view
    strides: Ints


def entries_of(terms: Terms) -> Entries:
    lines, slots = np.nonzero(terms.choices["kind"] == ACT)
    count, sizes = terms.declared.shape[1], terms.sizes.astype(np.int64)
    possible = np.zeros((terms.width, count), np.bool_)
    possible[lines % terms.width, terms.choices["target"][lines, slots]] = True
    in_slots = np.zeros(count, np.int32)
    np.bitwise_or.at(in_slots, terms.choices["target"][lines, slots], as_bits(slots))
    positions, actions = np.nonzero(possible)
    keys = terms.declared[terms.seen[positions], actions] * np.int64(count) + actions
    distinct, entry = np.unique(keys, return_inverse=True)
    at = np.full(possible.shape, NONE, np.int32)
    at[positions, actions] = entry
    states, action = np.divmod(distinct, count)
    strides = sizes.prod() // np.cumprod(sizes)
    return Entries(
        at,
        grouped(entry, positions, len(distinct)),
        grouped(action, np.arange(len(distinct)), count),
        action,
        values=(states[:, None] // strides % sizes).astype(np.int32),
        declares=np.ascontiguousarray(terms.declared[strides * (sizes > 1)].T > 0),
        slots=in_slots,
        sizes=sizes,
        strides=strides,
    )
