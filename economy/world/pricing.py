"""Subsidies (thesis 4.3).

    subsidy(e) = V_caller(e) - base,    base = min over exits of V_caller

Where the caller itself finishes at e, its value there is the subsidy that it will receive.
"""

import numpy as np

from domains.arrays import Record, Records, kernel
from economy import books
from economy.messages import HOPELESS, NOWHERE
from economy.world.hooks import FAILED, NO_HOOK, SUBSIDY_HOOK, run_hook
from economy.world.state import NO_LEAD, OVERFLOW, RULE_FAILED, Book, Floor

TIE = 1e-9  # in scales: bids this close are equal


@kernel
def first_line(book: Book, agent: int, tender: Record, width: int) -> int:
    member = book.agents[agent]
    return int(member.first_line + (tender.index if member.contextual else tender.plain) * width)


@kernel
def money(floor: Floor, value: float) -> int:
    amount = np.rint(value * books.UNIT)
    if not abs(amount) < books.MAX_AMOUNT:
        floor.status[0].fault = OVERFLOW
        return 0
    return int(amount)


@kernel
def exit_value(floor: Floor, frames: Records, depth: int, row: int) -> float:
    """What an exit of the contract at `depth` is worth to its caller, in the caller's money."""
    layout, book = floor.layout, floor.book
    above, value = depth, 0.0
    while layout.origin[row] != NOWHERE:
        row, above = layout.origin[row], above - 1
        if not layout.is_exit[row]:
            caller = frames[above]
            tender = layout.tenders[caller.tender]
            lead = book.panels[tender.subtask].lead
            if lead == NO_LEAD:
                value = book.quotes[caller.first_line + row - tender.first_row]
            else:
                line = row - layout.subtasks[tender.subtask].first_row
                value = book.quotes[book.agents[lead].first_line + line] - caller.shift
            break
    for finishing in range(above + 1, depth):
        value = _subsidy_rule(floor, value, frames[finishing].base)
    return value


@kernel
def _subsidy_rule(floor: Floor, value: float, base: float) -> float:
    numbers, hook = floor.journal.numbers, floor.journal.hooks[SUBSIDY_HOOK]
    if hook == NO_HOOK:
        return value - base
    numbers[0], numbers[1] = value, base
    if run_hook(hook, numbers, 2) == FAILED:
        floor.status[0].fault, floor.status[0].fault_job = RULE_FAILED, SUBSIDY_HOOK
        return 0.0
    return float(numbers[0])


@kernel
def set_base(floor: Floor, frames: Records, depth: int) -> None:
    """Fix what the caller subtracts, so that its least subsidy is zero."""
    status, frame, caller = floor.status[0], frames[depth], frames[depth - 1]
    tender, schedule = floor.layout.tenders[frame.tender], floor.schedules[frame.tender]
    frame.base = frame.shift = 0.0
    if tender.caller == NOWHERE or not (status.subsidised and status.shifted):
        return
    # A lead's schedule is the same for every contract, so one look a round is enough.
    has_lead = floor.book.panels[floor.layout.tenders[caller.tender].subtask].lead != NO_LEAD
    if not (has_lead and schedule.round == status.round):
        lowest = np.inf
        for place in range(tender.first_exit, tender.first_exit + schedule.counted):
            value = exit_value(floor, frames, depth, floor.exit_rows[place]) + caller.shift
            if value > HOPELESS * status.scale:
                lowest = min(lowest, value)
        schedule.lowest, schedule.round = (lowest if lowest < np.inf else 0.0), status.round
    frame.base, frame.shift = schedule.lowest - caller.shift, schedule.lowest


@kernel
def subsidy(floor: Floor, frames: Records, depth: int, row: int) -> float:
    """What the caller owes for this exit, under the schedule now in force."""
    status, frame = floor.status[0], frames[depth]
    if not status.subsidised or floor.layout.origin[row] == NOWHERE:
        return 0.0
    if not floor.counted[row]:
        _count_exit(floor, frame.tender, row)
    set_base(floor, frames, depth)
    value = exit_value(floor, frames, depth, row)
    if value + frames[depth - 1].shift <= HOPELESS * status.scale:
        return 0.0
    # Rounding, or a base above that has moved since, could make it fall just short of the least.
    return _subsidy_rule(floor, max(value, frame.base) if status.shifted else value, frame.base)


@kernel
def _count_exit(floor: Floor, tender: int, row: int) -> None:
    schedule = floor.schedules[tender]
    place = vacant = floor.layout.tenders[tender].first_exit + schedule.counted
    while floor.exit_rows[place] != row:
        place += 1
    floor.exit_rows[place], floor.exit_rows[vacant] = floor.exit_rows[vacant], row
    floor.counted[row] = True
    schedule.counted += 1
    schedule.round = -1
