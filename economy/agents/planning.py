"""Value iteration over a planner's lines, which looks again only at those whose inputs have moved.

    V(line) = max over choices of   ACT:   what the forecast says follows
                                    CALL:  the child's quote, made under this agent's schedule
                                    LEAVE: the caller's schedule at that exit

In the *greedy* plan, an action is worth r + gamma E[V(next)]. In the *exploring* plan, a wanted try
is worth WANTED and any other step costs 1, so its orders lead to the nearest such try.

Values that rise from the floor are returns that the orders really attain on the forecast. Values
that have to fall can prop each other up around a loop, and sink by one step's cost at a time. So
they are dropped to the floor with all that rests on them, and rise again.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, Record, Records, helper, kernel
from economy.agents.entries import ENDS, Entries, Groups, grouped, members
from economy.agents.experience import own_tries
from economy.agents.forecast import Forecast
from economy.protocol.messages import (
    ACT,
    BARRED,
    CALL,
    FLOOR,
    GIVE_UP,
    LEAVE,
    MAX_TO_TRY,
    NO_PRICE,
    NOWHERE,
    ORDER,
    UNLIMITED,
    WANTED,
    Terms,
)

# In steps: how far an explorer goes for a first try in place of a repeat, or to keep from ending
# the episode before it must.
DETOUR = 30.0
# A loop that seems to pay for ever must not be iterated for ever. A model of few steps cannot need
# many sweeps, and a large one is not given many.
MIN_SWEEPS, MAX_WORK = 200, 20_000_000
FALLS = 15.0  # that a line may take, on average, as its value settles under chance
TINY = 1e-30  # the tolerance of a value of 0


class Valuation(NamedTuple):
    """One way to value lines."""

    explores: bool
    floor: float
    precision: float  # a change below this share of a value is not passed on
    has_chance: bool  # in the forecast
    coarsest: float = np.inf  # and no larger change than this is held back
    guesses: bool = True  # whether it counts on actions that it has not tried there
    caution: float = 0.0  # taken off each entry's total reward, so less with more tries
    uses: int = UNLIMITED  # of an order in one round


class Plan(NamedTuple):
    value: Floats  # by line
    choice: Ints
    provisional: Bools  # whether its order rests on a guess, and so may be followed only once
    quotes: Floats
    stale: Bools  # by entry


class Dependents(NamedTuple):
    """Which lines depend on what, apart from through actions."""

    by_quote: Groups
    by_line: Groups  # through choices that lead straight to a line


class Agenda(NamedTuple):
    """Room for the work of one call."""

    queue: Ints  # a ring
    dropped: Ints  # a stack
    queued: Bools
    posted: Bools
    falls: Ints  # by context
    cursor: Ints
    orders: Records


HEAD, LENGTH, WRITTEN, CAPPED = range(4)  # in the cursor


class Workspace(NamedTuple):
    """All that one call to `replan` works with."""

    terms: Terms
    entries: Entries
    dependents: Dependents
    tries: Records  # by entry
    wanted: Ints
    forecast: Forecast
    sources: Groups
    plan: Plan
    valuation: Valuation
    agenda: Agenda


def empty_plan(terms: Terms, entries: Entries) -> Plan:
    lines, stale = len(terms.choices), np.zeros(len(entries.action), np.bool_)
    flags = np.zeros(lines, np.bool_)
    return Plan(np.zeros(lines), np.zeros(lines, np.int16), flags, np.zeros(terms.quotes), stale)


def dependents_of(terms: Terms) -> Dependents:
    choices = terms.choices
    callers, slots = np.nonzero(choices["kind"] == CALL)
    onward = np.where(choices["kind"] == LEAVE, choices["target"], choices["resume"])
    lines, direct = np.nonzero(onward != NOWHERE)
    return Dependents(
        by_quote=grouped(choices["target"][callers, slots], callers, terms.quotes),
        by_line=grouped(lines - lines % terms.width + onward[lines, direct], lines, len(choices)),
    )


def empty_agenda(terms: Terms) -> Agenda:
    count = len(terms.choices)
    falls, cursor = np.zeros(count // terms.width, np.int64), np.zeros(4, np.int64)
    (queue, dropped), (queued, posted) = np.zeros((2, count), np.int32), np.zeros((2, count), bool)
    return Agenda(queue, dropped, queued, posted, falls, cursor, np.zeros(count, ORDER))


@kernel
def replan(work: Workspace, steps: int, afresh: bool, schedule: Records, quotes: Records) -> int:
    """Take in new prices and stale entries, and write an order for each line that changed."""
    terms, plan, agenda = work.terms, work.plan, work.agenda
    agenda.cursor[:], agenda.falls[:], lines = 0, 0, len(plan.value)
    if afresh:
        plan.quotes[:], plan.value[:], plan.choice[:] = (
            work.valuation.floor,
            work.valuation.floor,
            -1,
        )
        for line in range(lines):
            _touch(work, line)
    for price in schedule:
        plan.value[price.line] = price.value
        _wake_dependents(work, price.line, np.inf)
    for price in quotes:
        plan.quotes[price.line] = price.value
        for line in members(work.dependents.by_quote, price.line):
            _wake(work, line)
    for entry in range(len(plan.stale)):
        if plan.stale[entry]:
            plan.stale[entry] = False
            for position in members(work.entries.positions, entry):
                for line in range(position, lines, terms.width):
                    _touch(work, line)
    _iterate(work, max(MIN_SWEEPS * lines, min(MIN_SWEEPS * float(steps) * lines, MAX_WORK)))
    for order in agenda.orders[: agenda.cursor[WRITTEN]]:
        _write(work, order)
        agenda.posted[order.line] = False
    return int(agenda.cursor[WRITTEN])


@kernel
def confirm(plan: Plan, reports: Records, orders: Records) -> int:
    """Write again, with no limit, each provisional order that these reports have tried."""
    written = 0
    for report in reports:
        if plan.provisional[report.line]:
            order, line, written = orders[written], report.line, written + 1
            order.line, order.quote, order.choice = line, plan.value[line], plan.choice[line]
            order.to_try, order.uses, plan.provisional[line] = 0, UNLIMITED, False
    return written


@helper
def is_price(valuation: Valuation, value: float) -> bool:
    return value > valuation.floor * NO_PRICE / FLOOR


@helper
def choice_value(work: Workspace, line: int, position: int, slot: int) -> float:
    plan, valuation, choice = work.plan, work.valuation, work.terms.choices[line, slot]
    if choice.kind == CALL:
        quote: float = plan.quotes[choice.target]
        if choice.resume == NOWHERE or (valuation.explores and quote > WANTED / 2):
            return quote
        onward: float = plan.value[line - position + choice.resume]
        return valuation.floor if min(quote, onward) <= valuation.floor else quote + onward
    if choice.kind == LEAVE:
        return float(plan.value[line - position + choice.target])
    entry = work.entries.at[position, choice.target]
    if valuation.explores:
        worth = _nearness(work, line, position, entry)
        if work.wanted[entry]:
            novelty = 1 / (1 + own_tries(work.tries[entry]))
            return max(worth, WANTED + DETOUR * (novelty - _is_fatal(work.forecast, entry)))
        return worth
    return _return(work, line, position, entry)


@helper
def _return(work: Workspace, line: int, position: int, entry: int) -> float:
    valuation, span, discount = work.valuation, work.forecast.spans[entry], work.terms.discount
    reward, origin = span.reward, line - position + work.terms.seen[position]
    if not valuation.guesses:
        if work.tries[entry].tries == 0:
            return valuation.floor
        reward -= valuation.caution / work.tries[entry].tries
    onward, stays = 0.0, 0.0
    for place in range(span.first, span.stop):
        prospect = work.forecast.prospects[place]
        if origin + prospect.shift == line:
            stays = prospect.chance
        elif prospect.shift != ENDS:
            onward += prospect.chance * work.plan.value[origin + prospect.shift]
    # The action is valued as repeated until it moves, which spares iterating on that loop.
    moves = 1 - discount * stays
    if moves <= 0 or span.first == span.stop:
        return valuation.floor
    worth = (reward + discount * onward) / moves
    # A loop that costs nothing must not tie with finishing, nor hide within the tolerance.
    charge = 2 * _tolerance(valuation, worth)
    return float(worth - charge if reward > -charge else worth)


@helper
def _nearness(work: Workspace, line: int, position: int, entry: int) -> float:
    """The expected value, but no outcome sets an explorer back by more than a detour: it can
    always start again. Only outcomes that it has seen, or that are likely, can draw it on."""
    span, prospects = work.forecast.spans[entry], work.forecast.prospects
    origin, best = line - position + work.terms.seen[position], work.valuation.floor
    ending = -DETOUR * _is_fatal(work.forecast, entry)
    for place in range(span.first, span.stop):
        shift = prospects[place].shift
        if origin + shift != line and (place < span.sure or prospects[place].chance > 0.5):
            best = max(best, ending if shift == ENDS else work.plan.value[origin + shift])
    setback, moves = 1.0, 0.0
    for place in range(span.first, span.stop):
        shift, chance = prospects[place].shift, prospects[place].chance
        if origin + shift != line:
            value = ending if shift == ENDS else work.plan.value[origin + shift]
            setback, moves = setback + chance * min(max(best - value, 0), DETOUR), moves + chance
    return best - setback / moves if moves else best


@helper
def _is_fatal(forecast: Forecast, entry: int) -> bool:
    """Whether it is expected to do nothing but end the episode at a loss."""
    span = forecast.spans[entry]
    is_certain = span.stop - span.first == 1
    return bool(is_certain and span.reward < 0 and forecast.prospects[span.first].shift == ENDS)


@helper
def _tolerance(valuation: Valuation, value: float) -> float:
    return min(valuation.precision * abs(value), valuation.coarsest) + TINY


@helper
def _best(work: Workspace, line: int) -> tuple[float, int]:
    best, chosen, position = -np.inf, -1, line % work.terms.width
    for slot in range(work.terms.choices.shape[1]):
        if work.terms.choices[line, slot].kind != BARRED:
            worth = choice_value(work, line, position, slot)
            if worth > best:
                best, chosen = worth, slot
    floor = work.valuation.floor
    return (best if best > floor * (1 - 1e-9) else floor), chosen


@helper
def _iterate(work: Workspace, effort: float) -> None:
    plan, agenda, valuation, width = work.plan, work.agenda, work.valuation, work.terms.width
    cursor, only_costs = agenda.cursor, valuation.explores and not valuation.has_chance
    falls = FALLS * width * (valuation.has_chance and not valuation.explores)
    if work.terms.discount < 1 and not valuation.explores:
        falls = np.inf  # discounted values converge from anywhere
    while cursor[LENGTH] > 0:
        line = agenda.queue[cursor[HEAD]]
        cursor[HEAD] = cursor[HEAD] + 1 if cursor[HEAD] + 1 < len(agenda.queue) else 0
        cursor[LENGTH] -= 1
        agenda.queued[line], effort = False, effort - 1
        value, choice = _best(work, line)
        change = value - plan.value[line]
        if choice != plan.choice[line]:
            plan.choice[line] = choice
            _post(work, line)
        if abs(change) <= _tolerance(valuation, value):
            continue
        if effort <= 0:
            cursor[CAPPED] = True
        elif change < 0 and agenda.falls[line // width] >= falls:
            _drop(work, line)
        else:
            agenda.falls[line // width] += change < 0
            plan.value[line] = value
            _post(work, line)
            _wake_dependents(work, line, value - 1 if change > 0 and only_costs else np.inf)


@helper
def _drop(work: Workspace, first: int) -> None:
    """Put a line on the floor, and in turn every line that cannot keep its value without it."""
    plan, stack, floor = work.plan, work.agenda.dropped, work.valuation.floor
    is_exit, plan.value[first], stack[0], height = work.terms.is_exit, floor, first, 1
    while height:
        line, height = stack[height - 1], height - 1
        _touch(work, line)
        position = line % work.terms.width
        direct, sources = members(work.dependents.by_line, line), members(work.sources, position)
        for number in range(len(direct) + len(sources)):
            is_direct = number < len(direct)
            other = direct[number] if is_direct else line - position + sources[number - len(direct)]
            if plan.value[other] > floor and not (is_exit[other] or _keeps_value(work, other)):
                plan.value[other], stack[height], height = floor, other, height + 1


@helper
def _keeps_value(work: Workspace, line: int) -> bool:
    """Its present choice is looked at first, since that mostly settles it."""
    plan, position = work.plan, line % work.terms.width
    enough = plan.value[line] - _tolerance(work.valuation, plan.value[line])
    if choice_value(work, line, position, plan.choice[line]) >= enough:
        return True
    _wake(work, line)
    return bool(_best(work, line)[0] >= enough)


@helper
def _write(work: Workspace, order: Record) -> None:
    terms, plan, line = work.terms, work.plan, order.line
    order.quote, order.choice = plan.value[line], plan.choice[line]
    order.to_try, order.uses, plan.provisional[line] = 0, work.valuation.uses, False
    if order.quote <= work.valuation.floor:
        order.uses = GIVE_UP
    elif work.valuation.explores and _is_wanted(work, line, order.choice):
        slots, fewest = 0, UNLIMITED
        for slot in range(terms.choices.shape[1]):
            is_best = _is_wanted(work, line, slot)
            is_best = is_best and choice_value(work, line, line % terms.width, slot) >= order.quote
            wanted = work.wanted[_entry(work, line, slot)] if is_best else 0
            if wanted and slot < MAX_TO_TRY:
                order.to_try, slots = order.to_try | 1 << slot, slots + 1
            fewest = min(fewest, wanted) if wanted else fewest
        order.uses = min(max(slots, 1) * fewest, UNLIMITED)
    elif terms.choices[line, order.choice].kind == ACT:
        entry = work.tries[_entry(work, line, order.choice)]
        if own_tries(entry) == 0:
            order.uses, plan.provisional[line] = 1, True


@helper
def _is_wanted(work: Workspace, line: int, slot: int) -> bool:
    return bool(
        work.terms.choices[line, slot].kind == ACT and work.wanted[_entry(work, line, slot)]
    )


@helper
def _entry(work: Workspace, line: int, slot: int) -> int:
    return int(work.entries.at[line % work.terms.width, work.terms.choices[line, slot].target])


@helper
def _wake_dependents(work: Workspace, line: int, below: float) -> None:
    """Of those that lead to it by an action, only the ones whose values are `below` this."""
    position = line % work.terms.width
    for dependent in members(work.dependents.by_line, line):
        _wake(work, dependent)
    for source in members(work.sources, position):
        if work.plan.value[line - position + source] < below:
            _wake(work, line - position + source)


@helper
def _touch(work: Workspace, line: int) -> None:
    if not work.terms.is_exit[line]:
        _wake(work, line)
        _post(work, line)


@helper
def _wake(work: Workspace, line: int) -> None:
    agenda = work.agenda
    if not agenda.queued[line] and not work.terms.is_exit[line]:
        tail = agenda.cursor[HEAD] + agenda.cursor[LENGTH]
        agenda.queue[tail if tail < len(agenda.queue) else tail - len(agenda.queue)] = line
        agenda.queued[line] = True
        agenda.cursor[LENGTH] += 1


@helper
def _post(work: Workspace, line: int) -> None:
    agenda = work.agenda
    if not agenda.posted[line]:
        agenda.posted[line] = True
        agenda.orders[agenda.cursor[WRITTEN]].line = line
        agenda.cursor[WRITTEN] += 1
