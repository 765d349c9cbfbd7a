"""The value of a Markov chain with rewards, in which each row of `moves` sums to at most 1."""

from typing import TYPE_CHECKING

import numpy as np

from domains.arrays import Floats, Ints, kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NEGLIGIBLE = 1e-18  # a probability too small to show in a sum of doubles
STANDING = 1e-12  # a probability: what may yet move, in all
FOREVER = 2**64


def total_values(moves: csr_array[np.float64], rewards: Floats) -> Floats:
    """Solve v = r + P v, for a chain that ends with certainty. `rewards` may have columns.

    The answer is NaN if rounding has hidden the chance of ending.
    """
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import splu

    if _never_branches(moves):
        return _by_doubling(moves, rewards, FOREVER)
    try:
        factors = splu((eye_array(len(rewards)) - moves).tocsc())
    except RuntimeError:
        return np.full_like(rewards, np.nan)
    return np.asarray(factors.solve(rewards), np.float64)


def value_within(moves: csr_array[np.float64], rewards: Floats, start: Floats, steps: int) -> float:
    """The expected reward of the first steps. `start` has the probabilities of the first nodes."""
    if _never_branches(moves):
        return float(start @ _by_doubling(moves, rewards, steps)[: len(start)])
    mass, spare = np.zeros((2, len(rewards)))
    mass[: len(start)] = start
    return _flow(moves.indptr, moves.indices, moves.data, rewards, mass, spare, steps)


def _never_branches(moves: csr_array[np.float64]) -> bool:
    return bool(np.diff(moves.indptr).max(initial=0) <= 1)


def _by_doubling(moves: csr_array[np.float64], rewards: Floats, steps: int) -> Floats:
    """Each node has one successor, so a jump of 2n steps is two jumps of n."""
    goes_on = np.diff(moves.indptr) > 0
    jump, weight = np.zeros(len(rewards), np.int64), np.zeros(len(rewards))
    jump[goes_on], weight[goes_on] = moves.indices, moves.data
    earned, values = rewards.T, np.zeros_like(rewards.T)
    while steps:
        if weight.max(initial=0) < NEGLIGIBLE:
            return earned.T
        if steps % 2:
            values = earned + weight * values.take(jump, axis=-1)
        earned = earned + weight * earned.take(jump, axis=-1)
        weight, jump, steps = weight * weight[jump], jump[jump], steps // 2
    return values.T


@kernel
def _flow(
    first: Ints,
    target: Ints,
    weight: Floats,
    rewards: Floats,
    mass: Floats,
    next_mass: Floats,
    steps: int,
) -> float:
    """Push probability forwards, skipping the nodes that it has drained from, until it stands."""
    total = 0.0
    for step in range(steps):
        earned = moved = 0.0
        for node in range(len(mass)):
            if mass[node] > NEGLIGIBLE:
                earned += mass[node] * rewards[node]
                for move in range(first[node], first[node + 1]):
                    next_mass[target[move]] += mass[node] * weight[move]
        for node in range(len(mass)):
            moved, mass[node] = moved + abs(next_mass[node] - mass[node]), 0.0
        # No later step moves more, so this bounds the mass that is then counted in the wrong place.
        if moved * (steps - step) < STANDING:
            return total + earned * (steps - step)
        total, mass, next_mass = total + earned, next_mass, mass
    return total
