"""Incremental value iteration over a planner's lines.

    V(line) = max over options of   ACT:   r + gamma E[V(next)]     from the agent's own model
                                    CALL:  the child's quote        made under this agent's schedule
                                    LEAVE: V(exit)                  the caller's schedule

Only lines whose inputs have moved are looked at again. Values that start at the floor only rise,
and each is then a return that the orders really attain on the model. Values that have to fall can
prop each other up around a loop and sink one step's cost at a time, so a tender in which they keep
falling is started again from the floor.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, Record, Records, kernel
from economy.agents.model import ENDS, NONE, Groups, Model, grouped, members
from economy.messages import (
    ACT,
    BARRED,
    CALL,
    GIVE_UP,
    LEAVE,
    MAX_TRIALS,
    NOWHERE,
    UNLIMITED,
    Terms,
)


class Valuation(NamedTuple):
    """The constants of one way to value lines, in units of reward."""

    floor: float
    ceiling: float
    untried: float  # the worth of an action with fewer than `tries` tries
    tries: int
    unknown: float  # the worth of one with none
    doubt: float  # imaginary tries of each action that earned `untried`, against unlucky samples
    caution: float  # taken off the rewards of each action in all, so that luck wins no auction
    charge: float  # for each step, so that a loop of zero reward never ties with finishing
    tolerance: float  # a smaller change is not passed on
    falls: int  # how often the lines of a tender may fall, on average, before it starts again


class Plan(NamedTuple):
    value: Floats  # by line
    choice: Ints
    quotes: Floats


class Agenda(NamedTuple):
    """Which lines depend on what, and room for the work of one call."""

    by_quote: Groups
    by_line: Groups  # through options that lead straight to a line
    queue: Ints  # a ring
    queued: Bools
    posted: Bools
    falls: Ints  # by tender
    cursor: Ints  # the queue's head and length, the orders written and the changes dropped


HEAD, LENGTH, WRITTEN, DROPPED = range(4)
# A loop that seems to pay for ever must not be iterated for ever. A model of few steps cannot need
# many sweeps, and a large one is not given many.
MIN_SWEEPS, SWEEPS_PER_STEP, MAX_WORK = 500, 30, 20_000_000


def empty_plan(terms: Terms) -> Plan:
    lines = len(terms.options)
    return Plan(np.zeros(lines), np.zeros(lines, np.int16), np.zeros(terms.quotes))


def empty_agenda(terms: Terms) -> Agenda:
    options, count = terms.options, len(terms.options)
    callers, slots = np.nonzero(options["kind"] == CALL)
    onward = np.where(options["kind"] == LEAVE, options["target"], options["resume"])
    lines, direct = np.nonzero(onward != NOWHERE)
    return Agenda(
        by_quote=grouped(options["target"][callers, slots], callers, terms.quotes),
        by_line=grouped(lines - lines % terms.width + onward[lines, direct], lines, count),
        queue=np.zeros(count, np.int32),
        queued=np.zeros(count, np.bool_),
        posted=np.zeros(count, np.bool_),
        falls=np.zeros(count // terms.width, np.int64),
        cursor=np.zeros(4, np.int64),
    )


class Desk(NamedTuple):
    """All that one call to `replan` works with."""

    terms: Terms
    model: Model
    plan: Plan
    valuation: Valuation
    agenda: Agenda
    orders: Records


@kernel
def replan(desk: Desk, steps: int, afresh: bool, schedule: Records, quotes: Records) -> int:
    """Take in new prices and stale entries, and write an order for each line that changed."""
    plan, agenda = desk.plan, desk.agenda
    agenda.cursor[:] = 0
    agenda.falls[:] = 0
    if afresh:
        plan.quotes[:] = desk.valuation.floor
        plan.value[:] = desk.valuation.floor
        for tender in range(len(agenda.falls)):
            _start_from_floor(desk, tender)
    for price in schedule:
        plan.value[price.line] = price.value
        _wake_dependents(desk, price.line)
    for price in quotes:
        plan.quotes[price.line] = price.value
        for line in members(agenda.by_quote, price.line):
            _wake(desk, line)
    if desk.valuation.untried > desk.valuation.floor:  # firm plans are only ever made afresh
        _wake_stale(desk)
    lines = len(plan.value)
    _iterate(desk, max(MIN_SWEEPS * lines, min(SWEEPS_PER_STEP * float(steps) * lines, MAX_WORK)))
    for order in desk.orders[: agenda.cursor[WRITTEN]]:
        line = order.line
        order.quote, order.choice = plan.value[line], plan.choice[line]
        order.trials, order.uses = _trials(desk, line)
        agenda.posted[line] = False
    return int(agenda.cursor[WRITTEN])


@kernel
def option_value(desk: Desk, line: int, slot: int) -> float:
    terms, model, plan, valuation = desk.terms, desk.model, desk.plan, desk.valuation
    option, position = terms.options[line, slot], line % terms.width
    first = line - position
    if option.kind == CALL:
        onward = 0.0 if option.resume == NOWHERE else plan.value[first + option.resume]
        quote = plan.quotes[option.target]
        return float(valuation.floor if min(quote, onward) <= valuation.floor else quote + onward)
    if option.kind == LEAVE:
        return float(plan.value[first + option.target])
    entry = model.entries[model.entry_at[position, option.target]]
    if _tries(valuation, entry) < valuation.tries:
        return valuation.untried if _tries(valuation, entry) else valuation.unknown
    total, stays, index = 0.0, 0, entry.outcome
    while index != NONE:
        outcome = model.outcomes[index]
        if outcome.shift != ENDS:
            reached = first + terms.seen[position] + outcome.shift
            if reached == line:
                stays = outcome.count
            else:
                total += outcome.count * plan.value[reached]
        index = outcome.next
    # The action is valued as repeated until it moves, which spares iterating on that loop.
    moving = entry.tries + valuation.doubt - terms.discount * stays
    if moving <= 0:
        return valuation.floor
    earned = (
        (entry.reward - valuation.charge) * entry.tries
        + valuation.doubt * valuation.untried
        - valuation.caution
    )
    return float((earned + terms.discount * total) / moving)


@kernel
def _tries(valuation: Valuation, entry: Record) -> int:
    return 0 if entry.doubted and valuation.untried > valuation.floor else int(entry.tries)


@kernel
def _iterate(desk: Desk, work: float) -> None:
    terms, plan, agenda, valuation = desk.terms, desk.plan, desk.agenda, desk.valuation
    cursor = agenda.cursor
    while cursor[LENGTH] > 0:
        line = agenda.queue[cursor[HEAD]]
        cursor[HEAD] = cursor[HEAD] + 1 if cursor[HEAD] + 1 < len(agenda.queue) else 0
        cursor[LENGTH] -= 1
        agenda.queued[line] = False
        best, choice = -np.inf, -1
        for slot in range(terms.options.shape[1]):
            if terms.options[line, slot].kind != BARRED:
                worth = option_value(desk, line, slot)
                if worth > best:
                    best, choice = worth, slot
        value = min(max(best, valuation.floor), valuation.ceiling)
        change = value - plan.value[line]
        if choice != plan.choice[line] or abs(change) > valuation.tolerance:
            plan.choice[line] = choice
            _post(desk, line)
        work -= 1
        if abs(change) > valuation.tolerance and work <= 0:
            cursor[DROPPED] += 1
        elif abs(change) > valuation.tolerance:
            plan.value[line] = value
            _wake_dependents(desk, line)
            if change < 0:
                tender = line // terms.width
                agenda.falls[tender] += 1
                if agenda.falls[tender] == valuation.falls * terms.width:
                    _start_from_floor(desk, tender)


@kernel
def _trials(desk: Desk, line: int) -> tuple[int, int]:
    """The untried slots of a line, and how often its order may be followed."""
    terms, model, valuation = desk.terms, desk.model, desk.valuation
    if desk.plan.value[line] <= valuation.floor:
        return 0, GIVE_UP
    slots, count, wanted = 0, 0, UNLIMITED
    for slot in range(terms.options.shape[1] if valuation.untried > valuation.floor else 0):
        option = terms.options[line, slot]
        if option.kind == ACT:
            entry = model.entries[model.entry_at[line % terms.width, option.target]]
            tries = _tries(valuation, entry)
            if tries < valuation.tries:
                wanted = min(wanted, valuation.tries - tries)
                if slot < MAX_TRIALS:
                    slots, count = slots | 1 << slot, count + 1
    chosen = terms.options[line, desk.plan.choice[line]]
    if valuation.doubt > 0 and wanted == UNLIMITED and chosen.kind == ACT:
        wanted = model.entries[model.entry_at[line % terms.width, chosen.target]].tries
    return slots, min(wanted * max(count, 1), UNLIMITED)


@kernel
def _start_from_floor(desk: Desk, tender: int) -> None:
    for line in range(tender * desk.terms.width, (tender + 1) * desk.terms.width):
        if not desk.terms.is_exit[line]:
            desk.plan.value[line] = desk.valuation.floor
            _wake(desk, line)
            _post(desk, line)


@kernel
def _wake_stale(desk: Desk) -> None:
    model, width = desk.model, desk.terms.width
    for entry in model.stale[: model.tally[0].stale]:
        model.entries[entry].stale = False
        for position in members(model.positions, entry):
            for line in range(position, len(desk.terms.is_exit), width):
                if not desk.terms.is_exit[line]:
                    _wake(desk, line)
                    _post(desk, line)
    model.tally[0].stale = 0


@kernel
def _wake_dependents(desk: Desk, line: int) -> None:
    model, position = desk.model, line % desk.terms.width
    for dependent in members(desk.agenda.by_line, line):
        _wake(desk, dependent)
    index = model.first_link[position] if position < len(model.first_link) else NONE
    while index != NONE:
        link = model.links[index]
        if link.position != position:
            _wake(desk, line - position + link.position)
        index = link.next


@kernel
def _wake(desk: Desk, line: int) -> None:
    agenda = desk.agenda
    if not agenda.queued[line] and not desk.terms.is_exit[line]:
        tail = agenda.cursor[HEAD] + agenda.cursor[LENGTH]
        agenda.queue[tail if tail < len(agenda.queue) else tail - len(agenda.queue)] = line
        agenda.queued[line] = True
        agenda.cursor[LENGTH] += 1


@kernel
def _post(desk: Desk, line: int) -> None:
    agenda = desk.agenda
    if not agenda.posted[line]:
        agenda.posted[line] = True
        desk.orders[agenda.cursor[WRITTEN]].line = line
        agenda.cursor[WRITTEN] += 1
