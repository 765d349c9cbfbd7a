"""How a planner files what its actions do. This follows from its terms alone.

An *entry* is an action together with the values of the variables that it declares, so one entry
serves many positions, in every context. An outcome is kept as a *shift* of the view's index, which
is the same for all of them. A reward machine's moves are known, so they are no part of an outcome,
and one entry serves all its states. If the task has a feature, its value is part of the entry.
"""

from typing import Any, NamedTuple

import numpy as np

from domains.arrays import Bools, Ints, helper, inlined, kernel
from domains.lookup import rank
from domains.space import ALL
from economy.protocol.messages import ACT, Terms

NONE = -1
MOST_VALUES = 2**16  # of a feature, since a tree counts by value
BITS = 32  # in a set of slots; those that are this far apart share a bit
ENDS = np.iinfo(np.int64).min  # the shift of an outcome that ends the episode


class Groups(NamedTuple):
    """The members of group `g` are `members[first[g]:first[g + 1]]`."""

    first: Ints
    members: Ints

    def of(self, group: int) -> Ints:
        return self.members[self.first[group] : self.first[group + 1]]


def grouped(groups: Ints, members: Ints, count: int) -> Groups:
    order = np.argsort(groups, kind="stable")
    first = np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=count))])
    return Groups(first.astype(np.int32), members[order].astype(np.int32))


@inlined
def members(groups: Groups, group: int) -> Ints:
    return groups.members[groups.first[group] : groups.first[group + 1]]


class Entries(NamedTuple):
    at: Ints  # (positions, actions); NONE where the action is never a choice
    positions: Groups  # by entry
    by_action: Groups
    action: Ints  # by entry
    state: Ints  # by entry: a view state, with 0 in the variables that the action does not declare
    values: Ints  # the same, by variable
    # Those, or their ranks where a variable has too many to count by; and last, the task's own.
    features: Ints
    feature_sizes: Ints
    declares: Bools  # (actions, variables)
    slots: Ints  # by action: the set of those in which it can be taken
    sizes: Ints  # by variable of the view
    strides: Ints


def entries_of(terms: Terms) -> Entries:
    sizes, declares = terms.sizes.astype(np.int64), terms.declares & (terms.sizes > 1)
    at, slots = (
        np.full((terms.width, len(declares)), NONE, np.int32),
        np.zeros(len(declares), np.int32),
    )
    _mark_actions(terms, at, slots)
    positions, actions = (each.astype(np.int32) for each in np.nonzero(at != NONE))
    reads, given = declares & ~terms.given.shifts, features_of(terms, positions, actions)
    states = restricted(terms.seen[positions], sizes, reads.T[:, actions])
    keys = (states * (int(given.max(initial=0)) + 1) + given) * len(declares) + actions
    _, firsts, entry = np.unique(keys, return_index=True, return_inverse=True)
    at[positions, actions] = entry
    action = actions[firsts].astype(np.int64)
    state = restricted(terms.seen[positions[firsts]], sizes, declares.T[:, action])
    strides = sizes.prod() // np.cumprod(sizes)
    values = state[:, None] // strides % sizes
    features = np.column_stack([values * reads[action], given[firsts]])
    feature_sizes = np.append(sizes, given.max(initial=0) + 1 if len(terms.given.feature) else 0)
    for variable in np.flatnonzero(sizes > MOST_VALUES):
        met, features[:, variable] = np.unique(features[:, variable], return_inverse=True)
        feature_sizes[variable] = max(len(met), 1)
    return Entries(
        at,
        grouped(entry, positions, len(firsts)),
        grouped(action, np.arange(len(firsts)), len(declares)),
        action,
        state,
        values,
        features.astype(np.int32),
        feature_sizes,
        declares=declares,
        slots=slots,
        sizes=sizes,
        strides=strides,
    )


def features_of(terms: Terms, positions: Ints, actions: Ints) -> Ints:
    """The task's own feature, as these actions read it there; or 0."""
    feature = terms.given.feature
    if not len(feature):
        return np.zeros(len(positions), np.int8)
    read: Ints = feature[terms.seen[positions]] * terms.given.reads_feature[actions]
    return read


@helper
def restricted(seen: Any, sizes: Ints, is_kept: Bools) -> Any:
    """View states, or one, with 0 in the variables that are not kept."""
    kept, stride = seen * 0, 1
    for variable in range(len(sizes) - 1, -1, -1):
        above = seen // sizes[variable]
        kept += (seen - above * sizes[variable]) * stride * is_kept[variable]
        seen, stride = above, stride * sizes[variable]
    return kept


@helper
def reached_by(terms: Terms, position: int, shift: int) -> int:
    return terms.width - 1 if shift == ENDS else position_after(terms, position, shift)


@helper
def position_after(terms: Terms, position: int, shift: int) -> int:
    """Where an outcome that does not end the episode leads; NONE if that has no position."""
    seen: int = terms.seen[position] + shift
    if len(terms.given.landing):
        return int(terms.given.landing[seen])
    if terms.listed != ALL:
        return rank(terms.seen, 0, terms.listed, seen)
    return seen if 0 <= seen < len(terms.seen) else NONE  # a guess may shift past an edge


@helper
def machine_reward(terms: Terms, position: int, shift: int) -> float:
    """What a reward machine adds to an outcome that does not end the episode."""
    rewards = terms.given.reward
    return float(rewards[terms.seen[position] + shift]) if len(rewards) else 0.0


@helper
def as_bit(slot: int) -> int:
    return 1 << (slot & BITS - 1)


@kernel
def _mark_actions(terms: Terms, at: Ints, slots: Ints) -> None:
    for line in range(len(terms.choices)):
        for slot, choice in enumerate(terms.choices[line]):
            if choice.kind == ACT:
                at[line % terms.width, choice.target] = 0
                slots[choice.target] |= as_bit(slot)
