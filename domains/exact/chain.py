"""The value of a Markov chain with rewards, in which each row of `moves` sums to at most 1."""

from typing import TYPE_CHECKING

import numpy as np

from domains.arrays import Floats, Ints, kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NEGLIGIBLE = 1e-18  # a probability too small to show in a sum of doubles
STANDING = 1e-12  # a probability: what may yet move, in all
FOREVER = 2**64
WIDE = 1000  # a bandwidth, past which factors may fill in: their cost is about its cube
REFINEMENTS, ITERATIONS = 3, 300
RESIDUAL = 4e-15  # as a share of the largest value: about what factors would leave


def total_values(moves: csr_array[np.float64], rewards: Floats) -> Floats:
    """Solve v = r + P v, for a chain that ends with certainty. `rewards` may have columns.

    The answer is NaN if rounding has hidden the chance of ending.
    """
    from scipy.sparse import eye_array
    from scipy.sparse.linalg import splu

    if _never_branches(moves):
        return _by_doubling(moves, rewards, FOREVER)
    system = (eye_array(len(rewards)) - moves).tocsr()
    if _is_wide(moves):
        columns = [_by_iteration(system, each) for each in np.atleast_2d(rewards.T)]
        if np.isfinite(columns).all():
            return np.transpose(columns).reshape(rewards.shape)
    try:
        factors = splu(system.tocsc())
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


def _is_wide(moves: csr_array[np.float64]) -> bool:
    """As a random graph is, unlike a map. Such a chain mixes fast, so iterating on it is quick."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    if moves.shape[0] <= WIDE:
        return False
    rank = np.argsort(reverse_cuthill_mckee(moves))
    return bool(np.abs(np.repeat(rank, np.diff(moves.indptr)) - rank[moves.indices]).max() > WIDE)


def _by_iteration(system: csr_array[np.float64], rewards: Floats) -> Floats:
    """NaN unless it soon comes within rounding of the solution."""
    from scipy.sparse.linalg import bicgstab

    values, residual = np.zeros(len(rewards)), rewards
    with np.errstate(all="ignore"):
        for _ in range(REFINEMENTS):
            scale = np.abs(residual).max() or 1.0  # its tests for a breakdown are absolute
            correction, status = bicgstab(system, residual / scale, rtol=1e-8, maxiter=ITERATIONS)
            values += scale * correction
            residual = rewards - system @ values
            if np.abs(residual).max() <= RESIDUAL * np.abs(values).max():
                return values
            if status > 0:
                break
    return np.full_like(values, np.nan)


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
