"""A hierarchy laid out as an ordinary decision process, and the means to build one.

A *node* is a call stack with a state. Its *choices* are what may be picked there. Each has an
expected reward, leads to other nodes, and may leave the process by an *exit*.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, Records, helper, kernel
from domains.compiler import MAX_DEPTH
from domains.control import EMPTY, NO_ACTION, ControlRules, unwind
from domains.errors import TooLarge
from domains.memo import MAX_OUTCOMES, outcomes_at, successor
from domains.pairs import Pairs, empty_pairs, number
from domains.table import ENDED, Table

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

# The limit on a process is a multiple of the domain's own transitions, kept between two bounds.
MAX_GROWTH = 16
ALWAYS_ALLOWED = 4_000_000
MAX_TRANSITIONS = 32_000_000

# An exit is ENDED, one of these, or the `exit_code` of a state and an action to hand up.
NOWHERE = -2
SEVERAL = -3
NONE = -1  # in place of a slot, a job or an choice

CHOICE = np.dtype(
    [
        ("reward", np.float64),
        ("exit", np.int64),
        ("site", np.int64),  # state * actions + action, for the action that it takes
        ("node", np.int32),
        ("slot", np.int16),
        ("taker", np.int16),  # the job that takes that action, or NONE
    ]
)


@dataclass(frozen=True)
class Process:
    """The nodes that can be reached from some entry states, whose own nodes come first.

    Attributes:
        job, state: For each node, the job in control and the state.
        choices: In the order of their nodes, and then of their slots.
        moves: (choices, nodes). Probabilities, discounted wherever an action is taken.
    """

    job: Ints
    state: Ints
    choices: Records
    moves: csr_array[np.float64]
    discounted: bool

    @cached_property
    def owner(self) -> Ints:
        """The node of each choice."""
        return self.choices["node"].copy()

    @cached_property
    def arrivals(self) -> csc_array[np.float64]:
        """`moves`, stored by the node arrived at."""
        return self.moves.tocsc()

    @cached_property
    def ends(self) -> Bools:
        """The choices that may leave. Discounting is as good as a chance of leaving."""
        ends: Bools = (self.choices["exit"] != NOWHERE) | self.discounted
        return ends

    def count(self, choices: Bools) -> Ints:
        """How many of these choices each node has."""
        return np.bincount(self.owner[choices], minlength=len(self.state))

    def may_reach(self, nodes: Bools) -> Bools:
        """The choices that may lead straight to one of the nodes."""
        return self.moves @ nodes.astype(np.float64) > 0

    def first(self, choices: Bools) -> Ints:
        """The first of these choices at each node, or NONE."""
        chosen = np.flatnonzero(choices)
        chosen = chosen[np.diff(self.owner[chosen], prepend=-1) > 0]
        first = np.full(len(self.state), NONE)
        first[self.owner[chosen]] = chosen
        return first


class Draft(NamedTuple):
    """A process being built. There is always space for one more node's choices within `room`."""

    room: int
    discount: float
    stacks: Pairs
    nodes: Pairs
    used: Ints  # two numbers: choices and moves
    choices: Records
    first_move: Ints
    target: Ints
    weight: Floats


def build(
    rules: ControlRules,
    table: Table,
    discount: float,
    controller: int,
    entries: Ints,
    explore: Callable[[Draft], bool],
) -> Process:
    """Have `explore` add the choices of every node. Little room is quicker, so try that first."""
    widest = int(np.diff(table.first).max()) if table.is_listed else MAX_OUTCOMES
    margin = rules.child.shape[1] * widest + MAX_DEPTH
    own = len(table.probability) if table.is_listed else MAX_OUTCOMES
    limit = min(max(MAX_GROWTH * own, ALWAYS_ALLOWED), MAX_TRANSITIONS)
    for room in sorted({min(4 * own, limit), limit}):
        draft = _empty_draft(room, room + margin + len(entries), discount)
        _enter(draft, controller, entries.astype(np.int64))
        if explore(draft):
            return _finished(draft, rules)
    raise TooLarge(
        f"the call stacks and states of this hierarchy have over {limit:,} transitions between "
        "them, which is too many to solve exactly"
    )


def _empty_draft(room: int, size: int, discount: float) -> Draft:
    return Draft(
        room,
        float(discount),
        stacks=empty_pairs(size),
        nodes=empty_pairs(size),
        used=np.zeros(2, np.int64),
        choices=np.empty(size, CHOICE),
        first_move=np.empty(size + 1, np.int32),
        target=np.empty(size, np.int32),
        weight=np.empty(size),
    )


def _finished(draft: Draft, rules: ControlRules) -> Process:
    from scipy.sparse import csr_array

    nodes, (choices, moves) = draft.nodes.used[0], draft.used
    draft.first_move[choices] = moves
    columns = (draft.weight[:moves], draft.target[:moves], draft.first_move[: choices + 1])
    return Process(
        job=rules.job[draft.stacks.right[draft.nodes.left[:nodes]]],
        state=draft.nodes.right[:nodes].copy(),
        choices=draft.choices[:choices],
        moves=csr_array(columns, shape=(choices, nodes)),
        discounted=draft.discount < 1,
    )


@kernel
def _enter(draft: Draft, controller: int, entries: Ints) -> None:
    stack = number(draft.stacks, np.int64(EMPTY), controller)  # type: ignore[arg-type]
    for state in entries:
        number(draft.nodes, stack, state)


@helper
def is_full(draft: Draft) -> bool:
    return bool(max(draft.used[0], draft.used[1], draft.stacks.used[0]) > draft.room)


@helper
def exit_code(actions: int, state: int, action: int) -> int:
    return state * (actions + 1) + action + 1


@helper
def add_choice(draft: Draft, node: int, slot: int, reward: float, exit: int) -> None:
    choice = draft.choices[draft.used[0]]
    choice.node, choice.slot, choice.reward, choice.exit = node, slot, reward, exit
    choice.taker = choice.site = NONE
    draft.first_move[draft.used[0]] = draft.used[1]
    draft.used[0] += 1


@helper
def add_move(draft: Draft, stack: int, state: int, weight: float) -> None:
    """Let the latest choice lead to a node."""
    draft.target[draft.used[1]] = number(draft.nodes, stack, state)
    draft.weight[draft.used[1]] = weight
    draft.used[1] += 1


@helper
def add_outcomes(
    draft: Draft, rules: ControlRules, table: Table, stack: int, state: int, action: int
) -> None:
    """Let the latest choice go on with the top of the stack taking an action."""
    choice = draft.choices[draft.used[0] - 1]
    choice.taker = rules.job[draft.stacks.right[stack]]
    choice.site = state * rules.actions + action
    first, stop, shift = outcomes_at(table, state, action)
    for outcome in range(first, stop):
        chance, next_state = table.probability[outcome], successor(table, outcome, shift)
        choice.reward += chance * table.reward[outcome]
        exit = ENDED
        if next_state != ENDED:
            rest = unwind(rules, draft.stacks, stack, next_state)
            if rest != EMPTY:
                add_move(draft, rest, next_state, chance * draft.discount)
                continue
            exit = exit_code(rules.actions, next_state, NO_ACTION)
        choice.exit = exit if choice.exit in (NOWHERE, exit) else SEVERAL
