"""Subsidies (thesis 4.3).

    subsidy(e) = V_caller(e) - base,    base = min over exits of V_caller

Where the caller itself finishes at e, its value there is the subsidy that it will receive.
"""

import numpy as np

from domains.arrays import Floats, Ints, Record, Records, helper, inlined
from economy.protocol import accounting
from economy.protocol.messages import NO_PRICE, NOWHERE
from economy.world.hooks import FAILED, NO_HOOK, SUBSIDY_HOOK, run_hook
from economy.world.state import NO_LEAD, OVERFLOW, RULE_FAILED, Book, Venue

TIE = 1e-9  # in scales: bids this close are equal


@helper
def no_price_in(status: Record) -> float:
    """A bid or a value below this is none. The scale is 1 until there has been a reward."""
    return float(NO_PRICE * (status.scale or 1.0))


@inlined
def invited(book: Book, subtask: int) -> Ints:
    panel = book.panels[subtask]
    return book.bidders[panel.first_agent : panel.first_agent + panel.bidders]


@helper
def first_line(book: Book, agent: int, context: Record, span: Record) -> int:
    """Where the agent's orders for a context begin."""
    page = book.agents[agent]
    sheet = context.sheet if page.contextual else context.plain
    return int(page.first_line + sheet * span.positions)


@helper
def first_price(book: Book, agent: int, context: Record, span: Record) -> int:
    """And where its quotes do."""
    page = book.agents[agent]
    return int(page.first_price + (context.index if page.contextual else context.plain) * span.rows)


@helper
def money(venue: Venue, value: float) -> int:
    amount = np.rint(value * accounting.UNIT)
    if not abs(amount) < accounting.MAX_AMOUNT:
        venue.status[0].fault = OVERFLOW
        return 0
    return int(amount)


@helper
def built_in_quote(venue: Venue, frame: Record, position: int) -> float:
    """The best in the frame's context, of the bidders that are not a user's."""
    book, context, best = venue.book, venue.layout.contexts[frame.context], -np.inf
    for agent in invited(book, context.subtask):
        if not book.agents[agent].guest:
            first = first_line(book, agent, context, venue.layout.subtasks[context.subtask])
            best = max(
                best, book.quotes[first + position] - frame.shift * book.agents[agent].contextual
            )
    return best


@helper
def exit_value(venue: Venue, frames: Records, depth: int, row: int) -> float:
    """What an exit of the contract at `depth` is worth to its caller, in the caller's money."""
    layout, book = venue.layout, venue.book
    above, value, indirect = depth, 0.0, 0.0
    while layout.origin[row] != NOWHERE:
        row, above = layout.origin[row], above - 1
        if not layout.is_exit[row]:
            caller = frames[above]
            context = layout.contexts[caller.context]
            lead = book.panels[context.subtask].lead
            if lead == NO_LEAD:
                value = book.quotes[caller.first_line + row - context.first_row]
                if book.agents[caller.agent].guest and not venue.status[0].shifted:
                    # A discounted subsidy has no floor, so a low quote would charge the child.
                    value = max(value, built_in_quote(venue, caller, row - context.first_row))
            else:
                line = row - layout.subtasks[context.subtask].first_row
                value = book.quotes[book.agents[lead].first_line + line] - caller.shift
            break
        for prices in venue.indirect.prices:  # which a caller that finishes there will be paid
            indirect += prices[row] * (not venue.status[0].reroutes)
    for finishing in range(above + 1, depth):
        value = _subsidy_rule(venue, value, frames[finishing].base)
    return value + indirect


@helper
def _subsidy_rule(venue: Venue, value: float, base: float) -> float:
    if venue.journal.hooks[SUBSIDY_HOOK] == NO_HOOK:
        return value - base
    given = venue.journal.numbers[0, :2]
    given[0], given[1] = value, base
    return apply_rule(venue, SUBSIDY_HOOK, given, -np.inf)[1]


@helper
def apply_rule(venue: Venue, hook: int, given: Floats, least: float) -> tuple[int, float]:
    """The index and the amount that a user's rule gives. A failure stops the market."""
    status, numbers, failed = venue.status[0], venue.journal.numbers[1], venue.journal.failed
    index = run_hook(venue.journal.hooks[hook], given, least, numbers)
    if index != FAILED:
        return index, numbers[0]
    status.fault, status.fault_job, failed[0], failed[1] = RULE_FAILED, hook, len(given), least
    for place, number in enumerate(given):
        failed[2 + place] = number
    return 0, 0.0


@helper
def set_base(venue: Venue, frames: Records, depth: int) -> None:
    """Fix what the caller subtracts, so that its least subsidy is the premium, which is 0 but
    among effectors."""
    status, frame, caller = venue.status[0], frames[depth], frames[depth - 1]
    context, schedule = venue.layout.contexts[frame.context], venue.schedules[frame.context]
    frame.base = frame.shift = 0.0
    if context.caller == NOWHERE or not (status.subsidised and status.shifted):
        return
    # A lead's schedule is the same for every contract, so one look a round is enough.
    has_lead = venue.book.panels[venue.layout.contexts[caller.context].subtask].lead != NO_LEAD
    if not (has_lead and schedule.round == status.round):
        lowest = np.inf
        for place in range(context.first_exit, context.first_exit + schedule.counted):
            value = exit_value(venue, frames, depth, venue.exit_rows[place]) + caller.shift
            if value > no_price_in(status):
                lowest = min(lowest, value)
        schedule.lowest, schedule.round = (lowest if lowest < np.inf else 0.0), status.round
    frame.shift = schedule.lowest - frame.premium
    frame.base = frame.shift - caller.shift


@helper
def subsidy(venue: Venue, frames: Records, depth: int, row: int) -> float:
    """What the caller owes for reaching this exit, under the schedule now in force."""
    if venue.status[0].subsidised and venue.layout.origin[row] != NOWHERE:
        if not venue.counted[row]:
            _count_exit(venue, frames[depth].context, row)
        set_base(venue, frames, depth)
    return offered(venue, frames, depth, row)


@helper
def offered(venue: Venue, frames: Records, depth: int, row: int) -> float:
    """The subsidy for an exit, once the base is set."""
    status, frame = venue.status[0], frames[depth]
    if not status.subsidised or venue.layout.origin[row] == NOWHERE:
        return 0.0
    value = exit_value(venue, frames, depth, row)
    if value + frames[depth - 1].shift <= no_price_in(status):
        return 0.0
    # Rounding, or a base above that has moved since, could make it fall just short of the least.
    return _subsidy_rule(venue, max(value, frame.base) if status.shifted else value, frame.base)


@helper
def note_windfall(venue: Venue, frame: Record, position: int, income: float) -> None:
    """A holder's decision has led to a position. If other effectors had a hand in that, or it has
    no price to go by, what it gained is not its doing, and is taken off its subsidy."""
    quotes, no_price = venue.book.quotes[frame.first_line :], no_price_in(venue.status[0])
    before, after = quotes[frame.position], quotes[position]
    if frame.is_disturbed or min(before, after) <= no_price:
        frame.windfall += income + (after - frame.shift) * (after > no_price)
        frame.windfall -= (before - frame.shift) * (before > no_price)
    frame.is_disturbed = False


@helper
def _count_exit(venue: Venue, context: int, row: int) -> None:
    schedule = venue.schedules[context]
    place = vacant = venue.layout.contexts[context].first_exit + schedule.counted
    while venue.exit_rows[place] != row:
        place += 1
    venue.exit_rows[place], venue.exit_rows[vacant] = venue.exit_rows[vacant], row
    venue.counted[row] = True
    schedule.counted += 1
    schedule.round = -1
