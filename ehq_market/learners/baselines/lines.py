"""Give a schema its lines: all at once, or one at a time as states are met."""

from typing import NamedTuple

import numpy as np

from domains.arrays import Ints, Record, helper, kernel
from domains.hierarchy import FORBIDDEN
from domains.lookup import evaluate, project, rank
from domains.pairs import Pairs, empty_pairs, number
from domains.space import StateSpace
from ehq_market.learners.baselines.contexts import Outline, Wiring
from ehq_market.learners.baselines.schema import CHOICE, LINE, NONE, Schema, line_at, unseen


class Room(NamedTuple):
    lines: int
    choices: int
    entries: int
    leaves: int


class Growth(NamedTuple):
    """What it takes to add a line. It has no room unless the tables grow."""

    wiring: Wiring
    choices: Ints  # one number: how many there are
    entries: Pairs
    leaves: Pairs
    margin: Ints  # the most lines, and the most choices, that one step may add


def complete(space: StateSpace, outline: Outline) -> Schema:
    """With a line for every state of each context's view."""
    schema, contexts = outline.schema, outline.schema.contexts
    counts = [space.size(view) for view in outline.views]
    lines = np.zeros(sum(counts), LINE)
    lines["context"] = np.repeat(np.arange(len(counts)), counts)
    lines["state"] = np.concatenate([space.embed(view) for view in outline.views])
    slots = contexts["slots"][lines["context"]]
    lines["first_choice"] = np.cumsum(slots) - slots
    schema = schema._replace(lines=lines, choices=np.zeros(slots.sum(), CHOICE))
    _describe_all(schema, outline.wiring, keys := np.zeros(slots.sum(), np.int64))
    allowed = schema.choices["entry"] != NONE
    _, first, entries = np.unique(keys[allowed], return_index=True, return_inverse=True)
    schema.choices["entry"][allowed] = entries
    owners = np.repeat(lines["context"], slots)[allowed][first]
    return schema._replace(owners=owners.astype(np.int32))


def growth_for(outline: Outline, room: Room) -> Growth:
    contexts = outline.schema.contexts
    return Growth(
        outline.wiring,
        choices=np.zeros(1, np.int64),
        entries=empty_pairs(room.entries),
        leaves=empty_pairs(room.leaves),
        margin=np.array([len(contexts), contexts["slots"].sum()]),
    )


def with_room(outline: Outline, room: Room, met: Ints) -> tuple[Schema, Growth]:
    """Tables that grow. `met` has a context and a state for each line that they start with."""
    schema = outline.schema._replace(
        lines=np.zeros(room.lines, LINE),
        choices=np.zeros(room.choices, CHOICE),
        owners=np.full(room.entries, NONE, np.int32),
        numbers=empty_pairs(room.lines),
    )
    _add_all(schema, growth := growth_for(outline, room), np.array(met, np.int64, order="C"))
    return schema, growth


@helper
def has_room(schema: Schema, growth: Growth) -> bool:
    lines, choices = growth.margin[0], growth.margin[1]
    return bool(
        schema.numbers.used[0] + lines <= len(schema.lines)
        and growth.choices[0] + choices <= len(schema.choices)
        and growth.entries.used[0] + choices <= len(schema.owners)
        and growth.leaves.used[0] + choices <= len(growth.leaves.left)
    )


@kernel
def add_line(schema: Schema, growth: Growth, context: int, state: int) -> None:
    """Unless it is there already."""
    if line_at(schema, context, state)[0] != NONE:
        return
    own = schema.contexts[context]
    line = schema.lines[
        number(schema.numbers, context, project(schema.projections, own.sight, state))
    ]
    line.context, line.state = context, state - unseen(schema, context, state)
    line.first_choice = first = growth.choices[0]
    growth.choices[0] += own.slots
    for slot in range(own.slots):
        choice = schema.choices[first + slot]
        seen, code = _describe(schema, growth.wiring, line, slot)
        if choice.entry != NONE:
            choice.entry = number(growth.entries, code * len(schema.contexts) + context, seen)
            schema.owners[choice.entry] = context
        if choice.leaf != NONE:
            group = growth.wiring.leaves[own.job, choice.action]
            within = project(schema.projections, group.sight, state)
            choice.leaf = number(growth.leaves, group.first, within)


@helper
def _describe(schema: Schema, wiring: Wiring, line: Record, slot: int) -> tuple[int, int]:
    """Fill in a choice, with 0 for any entry or leaf that it has. Returns what tells its entry from
    the context's others: a state of the view, and a code for the child."""
    own, choice = schema.contexts[line.context], schema.choices[line.first_choice + slot]
    state, child = line.state, evaluate(schema.nodes, wiring.child[own.job, slot], line.state)
    choice.leaves = evaluate(schema.nodes, wiring.exits[own.job, slot], state) > 0
    choice.entry = NONE if child == FORBIDDEN else 0
    choice.action = child if child < wiring.actions else NONE
    choice.leaf = 0 if choice.action != NONE and not choice.leaves else NONE
    choice.callee = NONE
    if child >= wiring.actions:
        call = (line.context * len(wiring.child) + child - wiring.actions) * 2 + choice.leaves
        choice.callee = wiring.callees[rank(wiring.calls, 0, len(wiring.calls), call)]
        choice.opens = schema.contexts[choice.callee].height > 0
        if schema.contexts[choice.callee].funnel:  # result distribution irrelevance
            state = unseen(schema, choice.callee, state)
    return project(schema.projections, own.sight, state), 2 * child + choice.leaves


@kernel
def _describe_all(schema: Schema, wiring: Wiring, keys: Ints) -> None:
    """Choices that share an entry get the same key."""
    codes = 2 * (wiring.actions + len(wiring.child))
    for line in schema.lines:
        own = schema.contexts[line.context]
        for slot in range(own.slots):
            seen, code = _describe(schema, wiring, line, slot)
            keys[line.first_choice + slot] = (own.first_line + seen) * codes + code
            choice = schema.choices[line.first_choice + slot]
            if choice.leaf != NONE:
                group = wiring.leaves[own.job, choice.action]
                choice.leaf = group.first + project(schema.projections, group.sight, line.state)


@kernel
def _add_all(schema: Schema, growth: Growth, met: Ints) -> None:
    for line in range(len(met)):
        add_line(schema, growth, met[line, 0], met[line, 1])
