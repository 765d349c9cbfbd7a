"""A table that fills itself: `step` is called on a state when compiled code first needs it.

Each call is traced, and its outcomes then serve every state that agrees on the variables that it
read or changed. They are found again in a decision tree over those variables. So the table says
just what `step` would, whatever it holds at the time, and when it is full it simply starts afresh.
"""

import ctypes
import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from domains.arrays import Bools, Ints, helper, kernel
from domains.errors import DomainError
from domains.lookup import digit
from domains.pairs import empty_pairs, number
from domains.space import State, StateSpace, View
from domains.table import (
    CALLS,
    END,
    ENDED,
    SITES,
    Columns,
    Memo,
    Starts,
    Step,
    Table,
    blame,
    merged,
)
from domains.tracing import TRACED_COST, Tracer

CAPACITY = 1 << 22  # of nodes of the tree, and of outcomes
MAX_OUTCOMES = 1 << 16  # of one action in one state
PROBES = 256
MAX_MET = 1 << 18  # tries that are kept to compare others with
TOLERANCE = 1e-9
PATIENCE = 256  # traces that serve one state each, after which an action is traced no more
TOP = -1  # the parent of each action's tree
UNKNOWN = 0  # in `Memo.tests`


@dataclass(frozen=True)
class Unlisted:
    """Dynamics that are too many to list. Unlike their table, they can go to another process."""

    space: StateSpace
    actions: Sequence[str]
    step: Step
    starts: Starts

    def saves_calls(self) -> bool:
        """Whether tracing costs less than listing would, by how much random tries read."""
        table, rng = self.table(), np.random.default_rng(0)
        tries = rng.integers([len(self.space), len(self.actions)], size=(PROBES, 1, 2))
        reads = (tuple(variables_used(table, *each.T)) for each in tries)
        return TRACED_COST * sum(map(self.space.size, reads)) < PROBES * len(self.space)

    def table(self, declared: Sequence[View] | None = None) -> Table:
        """An empty one. It raises where an action proves to use more than is `declared` for it."""
        sizes = self.space.sizes
        memo = Memo(
            tree=empty_pairs(CAPACITY + len(sizes) + 1),
            tests=np.zeros(CAPACITY + len(sizes) + 1, np.int32),
            origins=np.zeros(CAPACITY, np.int64),
            variables=np.array([self.space.strides, sizes, np.zeros(len(sizes), np.int64)]),
            counts=np.zeros(2, np.int64),
            fill=np.zeros(0, np.int64),
        )
        room = CAPACITY + MAX_OUTCOMES
        outcomes = np.zeros(room), np.zeros(room, np.int64), np.zeros(room)
        first = np.zeros(CAPACITY + 2, np.int64)
        table = Table(first, *outcomes, self.starts, len(self.actions), memo)
        # This array holds the function's address, and keeps it alive for as long as the table is.
        address = ctypes.py_object(_Filler(self, table, declared).fill)
        return table._replace(memo=memo._replace(fill=np.frombuffer(address, np.int64)))


def listed_table(columns: Columns, starts: Starts, actions: int) -> Table:
    """One that has every outcome already, and so an empty memo."""
    nothing = np.zeros(0, np.int64)
    tests, variables = nothing.astype(np.int32), nothing.reshape(3, 0)
    memo = Memo(empty_pairs(0), tests, nothing, variables, np.zeros(2, np.int64), nothing)
    return Table(*columns, starts, actions, memo)


@helper
def outcomes_at(table: Table, state: int, action: int) -> tuple[int, int, int]:
    """Where the outcomes begin and stop, and the shift for `successor`. They last until the next
    look-up."""
    if len(table.memo.fill):
        site = _recall(table, np.int64(state), np.int64(action))  # type: ignore[arg-type]
        return table.first[site], table.first[site + 1], state - table.memo.origins[site]
    site = state * table.actions + action
    return table.first[site], table.first[site + 1], 0


@helper
def successor(table: Table, outcome: int, shift: int) -> int:
    next_state = int(table.next_state[outcome])
    return ENDED if next_state == ENDED else int(next_state + shift)


def variables_used(table: Table, states: Ints, actions: Ints) -> set[int]:
    """All that may bear on what these actions do in these states, or be changed by them."""
    is_used = np.zeros(table.memo.variables.shape[1], np.bool_)
    _mark_tests(table, states.astype(np.int64), actions.astype(np.int64), is_used)
    return set(np.flatnonzero(is_used).tolist())


@kernel
def _mark_tests(table: Table, states: Ints, actions: Ints, is_used: Bools) -> None:
    memo = table.memo
    for case in range(len(states)):
        _recall(table, states[case], actions[case])
        node = number(memo.tree, np.int64(TOP), actions[case])  # type: ignore[arg-type]
        while memo.tests[node] > 0:
            is_used[memo.tests[node] - 1] = True
            node = _onward(memo, node, states[case])


@kernel
def _recall(table: Table, state: int, action: int) -> int:
    """The site that holds these outcomes."""
    memo, tree = table.memo, table.memo.tree
    if max(tree.used[0], table.first[memo.counts[SITES]]) >= len(memo.origins):
        memo.tests[:], tree.heads[:] = UNKNOWN, 0
        tree.used[0] = memo.counts[SITES] = 0
    node = number(tree, np.int64(TOP), action)  # type: ignore[arg-type]
    while memo.tests[node] > 0:
        node = _onward(memo, node, state)
    if memo.tests[node] == UNKNOWN:
        site = memo.counts[SITES]
        for read in range(_call(memo.fill[0], site, state, action)):
            test, above = memo.variables[2, read] + 1, tree.left[node]
            while above != TOP and memo.tests[above] != test:
                above = tree.left[above]
            if above == TOP:
                memo.tests[node] = test
                node = _onward(memo, node, state)
        memo.tests[node], memo.origins[site] = -1 - site, state
        memo.counts[SITES] += 1
        memo.counts[CALLS] += 1
    return int(-1 - memo.tests[node])


@helper
def _onward(memo: Memo, node: int, state: int) -> int:
    place = memo.tests[node] - 1
    return number(memo.tree, node, digit(state, memo.variables[0, place], memo.variables[1, place]))


@intrinsic  # type: ignore[untyped-decorator]
def _call(context: Any, function: Any, site: Any, state: Any, action: Any) -> Any:
    """Call a Python function by its address. What it raises passes up through the kernels, as does
    Ctrl-C, which a ctypes callback would swallow."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        lock = python.gil_ensure()
        boxed = [python.long_from_longlong(each) for each in arguments[1:]]
        result = python.call_function_objargs(builder.inttoptr(arguments[0], python.pyobj), boxed)
        for each in boxed:
            python.decref(each)
        with numba.core.cgutils.if_unlikely(builder, numba.core.cgutils.is_null(builder, result)):
            python.gil_release(lock)
            context.call_conv.return_exc(builder)
        answer = python.long_as_longlong(result)
        python.decref(result)
        python.gil_release(lock)
        return answer

    return numba.int64(*[numba.int64] * 4), emit


class _Filler:
    def __init__(self, dynamics: Unlisted, table: Table, declared: Sequence[View] | None) -> None:
        self.space, self.actions, self.step = dynamics.space, dynamics.actions, dynamics.step
        self.declared = declared or [self.space.whole] * len(self.actions)
        self.tracer = Tracer(self.space)
        # How often each action has been called, for those that have always read every variable.
        self.futile = dict.fromkeys(range(len(self.actions)), 0)
        self.met: dict[tuple[int, ...], tuple[int, dict[int | str, float]]] = {}
        columns = (*table[:4], table.memo.variables[2])
        # These are written to faster than the arrays themselves.
        self.first, self.chances, self.next_states, self.rewards, self.reads = (
            column.data for column in columns
        )

    def fill(self, site: int, index: int, action: int) -> int:
        """Write a site's outcomes, and the variables that they depend on. Returns how many."""
        state, name = self.space.state(index), self.actions[action]
        try:
            outcomes = merged(self.step(state, name))
            if len(outcomes) > MAX_OUTCOMES:
                raise DomainError(f"it has over {MAX_OUTCOMES:,} outcomes")
            is_futile = self.futile.get(action, 0) >= PATIENCE
            reads = self.space.whole if is_futile else self._reads(state, name, outcomes)
            if action in self.futile and len(reads) == len(state):
                self.futile[action] += 1
            else:
                self.futile.pop(action, None)
            at = self.first[site]
            for (after, reward), chance in outcomes.items():
                self.next_states[at] = self._next_index(index, state, action, after, reads)
                self.chances[at], self.rewards[at] = float(chance), reward  # type: ignore[call-overload]
                at += 1
            if any(place not in self.declared[action] for place in reads):
                self._compare(index, action, range(self.first[site], at))
        except Exception as error:
            raise blame(f"step at ({self.space.describe(index)}) with {name}", error) from error
        self.first[site + 1] = at
        for at, place in enumerate(reads):
            self.reads[at] = place
        return len(reads)

    def _compare(self, index: int, action: int, outcomes: range) -> None:
        """Reading an undeclared variable is a fault only if it makes a difference."""
        facts: dict[int | str, float] = defaultdict(float)  # the chance of each shift, and more
        for at in outcomes:
            after = self.next_states[at]
            facts["ending" if after == ENDED else after - index] += self.chances[at]
            facts["reward"] += self.chances[at] * self.rewards[at]
        if len(self.met) == MAX_MET:
            self.met.clear()
        state = self.space.state(index)
        key = (action, *(state[place] for place in self.declared[action]))
        other, theirs = self.met.setdefault(key, (index, facts))
        pairs = [(facts[fact], theirs[fact]) for fact in {*facts, *theirs}]
        if not all(math.isclose(*pair, abs_tol=TOLERANCE) for pair in pairs):
            raise DomainError(
                f"it does otherwise at ({self.space.describe(other)}), which differs only in "
                "variables that the action does not declare: add those that it reads to actions"
            )

    def _reads(self, state: State, name: str, outcomes: dict[tuple[State, float], float]) -> View:
        """Every variable but those that `step` only hands on; all, if tracing misleads it."""
        traced, reads = self.tracer.state(state), self.tracer.reads
        with suppress(Exception):
            again = [
                (chance, self._plain(after, traced, state), reward)
                for chance, after, reward in self.step(traced, name)
            ]
            if list(merged(again).items()) == list(outcomes.items()):
                return tuple(reads)
        return self.space.whole

    def _plain(self, after: State, traced: State, state: State) -> State:
        """A next state with plain values where it has kept the traced ones. The rest are read."""
        if after is END or after is traced:
            return after if after is END else state
        values = list(state)
        for place, value in enumerate(after):
            if value is not traced[place]:
                self.tracer.reads[place], values[place] = None, value
        return tuple(values)

    def _next_index(self, index: int, state: State, action: int, after: State, reads: View) -> int:
        if after is END:
            return ENDED
        if not isinstance(after, tuple) or len(after) != len(state):
            return self.space.index(after)  # which says what is wrong
        for place in reads:
            if after[place] == state[place]:
                continue
            if shift := self.space.number(place, after[place]) - state[place]:
                if place not in self.declared[action]:
                    raise DomainError(
                        f"it changes {self.space.names[place]}, which the action does not "
                        "declare: add that to its variables in actions"
                    )
                index += shift * self.space.strides[place]
        return index
