"""Incremental value iteration over a planner's lines.

    V(line) = max over choices of   ACT:   r + gamma E[V(next)]     from the agent's own model
                                    CALL:  the child's quote        made under this agent's schedule
                                    LEAVE: V(exit)                  the caller's schedule

Only lines whose inputs have moved are looked at again. Values that start at the floor only rise,
and each is then a return that the orders really attain on the model. Values that have to fall can
prop each other up around a loop and sink one step's cost at a time, so a context in which they keep
falling is started again from the floor.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, Record, Records, kernel
from economy.agents.model import ENDS, NONE, Groups, Model, grouped, members
from economy.protocol.messages import (
    ACT,
    BARRED,
    CALL,
    GIVE_UP,
    LEAVE,
    MAX_TO_TRY,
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
    falls: int  # how often the lines of a context may fall, on average, before it starts again


class Plan(NamedTuple):
    value: Floats  # by line
    choice: Ints
    quotes: Floats


class Agenda(NamedTuple):
    """Which lines depend on what, and room for the work of one call."""

    by_quote: Groups
    by_line: Groups  # through choices that lead straight to a line
    queue: Ints  # a ring
    queued: Bools
    posted: Bools
    falls: Ints  # by context
    cursor: Ints  # the queue's head and length, the orders written and the changes dropped


HEAD, LENGTH, WRITTEN, DROPPED = range(4)
# A loop that seems to pay for ever must not be iterated for ever. A model of few steps cannot need
# many sweeps, and a large one is not given many.
MIN_SWEEPS, SWEEPS_PER_STEP, MAX_WORK = 500, 30, 20_000_000


def empty_plan(terms: Terms) -> Plan:
    lines = len(terms.choices)
    return Plan(np.zeros(lines), np.zeros(lines, np.int16), np.zeros(terms.quotes))


def empty_agenda(terms: Terms) -> Agenda:
    choices, count = terms.choices, len(terms.choices)
    callers, slots = np.nonzero(choices["kind"] == CALL)
    onward = np.where(choices["kind"] == LEAVE, choices["target"], choices["resume"])
    lines, direct = np.nonzero(onward != NOWHERE)
    return Agenda(
        by_quote=grouped(choices["target"][callers, slots], callers, terms.quotes),
        by_line=grouped(lines - lines % terms.width + onward[lines, direct], lines, count),
        queue=np.zeros(count, np.int32),
        queued=np.zeros(count, np.bool_),
        posted=np.zeros(count, np.bool_),
        falls=np.zeros(count // terms.width, np.int64),
        cursor=np.zeros(4, np.int64),
    )


class Workspace(NamedTuple):
    """All that one call to `replan` works with."""

    terms: Terms
    model: Model
    plan: Plan
    valuation: Valuation
    agenda: Agenda
    orders: Records


@kernel
def replan(
    workspace: Workspace, steps: int, afresh: bool, schedule: Records, quotes: Records
) -> int:
    """Take in new prices and stale entries, and write an order for each line that changed."""
    plan, agenda = workspace.plan, workspace.agenda
    agenda.cursor[:] = 0
    agenda.falls[:] = 0
    if afresh:
        plan.quotes[:] = workspace.valuation.floor
        plan.value[:] = workspace.valuation.floor
        for context in range(len(agenda.falls)):
            _start_from_floor(workspace, context)
    for price in schedule:
        plan.value[price.line] = price.value
        _wake_dependents(workspace, price.line)
    for price in quotes:
        plan.quotes[price.line] = price.value
        for line in members(agenda.by_quote, price.line):
            _wake(workspace, line)
    if (
        workspace.valuation.untried > workspace.valuation.floor
    ):  # greedy plans are only ever made afresh
        _wake_stale(workspace)
    lines = len(plan.value)
    _iterate(
        workspace, max(MIN_SWEEPS * lines, min(SWEEPS_PER_STEP * float(steps) * lines, MAX_WORK))
    )
    for order in workspace.orders[: agenda.cursor[WRITTEN]]:
        line = order.line
        order.quote, order.choice = plan.value[line], plan.choice[line]
        order.to_try, order.uses = _to_try(workspace, line)
        agenda.posted[line] = False
    return int(agenda.cursor[WRITTEN])


@kernel
def choice_value(workspace: Workspace, line: int, slot: int) -> float:
    terms, model, plan, valuation = (
        workspace.terms,
        workspace.model,
        workspace.plan,
        workspace.valuation,
    )
    choice, position = terms.choices[line, slot], line % terms.width
    first = line - position
    if choice.kind == CALL:
        onward = 0.0 if choice.resume == NOWHERE else plan.value[first + choice.resume]
        quote = plan.quotes[choice.target]
        return float(valuation.floor if min(quote, onward) <= valuation.floor else quote + onward)
    if choice.kind == LEAVE:
        return float(plan.value[first + choice.target])
    entry = model.entries[model.entry_at[position, choice.target]]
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
def _iterate(workspace: Workspace, work: float) -> None:
    terms, plan, agenda, valuation = (
        workspace.terms,
        workspace.plan,
        workspace.agenda,
        workspace.valuation,
    )
    cursor = agenda.cursor
    while cursor[LENGTH] > 0:
        line = agenda.queue[cursor[HEAD]]
        cursor[HEAD] = cursor[HEAD] + 1 if cursor[HEAD] + 1 < len(agenda.queue) else 0
        cursor[LENGTH] -= 1
        agenda.queued[line] = False
        best, choice = -np.inf, -1
        for slot in range(terms.choices.shape[1]):
            if terms.choices[line, slot].kind != BARRED:
                worth = choice_value(workspace, line, slot)
                if worth > best:
                    best, choice = worth, slot
        value = min(max(best, valuation.floor), valuation.ceiling)
        change = value - plan.value[line]
        if choice != plan.choice[line] or abs(change) > valuation.tolerance:
            plan.choice[line] = choice
            _post(workspace, line)
        work -= 1
        if abs(change) > valuation.tolerance and work <= 0:
            cursor[DROPPED] += 1
        elif abs(change) > valuation.tolerance:
            plan.value[line] = value
            _wake_dependents(workspace, line)
            if change < 0:
                context = line // terms.width
                agenda.falls[context] += 1
                if agenda.falls[context] == valuation.falls * terms.width:
                    _start_from_floor(workspace, context)


@kernel
def _to_try(workspace: Workspace, line: int) -> tuple[int, int]:
    """The untried slots of a line, and how often its order may be followed."""
    terms, model, valuation = workspace.terms, workspace.model, workspace.valuation
    if workspace.plan.value[line] <= valuation.floor:
        return 0, GIVE_UP
    slots, count, wanted = 0, 0, UNLIMITED
    for slot in range(terms.choices.shape[1] if valuation.untried > valuation.floor else 0):
        choice = terms.choices[line, slot]
        if choice.kind == ACT:
            entry = model.entries[model.entry_at[line % terms.width, choice.target]]
            tries = _tries(valuation, entry)
            if tries < valuation.tries:
                wanted = min(wanted, valuation.tries - tries)
                if slot < MAX_TO_TRY:
                    slots, count = slots | 1 << slot, count + 1
    chosen = terms.choices[line, workspace.plan.choice[line]]
    if valuation.doubt > 0 and wanted == UNLIMITED and chosen.kind == ACT:
        wanted = model.entries[model.entry_at[line % terms.width, chosen.target]].tries
    return slots, min(wanted * max(count, 1), UNLIMITED)


@kernel
def _start_from_floor(workspace: Workspace, context: int) -> None:
    for line in range(context * workspace.terms.width, (context + 1) * workspace.terms.width):
        if not workspace.terms.is_exit[line]:
            workspace.plan.value[line] = workspace.valuation.floor
            _wake(workspace, line)
            _post(workspace, line)


@kernel
def _wake_stale(workspace: Workspace) -> None:
    model, width = workspace.model, workspace.terms.width
    for entry in model.stale[: model.tally[0].stale]:
        model.entries[entry].stale = False
        for position in members(model.positions, entry):
            for line in range(position, len(workspace.terms.is_exit), width):
                if not workspace.terms.is_exit[line]:
                    _wake(workspace, line)
                    _post(workspace, line)
    model.tally[0].stale = 0


@kernel
def _wake_dependents(workspace: Workspace, line: int) -> None:
    model, position = workspace.model, line % workspace.terms.width
    for dependent in members(workspace.agenda.by_line, line):
        _wake(workspace, dependent)
    index = model.first_link[position] if position < len(model.first_link) else NONE
    while index != NONE:
        link = model.links[index]
        if link.position != position:
            _wake(workspace, line - position + link.position)
        index = link.next


@kernel
def _wake(workspace: Workspace, line: int) -> None:
    agenda = workspace.agenda
    if not agenda.queued[line] and not workspace.terms.is_exit[line]:
        tail = agenda.cursor[HEAD] + agenda.cursor[LENGTH]
        agenda.queue[tail if tail < len(agenda.queue) else tail - len(agenda.queue)] = line
        agenda.queued[line] = True
        agenda.cursor[LENGTH] += 1


@kernel
def _post(workspace: Workspace, line: int) -> None:
    agenda = workspace.agenda
    if not agenda.posted[line]:
        agenda.posted[line] = True
        workspace.orders[agenda.cursor[WRITTEN]].line = line
        agenda.cursor[WRITTEN] += 1
