"""Questions about a process that depend only on which moves are possible."""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Ints, kernel
from domains.exact.process import NONE, NOWHERE, SEVERAL, Process


class Search(NamedTuple):
    order: Ints  # the nodes found, nearest to the goals first
    goal: Ints  # for each node, the goal that it was found from, or NONE

    @property
    def found(self) -> Bools:
        found: Bools = self.goal != NONE
        return found


def search_back(process: Process, goals: Bools, allowed: Bools, *, forced: bool = False) -> Search:
    """The nodes from which allowed choices may lead to taking one of the `goals`.

    With `forced`, only those from which that may happen whichever allowed choices are taken.
    """
    nodes = len(process.state)
    needed = process.count(allowed) if forced else np.ones(nodes, np.int64)
    order, goal = np.empty(nodes, np.int64), np.full(nodes, NONE)
    arrivals = (process.arrivals.indptr, process.arrivals.indices)
    seeds = np.flatnonzero(goals & allowed)
    found = _search(*arrivals, process.owner, seeds, allowed & ~goals, needed, order, goal)
    return Search(order[:found], goal)


@kernel
def _search(
    first_arrival: Ints,
    arrivals: Ints,
    owner: Ints,
    seeds: Ints,
    unused: Bools,
    needed: Ints,
    order: Ints,
    goal: Ints,
) -> int:
    found = visited = 0
    for choice in seeds:
        needed[owner[choice]] -= 1
        if needed[owner[choice]] == 0:
            order[found], goal[owner[choice]] = owner[choice], choice
            found += 1
    while visited < found:
        node = order[visited]
        visited += 1
        for arrival in range(first_arrival[node], first_arrival[node + 1]):
            choice = arrivals[arrival]
            if unused[choice]:
                unused[choice] = False
                needed[owner[choice]] -= 1
                if needed[owner[choice]] == 0:
                    order[found], goal[owner[choice]] = owner[choice], goal[node]
                    found += 1
    return found


def safe_choices(process: Process, allowed: Bools) -> Bools:
    """The allowed choices after which it is still possible to finish with certainty."""
    while True:
        lost = ~search_back(process, process.ends, allowed).found
        risky = allowed & process.may_reach(lost)
        if not risky.any():
            return allowed
        lost |= search_back(process, risky, allowed, forced=True).found
        allowed = allowed & ~process.may_reach(lost)


def exits_reached(process: Process, allowed: Bools | None = None) -> Ints:
    """For each node, the only exit that can be reached from it, or NOWHERE, or SEVERAL."""
    own = process.choices["exit"]
    allowed = np.ones(len(own), np.bool_) if allowed is None else allowed
    nearest = search_back(process, own != NOWHERE, allowed)
    exits = np.full(len(process.state), NOWHERE)
    exits[nearest.order] = own[nearest.goal[nearest.order]]
    # A fork is a choice that leads towards another exit than the one nearest to its node.
    expected = exits[process.owner]
    forks = (own == SEVERAL) | ((own != NOWHERE) & (own != expected))
    mover, onward = movers(process), exits[process.moves.indices]
    forks[mover[(onward != NOWHERE) & (onward != expected[mover])]] = True
    exits[search_back(process, forks, allowed).found] = SEVERAL
    return exits


def movers(process: Process) -> Ints:
    """The choice that makes each of the process's moves."""
    return np.repeat(np.arange(len(process.choices)), np.diff(process.moves.indptr))
