"""What a planner is told from the book: its schedules, and its children's quotes."""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Records, helper, kernel
from economy.protocol.layout import Layout
from economy.protocol.messages import NOWHERE
from economy.world.auction import going_price
from economy.world.pricing import invited
from economy.world.state import Book


class Pricing(NamedTuple):
    """How a child's context is valued."""

    reached: Bools  # by row: the exits that count towards a shortfall. END does once it is met.
    by_auction: bool = False  # at the payment that it will fetch, and not at its lead's quote
    second_price: bool = False
    no_price: float = 0.0
    wary: bool = True  # whether rivals allow for their shortfall


@helper
def _line(layout: Layout, book: Book, agent: int, row: int) -> int:
    member = book.agents[agent]
    return int(member.first_price + row - layout.subtasks[member.subtask].first_row)


@kernel
def forget(layout: Layout, book: Book, agent: int, floor: float) -> None:
    """Put the agent's page as the agent itself will put it when told to start afresh."""
    member = book.agents[agent]
    span = layout.subtasks[member.subtask]
    book.sent[member.first_quote : member.first_quote + span.quotes] = floor
    book.quotes[member.first_price : member.first_price + span.contexts * span.rows] = floor


@kernel
def news(
    layout: Layout, book: Book, pricing: Pricing, agent: int, schedule: Records, quotes: Records
) -> tuple[int, int]:
    """Write out the prices that have moved since the agent last heard, and count each kind."""
    member = book.agents[agent]
    span = layout.subtasks[member.subtask]
    exits = calls = 0
    ours = _line(layout, book, agent, 0)
    for context in layout.contexts[span.first_context : span.first_context + span.contexts]:
        theirs = _line(layout, book, book.panels[layout.contexts[context.caller].subtask].lead, 0)
        for row in layout.exit_rows[context.first_exit : context.first_exit + context.exits]:
            is_final = context.caller == NOWHERE or row == context.first_row + span.rows - 1
            value = 0.0 if is_final else book.quotes[theirs + layout.origin[row]]
            if value != book.quotes[ours + row]:
                book.quotes[ours + row] = value
                schedule[exits].line, schedule[exits].value = row - span.first_row, value
                exits += 1
    callee, first, shortfall = NOWHERE, 0, 0.0
    for quote in range(span.quotes):
        if layout.callee_context[span.first_quote + quote] != callee:
            callee = layout.callee_context[span.first_quote + quote]
            first = _line(layout, book, book.panels[layout.contexts[callee].subtask].lead, 0)
            shortfall = _shortfall(layout, book, pricing, agent, callee) if pricing.wary else 0.0
        row = layout.callee_row[span.first_quote + quote]
        value = book.quotes[first + row]
        if pricing.by_auction:
            value = _payment(layout, book, pricing, layout.contexts[callee].subtask, row)
        value -= shortfall
        if value != book.sent[member.first_quote + quote]:
            book.sent[member.first_quote + quote] = value
            quotes[calls].line, quotes[calls].value = quote, value
            calls += 1
    return exits, calls


@helper
def _payment(layout: Layout, book: Book, pricing: Pricing, subtask: int, row: int) -> float:
    """No more than any planner can earn, or a caller would go round and round for an overbid."""
    line, best = row - layout.subtasks[subtask].first_row, -np.inf
    for agent in invited(book, subtask):
        if book.agents[agent].plans:
            best = max(best, book.quotes[book.agents[agent].first_price + line])
    if best <= pricing.no_price:
        return best
    return min(best, going_price(book, subtask, line, pricing.second_price, pricing.no_price))


@helper
def _shortfall(layout: Layout, book: Book, pricing: Pricing, agent: int, callee: int) -> float:
    context, lead = layout.contexts[callee], book.panels[book.agents[agent].subtask].lead
    shortfall = 0.0
    if agent != lead and context.caller != NOWHERE:
        leads, own = _line(layout, book, lead, 0), _line(layout, book, agent, 0)
        for row in layout.exit_rows[context.first_exit : context.first_exit + context.exits]:
            if pricing.reached[row]:
                origin = layout.origin[row]
                shortfall = max(shortfall, book.quotes[leads + origin] - book.quotes[own + origin])
    return shortfall
