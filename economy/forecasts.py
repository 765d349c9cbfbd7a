"""The forecasts with which the root of several effectors plans.

Each lead says where it expects its next action to lead. The world follows the calls down from each
of the root's jobs to that action, so the root learns a job's course and nothing of who does what.
"""

from typing import NamedTuple

import numpy as np

from domains.arrays import Floats, Ints, Records
from domains.effectors.stand_ins import with_stand_ins
from domains.strategy import no_forecasts
from domains.table import ENDED
from economy.protocol.contexts import Contexts
from economy.protocol.messages import (
    ACT,
    CALL,
    EXPECTATION,
    FOR_EXPECTATION,
    NO_PRICE,
    NOWHERE,
    QUESTION,
    Exchange,
    Notice,
)
from economy.world.state import Book
from economy.world.world import World


class Moves(NamedTuple):
    """What the leads do, by row."""

    quote: Floats  # -inf where it has no price
    onward: Ints  # the row that it calls, or else the same
    subtask: Ints
    action: Ints
    expected: Records


def forecasts_of(world: World, book: Book, exchange: Exchange) -> Records:
    """By job and state. Each `callee` is a row."""
    contexts, hierarchy = world.contexts, world.hierarchy
    assert hierarchy.effectors is not None
    moves, states = _moves(world, book, exchange), np.arange(len(hierarchy.space))
    forecasts = no_forecasts(hierarchy.jobs, len(states))
    for job in (0, *(child - len(hierarchy.actions) for child in hierarchy.children(0))):
        own = forecasts[job]
        own["done"] = hierarchy.done(job, states)
        if job == 0 or (rows := _rows(contexts, moves, job)) is None:
            continue
        for _ in range(max(hierarchy.levels)):
            rows = moves.onward[rows]
        own[["pace", "reward"]] = moves.expected[["pace", "reward"]][rows]
        for subtask in np.unique(moves.subtask[rows]).tolist():
            known = np.flatnonzero((moves.subtask[rows] == subtask) & (own["pace"] > 0))
            seen = moves.expected["reached"][rows[known]]
            reached = hierarchy.unseen(subtask, known) + hierarchy.showing(subtask, seen)
            own["next_state"][known] = np.where(seen == NOWHERE, ENDED, reached)
            own["claim"][known] = hierarchy.effectors.claims[known, moves.action[rows[known]]]
    _add_tenders(contexts, moves, forecasts)
    return with_stand_ins(forecasts, hierarchy.effectors)


def _moves(world: World, book: Book, exchange: Exchange) -> Moves:
    contexts, layout, notices = world.contexts, world.contexts.layout, {}
    count, acting = len(layout.is_exit), dict[int, Ints]()
    subtasks, actions = np.zeros((2, count), np.int64)
    expected = np.zeros(count, EXPECTATION)
    moves = Moves(np.zeros(count), np.arange(count), subtasks, actions, expected)
    for subtask, span in enumerate(layout.subtasks):
        lead, lines = int(book.panels["lead"][subtask]), np.arange(span["contexts"] * span["rows"])
        rows, in_book = span["first_row"] + lines, book.agents["first_line"][lead] + lines
        is_priced = (book.quotes[in_book] > NO_PRICE * world.scale) & ~layout.is_exit[rows]
        moves.quote[rows] = np.where(is_priced, book.quotes[in_book], -np.inf)
        choices = contexts.choices(subtask).reshape(len(lines), -1)
        chosen = choices[lines, book.orders["choice"][in_book]]
        calls, acts = (is_priced & (chosen["kind"] == kind) for kind in (CALL, ACT))
        moves.onward[rows[calls]] = layout.callee_row[span["first_quote"] + chosen["target"][calls]]
        moves.subtask[rows], moves.action[rows] = subtask, chosen["target"]
        if acts.any():
            questions, acting[lead] = np.zeros(acts.sum(), QUESTION), rows[acts]
            questions["line"], questions["kind"] = lines[acts], FOR_EXPECTATION
            notices[lead] = Notice(world.steps, world.scale, questions=questions)
    for lead, posting in (exchange(notices) if notices else {}).items():
        assert posting.answers is not None
        moves.expected[acting[lead]] = posting.answers.expectations
    return moves


def _rows(contexts: Contexts, moves: Moves, job: int) -> Ints | None:
    """The job's row in each state. Others may have brought about one in which the root would not
    tender it, and there any context with a price will do."""
    hierarchy, every = contexts.hierarchy, contexts.layout.contexts
    own = every[(every["job"] == job) & (every["caller"] <= 0)]
    if not len(own):
        return None
    subtask, states = int(hierarchy.subtask_of[job]), np.arange(len(hierarchy.space))
    rows = own["first_row"][:, None] + np.arange(contexts.positions.count(subtask))
    is_priced, positions = moves.quote[rows] > -np.inf, hierarchy.seen(subtask, states)
    by_unseen = np.zeros(len(states), np.int64)
    by_unseen[own["unseen"]] = np.arange(len(own))
    fitting = by_unseen[hierarchy.unseen(subtask, states)]
    chosen = np.where(is_priced[fitting, positions], fitting, is_priced.argmax(axis=0)[positions])
    found: Ints = rows[chosen, positions]
    return found


def _add_tenders(contexts: Contexts, moves: Moves, forecasts: Records) -> None:
    """The root's positions are the states, and its lines the first rows."""
    layout, [choices] = contexts.layout, contexts.choices(0)
    states, slots = np.nonzero(choices["kind"] == CALL)
    quotes, resumes = choices["target"][states, slots], choices["resume"][states, slots]
    rows, jobs = layout.callee_row[quotes], layout.contexts["job"][layout.callee_context[quotes]]
    goes_on = (resumes != NOWHERE) & ~layout.is_exit[resumes]
    forecasts["value"][jobs, states] = moves.quote[rows] + np.where(
        goes_on, moves.quote[resumes], 0
    )
    forecasts["callee"][jobs, states], forecasts["slot"][jobs, states] = rows, slots
