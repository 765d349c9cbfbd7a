"""One pass of a round: each world in turn follows the agents' orders for a few steps.

A table answers at once. A simulator is left a call, and the world goes on in the next pass, when
all the calls have been answered together. So they can be answered in parallel.
"""

from domains.arrays import Record, helper, kernel
from domains.sampling.environments import Tabulated
from domains.sampling.replay import RESET
from economy.world.control import begin, decide, observe
from economy.world.orders import ASKED, WAIT
from economy.world.state import ANSWERED, ASKING, BETWEEN_EPISODES, DUE, IDLE, SOUND, Venue

MOST_IDLE_STARTS = 16  # with nothing to explore, before the explorers must be asked again
MOST_BIDS = 65_536  # in the journal, beyond those of one turn


@kernel
def take_turns(venue: Venue, table: Tabulated, until: int) -> bool:
    """Let each world use its turns, or ask a question or make a call. It stops at step `until`.

    Returns whether it has only paused, for the journal's bids to be taken out.
    """
    status = venue.status[0]
    while status.unserved:
        index = int(status.next_world)
        world, call = venue.worlds[index], venue.journal.calls[index]
        while call.stage == ANSWERED or (call.stage == IDLE and world.turns > 0):
            if max(status.offers, status.results) > MOST_BIDS:
                return True
            is_start, has_answer = world.depth == BETWEEN_EPISODES, call.stage == ANSWERED
            if not has_answer:
                if status.steps + status.steps_ahead >= until or status.fault != SOUND:
                    if not status.simulates:
                        return False
                    break
                if not (may_begin(venue) if is_start else _has_acted(venue, index, call)):
                    if is_start:
                        break
                    continue
            if status.simulates:
                _note(status, call, is_start, has_answer)
                if not has_answer:
                    break
            elif is_start:
                call.state = table.start(index, world, status.episodes)
            else:
                call.state, call.reward, _ = table.take(index, world, world.state, call.action)
            if is_start:
                begin(venue, index, call.state)
                world.turns -= world.depth == BETWEEN_EPISODES
            else:
                observe(venue, index, call.action, call.state, call.reward, call.cut_short)
        status.next_world = (index + 1) % len(venue.worlds)
        status.unserved -= 1
    return False


@helper
def may_begin(venue: Venue) -> bool:
    status = venue.status[0]
    is_idle = status.idle_starts > MOST_IDLE_STARTS + status.worlds
    return not (status.is_closing or (status.is_exploring and is_idle))


@helper
def _has_acted(venue: Venue, index: int, call: Record) -> bool:
    """Take a turn, which may end in an action."""
    world, action = venue.worlds[index], decide(venue, index)
    if action == ASKED:
        call.stage = ASKING
    else:
        world.turns = 0 if action == WAIT else world.turns - 1
    call.action = action
    return action >= 0


@helper
def _note(status: Record, call: Record, is_start: bool, has_answer: bool) -> None:
    """Keep count of the calls that are out. Episodes begin in the order in which they were called
    for, so each one's number is known in advance."""
    if is_start and not has_answer:
        call.episode, call.action = status.episodes + status.starts_ahead, RESET
    call.stage, change = (IDLE, -1) if has_answer else (DUE, 1)
    status.starts_ahead += change * is_start
    status.steps_ahead += change * (not is_start)
