"""A domain's transitions as arrays. The world samples from them and the solvers read them;
learners never do."""

import enum
import math
from array import array
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from domains.activity import report
from domains.arrays import Floats, Ints
from domains.errors import DomainError, EhqError
from domains.space import State, StateSpace

if TYPE_CHECKING:
    from domains.pairs import Pairs


class End(enum.Enum):
    END = "END"

    def __repr__(self) -> str:
        return "END"


END = End.END
"""The next state of an outcome that ends the episode."""
ENDED = -1
"""The index of END."""
SUM_TOLERANCE = 1e-6  # by which the probabilities of one action may miss 1

Outcome = tuple[float, State, float]
Step = Callable[[State, str], Iterable[Outcome]]


class Starts(NamedTuple):
    states: Ints  # in ascending order
    probability: Floats  # of each, which is positive


SITES, CALLS = range(2)  # in `Memo.counts`


class Memo(NamedTuple):
    """How a table that is not listed finds its sites. `domains.memo` has the rules."""

    tree: Pairs  # a node is a pair of its parent and a value
    tests: Ints  # by node: one more than the variable that it tests, or -1 less its site
    origins: Ints  # by site: the state in which `step` was called
    variables: Ints  # (3, variables): strides, sizes, and room for those that a call has read
    counts: Ints
    fill: Ints  # the address of the function that fills a site; empty if the table is listed


class Table(NamedTuple):
    """The outcomes of a *site* `i` are `first[i]:first[i + 1]`. Each has a positive probability;
    a next state may repeat.

    In a listed table, the site of action `a` in state `s` is `s * actions + a`. Any other holds
    only what it has been asked for, and is read through `domains.memo.outcomes_at`.
    """

    first: Ints
    probability: Floats
    next_state: Ints
    reward: Floats
    starts: Starts
    actions: int
    memo: Memo

    @property
    def is_listed(self) -> bool:
        return not len(self.memo.fill)

    @property
    def calls(self) -> int:
        """How often it has had to call `step`."""
        return int(self.memo.counts[CALLS])

    @property
    def deterministic(self) -> bool:
        """Whether each site that it holds has one outcome."""
        sites = len(self.first) - 1 if self.is_listed else self.memo.counts[SITES]
        return bool(self.first[sites] == sites)


class Columns(NamedTuple):
    """The outcomes of a listed `Table`."""

    first: Ints
    probability: Floats
    next_state: Ints
    reward: Floats


@dataclass(frozen=True, eq=False)
class ListedStep:
    """A `step` whose outcomes are listed already, so that a table can be had without calling it."""

    space: StateSpace
    actions: list[str]
    columns: Columns

    def __call__(self, state: State, action: str) -> list[Outcome]:
        site = self.space.position(state) * len(self.actions) + self.actions.index(action)
        first, *columns = self.columns
        outcomes = (column[first[site] : first[site + 1]].tolist() for column in columns)
        return [
            (chance, END if after == ENDED else self.space.state(after), reward)
            for chance, after, reward in zip(*outcomes, strict=True)
        ]


def tabulate(space: StateSpace, actions: Sequence[str], step: Step) -> Columns:
    """Call `step` for every state and action, and check it."""
    if isinstance(step, ListedStep) and (step.space, step.actions) == (space, list(actions)):
        return step.columns
    index_of: dict[Any, int] = {state: index for index, state in enumerate(space.states)}
    index_of[END] = ENDED
    first, next_states = array("q", [0]), array("q")
    probabilities, rewards = array("d"), array("d")
    for index, state in enumerate(space.states):
        report("Listing the transitions", index, "states")
        for action in actions:
            try:
                for (next_state, reward), chance in merged(step(state, action)).items():
                    known = index_of.get(next_state)
                    next_states.append(space.index(next_state) if known is None else known)
                    probabilities.append(chance)
                    rewards.append(reward)
            except Exception as error:
                raise blame(f"step at ({space.describe(index)}) with {action}", error) from error
            first.append(len(rewards))
    return Columns(
        np.array(first), np.array(probabilities), np.array(next_states), np.array(rewards)
    )


def blame(culprit: str, error: Exception) -> DomainError:
    """An error in the user's code, told together with where it arose."""
    cause = str(error) if isinstance(error, EhqError) else f"{type(error).__name__}: {error}"
    return DomainError(f"{culprit}: {cause}")


def finite_reward(reward: float) -> float:
    if not math.isfinite(reward):
        raise DomainError(f"the reward is {reward}")
    return float(reward)


def merged(outcomes: Iterable[Outcome]) -> dict[tuple[State, float], float]:
    """The probability of each distinct (next state, reward) that can happen."""
    chances: dict[tuple[State, float], float] = {}
    try:
        listed = [(chance, next_state, reward) for chance, next_state, reward in outcomes]
    except (TypeError, ValueError) as error:
        raise DomainError(f"expected a list of (probability, next, reward): {error}") from error
    total = 0.0
    for chance, next_state, reward in listed:
        if not chance >= 0:
            raise DomainError(f"a probability is {chance}")
        if chance > 0:
            key = (next_state, finite_reward(reward))
            chances[key] = chances.get(key, 0.0) + chance
            total += chance
    if total == 1:
        return chances
    if abs(total - 1) > SUM_TOLERANCE:
        raise DomainError(f"the probabilities sum to {total:g}, not 1")
    return {key: chance / total for key, chance in chances.items()}
