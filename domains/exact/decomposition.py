"""Dean and Lin's iterative decomposition (thesis 3.2): planning by the prices of exits.

Every exit is at first guessed to be worth nothing. In a round each subtask, callees first, is
solved alone: its callees keep the policies that they have just found, and a return to a caller
earns that exit's price. The root's turn values the whole policy, and those values are the next
prices. A choice changes only for a gain, so the rounds end, and at the hierarchical optimum.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints
from domains.errors import DomainError
from domains.exact.budget import USUAL, Effort
from domains.exact.optima import Optimum, weighed
from domains.exact.process import Process
from domains.exact.solve import TIE, Solution, by_length, made_to_finish, solve, taken_choices
from domains.exact.unfold import unfolder_for_optimum
from domains.hierarchy import Hierarchy
from domains.table import ENDED, Table


class Decomposition(NamedTuple):
    optimum: Optimum
    rounds: list[float]  # the value of the policy after each


def decompose(hierarchy: Hierarchy, table: Table, effort: Effort = USUAL) -> Decomposition:
    unfolder = unfolder_for_optimum(hierarchy, table, effort)
    process = unfolder.unfold(0, unfolder.states)
    region = hierarchy.subtask_of[process.job]
    # Where the first guess leads subtasks round in a circle, they take the quickest way out.
    quickest = solve(by_length(process, _rewards(process) > -np.inf))
    guess = np.where(np.isfinite(quickest.values), 0.0, -np.inf)
    policy = _round(process, region, Solution(guess, quickest.policy), keep_ties=False).policy
    best = _follow(process, made_to_finish(process, policy, quickest.policy))
    rounds = []
    while True:
        optimum = weighed(hierarchy, table, best.values[: len(unfolder.states)])
        if optimum.value == -np.inf:
            raise DomainError("no policy is certain to finish from every start state")
        rounds.append(optimum.value)
        better = _round(process, region, best, keep_ties=True)
        if (np.isfinite(best.values) & ~np.isfinite(better.values)).any():
            raise DomainError("the return has no bound: a cycle earns a positive reward")
        if not _gains(better.values, best.values).any():
            return Decomposition(optimum, rounds)
        best = better


def _round(process: Process, region: Ints, prices: Solution, keep_ties: bool) -> Solution:
    policy = prices.policy.copy()
    for subtask in np.unique(region)[::-1]:
        values, found = solve(_alone(process, region, subtask, policy, prices.values))
        changes = (region == subtask) & np.isfinite(values)
        if keep_ties:
            if np.isposinf(values).any():
                return Solution(values, policy)
            changes &= _gains(values, prices.values)
        policy[changes] = found[changes]
    return _follow(process, policy)


def _alone(process: Process, region: Ints, subtask: int, policy: Ints, prices: Floats) -> Process:
    """One subtask's problem. Later subtasks follow the policy, and earlier ones are its exits."""
    owner, moves = region[process.owner], process.moves.copy()
    rewards = np.where(
        (owner == subtask) | taken_choices(process, policy), _rewards(process), -np.inf
    )
    priced = owner < subtask
    rewards[priced] = prices[process.owner[priced]]
    moves.data[np.repeat(priced, np.diff(moves.indptr))] = 0
    moves.eliminate_zeros()
    alone = dataclasses.replace(process.paying(rewards), moves=moves)
    alone.choices["exit"][priced] = ENDED
    return alone


def _follow(process: Process, policy: Ints) -> Solution:
    rewards = np.where(taken_choices(process, policy), _rewards(process), -np.inf)
    return Solution(solve(process.paying(rewards)).values, policy)


def _rewards(process: Process) -> Floats:
    return process.choices["reward"]


def _gains(new: Floats, old: Floats) -> Bools:
    return new > old + TIE * float(np.abs(old[np.isfinite(old)]).max(initial=1))
