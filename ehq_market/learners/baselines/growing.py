"""Let tables grow as states are met."""

import numpy as np

from domains.arrays import Records, kernel
from domains.errors import TooLarge
from ehq_market.learners.baselines.lines import Growth, Room, add_line
from ehq_market.learners.baselines.memory import MODEL, Memory, Model
from ehq_market.learners.baselines.schema import NONE, Schema
from ehq_market.learners.learner import MAX_ENTRIES


@kernel
def admit(schema: Schema, growth: Growth, memory: Memory, context: int, state: int) -> None:
    """Give a context a line for this state, and so too all that it may call there."""
    number, entries = schema.numbers.used[0], growth.entries.used[0]
    add_line(schema, growth, context, state)
    while number < schema.numbers.used[0]:
        line = schema.lines[number]
        if memory.status[0].rule == MODEL:
            memory.lines[number].value = memory.blanks[line.context].q_c
        for place in range(
            line.first_choice, line.first_choice + schema.contexts[line.context].slots
        ):
            choice = schema.choices[place]
            if choice.entry == NONE:
                memory.tracks[place].distance = np.inf
            elif choice.callee != NONE:
                add_line(schema, growth, np.int64(choice.callee), state)  # type: ignore[arg-type]
        number += 1
    for entry in range(entries, growth.entries.used[0]):
        memory.entries[entry] = memory.blanks[schema.owners[entry]]


def room_of(memory: Memory) -> Room:
    return Room(len(memory.lines), len(memory.tracks), len(memory.entries) - 1, len(memory.leaves))


def more_room(schema: Schema, growth: Growth, memory: Memory) -> Room:
    """Half as much again of whatever is running short."""
    if growth.choices[0] > MAX_ENTRIES:
        raise TooLarge(
            f"the tables have grown to over {MAX_ENTRIES:,} entries: give fewer steps, or use an "
            "algorithm that shares more among states, such as maxq or planner"
        )
    used = schema.numbers.used, growth.choices, growth.entries.used, growth.leaves.used
    wanted = (3 * (int(each[0]) + int(growth.margin.max())) // 2 for each in used)
    return Room._make(map(max, wanted, room_of(memory), strict=True))


def enlarged(memory: Memory, model: Model, room: Room) -> tuple[Memory, Model]:
    if memory.status["rule"][0] == MODEL:
        queue = np.roll(model.queue, -model.agenda["head"][0])
        model.agenda["head"] = 0
        model = model._replace(
            first_out=_padded(model.first_out, room.entries + 1),
            first_in=_padded(model.first_in, room.lines),
            queue=_padded(queue, room.lines),
            queued=_padded(model.queued, room.lines),
        )
    memory = memory._replace(
        entries=_padded(memory.entries[:-1], room.entries + 1),
        exits=_padded(memory.exits[:-1], room.entries + 1),
        leaves=_padded(memory.leaves, room.leaves),
        lines=_padded(memory.lines, room.lines),
        tracks=_padded(memory.tracks, room.choices),
    )
    return memory, model


def _padded(array: Records, length: int) -> Records:
    padded = np.zeros((length, *array.shape[1:]), array.dtype)
    padded[: len(array)] = array
    return padded
