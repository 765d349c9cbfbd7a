"""Read transitions and rewards in the forms that MDP toolboxes keep them in."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array, issparse, vstack

from domains.arrays import Bools, Floats, Ints
from domains.errors import DomainError

type Matrix = Floats | csr_array[np.float64]
type Block = Floats | coo_array[np.float64, Any] | list[Matrix]


class Outcomes(NamedTuple):
    """The non-zero transitions in the order of their sites, which is by state and then action."""

    state: Ints
    action: Ints
    next_state: Ints
    probability: Floats


class Rewards(NamedTuple):
    by_outcome: Floats
    by_state: Floats | None  # if they were given so
    barred: Bools  # (states, actions) where a reward is -inf


def read_transitions(given: Any) -> tuple[Outcomes, int, int]:
    """With the numbers of states and of actions."""
    block = _block(given, "transitions")
    shape = _shape(block)
    if len(shape) != 3 or shape[1] != shape[2] or not all(shape):
        raise DomainError(
            f"transitions must have the shape (actions, states, states), not {shape}{_hint(shape)}"
        )
    actions, states, _ = shape
    stacked = vstack([csr_array(matrix) for matrix in _matrices(block)], format="csr")
    sites = stacked[np.arange(actions * states).reshape(actions, states).T.ravel()]
    sites.sum_duplicates()
    sites.eliminate_zeros()
    state, action = np.divmod(np.repeat(np.arange(sites.shape[0]), np.diff(sites.indptr)), actions)
    outcomes = Outcomes(state, action, sites.indices.astype(np.int64), sites.data)
    for at in np.flatnonzero(~(sites.data > 0) | np.isinf(sites.data))[:1]:
        place = f"[{action[at]}][{state[at]}, {outcomes.next_state[at]}]"
        raise DomainError(f"transitions{place} is {sites.data[at]:g}, which is no probability")
    return outcomes, states, actions


def read_rewards(given: Any, outcomes: Outcomes, states: int, actions: int) -> Rewards:
    block = _block(given, "rewards")
    shape, forms = _shape(block), [(states,), (states, actions), (actions, states, states)]
    if shape not in forms:
        hint = "; transpose them" if shape == (actions, states) else ""
        raise DomainError(
            f"rewards must have the shape {forms[0]} by state, {forms[1]} by state and action, or "
            f"{forms[2]} by action, state and next state, not {shape}{hint}"
        )
    if isinstance(block, list) or len(shape) == 3:
        return _by_transition(_matrices(block), outcomes)
    table = block if isinstance(block, np.ndarray) else block.toarray()
    _require_rewards(table, "rewards")
    by_site = np.broadcast_to(table.reshape(states, -1), (states, actions))
    by_state = table if table.ndim == 1 else None
    return Rewards(by_site[outcomes.state, outcomes.action], by_state, np.isneginf(by_site))


def numbers(given: Any, name: str) -> Floats:
    try:
        array: NDArray[Any] = np.asarray(given)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"it holds {array.dtype.name}")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise DomainError(f"{name} must be real numbers in rows of one length: {error}") from None


def _by_transition(matrices: list[Matrix], outcomes: Outcomes) -> Rewards:
    rewards = np.zeros(len(outcomes.state))
    order = np.argsort(outcomes.action, kind="stable")
    stops = np.cumsum(np.bincount(outcomes.action, minlength=len(matrices)))
    for action, own in enumerate(np.split(order, stops[:-1])):
        _require_rewards(matrices[action], f"rewards[{action}]")
        if len(own):
            rewards[own] = matrices[action][outcomes.state[own], outcomes.next_state[own]]
    barred, is_barred = np.zeros((matrices[0].shape[0], len(matrices)), bool), np.isneginf(rewards)
    barred[outcomes.state[is_barred], outcomes.action[is_barred]] = True
    return Rewards(rewards, None, barred)


def _require_rewards(matrix: Matrix, name: str) -> None:
    if (matrix if isinstance(matrix, np.ndarray) else matrix.data).max(initial=0) < np.inf:
        return
    entries = coo_array(matrix)
    at = np.argmin(entries.data < np.inf)
    place = ", ".join(str(axis[at]) for axis in entries.coords)
    raise DomainError(
        f"{name}[{place}] is {entries.data[at]}: a reward must be finite, or -inf where the action "
        "is not available"
    )


def _block(given: Any, name: str) -> Block:
    """A list of matrices is kept as one, since joining them would copy them or fill them in."""
    if issparse(given):
        return _sparse(given, name)
    if isinstance(given, np.ndarray) and given.dtype == object and np.ndim(given.flat[0]) == 2:
        given = list(given.flat)  # as pymdptoolbox and MATLAB's cell arrays hold matrices
    if not (isinstance(given, list | tuple) and given and getattr(given[0], "ndim", 0) == 2):
        return numbers(given, name)
    matrices: list[Matrix] = []
    for action, each in enumerate(given):
        own = f"{name}[{action}]"
        matrices.append(_sparse(each, own).tocsr() if issparse(each) else numbers(each, own))
        if matrices[-1].shape != matrices[0].shape:
            shapes = f"{matrices[-1].shape}, but {name}[0] has {matrices[0].shape}"
            raise DomainError(f"{own} has the shape {shapes}")
    return matrices


def _sparse(given: Any, name: str) -> coo_array[np.float64, Any]:
    entries = coo_array(given)
    return coo_array((numbers(entries.data, name), entries.coords), shape=entries.shape)


def _shape(block: Block) -> tuple[int, ...]:
    return (len(block), *block[0].shape) if isinstance(block, list) else block.shape


def _matrices(block: Block) -> list[Matrix]:
    """One for each action."""
    if isinstance(block, list | np.ndarray):
        return list(block)
    actions, states, _ = block.shape
    stacked = csr_array(block.reshape((actions * states, states)))
    return [stacked[action * states : (action + 1) * states] for action in range(actions)]


def _hint(shape: tuple[int, ...]) -> str:
    match shape:
        case (states, _, last) if states == last > 0:
            return "; for (states, actions, states), give transitions.transpose(1, 0, 2)"
        case (states, second, _) if states == second > 0:
            return "; for (states, states, actions), give transitions.transpose(2, 0, 1)"
        case (states, last) if states == last:
            return "; with one action, give [transitions]"
    return ""
