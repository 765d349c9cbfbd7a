"""What the world tells an agent of its own decisions."""

from domains.arrays import Record, Records, inlined, kernel
from economy.messages import CALL, HOPELESS
from economy.world.auction import going_price
from economy.world.state import TRAIL, Floor


@inlined
def options_at(floor: Floor, frame: Record, position: int) -> Records:
    tender = floor.layout.tenders[frame.tender]
    span = floor.layout.subtasks[tender.subtask]
    first = span.first_option + (tender.index * span.width + position) * span.slots
    return floor.layout.options[first : first + span.slots]


@kernel
def report(
    floor: Floor, frame: Record, start: int, end: int, income: float, received: float, steps: int
) -> None:
    """The frame's choice at the position `start` has led to the position `end`."""
    status = floor.status[0]
    row = floor.journal.reports[status.reports]
    first = frame.first_line - floor.book.agents[frame.agent].first_line
    row.agent, row.choice, row.steps = frame.agent, frame.choice, steps
    row.line, row.next_line = first + start, first + end
    row.income, row.subsidy = income, received
    status.reports += 1


@kernel
def report_all_states(
    floor: Floor, world: Record, frames: Records, end: int, paid: float, received: float
) -> None:
    """Tell a caller what its call would have brought from each of the last states that the child
    passed through, at the price that an auction there would fetch (thesis 6.6)."""
    layout, status = floor.layout, floor.status[0]
    caller, child = frames[world.depth], frames[world.depth + 1]
    above, tender = layout.tenders[caller.tender], layout.tenders[child.tender]
    made = options_at(floor, caller, caller.position)[caller.choice]
    contextual = floor.book.agents[child.agent].contextual
    first = child.first_line - floor.book.agents[child.agent].first_line
    for step in range(world.steps - 1, max(child.opened, world.steps - TRAIL - 1), -1):
        state = world.trail[step % TRAIL]
        start = layout.views[above.subtask, state]
        option = options_at(floor, caller, start)[caller.choice]
        if option.kind != CALL or option.resume != made.resume:
            continue
        quote = layout.subtasks[above.subtask].first_quote + option.target
        if layout.callee_tender[quote] != child.tender or status.spare_reports == 0:
            continue
        line, hopeless = first + layout.views[tender.subtask, state], HOPELESS * status.scale
        price = going_price(floor.book, tender.subtask, line, status.second_price, hopeless)
        if price > hopeless:
            steps = world.steps - step
            income = price - child.shift * contextual - status.discount**steps * paid
            report(floor, caller, start, end, income, received, steps)
            status.spare_reports -= 1
