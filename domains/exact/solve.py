"""The best value of each node of a process, among the policies that finish with certainty.

This is policy iteration, with sweeps of value iteration as the improvement step. It starts from a
policy that finishes and switches only for a strict gain, so a loop of zero reward is never
adopted. If a loop is adopted all the same, it earns without bound.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, kernel
from domains.errors import DomainError
from domains.exact.chain import total_values
from domains.exact.process import NONE, Process
from domains.exact.reach import movers, safe_choices, search_back

SWEEPS = 100  # between two exact evaluations
GAIN = 1e-13  # as a share of the largest value: a gain that is more than rounding
TIE = 1e-11  # as a share of the values compared: a gap that is a tie
FLOOR_STEPS = 1000


class Solution(NamedTuple):
    values: Floats  # -inf where no policy finishes, and inf where there is no bound
    policy: Ints  # a choice for each node whose value is finite, else NONE


def solve(process: Process, among: Bools | None = None) -> Solution:
    """Solve the process, or only some nodes, which must lead to no others."""
    rewards = process.choices["reward"].copy()
    allowed = rewards > -np.inf
    if among is not None:
        allowed &= among[process.owner]
    allowed = safe_choices(process, allowed)
    values = np.full(len(process.state), -np.inf)
    endless = rewards == np.inf
    while True:
        values[search_back(process, endless, allowed).found] = np.inf
        allowed &= values[process.owner] < np.inf
        iteration = _PolicyIteration(process, np.where(allowed, rewards, -np.inf))
        endless = iteration.run()
        if not endless.any():
            values[iteration.order] = iteration.values[iteration.order]
            return Solution(values, iteration.policy)


def best_choices(process: Process, values: Floats, worth: Floats | None = None) -> Bools:
    """The choices that are worth as much as their node, where that is finite.

    A tie is judged by the size of the values at hand, so a huge one elsewhere makes none.
    """
    finite = np.isfinite(values)
    sizes = np.where(finite, np.abs(values), 0.0)
    slack = TIE * (sizes[process.owner] + process.moves @ sizes) + GAIN * sizes.max(initial=0)
    if worth is None:
        with np.errstate(invalid="ignore"):
            worth = process.choices["reward"] + process.moves @ values
    best: Bools = finite[process.owner] & (worth >= values[process.owner] - slack)
    return best


def by_length(process: Process, allowed: Bools) -> Process:
    """One whose best policy finishes soonest, by the allowed choices."""
    return process.paying(np.where(allowed, -1.0, -np.inf))


def made_to_finish(process: Process, policy: Ints, fallback: Ints) -> Ints:
    """The policy, but with the choice of `fallback`, which finishes, where it never would."""
    finishes = search_back(process, process.ends, taken_choices(process, policy)).found
    return np.where(finishes, policy, fallback)


def taken_choices(process: Process, policy: Ints) -> Bools:
    taken = np.zeros(len(process.choices), np.bool_)
    taken[policy[policy != NONE]] = True
    return taken


class _PolicyIteration:
    """Works on the nodes that have a choice whose reward is finite."""

    def __init__(self, process: Process, rewards: Floats) -> None:
        self.process, self.rewards = process, rewards
        self.allowed = rewards > -np.inf
        self.order = search_back(process, process.ends, self.allowed).order
        self.scale = float(np.abs(rewards[self.allowed]).max(initial=0))
        self.policy = self._direct_policy()
        # Rising from far below, values favour choices that finish, so the first guess is sound.
        self.values = np.full(len(process.state), -self.scale * (FLOOR_STEPS + len(self.order)))

    def run(self) -> Bools:
        """Improve the policy until it is the best, or return choices that earn without bound."""
        process, direct = self.process, self.policy.copy()
        self._improve()
        self.policy = made_to_finish(process, self.policy, direct)
        while True:
            self._evaluate()
            changed = self._improve()
            taken = taken_choices(process, self.policy)
            endless = taken & ~search_back(process, process.ends, taken).found[process.owner]
            if endless.any() or not changed:
                return endless

    def _direct_policy(self) -> Ints:
        """At each node, the choice that is likeliest to leave or to come nearer to leaving."""
        process, moves, mover = self.process, self.process.moves, movers(self.process)
        rank = np.zeros(len(process.state), np.int64)
        rank[self.order] = np.arange(len(self.order))
        nearer = rank[moves.indices] < rank[process.owner[mover]]
        choices = len(self.allowed)
        leaving = np.maximum(1 - np.bincount(mover, moves.data, choices), np.finfo(float).tiny)
        progress = np.bincount(mover, moves.data * nearer, choices) + leaving * process.ends
        most = np.zeros(len(rank))
        np.maximum.at(most, process.owner, progress * self.allowed)
        return process.first(self.allowed & (progress == most[process.owner]))

    def _evaluate(self) -> None:
        chosen = self.policy[self.order]
        moves = self.process.moves[chosen][:, self.order]
        moves.sum_duplicates()
        self.values[self.order] = total_values(moves, self.rewards[chosen])
        if not np.isfinite(self.values).all():
            raise DomainError("the chance of finishing is too small to compute values with")

    def _improve(self) -> bool:
        """Sweep the nodes, and say whether the policy changed."""
        gain = GAIN * np.abs(self.values[self.order]).max(initial=self.scale)
        before, moves = self.policy.copy(), self.process.moves
        choices = (self.process.first_choice, self.rewards, moves.indptr, moves.indices, moves.data)
        for _ in range(SWEEPS):
            if not _sweep(*choices, self.order, self.values, self.policy, gain):
                break
        return bool((self.policy != before).any())


@kernel
def _sweep(
    first_choice: Ints,
    rewards: Floats,
    first_move: Ints,
    target: Ints,
    weight: Floats,
    order: Ints,
    values: Floats,
    policy: Ints,
    gain: float,
) -> bool:
    moved = False
    for node in order:
        for choice in range(first_choice[node], first_choice[node + 1]):
            worth = rewards[choice]
            for move in range(first_move[choice], first_move[choice + 1]):
                worth += weight[move] * values[target[move]]
            if worth > values[node] + gain:
                values[node], policy[node], moved = worth, choice, True
    return moved
