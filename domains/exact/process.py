"""A hierarchy laid out as an ordinary decision process, and the means to build one.

A *node* is a call stack with a state. Its *choices* are what may be picked there. Each has an
expected reward, leads to other nodes, and may leave the process by an *exit*.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from domains.activity import report
from domains.arrays import Bools, Floats, Ints, Records, helper, kernel
from domains.compiler import MAX_DEPTH
from domains.control import EMPTY, NO_ACTION, ControlRules, unwind
from domains.errors import TooLarge
from domains.exact.budget import Budget
from domains.memo import MAX_OUTCOMES, outcomes_at, successor
from domains.pairs import Pairs, empty_pairs, number
from domains.table import CALLS, ENDED, Table

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array

FIRST_ROOM = 1 << 18  # for a table that is not listed
STRETCH = 1 << 16  # nodes between two looks for Ctrl-C

# An exit is ENDED, one of these, or the number of a state and an action to hand up.
NOWHERE = -2
SEVERAL = -3
NONE = -1  # in place of a slot, a job or a choice

CHOICE = np.dtype(
    [
        ("reward", np.float64),
        ("state", np.int64),  # in which it takes an action
        ("exit", np.int32),
        ("node", np.int32),
        ("slot", np.int16),
        ("action", np.int16),
        ("taker", np.int16),  # the job that takes that action, or NONE
    ],
    align=True,
)
CHOICES, MOVES, EXPANDED = range(3)  # in `Draft.used`


@dataclass(frozen=True)
class Process:
    """The nodes that can be reached from some entry states, whose own nodes come first.

    Attributes:
        job, state: For each node, the job in control and the state.
        choices: In the order of their nodes, and then of their slots.
        moves: (choices, nodes). Probabilities, discounted wherever an action is taken.
        exit_state, exit_action: By the number of an exit.
    """

    job: Ints
    state: Ints
    choices: Records
    moves: csr_array[np.float64]
    discounted: bool
    exit_state: Ints
    exit_action: Ints
    stack: Ints  # by node, a number that tells its call stack from any other
    stacks: Ints  # (stacks, 2): the one below, and the job on top

    @cached_property
    def first_choice(self) -> Ints:
        """By node; and then the number of choices."""
        return np.append(0, np.cumsum(np.bincount(self.owner, minlength=len(self.state))))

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

    def paying(self, rewards: Floats) -> Process:
        """The same, with these rewards for its choices."""
        choices = self.choices.copy()
        choices["reward"] = rewards
        return replace(self, choices=choices)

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
    last_call: int  # of `step`, by the table's count
    discount: float
    stacks: Pairs
    nodes: Pairs
    exits: Pairs
    used: Ints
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
    explore: Callable[[Draft], None],
    budget: Budget,
) -> Process:
    """Have `explore` add the choices of every node. Little room is quicker, so try that first."""
    widest = int(np.diff(table.first).max()) if table.is_listed else MAX_OUTCOMES
    margin = rules.child.shape[1] * widest + MAX_DEPTH
    little = 4 * len(table.probability) if table.is_listed else FIRST_ROOM + 16 * len(entries)
    calls_before, last_call = table.calls, table.calls + budget.calls
    for room in sorted({min(little, budget.transitions), budget.transitions}):
        if len(entries) > room or table.calls > last_call:
            continue
        draft = _empty_draft(room, last_call, room + margin, discount)
        _enter(draft, controller, entries.astype(np.int64))
        while draft.used[EXPANDED] < draft.nodes.used[0] and not is_full(draft, table):
            explore(draft)
            report("Following what can happen", budget.spent + int(draft.used.max()), "transitions")
        if draft.used[EXPANDED] == draft.nodes.used[0]:
            budget.spend(int(draft.used.max()), table.calls - calls_before)
            return _finished(draft, rules)
    cause = f"have over {budget.limits.transitions:,} transitions between them"
    if table.calls > last_call:
        cause = f"take over {budget.limits.calls:,} calls of step"
    raise TooLarge(
        f"the call stacks and states of this hierarchy {cause}, which is too many to solve exactly"
    )


def _empty_draft(room: int, last_call: int, size: int, discount: float) -> Draft:
    return Draft(
        room,
        last_call,
        float(discount),
        stacks=empty_pairs(size),
        nodes=empty_pairs(size),
        exits=empty_pairs(size),
        used=np.zeros(3, np.int64),
        choices=np.empty(size, CHOICE),
        first_move=np.empty(size + 1, np.int32),
        target=np.empty(size, np.int32),
        weight=np.empty(size),
    )


def _finished(draft: Draft, rules: ControlRules) -> Process:
    from scipy.sparse import csr_array

    (choices, moves, nodes), exits, stacks = draft.used, draft.exits.used[0], draft.stacks.used[0]
    draft.first_move[choices] = moves
    columns = (draft.weight[:moves], draft.target[:moves], draft.first_move[: choices + 1])
    return Process(
        job=rules.job[draft.stacks.right[draft.nodes.left[:nodes]]],
        state=draft.nodes.right[:nodes].copy(),
        choices=draft.choices[:choices],
        moves=csr_array(columns, shape=(choices, nodes)),
        discounted=draft.discount < 1,
        stack=draft.nodes.left[:nodes].copy(),
        stacks=np.column_stack(
            [draft.stacks.left[:stacks], rules.job[draft.stacks.right[:stacks]]]
        ),
        exit_state=draft.exits.right[:exits].copy(),
        exit_action=draft.exits.left[:exits].copy(),
    )


@kernel
def _enter(draft: Draft, controller: int, entries: Ints) -> None:
    stack = number(draft.stacks, np.int64(EMPTY), controller)  # type: ignore[arg-type]
    for state in entries:
        number(draft.nodes, stack, state)


@helper
def is_full(draft: Draft, table: Table) -> bool:
    used, pairs = draft.used, (draft.nodes.used[0], draft.stacks.used[0], draft.exits.used[0])
    most = max(used[CHOICES], used[MOVES], max(pairs))
    return bool(most > draft.room or table.memo.counts[CALLS] > draft.last_call)


@helper
def next_node(draft: Draft, table: Table, stop: int) -> int:
    """The node to add choices for; NONE if there is none before `stop`, or no room."""
    node: int = draft.used[EXPANDED]
    if node == min(stop, draft.nodes.used[0]) or is_full(draft, table):
        return NONE
    draft.used[EXPANDED] += 1
    return node


@helper
def exit_by(draft: Draft, state: int, action: int) -> int:
    return number(draft.exits, np.int64(action), state)  # type: ignore[arg-type]


@helper
def add_choice(draft: Draft, node: int, slot: int, reward: float, exit: int) -> None:
    choice = draft.choices[draft.used[CHOICES]]
    choice.node, choice.slot, choice.reward, choice.exit = node, slot, reward, exit
    choice.taker = NONE
    draft.first_move[draft.used[CHOICES]] = draft.used[MOVES]
    draft.used[CHOICES] += 1


@helper
def add_move(draft: Draft, stack: int, state: int, weight: float) -> None:
    """Let the latest choice lead to a node."""
    draft.target[draft.used[MOVES]] = number(draft.nodes, stack, state)
    draft.weight[draft.used[MOVES]] = weight
    draft.used[MOVES] += 1


@helper
def add_outcomes(
    draft: Draft, rules: ControlRules, table: Table, stack: int, state: int, action: int
) -> None:
    """Let the latest choice go on with the top of the stack taking an action."""
    choice = draft.choices[draft.used[CHOICES] - 1]
    choice.taker = rules.job[draft.stacks.right[stack]]
    choice.state, choice.action = state, action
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
            exit = exit_by(draft, next_state, NO_ACTION)
        choice.exit = exit if choice.exit in (NOWHERE, exit) else SEVERAL
