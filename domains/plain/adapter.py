"""Arrays of transitions and rewards as a domain."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from domains.arrays import Bools, Floats
from domains.control import dead_end_reward
from domains.domain import Domain
from domains.errors import DomainError
from domains.plain.matrices import Outcomes, read_rewards, read_transitions
from domains.plain.names import States, Variables, names_of
from domains.space import StateSpace
from domains.subtask import Child, Condition, Subtask
from domains.table import ENDED, SUM_TOLERANCE, Columns, ListedStep


def from_arrays(
    transitions: Any,
    rewards: Any,
    discount: float = 0.9,
    *,
    start: Any = None,
    terminal: Any = (),
    states: Variables | Iterable[object] | None = None,
    actions: Iterable[object] | None = None,
    name: str = Domain.name,
) -> Domain:
    """A domain with no subtasks, from the arrays of an MDP toolbox. They may be dense or sparse.

    An action is not available where its row is all zero, or its reward is -inf.

    Args:
        transitions: (actions, states, states), or a list with a matrix for each action.
        rewards: (states,), (states, actions) or (actions, states, states).
        start: A state, a set of states, a mapping from states to weights, or a weight for each
            state. By default, every state that is not terminal.
        terminal: The states that end an episode, besides those that absorb it and pay nothing.
            If rewards go by state, a terminal state pays its own once.
        states: A name for each. Or variables as in `Domain`, of which the last counts fastest.
        actions: A name for each. By default, their numbers as text.
    """
    outcomes, count, choices = read_transitions(transitions)
    paid, by_state, barred = read_rewards(rewards, outcomes, count, choices)
    named = States(states, count)
    names = names_of(range(choices) if actions is None else actions, choices, "actions")
    space, ends = named.space, named.marked(terminal, "terminal")

    totals = _by_site(outcomes, outcomes.probability, barred.shape)
    available = (totals > 0) & ~barred & ~ends[:, None]
    _require_distributions(space, names, outcomes, np.where(available, totals, 1.0))
    for state in np.flatnonzero(~ends & ~available.any(axis=1))[:1]:
        raise DomainError(
            f"no action is available at ({space.describe(state)}), as each has a row of zeros or "
            "a reward of -inf; if episodes end there, list it in terminal"
        )
    matters = (outcomes.next_state != outcomes.state) | (paid != 0)
    ends |= ~(available & (_by_site(outcomes, matters, barred.shape) > 0)).any(axis=1)
    available[ends] = False
    if ends.all():
        raise DomainError("every state is terminal, or absorbs the episode and pays nothing")

    last = np.zeros(count) if by_state is None else np.where(ends & ~barred[:, 0], by_state, 0.0)
    done = ends & (last == 0)
    chances = outcomes.probability / totals[outcomes.state, outcomes.action]
    columns = _columns(outcomes._replace(probability=chances), paid, available, ends, last)
    weights = (~ends if start is None else named.weighed(start, "start")).astype(np.float64)
    children = [
        action if allowed.all() else Child(action, when=_holds(space, allowed))
        for action, allowed in zip(names, (available | ends[:, None]).T, strict=True)
    ]
    domain = Domain(
        variables=named.variables,
        actions=names,
        step=ListedStep(space, names, columns),
        start=lambda s: weights[space.position(s)],
        root=Subtask("Root", children, until=_holds(space, done) if done.any() else None),
        discount=discount,
        name=name,
    )
    domain.starts  # noqa: B018 - building them checks the weights
    return domain


def _by_site(outcomes: Outcomes, amounts: Floats | Bools, shape: tuple[int, ...]) -> Floats:
    """Sums by state and action."""
    sites = outcomes.state * shape[1] + outcomes.action
    return np.bincount(sites, amounts, shape[0] * shape[1]).astype(np.float64).reshape(shape)


def _require_distributions(
    space: StateSpace, actions: Sequence[str], outcomes: Outcomes, totals: Floats
) -> None:
    for state, action in np.argwhere(np.abs(totals - 1) > SUM_TOLERANCE)[:1]:
        own = outcomes.action == action
        columns = np.bincount(outcomes.next_state[own], outcomes.probability[own], len(space))
        is_transposed = np.abs(columns - 1).max() <= SUM_TOLERANCE
        raise DomainError(
            f"transitions[{action}][{state}] sums to {totals[state, action]:.9g}, not 1: that is "
            f"the row of action {actions[action]} at ({space.describe(state)})"
            + "; the columns do sum to 1, so transpose each matrix"
            * bool(is_transposed)
        )


def _columns(
    outcomes: Outcomes, paid: Floats, available: Bools, ends: Bools, last: Floats
) -> Columns:
    """A table has outcomes at every site. A terminal state pays its `last` reward and ends.

    Flat learners may take an action that is not available. It then changes nothing, and is worth
    no more than any other.
    """
    kept = available[outcomes.state, outcomes.action]
    state, action, next_state, probability = (column[kept] for column in outcomes)
    next_state[(ends & (last == 0))[next_state]] = ENDED
    penalty = dead_end_reward(float(max(np.abs(paid[kept]).max(), np.abs(last).max())))
    others, other_actions = np.nonzero(~available)
    sites = np.ravel_multi_index(
        (np.r_[state, others], np.r_[action, other_actions]), available.shape
    )
    order = np.argsort(sites, kind="stable")
    return Columns(
        first=np.r_[0, np.cumsum(np.bincount(sites))],
        probability=np.r_[probability, np.ones(len(others))][order],
        next_state=np.r_[next_state, np.where(ends[others], ENDED, others)][order],
        reward=np.r_[paid[kept], np.where(ends[others], last[others], penalty)][order],
    )


def _holds(space: StateSpace, marks: Bools) -> Condition:
    return lambda s: marks[space.position(s)]
