"""What a limit on the length of episodes does to exact values."""

import numpy as np

from domains.arrays import Bools, Floats, Ints, kernel
from domains.errors import TooLarge
from domains.exact.process import NONE, Process
from domains.hierarchy import Hierarchy
from domains.table import ENDED, Table

MAX_WORK = 4 * 10**9  # choices and moves looked at, which takes about ten seconds


def out_of_reach(hierarchy: Hierarchy, table: Table) -> Bools:
    """The listed outcomes that an episode could meet if the step limit did not cut it short."""
    if hierarchy.step_limit is None:
        return np.zeros(len(table.reward), np.bool_)
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    states = len(hierarchy.space)
    source = np.repeat(np.arange(states), np.diff(table.first[:: len(hierarchy.actions)]))
    goes_on = (table.next_state != ENDED) & ~hierarchy.done(0, source)
    edges = (source[goes_on], table.next_state[goes_on])
    graph = csr_array((np.ones(len(edges[0])), edges), shape=(states, states))
    earliest = dijkstra(graph, indices=table.starts.states, unweighted=True, min_only=True)
    too_far: Bools = np.isfinite(earliest) & (earliest >= hierarchy.step_limit)
    return too_far[source]


def without_gains_out_of_reach(hierarchy: Hierarchy, table: Table) -> Table:
    """Costs stay, or walking out past the limit would look like a way to stop paying."""
    gains = out_of_reach(hierarchy, table) & (table.reward > 0)
    return table._replace(reward=np.where(gains, 0.0, table.reward)) if gains.any() else table


def values_within(process: Process, steps: int) -> Floats:
    """The most that each node can earn in so many steps, by backward induction.

    The best choice may depend on the steps that are left. No call may have been collapsed.
    """
    choices, moves = process.choices, process.moves
    callees_first = np.argsort(-process.job, kind="stable")
    values, earlier = np.zeros((2, len(process.state)))
    layout = (process.first_choice, choices["reward"].copy(), choices["taker"] != NONE)
    affordable = MAX_WORK // (len(choices) + moves.nnz)
    is_at_rest = _induct(
        *(*layout, moves.indptr, moves.indices, moves.data),
        *(callees_first, values, earlier, min(steps, affordable)),
    )
    if steps > affordable and not is_at_rest:
        raise TooLarge(f"a time limit of {steps:,} steps is too long to solve this task exactly")
    return np.asarray(values)


def worth_within(process: Process, values: Floats, steps: int) -> Floats:
    """The most that each choice can earn in so many steps, given the nodes' `values_within`."""
    choices, moves, later = process.choices, process.moves, values_within(process, steps - 1)
    onward = np.where(choices["taker"] != NONE, moves @ later, moves @ values)
    return np.asarray(choices["reward"] + onward)


@kernel
def _induct(
    first_choice: Ints,
    rewards: Floats,
    takes_a_step: Bools,
    first_move: Ints,
    target: Ints,
    weight: Floats,
    order: Ints,
    values: Floats,
    earlier: Floats,
    steps: int,
) -> bool:
    """Returns whether the values came to rest, so that more steps would change nothing."""
    for _ in range(steps):
        for node in order:
            earlier[node] = values[node]
        moved = False
        for node in order:
            best = -np.inf
            for choice in range(first_choice[node], first_choice[node + 1]):
                onward, worth = earlier if takes_a_step[choice] else values, rewards[choice]
                for move in range(first_move[choice], first_move[choice + 1]):
                    worth += weight[move] * onward[target[move]]
                best = max(best, worth)
            values[node], moved = best, moved or best != earlier[node]
        if not moved:
            return True
    return False
