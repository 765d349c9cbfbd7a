"""Value iteration in one context, which looks again only at the choices whose inputs have moved.

Values that rise from the floor are returns that the orders really attain on the forecast. Values
that have to fall can prop each other up around a loop, and sink by one step's cost at a time. So
they are dropped to the floor with all that rests on them, and rise again.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Floats, Ints, helper
from economy.agents.links import EVERY_SLOT, Links, has_slot, linked
from economy.agents.valuing import Beliefs, choice_value, tolerance
from economy.protocol.messages import BARRED

FALLS = 15.0  # that a line may take, on average, as its value settles under chance
HEAD, LENGTH, TOUCHED = range(3)  # in the cursor


class Agenda(NamedTuple):
    """Room for the work on one context, by position."""

    queue: Ints  # a ring
    dropped: Ints  # a stack
    touched: Ints  # those whose value or choice has been written
    is_touched: Bools
    old_value: Floats
    old_choice: Ints
    cursor: Ints


class Sheet(NamedTuple):
    """One context of a plan, by position."""

    beliefs: Beliefs
    first: int  # its first line
    value: Floats
    choice: Ints
    due: Ints  # the slots to look at again
    by_line: Links
    by_action: Links
    agenda: Agenda


def empty_agenda(width: int) -> Agenda:
    queue, dropped, touched = np.zeros((3, width), np.int32)
    flags, cursor = np.zeros(width, np.bool_), np.zeros(3, np.int64)
    old = np.zeros(width), np.zeros(width, np.int16)
    return Agenda(queue, dropped, touched, flags, *old, cursor)


@helper
def iterate(sheet: Sheet, effort: float) -> bool:
    """Returns whether the values came to rest within the effort, which counts lines."""
    agenda, valuation, width = sheet.agenda, sheet.beliefs.valuation, len(sheet.value)
    cursor, only_costs = agenda.cursor, valuation.explores and not valuation.has_chance
    falls = FALLS * width * (valuation.has_chance and not valuation.explores)
    if sheet.beliefs.terms.discount < 1 and not valuation.explores:
        falls = np.inf  # discounted values converge from anywhere
    cursor[HEAD] = cursor[LENGTH] = 0
    for position in range(width):
        if sheet.due[position]:
            agenda.queue[cursor[LENGTH]] = position
            cursor[LENGTH] += 1
        if (
            sheet.due[position] == EVERY_SLOT
            and not sheet.beliefs.terms.is_exit[sheet.first + position]
        ):
            touch(sheet, position)
            agenda.old_value[position] = np.nan  # its order may differ though its value does not
    is_at_rest = True
    while cursor[LENGTH] > 0:
        position = agenda.queue[cursor[HEAD]]
        cursor[HEAD] = cursor[HEAD] + 1 if cursor[HEAD] + 1 < width else 0
        cursor[LENGTH] -= 1
        slots, sheet.due[position], effort = sheet.due[position], 0, effort - 1
        if sheet.beliefs.terms.is_exit[sheet.first + position]:  # its schedule has moved
            _wake_dependents(sheet, position, np.inf)
            continue
        value, change = _choose(sheet, position, slots), 0.0
        if abs(value - sheet.value[position]) > tolerance(valuation, value):
            change = value - sheet.value[position]
        if change and effort <= 0:
            is_at_rest = False
        elif change < 0 and falls <= 0:
            _drop(sheet, position)
        elif change:
            falls -= change < 0
            touch(sheet, position)
            sheet.value[position] = value
            _wake_dependents(sheet, position, value - 1 if change > 0 and only_costs else np.inf)
    return is_at_rest


@helper
def touch(sheet: Sheet, position: int) -> None:
    agenda = sheet.agenda
    if not agenda.is_touched[position]:
        agenda.is_touched[position], agenda.touched[agenda.cursor[TOUCHED]] = True, position
        agenda.old_value[position] = sheet.value[position]
        agenda.old_choice[position] = sheet.choice[position]
        agenda.cursor[TOUCHED] += 1


@helper
def _choose(sheet: Sheet, position: int, slots: int) -> float:
    """Look again at these slots, and at all if the present choice has lost. Return the value."""
    beliefs, first, present = sheet.beliefs, sheet.first, sheet.choice[position]
    choices, floor = beliefs.terms.choices[first + position], beliefs.valuation.floor
    best, chosen = sheet.value[position], present
    if slots != EVERY_SLOT and has_slot(slots, present):
        best = choice_value(beliefs, sheet.value, first, position, present)
        if best < sheet.value[position]:
            slots = EVERY_SLOT
    elif slots == EVERY_SLOT:
        best, chosen, present = -np.inf, -1, -1
    for slot in range(len(choices)):
        if has_slot(slots, slot) and slot != present and choices[slot].kind != BARRED:
            worth = choice_value(beliefs, sheet.value, first, position, slot)
            if worth > best:
                best, chosen = worth, slot
    if chosen != sheet.choice[position]:
        touch(sheet, position)
        sheet.choice[position] = chosen
    return float(best if best > floor * (1 - 1e-9) else floor)


@helper
def _drop(sheet: Sheet, fallen: int) -> None:
    """Put a line on the floor, and in turn every line that cannot keep its value without it."""
    stack, valuation = sheet.agenda.dropped, sheet.beliefs.valuation
    touch(sheet, fallen)
    sheet.value[fallen], stack[0], height = valuation.floor, fallen, 1
    while height:
        position, height = stack[height - 1], height - 1
        _wake(sheet, position, EVERY_SLOT)
        direct = linked(sheet.by_line, sheet.first + position)
        acted = linked(sheet.by_action, position)
        for number in range(len(direct) + len(acted)):
            link = direct[number] if number < len(direct) else acted[number - len(direct)]
            value = sheet.value[link.to]
            if value <= valuation.floor or not has_slot(link.slots, sheet.choice[link.to]):
                continue
            if sheet.beliefs.terms.is_exit[sheet.first + link.to]:
                continue
            if _choose(sheet, link.to, link.slots) < value - tolerance(valuation, value):
                touch(sheet, link.to)
                sheet.value[link.to], stack[height], height = valuation.floor, link.to, height + 1


@helper
def _wake_dependents(sheet: Sheet, position: int, below: float) -> None:
    """Of those that lead to it by an action, only the ones whose values are `below` this."""
    for link in linked(sheet.by_line, sheet.first + position):
        _wake(sheet, link.to, link.slots)
    for link in linked(sheet.by_action, position):
        if sheet.value[link.to] < below and not sheet.beliefs.terms.is_exit[sheet.first + link.to]:
            _wake(sheet, link.to, link.slots)


@helper
def _wake(sheet: Sheet, position: int, slots: int) -> None:
    agenda = sheet.agenda
    if not sheet.due[position]:
        tail = agenda.cursor[HEAD] + agenda.cursor[LENGTH]
        agenda.queue[tail if tail < len(agenda.queue) else tail - len(agenda.queue)] = position
        agenda.cursor[LENGTH] += 1
    sheet.due[position] |= slots
