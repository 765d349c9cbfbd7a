"""The arrays that describe every context of a hierarchy.

A *sheet* is a table of choices over a subtask's positions. A *row* is a place in a context that has
a price, numbered across all subtasks. A *quote* is a row of some child at which a subtask can open
a contract.

As a rule each context has a sheet of its own, and a row for each position. But a subtask may be
*stocked*: its contexts share a sheet if they differ only in their schedules, and have rows only at
its *gates*, which are the positions where a contract can open or close.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Ints, Records

SUBTASK = np.dtype(
    [
        (name, np.int64)
        for name in (
            *("positions", "seen", "slots"),  # `seen` counts the plain positions
            *("first_context", "contexts", "first_row", "rows"),  # in each context
            *("sheets", "first_choice", "first_quote", "quotes", "first_extra", "extras"),
            "first_listed",  # into `listed`; ALL if every view state is a position
            *("first_gate", "stock"),  # the room for plans, by sheet; 0 if it is not stocked
        )
    ]
)
CONTEXT = np.dtype(
    [
        ("unseen", np.int64),  # a state with the values of the variables that the job cannot see
        *(
            (name, np.int32)
            for name in (
                *("subtask", "job", "first_row"),
                *("first_exit", "exits"),  # into `exit_rows`, with END last
                "caller",  # a context; NOWHERE for the root and for a shared context
                "index",  # among its subtask's contexts
                "plain",  # the same, counting as one those that differ only in their schedules
                "sheet",  # one of those two
                "first_place",  # of its sheet, in `is_done`
                "leaving",  # whether the caller exits when this returns
            )
        ),
    ],
    align=True,
)


class Layout(NamedTuple):
    subtasks: Records
    contexts: Records
    choices: Records  # by sheet, position and slot
    is_done: Bools  # by sheet and position
    callee_context: Ints  # by quote
    callee_row: Ints
    is_exit: Bools  # by row
    origin: Ints  # by row: the caller's row to which an exit returns, or NOWHERE
    exit_rows: Ints
    listed: Ints  # the view states of the plain positions, by subtask
    extras: Ints  # the codes of the extra positions, by subtask
    gates: Ints  # positions, by subtask
    # By subtask and action: whether one try shows an effect at other positions, which may lead
    # out of those that are listed.
    spreads: Bools
    projections: Ints  # by subtask
    nodes: Ints  # this and the next are from the hierarchy's `Conditions`
    done: Ints
    actions: int
