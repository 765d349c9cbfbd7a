"""Random draws. Each world has a stream of its own (SplitMix64), held in a single integer."""

import numpy as np
from numpy.typing import NDArray

from domains.arrays import Record, Records, helper, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST = np.uint64(0xBF58476D1CE4E5B9)
_SECOND = np.uint64(0x94D049BB133111EB)


def stream(seed: int) -> Records:
    """One record that is nothing but a stream. It is not the seed's first, which a learner has."""
    # With `random` alone, numba would take a world for a subtype of this record, and warn.
    return streams(seed, 2).view([("unused", np.uint64), ("random", np.uint64)])


def streams(seed: int, count: int) -> NDArray[np.uint64]:
    """The first values of the field `random`, which is all that a draw needs of a record."""
    return np.asarray(np.random.SeedSequence(seed).generate_state(count, np.uint64), np.uint64)


@kernel
def uniform(world: Record) -> float:
    world.random += _GOLDEN
    bits = world.random
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return float((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


@helper
def below(world: Record, bound: int) -> int:
    return int(uniform(world) * bound)
