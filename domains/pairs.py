"""A hash table for compiled code, which numbers pairs of integers in the order first met."""

from typing import NamedTuple

import numpy as np

from domains.arrays import Ints, helper, kernel

SCATTER = 2_654_435_761  # Knuth's multiplier
NEARBY = 12  # bits: pairs that differ only in so many of the last stay near in memory


class Pairs(NamedTuple):
    """Pair number `i` is `(left[i], right[i])`. Keeping within the capacity is up to the caller."""

    left: Ints
    right: Ints
    used: Ints  # one number: how many pairs there are
    # A linked list for each hash value. Links count from 1, so that zeroed memory is empty.
    heads: Ints
    links: Ints


def empty_pairs(capacity: int) -> Pairs:
    left, right, links = np.empty((3, capacity), np.int64)
    heads = np.zeros(1 << (capacity // 4).bit_length(), np.int64)
    return Pairs(left, right, np.zeros(1, np.int64), heads, links)


@kernel
def _hash(left: int, right: int) -> int:
    """Every bit counts, as the states of a large space may differ only in their highest."""
    far = (left * SCATTER + (right >> NEARBY)) * SCATTER
    far = (far ^ (far >> 32)) * SCATTER
    return (far >> 24) + right


@helper
def find(pairs: Pairs, left: int, right: int) -> int:
    """The number of a pair, or -1."""
    link: int = pairs.heads[_hash(left, right) & (len(pairs.heads) - 1)]
    while link and (pairs.left[link - 1] != left or pairs.right[link - 1] != right):
        link = pairs.links[link - 1]
    return link - 1


@helper
def number(pairs: Pairs, left: int, right: int) -> int:
    """The number of a pair, which is added if it is new."""
    known = find(pairs, left, right)
    if known >= 0:
        return known
    bucket = _hash(left, right) & (len(pairs.heads) - 1)
    new: int = pairs.used[0]
    pairs.left[new] = left
    pairs.right[new] = right
    pairs.links[new] = pairs.heads[bucket]
    pairs.heads[bucket] = new + 1
    pairs.used[0] = new + 1
    return new
