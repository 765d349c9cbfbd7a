"""Where each learner keeps its values. The algorithms differ as much in this as in their updates.

A *context* is a job with a table of its own. A *closed* one serves every caller and sees what the
job sees. An *open* one belongs to one call stack, which starts at its *anchor*, the nearest closed
context above it, and it sees what the anchor sees. A context has a *line* for each state that it
can tell apart, and a line has a *choice* for each slot. Choices point to *entries*, which hold
the values, and several share one wherever a state abstraction says that they must be equal.

Small tables have every line from the start. Large ones *grow*: a context gets a line when it first
has to choose in that state, or its caller has to value a call of it there.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Ints, Records, helper
from domains.lookup import evaluate, project
from domains.pairs import Pairs, find

NONE = -1

CONTEXT = np.dtype(
    [
        ("job", np.int64),
        ("anchor", np.int64),
        ("height", np.int64),  # calls between the anchor and this context: 0 if it is closed
        ("sight", np.int64),  # the projection onto its view
        ("mask", np.int64),  # the projection that sets all other variables to 0
        ("done", np.int64),  # the diagram of its predicate
        ("slots", np.int64),
        ("first_line", np.int64),  # this and the next, unless the tables grow
        ("first_choice", np.int64),
        ("first_relative", np.int64),
        ("relatives", np.int64),
        ("funnel", np.bool_),
    ],
    align=True,
)

CHOICE = np.dtype(
    [
        ("entry", np.int32),  # NONE if the slot is forbidden
        ("callee", np.int32),  # a context, or NONE
        ("leaf", np.int32),  # where Q_V is kept, if the job takes the action itself; or NONE
        ("action", np.int16),
        ("leaves", np.bool_),  # whether it is an exit
        ("opens", np.bool_),  # whether the callee is open
    ],
    align=True,
)

LINE = np.dtype([("context", np.int64), ("state", np.int64), ("first_choice", np.int64)])

# A pseudo-reward, for ending where a projection has this index.
BONUS = np.dtype(
    [("job", np.int64), ("sight", np.int64), ("seen", np.int64), ("amount", np.float64)]
)


class Schema(NamedTuple):
    contexts: Records  # the root's first
    families: Ints  # for each context: itself and all that it may lead to, callers first
    projections: Ints
    nodes: Ints  # of the hierarchy's diagrams
    bonuses: Records
    # If the tables grow, the rest have room to spare.
    lines: Records
    choices: Records
    owners: Ints  # by entry: its context, or NONE
    numbers: Pairs  # of the lines, by context and view state; it has no room unless they grow


@helper
def grows(schema: Schema) -> bool:
    return len(schema.numbers.left) > 0


@helper
def lines_in(schema: Schema) -> int:
    return int(schema.numbers.used[0]) if grows(schema) else len(schema.lines)


@helper
def line_at(schema: Schema, context: int, state: int) -> tuple[int, int]:
    """The line and its first choice; NONE for both if there is none yet."""
    own = schema.contexts[context]
    seen = project(schema.projections, own.sight, state)
    if not grows(schema):
        return own.first_line + seen, own.first_choice + seen * own.slots
    line = find(schema.numbers, np.int64(context), seen)  # type: ignore[arg-type]
    return line, NONE if line == NONE else schema.lines[line].first_choice


@helper
def is_done(schema: Schema, context: int, state: int) -> bool:
    return evaluate(schema.nodes, schema.contexts[context].done, state) > 0


@helper
def unseen(schema: Schema, context: int, state: int) -> int:
    """The state with 0 in every variable that the context sees."""
    return state - project(schema.projections, schema.contexts[context].mask, state)


@helper
def pseudo_reward(schema: Schema, context: int, state: int) -> float:
    total = 0.0
    for bonus in schema.bonuses:
        is_own = bonus.job == schema.contexts[context].job
        if is_own and project(schema.projections, bonus.sight, state) == bonus.seen:
            total += bonus.amount
    return total
