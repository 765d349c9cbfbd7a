"""What the world tells an agent of its own decisions."""

from domains.arrays import Record, Records, helper, inlined
from domains.lookup import project
from economy.protocol.messages import CALL, NOWHERE
from economy.world.auction import going_price
from economy.world.pricing import no_price_in
from economy.world.state import TRAIL, Venue

type Arrival = tuple[int, int]  # a position and its view state, or NOWHERE for either


@inlined
def choices_at(venue: Venue, frame: Record, position: int) -> Records:
    context = venue.layout.contexts[frame.context]
    span = venue.layout.subtasks[context.subtask]
    first = span.first_choice + (context.sheet * span.positions + position) * span.slots
    return venue.layout.choices[first : first + span.slots]


@helper
def report(
    venue: Venue,
    frame: Record,
    start: int,
    end: Arrival,
    income: float,
    received: float,
    steps: int,
) -> None:
    """The frame's choice at the position `start` has led to `end`."""
    status = venue.status[0]
    row = venue.journal.reports[status.reports]
    first = frame.first_line - venue.book.agents[frame.agent].first_line
    row.agent, row.choice, row.steps = frame.agent, frame.choice, steps
    row.line, (position, row.reached) = first + start, end
    row.next_line = NOWHERE if position == NOWHERE else first + position
    row.income, row.subsidy = income, received
    status.reports += 1


@helper
def report_all_states(
    venue: Venue, world: Record, frames: Records, end: Arrival, paid: float, received: float
) -> None:
    """Tell a caller what its call would have brought from each of the last states that the child
    passed through, at the price that an auction there would fetch (thesis 6.6)."""
    layout, status = venue.layout, venue.status[0]
    caller, child = frames[world.depth], frames[world.depth + 1]
    above, context = layout.contexts[caller.context], layout.contexts[child.context]
    made = choices_at(venue, caller, caller.position)[caller.choice]
    contextual = venue.book.agents[child.agent].contextual
    first = child.first_line - venue.book.agents[child.agent].first_line
    for step in range(world.steps - 1, max(child.opened, world.steps - TRAIL - 1), -1):
        state = world.trail[step % TRAIL]
        start = project(layout.projections, above.subtask, state)
        choice = choices_at(venue, caller, start)[caller.choice]
        if choice.kind != CALL or choice.resume != made.resume:
            continue
        quote = layout.subtasks[above.subtask].first_quote + choice.target
        if layout.callee_context[quote] != child.context or status.spare_reports == 0:
            continue
        line = first + project(layout.projections, context.subtask, state)
        no_price = no_price_in(status)
        price = going_price(venue.book, context.subtask, line, status.second_price, no_price)
        if price > no_price:
            steps = world.steps - step
            income = price - child.shift * contextual - status.discount**steps * paid
            report(venue, caller, start, end, income, received, steps)
            status.spare_reports -= 1
