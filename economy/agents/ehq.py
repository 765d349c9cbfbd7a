"""The agent of the thesis (4.6): one-step updates of private Q_V and Q_C, and a bid of V.

    Q_V(s, a) <- (1 - alpha) Q_V(s, a) + alpha (income + gamma^N subsidy received)
    Q_C(s, a) <- (1 - alpha) Q_C(s, a) + alpha gamma^N max_a' [Q_V(s', a') + Q_C(s', a')]

With a subsidy table (6.5), the subsidy goes to a third, and a' maximises the sum of all three:

    Q_S(s, a) <- (1 - beta) Q_S(s, a) + beta gamma^N (subsidy received + Q_S(s', a'))

At beta = alpha that sum would be just as before. Subsidies move more than rewards do, so beta cools
more slowly. An agent that ignores its subsidies is rEHQ (4.2).

The thesis explores by random choices alone. Here an agent also keeps the distances of
`economy.learning.exploring`, and follows them when its `Stance` says so. Its quotes and its
choices stay greedy.
"""

from typing import Any, NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, Record, Records, helper, kernel
from economy.agents.agent import PARTS, Tables
from economy.learning.cooling import cooled
from economy.learning.exploring import EFFORT, TRACK, follow, may_explore, nearest, tie_break
from economy.learning.snapshots import Saved, Snapshot, Stateful
from economy.protocol.members import Traits
from economy.protocol.messages import (
    ACT,
    BARRED,
    MAX_TO_TRY,
    NOWHERE,
    ORDER,
    VISITS_PER_USE,
    Notice,
    Posting,
    Stance,
    Terms,
)

SUBSIDY_COOLING = 4.0  # c_beta, as a multiple of c_alpha


class EhqMemory(NamedTuple):
    q_v: Floats  # (lines, slots); NaN where barred
    q_c: Floats
    q_s: Floats
    tries: Ints
    visits: Ints  # by line
    value: Floats
    expected: Floats  # the part of `value` that is in Q_S
    choice: Ints
    moved: Bools  # since it was last posted
    tracks: Records  # by line and slot, flattened
    efforts: Records  # by context
    incomes: Floats  # (lines, slots): the latest
    entrances: Ints  # by context: the line where a contract last began; NOWHERE after an exit


class Habits(NamedTuple):
    discount: float
    c_alpha: float
    c_beta: float
    c_epsilon: float
    heeds_subsidies: bool
    subsidy_table: bool
    acts: Bools  # (lines, slots): whether the choice is an action
    is_exit: Bools  # by line, as are the next two
    is_end: Bools
    context: Ints
    firsts: Ints  # by context: its first line; and then the number of lines


class EhqAgent(Stateful):
    memory: Saved[EhqMemory]

    def __init__(
        self, terms: Terms, traits: Traits, cools_globally: bool, kept: Ints | None = None
    ) -> None:
        """If its terms have only some of the market's lines, `kept` says which."""
        lines = np.arange(len(terms.choices)) if kept is None else kept
        context, position = np.divmod(lines, terms.width)
        contexts = int(context.max(initial=-1)) + 1
        rates = float(traits.c_alpha), SUBSIDY_COOLING * traits.c_alpha, float(traits.c_epsilon)
        self.habits = Habits(
            *(terms.discount, *rates, traits.kind == "ehq", traits.subsidy_table),
            *(terms.choices["kind"] == ACT, terms.is_exit.copy(), position == terms.width - 1),
            *(context, np.searchsorted(context, np.arange(contexts + 1))),
        )
        self.cools_globally, self.lines = cools_globally, np.flatnonzero(~terms.is_exit)
        allowed = terms.choices["kind"] != BARRED
        blank = np.where(allowed, 0.0, np.nan)
        tracks = np.zeros(allowed.size, TRACK)
        tracks["distance"][~allowed.ravel()] = np.inf
        self.memory = EhqMemory(
            q_v=blank.copy(),
            q_c=blank.copy(),
            q_s=blank,
            tries=np.zeros(allowed.shape, np.int64),
            visits=np.zeros(len(allowed), np.int64),
            value=np.zeros(len(allowed)),
            expected=np.zeros(len(allowed)),
            choice=np.where(allowed.any(axis=1), allowed.argmax(axis=1), -1),
            moved=np.zeros(len(allowed), np.bool_),
            tracks=tracks,
            efforts=np.zeros(contexts, EFFORT),
            incomes=np.zeros(allowed.shape),
            entrances=np.full(contexts, NOWHERE),
        )
        self._orders = np.zeros(len(allowed), ORDER)

    def receive(self, notice: Notice) -> Posting:
        moved, steps = 0, notice.steps if self.cools_globally else -1
        if notice.afresh:
            moved = len(self.lines)
            self._orders["line"][:moved], self.memory.moved[self.lines] = self.lines, True
        stance = notice.stance
        moved, firsts, stochastic, drift = _learn(
            self.memory,
            self.habits,
            stance,
            notice.scale,
            notice.reports,
            self._orders,
            moved,
            steps,
        )
        return Posting(self._orders[:moved], firsts=firsts, stochastic=stochastic, drift=drift)

    def bids(self, lines: Ints) -> Floats:
        bids: Floats = _quote(self.memory, self.habits, lines)
        return bids

    def choices(self, lines: Ints) -> Ints:
        return self.memory.choice[lines]

    def rankings(self, lines: Ints) -> Floats:
        worths = sum(table[lines] for table in self.memory[:3])
        return np.where(np.isnan(worths), -np.inf, worths)

    def tables(self) -> Tables:
        q_v, q_c, q_s = (table.copy() for table in self.memory[:3])
        return Tables(q_v, q_c, q_s if self.habits.subsidy_table else None)

    def warm_start(self) -> Snapshot:
        return {name: getattr(self.memory, name).copy() for name in (*PARTS, "tries")}

    def inherit(self, warm_start: Snapshot) -> None:
        memory = self.memory
        homes = memory.q_v, memory.q_c, memory.q_s if self.habits.subsidy_table else memory.q_c
        for home, name in zip(homes, PARTS, strict=True):
            home += np.nan_to_num(warm_start[name])
        memory.tries[:], memory.visits[:] = warm_start["tries"], warm_start["tries"].sum(axis=1)
        _revalue_all(memory)


@kernel
def _learn(
    memory: EhqMemory,
    habits: Habits,
    stance: Stance,
    scale: float,
    reports: Records,
    orders: Records,
    moved: int,
    steps: int,
) -> tuple[int, int, bool, float]:
    """Update in order, and write orders for the lines that have moved.

    Returns how many those are, how many choices were new, whether an action has shown chance, and
    how far the quotes moved.
    """
    firsts, stochastic, drift, allowance = 0, False, 0.0, stance.allowance
    for report in reports:
        line, acts = report.line, habits.acts[report.line, report.choice]
        is_first, varies = _track(memory, habits, report)
        firsts, stochastic = firsts + is_first, stochastic or (varies and acts)
        if acts or stance.trusts_calls:
            before = memory.value[line]
            _update(memory, habits, stance, report, scale, steps)
            drift += abs(memory.value[line] - before)
        moved = _mark(memory, habits, orders, moved, line)
        context = habits.context[line]
        effort = memory.efforts[context]
        explored = may_explore(effort, allowance)
        effort.known += is_first
        effort.spent += explored
        if may_explore(effort, allowance) != explored:  # all its orders for this job must change
            for other in range(habits.firsts[context], habits.firsts[context + 1]):
                moved = _mark(memory, habits, orders, moved, other)
    for order in orders[:moved]:
        explores = may_explore(memory.efforts[habits.context[order.line]], allowance)
        is_idle = steps < 0 and stance.charge > 0 and _is_indifferent(memory, order.line)
        _write(memory, habits, order, explores or is_idle)
    return moved, firsts, stochastic, drift


@helper
def _is_indifferent(memory: EhqMemory, line: int) -> bool:
    """Whether the line has been tried, and yet every choice there is worth exactly 0."""
    for slot in range(memory.q_v.shape[1]):
        if abs(memory.q_v[line, slot] + memory.q_c[line, slot] + memory.q_s[line, slot]) > 0:
            return False
    return bool(memory.visits[line] > 0)


@helper
def _mark(memory: EhqMemory, habits: Habits, orders: Records, moved: int, line: int) -> int:
    """Put a line among the first `moved` orders, and return how many those now are."""
    if memory.moved[line] or habits.is_exit[line]:
        return moved
    memory.moved[line], orders[moved].line = True, line
    return moved + 1


@helper
def _track(memory: EhqMemory, habits: Habits, report: Record) -> tuple[bool, bool]:
    """Update a distance. Returns whether the choice is new, and whether its outcome varies."""
    slots, onward = memory.q_v.shape[1], report.next_line
    track = memory.tracks[report.line * slots + report.choice]
    is_first, differs = (
        track.tries == 0,
        memory.incomes[report.line, report.choice] != report.income,
    )
    memory.incomes[report.line, report.choice] = report.income
    context = habits.context[report.line]
    if memory.entrances[context] == NOWHERE:
        memory.entrances[context] = report.line
    if habits.is_exit[onward]:
        onward, memory.entrances[context] = memory.entrances[context], NOWHERE
    follow(track, report.next_line, memory.tracks, onward * slots, slots)
    return is_first, track.varies or (differs and not is_first)


@helper
def _update(
    memory: EhqMemory, habits: Habits, stance: Stance, report: Record, scale: float, steps: int
) -> None:
    """Cool by `steps` or, if that is negative, by the entry's own tries."""
    line, slot, onward = report.line, report.choice, report.next_line
    time = memory.tries[line, slot] if steps < 0 else steps
    alpha, weight = cooled(time, habits.c_alpha), habits.discount**report.steps
    income, subsidy = report.income, weight * report.subsidy * habits.heeds_subsidies
    completion = weight * (memory.value[onward] - memory.expected[onward])  # 0 at an exit
    is_free = income == 0 and habits.acts[line, slot]
    if is_free and habits.discount == 1:
        income = -stance.charge * scale
    expected = weight * memory.expected[onward]
    if habits.is_exit[onward] and report.income == 0 and stance.has_caller:
        expected += (
            weight * tie_break(stance.charge, habits.discount, habits.is_end[onward]) * scale
        )
    if habits.subsidy_table:
        expected += subsidy
    else:
        income += subsidy
    beta = cooled(time, habits.c_beta) if habits.subsidy_table else alpha
    memory.q_s[line, slot] += beta * (expected - memory.q_s[line, slot])
    memory.q_v[line, slot] += alpha * (income - memory.q_v[line, slot])
    memory.q_c[line, slot] += alpha * (completion - memory.q_c[line, slot])
    memory.tries[line, slot] += 1
    memory.visits[line] += 1
    _revalue(memory, line)


@helper
def _quote(memory: EhqMemory, habits: Habits, line: Any) -> Any:
    """Without a subsidy table, Q_S holds only tie-breaks, which nobody will pay."""
    return memory.value[line] - memory.expected[line] * (not habits.subsidy_table)


@helper
def _write(memory: EhqMemory, habits: Habits, order: Record, explores: bool) -> None:
    line, slots = order.line, memory.q_v.shape[1]
    order.quote, order.choice, order.to_try = _quote(memory, habits, line), memory.choice[line], 0
    order.epsilon, experience = cooled(memory.visits[line], habits.c_epsilon), memory.visits[line]
    if explores and order.choice >= 0:
        slot = nearest(memory.tracks, line * slots, slots)
        experience = int(memory.tracks[line * slots + slot].distance)
        if slot < MAX_TO_TRY:
            order.to_try = 1 << slot
        else:
            order.epsilon = 1
    order.uses = 1 + min(experience // VISITS_PER_USE, 1 << 30)
    memory.moved[line] = False


@helper
def _revalue(memory: EhqMemory, line: int) -> None:
    best = -np.inf
    for slot in range(memory.q_v.shape[1]):
        worth = memory.q_v[line, slot] + memory.q_c[line, slot] + memory.q_s[line, slot]
        if worth > best:
            best, memory.choice[line] = worth, slot
    memory.value[line], memory.expected[line] = best, memory.q_s[line, memory.choice[line]]


@kernel
def _revalue_all(memory: EhqMemory) -> None:
    for line in range(len(memory.choice)):
        if memory.choice[line] >= 0:
            _revalue(memory, line)
