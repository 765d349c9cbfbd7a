"""Where a state puts an agent in its context, and what the layout may have to grow for."""

from domains.arrays import Record, helper
from domains.lookup import UNLISTED, project, rank
from domains.space import ALL
from economy.protocol.codes import NO_ACTION, Places, decode, encode
from economy.protocol.layout import Layout
from economy.protocol.messages import NOWHERE
from economy.world.state import Venue


@helper
def plain_position(layout: Layout, subtask: int, seen: int) -> int:
    """That of a view state, or NOWHERE."""
    span = layout.subtasks[subtask]
    if span.first_listed == ALL:
        return seen
    position = rank(layout.listed, span.first_listed, span.first_listed + span.seen, seen)
    return NOWHERE if position == UNLISTED else position


@helper
def position_in(layout: Layout, subtask: int, state: int) -> int:
    return plain_position(layout, subtask, project(layout.projections, subtask, state))


@helper
def extra_position(layout: Layout, subtask: int, seen: int, in_hand: int, leaving: bool) -> int:
    span, code = layout.subtasks[subtask], encode(seen, in_hand, leaving, layout.actions)
    extra = rank(layout.extras, span.first_extra, span.first_extra + span.extras, code)
    return NOWHERE if extra == UNLISTED else int(span.seen + extra)


@helper
def place_at(layout: Layout, subtask: int, position: int) -> Places:
    """The view state at a position, the action in hand, and whether the subtask is leaving."""
    span, seen = layout.subtasks[subtask], position
    if position == span.positions - 1:
        seen = NOWHERE
    elif position >= span.seen:
        return decode(layout.extras[span.first_extra + position - span.seen], layout.actions)
    elif span.first_listed != ALL:
        seen = layout.listed[span.first_listed + position]
    return decode(encode(seen, NO_ACTION, False, layout.actions), layout.actions)


@helper
def gate_at(layout: Layout, subtask: int, position: int) -> int:
    """Which row of its context a position has, where a contract opens or closes."""
    span = layout.subtasks[subtask]
    if not span.stock:
        return position
    return rank(layout.gates, span.first_gate, span.first_gate + span.rows, position)


@helper
def note_finding(venue: Venue, context: Record, action: int, state: int, next_state: int) -> None:
    status = venue.status[0]
    row = venue.journal.findings[status.findings]
    row.job, row.action, row.state, row.next_state = context.job, action, state, next_state
    status.findings += 1
