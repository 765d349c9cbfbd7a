"""The agent of the thesis (4.6): one-step updates of private Q_V and Q_C, and a bid of V.

    Q_V(s, a) <- (1 - alpha) Q_V(s, a) + alpha (income + gamma^N subsidy received)
    Q_C(s, a) <- (1 - alpha) Q_C(s, a) + alpha gamma^N max_a' [Q_V(s', a') + Q_C(s', a')]

With a subsidy table (6.5), the subsidy goes to a third, and a' maximises the sum of all three:

    Q_S(s, a) <- (1 - beta) Q_S(s, a) + beta gamma^N (subsidy received + Q_S(s', a'))

At beta = alpha that sum would be just as before. Subsidies move more than rewards do, so beta cools
more slowly. An agent that ignores its subsidies is rEHQ (4.2).
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, Records, kernel
from economy.agents.agent import Tables
from economy.members import Traits
from economy.messages import BARRED, ORDER, VISITS_PER_USE, Notice, Posting, Terms
from economy.snapshots import Snapshot, copy_of, overwrite

SUBSIDY_COOLING = 4.0  # c_beta, as a multiple of c_alpha


class Memory(NamedTuple):
    q_v: Floats  # (lines, slots); NaN where barred
    q_c: Floats
    q_s: Floats
    tries: Ints
    visits: Ints  # by line
    value: Floats
    expected: Floats  # the part of `value` that is in Q_S
    choice: Ints
    moved: Bools  # since it was last posted


class Habits(NamedTuple):
    discount: float
    c_alpha: float
    c_beta: float
    c_epsilon: float
    heeds_subsidies: bool
    subsidy_table: bool


class EhqAgent:
    def __init__(self, terms: Terms, traits: Traits, cools_globally: bool) -> None:
        rates = float(traits.c_alpha), SUBSIDY_COOLING * traits.c_alpha, float(traits.c_epsilon)
        self.habits = Habits(terms.discount, *rates, traits.kind == "ehq", traits.subsidy_table)
        self.cools_globally, self.lines = cools_globally, np.flatnonzero(~terms.is_exit)
        allowed = terms.options["kind"] != BARRED
        blank = np.where(allowed, 0.0, np.nan)
        self.memory = Memory(
            q_v=blank.copy(),
            q_c=blank.copy(),
            q_s=blank,
            tries=np.zeros(allowed.shape, np.int64),
            visits=np.zeros(len(allowed), np.int64),
            value=np.zeros(len(allowed)),
            expected=np.zeros(len(allowed)),
            choice=np.where(allowed.any(axis=1), allowed.argmax(axis=1), -1),
            moved=np.zeros(len(allowed), np.bool_),
        )
        self._orders = np.zeros(len(allowed), ORDER)

    def receive(self, notice: Notice) -> Posting:
        moved, steps = 0, notice.steps if self.cools_globally else -1
        if notice.afresh:
            moved = len(self.lines)
            self._orders["line"][:moved], self.memory.moved[self.lines] = self.lines, True
        moved, drift = _learn(self.memory, self.habits, notice.reports, self._orders, moved, steps)
        return Posting(self._orders[:moved], drift=drift)

    def tables(self) -> Tables:
        q_v, q_c, q_s = (table.copy() for table in self.memory[:3])
        return Tables(q_v, q_c, q_s if self.habits.subsidy_table else None)

    def bequest(self) -> Snapshot:
        return {name: getattr(self.memory, name).copy() for name in (*Tables._fields, "tries")}

    def inherit(self, bequest: Snapshot) -> None:
        memory = self.memory
        homes = memory.q_v, memory.q_c, memory.q_s if self.habits.subsidy_table else memory.q_c
        for home, name in zip(homes, Tables._fields, strict=True):
            home += np.nan_to_num(bequest[name])
        memory.tries[:], memory.visits[:] = bequest["tries"], bequest["tries"].sum(axis=1)
        _revalue_all(memory)

    def snapshot(self) -> Snapshot:
        return copy_of(self.memory._asdict())

    def restore(self, snapshot: Snapshot) -> None:
        overwrite(self.memory._asdict(), snapshot)


@kernel
def cooled(time: float, constant: float) -> float:
    """The thesis's schedule for both alpha and epsilon (chapter 5)."""
    return 1.0 / (1.0 + time / constant)


@kernel
def _learn(
    memory: Memory, habits: Habits, reports: Records, orders: Records, moved: int, steps: int
) -> tuple[int, float]:
    """Update in order, cooling by `steps` or, if that is negative, by each entry's own tries."""
    drift = 0.0
    for report in reports:
        line, slot, onward = report.line, report.choice, report.next_line
        time = memory.tries[line, slot] if steps < 0 else steps
        alpha, weight = cooled(time, habits.c_alpha), habits.discount**report.steps
        income, subsidy = report.income, weight * report.subsidy * habits.heeds_subsidies
        completion = weight * (memory.value[onward] - memory.expected[onward])  # 0 at an exit
        if habits.subsidy_table:
            beta = cooled(time, habits.c_beta)
            expected = subsidy + weight * memory.expected[onward]
            memory.q_s[line, slot] += beta * (expected - memory.q_s[line, slot])
        else:
            income += subsidy
        memory.q_v[line, slot] += alpha * (income - memory.q_v[line, slot])
        memory.q_c[line, slot] += alpha * (completion - memory.q_c[line, slot])
        memory.tries[line, slot] += 1
        memory.visits[line] += 1
        before = memory.value[line]
        _revalue(memory, line)
        drift += abs(memory.value[line] - before)
        if not memory.moved[line]:
            memory.moved[line], orders[moved].line = True, line
            moved += 1
    for order in orders[:moved]:
        line = order.line
        order.quote, order.choice = memory.value[line], memory.choice[line]
        order.epsilon = cooled(memory.visits[line], habits.c_epsilon)
        order.uses = 1 + min(memory.visits[line] // VISITS_PER_USE, 1 << 30)
        memory.moved[line] = False
    return moved, drift


@kernel
def _revalue(memory: Memory, line: int) -> None:
    best = -np.inf
    for slot in range(memory.q_v.shape[1]):
        worth = memory.q_v[line, slot] + memory.q_c[line, slot] + memory.q_s[line, slot]
        if worth > best:
            best, memory.choice[line] = worth, slot
    memory.value[line], memory.expected[line] = best, memory.q_s[line, memory.choice[line]]


@kernel
def _revalue_all(memory: Memory) -> None:
    for line in range(len(memory.choice)):
        if memory.choice[line] >= 0:
            _revalue(memory, line)
