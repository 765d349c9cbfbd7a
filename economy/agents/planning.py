"""A plan for every context, kept up to date as news comes in, and posted as orders."""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, Record, Records, helper, kernel
from economy.agents.entries import NONE, Entries, members
from economy.agents.experience import own_tries
from economy.agents.forecast import PATIENCE, awaited
from economy.agents.iteration import TOUCHED, Agenda, Sheet, iterate
from economy.agents.links import EVERY_SLOT, Dependents, Links, linked
from economy.agents.valuing import Beliefs, choice_value
from economy.protocol.messages import ACT, GIVE_UP, MAX_TO_TRY, UNLIMITED, Terms

# A loop that seems to pay for ever must not be iterated for ever. A model of few steps cannot need
# many sweeps, and a large one is not given many.
MIN_SWEEPS, MAX_WORK = 200, 20_000_000


class Plan(NamedTuple):
    value: Floats  # by line
    choice: Ints
    due: Ints  # the slots to look at again
    provisional: Bools  # whether its order rests on a guess, and so may be followed only once
    quotes: Floats
    stale: Bools  # by entry


class Workspace(NamedTuple):
    """All that one call to `replan` works with."""

    beliefs: Beliefs
    plan: Plan
    dependents: Dependents
    by_action: Links
    agenda: Agenda


def empty_plan(terms: Terms, entries: Entries) -> Plan:
    by_line = (np.zeros(len(terms.choices), kind) for kind in (float, np.int16, np.int32, bool))
    value, choice, due, provisional = by_line
    stale = np.zeros(len(entries.action), np.bool_)
    return Plan(value, choice, due, provisional, np.zeros(terms.quotes), stale)


def sweeps_for(steps: int, lines: int) -> float:
    return float(max(MIN_SWEEPS, min(MIN_SWEEPS * steps, MAX_WORK / lines)))


@kernel
def take_in(work: Workspace, afresh: bool, schedule: Records, quotes: Records) -> None:
    """Mark what is due after new prices and stale entries."""
    plan, terms, floor = work.plan, work.beliefs.terms, work.beliefs.valuation.floor
    if afresh:
        plan.quotes[:], plan.value[:], plan.choice[:] = floor, floor, -1
        for line in range(len(plan.due)):
            plan.due[line] = 0 if terms.is_exit[line] else EVERY_SLOT
    for price in schedule:
        plan.value[price.line], plan.due[price.line] = price.value, EVERY_SLOT
    for price in quotes:
        plan.quotes[price.line] = price.value
        for link in linked(work.dependents.by_quote, price.line):
            plan.due[link.to] |= link.slots
    for entry in range(len(plan.stale)):
        if plan.stale[entry]:
            plan.stale[entry] = False
            for position in members(work.beliefs.entries.positions, entry):
                for line in range(position, len(plan.due), terms.width):
                    if not terms.is_exit[line]:
                        plan.due[line] = EVERY_SLOT


@kernel
def replan(work: Workspace, sweeps: float, sheets: Ints, orders: Records) -> tuple[int, bool]:
    """Look again at what is due in these sheets, and write an order for each line that changed.

    Returns how many, and whether the limit on work cut the planning off.
    """
    plan, width = work.plan, work.beliefs.terms.width
    written, capped = 0, False
    for number in sheets:
        first = number * width
        own = slice(first, first + width)
        sheet = Sheet(
            *(work.beliefs, first, plan.value[own], plan.choice[own], plan.due[own]),
            *(work.dependents.by_line, work.by_action, work.agenda),
        )
        capped |= not iterate(sheet, sweeps * width)
        written += _post(sheet, plan.provisional[own], orders[written:])
    return written, capped


@kernel
def confirm(plan: Plan, reports: Records, orders: Records) -> int:
    """Write again, with no limit, each provisional order that these reports have tried."""
    written = 0
    for report in reports:
        if plan.provisional[report.line]:
            order, line, written = orders[written], report.line, written + 1
            order.line, order.quote, order.choice = line, plan.value[line], plan.choice[line]
            order.to_try, order.uses, order.epsilon, plan.provisional[line] = 0, UNLIMITED, 0, False
    return written


@helper
def _post(sheet: Sheet, provisional: Bools, orders: Records) -> int:
    agenda, written = sheet.agenda, 0
    for position in agenda.touched[: agenda.cursor[TOUCHED]]:
        agenda.is_touched[position] = False
        has_moved = sheet.value[position] != agenda.old_value[position]
        if has_moved or sheet.choice[position] != agenda.old_choice[position]:
            provisional[position] = _write(sheet, position, orders[written])
            written += 1
    agenda.cursor[TOUCHED] = 0
    return written


@helper
def _write(sheet: Sheet, position: int, order: Record) -> bool:
    """Returns whether the order is provisional."""
    beliefs, line = sheet.beliefs, sheet.first + position
    order.line, order.quote, order.choice = line, sheet.value[position], sheet.choice[position]
    order.to_try, order.uses, order.epsilon = 0, beliefs.valuation.uses, 0
    choices = beliefs.terms.choices[line]
    if order.quote <= beliefs.valuation.floor:
        order.uses = GIVE_UP
    elif choices[order.choice].kind == ACT:
        entry = beliefs.entries.at[position, choices[order.choice].target]
        if beliefs.valuation.explores and beliefs.wanted[entry]:
            _ask_for_tries(sheet, position, order)
        elif own_tries(beliefs.tries[entry]) == 0:
            order.uses = 1
            return True
        elif not beliefs.valuation.explores and awaited(beliefs.forecast, entry) != NONE:
            order.uses = PATIENCE
            return True
    return False


@helper
def _ask_for_tries(sheet: Sheet, position: int, order: Record) -> None:
    """Of every slot that is wanted, and as good as the best."""
    beliefs, slots, fewest = sheet.beliefs, 0, UNLIMITED
    for slot, choice in enumerate(beliefs.terms.choices[order.line]):
        if choice.kind != ACT:
            continue
        wanted = beliefs.wanted[beliefs.entries.at[position, choice.target]]
        if (
            wanted
            and choice_value(beliefs, sheet.value, sheet.first, position, slot) >= order.quote
        ):
            fewest = min(fewest, wanted)
            if slot < MAX_TO_TRY:
                order.to_try, slots = order.to_try | 1 << slot, slots + 1
    order.uses = min(max(slots, 1) * fewest, UNLIMITED)
