"""The exact value of a strategy: follow it to every node that it reaches, and value that chain."""

from typing import NamedTuple

import numpy as np

from domains.arrays import kernel
from domains.control import (
    EMPTY,
    NO_ACTION,
    ControlRules,
    dead_end_reward,
    decide,
    rules_for,
    vetted,
)
from domains.errors import EhqError
from domains.exact.budget import USUAL, Budget
from domains.exact.chain import total_values, value_within
from domains.exact.process import (
    EXPANDED,
    NONE,
    NOWHERE,
    STRETCH,
    Draft,
    Process,
    add_choice,
    add_move,
    add_outcomes,
    build,
    next_node,
)
from domains.exact.reach import search_back
from domains.exact.unfold import Unfolder
from domains.hierarchy import Hierarchy
from domains.sampling.horizons import HORIZON
from domains.sampling.sites import largest_reward
from domains.strategy import Strategy
from domains.table import ENDED, Table

# If an episode lasts longer than this on average, doubles cannot tell it from one that never ends.
MAX_MEAN_STEPS = 1e11


class Appraisal(NamedTuple):
    """A value, and whether it can be compared with an optimum.

    It cannot if it includes a dead end, or was cut because the policy may never finish: one that
    idles for ever at no cost would then score above the best one that finishes.
    """

    value: float
    complete: bool


def appraise(
    hierarchy: Hierarchy, table: Table, strategy: Strategy, horizon: int | None = None
) -> Appraisal:
    """The expected return over the start distribution, or that of the first `horizon` steps.

    Without a discount, a strategy that may never finish is valued over HORIZON steps. A job with
    no choice loses the size of the largest reward at every step from then on.
    """
    if horizon is not None and horizon < 0:
        raise EhqError(f"the horizon must be 0 or more steps, not {horizon}")
    return value_of(chain_of(hierarchy, table, strategy), table, horizon)


def value_of(chain: Process, table: Table, horizon: int | None = None) -> Appraisal:
    """As `appraise`, from the chain of a strategy."""
    start, rewards = table.starts.probability, chain.choices["reward"].copy()
    chain.moves.sum_duplicates()
    stuck = (chain.choices["taker"] == NONE) & (chain.choices["exit"] == NOWHERE)
    if stuck.any():
        rewards[stuck] = dead_end_reward(largest_reward(table))
    if horizon is not None:
        return Appraisal(value_within(chain.moves, rewards, start, horizon), not stuck.any())
    every = np.ones(len(rewards), np.bool_)
    if search_back(chain, chain.ends, every).found.all():
        values, steps = total_values(chain.moves, np.stack([rewards, every]).T).T
        if chain.discounted or ((steps > 0) & (steps < MAX_MEAN_STEPS)).all():
            return Appraisal(float(start @ values[: len(start)]), complete=not stuck.any())
    return Appraisal(value_within(chain.moves, rewards, start, HORIZON), complete=False)


def random_value(hierarchy: Hierarchy, table: Table, horizon: int | None = None) -> float:
    """The discounted return of picking any available action alike, or that of its first steps."""
    from scipy.sparse import csr_array, eye_array
    from scipy.sparse.linalg import lgmres

    starts, chances = table.starts
    process = Unfolder(hierarchy.over_actions(), table).unfold(0, starts)
    owner, choices = process.owner, np.arange(len(process.choices))
    mixture = csr_array((1 / np.bincount(owner)[owner], (owner, choices)))
    moves, rewards = mixture @ process.moves, mixture @ process.choices["reward"]
    if horizon is not None:
        return value_within(moves, rewards, chances, horizon)
    # A random walk links too many states to factorise cheaply.
    values, _ = lgmres(eye_array(len(rewards)) - moves, rewards, rtol=1e-10)
    return float(chances @ values[: len(starts)])


def chain_of(hierarchy: Hierarchy, table: Table, strategy: Strategy) -> Process:
    """A process with one choice at each node, which lasts one step."""
    strategy = vetted(hierarchy, strategy)
    rules = rules_for(hierarchy, strategy)
    return build(
        rules,
        table,
        hierarchy.discount,
        controller=0,
        entries=table.starts.states,
        explore=lambda draft: _follow(draft, rules, table, strategy),
        budget=Budget.of(table, USUAL),
    )


@kernel
def _follow(draft: Draft, rules: ControlRules, table: Table, strategy: Strategy) -> None:
    stop = draft.used[EXPANDED] + STRETCH
    node = next_node(draft, table, stop)
    while node != NONE:
        state = draft.nodes.right[node]
        stack, action = decide(rules, strategy, draft.stacks, draft.nodes.left[node], state)
        stuck = action == NO_ACTION and stack != EMPTY
        exit = ENDED if stack == EMPTY else NOWHERE
        add_choice(draft, node, NONE, 0.0, exit)
        if stuck:
            add_move(draft, stack, state, draft.discount)
        elif stack != EMPTY:
            add_outcomes(draft, rules, table, stack, state, action)
        node = next_node(draft, table, stop)
