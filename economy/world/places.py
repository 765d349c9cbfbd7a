"""Where a state puts an agent in its context, and what the layout may have to grow for."""

from domains.arrays import Record, helper
from domains.lookup import UNLISTED, project, rank
from domains.space import ALL
from economy.protocol.codes import NO_ACTION, encode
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
def place_at(layout: Layout, subtask: int, position: int) -> tuple[int, int, bool]:
    """The view state at a position, the action in hand, and whether the subtask is leaving."""
    span = layout.subtasks[subtask]
    if position == span.positions - 1:
        return NOWHERE, NO_ACTION, False
    if position < span.seen:
        is_whole = span.first_listed == ALL
        return (
            position if is_whole else layout.listed[span.first_listed + position],
            NO_ACTION,
            False,
        )
    code = layout.extras[span.first_extra + position - span.seen]
    return code // 2 // (layout.actions + 1), code // 2 % (layout.actions + 1) - 1, code % 2 == 1


@helper
def gate_at(layout: Layout, subtask: int, position: int) -> int:
    """Which row of its context a position has, where a contract opens or closes."""
    span = layout.subtasks[subtask]
    if not span.plans:
        return position
    return rank(layout.gates, span.first_gate, span.first_gate + span.width, position)


@helper
def note_finding(venue: Venue, context: Record, action: int, state: int, next_state: int) -> None:
    status = venue.status[0]
    row = venue.journal.findings[status.findings]
    row.job, row.action, row.state, row.next_state = context.job, action, state, next_state
    status.findings += 1
