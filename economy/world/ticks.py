"""One pass of a round, where an episode has several effectors (thesis 6.7.1).

Each effector has a world's record and a stack of contracts, and they lie side by side. The first
keeps the episode's turns. A tick has four stages, and may wait for an agent at any:

1. If a contract has closed, the root tenders jobs to those that are idle.
2. Each holder in control chooses an action.
3. If some claim the same resource, the root says who goes first.
4. They act. The root pays for the tick, and each holder pays it for the hire of its effector.

The stages are `inlined`, since each level of helpers would compile all of control again.
"""

from typing import NamedTuple

from domains.arrays import Record, Records, helper, inlined, kernel
from domains.effector_table import IDLE, NO_CLAIM, EffectorTable
from domains.effectors.situation import NO_JOB
from domains.effectors.tick import first_state, with_shared
from domains.sampling.environments import Tabulated
from domains.strategy import NO_FORECAST
from domains.table import ENDED
from economy.learning.episodes import FINISHED
from economy.protocol import accounting
from economy.protocol.codes import NO_ACTION
from economy.protocol.messages import FOR_DISPATCH
from economy.world.control import (
    advance,
    arrive,
    begin,
    close_episode,
    decide,
    pay_reward,
    pay_subsidy,
    put_out_to_tender,
    sign,
)
from economy.world.orders import OVER, ask
from economy.world.places import position_in
from economy.world.reports import choices_at
from economy.world.scores import earn, remaining_worth
from economy.world.state import (
    ASKING,
    BETWEEN_EPISODES,
    NOTHING,
    PRECEDENCE,
    SOUND,
    TENDERS,
    Venue,
)
from economy.world.transfers import THE_WORLD, transfer
from economy.world.turns import MOST_BIDS, may_begin


class Known(NamedTuple):
    rules: EffectorTable
    forecasts: Records


@kernel
def take_ticks(known: Known, venue: Venue, table: Tabulated, until: int) -> bool:
    """As `take_turns` does, where a turn is a tick."""
    status = venue.status[0]
    while status.unserved:
        first = int(status.next_world)
        lead = venue.worlds[first]
        while lead.turns > 0 and venue.journal.calls[first].stage != ASKING:
            if status.offers > MOST_BIDS:
                return True
            if status.steps >= until or status.fault != SOUND:
                return False
            if lead.depth != BETWEEN_EPISODES:
                _tick(known, venue, table, first)
            elif may_begin(venue):
                _begin(known, venue, first, table.start(first, lead, status.episodes))
            else:
                break
        status.next_world = (first + status.effectors) % len(venue.worlds)
        status.unserved -= status.effectors
    return False


@inlined
def _begin(known: Known, venue: Venue, first: int, drawn: int) -> None:
    status = venue.status[0]
    for effector in range(status.effectors):
        world = venue.worlds[first + effector]
        world.state = world.actual = first_state(known.rules, effector, drawn)
        world.action, world.is_due = IDLE, True
        world.episode, world.depth, world.steps, world.reward = status.episodes, 0, 0, 0.0
    alone = _alone(venue, first)
    begin(venue, alone, venue.worlds[alone].state)
    for index in range(first, first + status.effectors):
        venue.frames[index, 0] = venue.frames[alone, 0]
        venue.frames[index, 0].position = position_in(venue.layout, 0, venue.worlds[index].state)


@helper
def _alone(venue: Venue, first: int) -> int:
    """The effector that follows the root's standing orders, as if there were no other. It does so
    in an exploring phase, and wherever the root sees no way for several."""
    return int(first + venue.worlds[first].episode % venue.status[0].effectors)


@inlined
def _tick(known: Known, venue: Venue, table: Tabulated, first: int) -> None:
    status, lead = venue.status[0], venue.worlds[first]
    stop, closed, steps = first + status.effectors, status.closed, lead.steps
    for index in range(first, stop):
        if venue.worlds[index].action == IDLE:
            _catch_up(known, venue, index)
    if not (_has_tendered(venue, first, stop) and _have_chosen(venue, first, stop)):
        if status.closed > closed:
            _finish(venue, first, stop, closed, steps)
        return
    if not _has_precedence(known, venue, first, stop):
        return
    steps_before, root = status.steps, venue.frames[first, 0]
    reward = known.rules.tick_reward[0]
    transfer(venue, lead, root, accounting.TICK, THE_WORLD, root.agent, reward, 0)
    lead.reward += reward
    _pay_for_time(venue, first, stop, -reward)
    is_over = False
    for index in range(first, stop):
        world = venue.worlds[index]
        if world.action == IDLE or venue.journal.situations[index].yields:
            world.steps += 1
        elif is_over:  # it has paid for a tick in which it cannot act
            _in_control(venue, index).windfall += reward
        else:
            is_over = _act(known, venue, table, index, first, stop) or status.closed > closed
        world.action = IDLE
    status.steps, lead.turns = steps_before + 1, lead.turns - 1
    if is_over:
        _finish(venue, first, stop, closed, steps + 1)


@inlined
def _has_tendered(venue: Venue, first: int, stop: int) -> bool:
    lead, is_due = venue.worlds[first], False
    for world in venue.worlds[first:stop]:
        is_due |= world.is_due and world.depth == 0
    if venue.status[0].is_exploring or not is_due:
        return True
    if lead.awaited != TENDERS:
        _describe(venue, first, stop)
        _ask_root(venue, first, TENDERS)
        return False
    lead.awaited = NOTHING
    for index in range(first, stop):
        world, root, answer = (
            venue.worlds[index],
            venue.frames[index, 0],
            venue.journal.situations[index],
        )
        if world.depth == 0 and answer.job != NO_JOB:
            root.choice, world.epsilon = answer.slot, 0.0
            quote = choices_at(venue, root, root.position)[answer.slot].target
            put_out_to_tender(venue, index, quote, max(answer.marginal_value, 0.0))
            sign(venue, index)
        world.is_due = False
    return True


@inlined
def _have_chosen(venue: Venue, first: int, stop: int) -> bool:
    """A choice that has been made is kept while another waits, so that no order is used twice."""
    are_all_idle, alone = True, _alone(venue, first)
    for world in venue.worlds[first:stop]:
        are_all_idle &= world.depth == 0
    for index in range(first, stop):
        world = venue.worlds[index]
        is_alone = index == alone and (are_all_idle or venue.status[0].is_exploring)
        if world.action == IDLE and (world.depth > 0 or is_alone):
            action = decide(venue, index)
            if action < 0:
                venue.worlds[first].turns = venue.worlds[first].turns - 1 if action == OVER else 0
                return False
            world.action = action
    return True


@helper
def _has_precedence(known: Known, venue: Venue, first: int, stop: int) -> bool:
    lead, situations, is_contest = venue.worlds[first], venue.journal.situations, False
    if lead.awaited == PRECEDENCE:
        lead.awaited = NOTHING
        return True
    _describe(venue, first, stop)
    for index in range(first, stop):
        world = venue.worlds[index]
        if world.action != IDLE and known.rules.claims[world.actual, world.action] != NO_CLAIM:
            situations[index].claim = known.rules.claims[world.actual, world.action]
            for other in range(first, index):
                is_contest |= situations[other].claim == situations[index].claim
    if is_contest:
        _ask_root(venue, first, PRECEDENCE)
    return not is_contest


@helper
def _describe(venue: Venue, first: int, stop: int) -> None:
    for index in range(first, stop):
        world, own = venue.worlds[index], venue.journal.situations[index]
        own.state, own.claim, own.yields = world.actual, NO_CLAIM, False
        own.job = _job_of(venue, index)
        own.slot, own.marginal_value = 0, 0.0


@helper
def _ask_root(venue: Venue, first: int, awaited: int) -> None:
    root = venue.frames[first, 0]
    ask(venue, first, FOR_DISPATCH, root.agent, root.first_line, 0)
    venue.worlds[first].awaited, venue.journal.calls[first].stage = awaited, ASKING


@helper
def _pay_for_time(venue: Venue, first: int, stop: int, price: float) -> None:
    """Whoever goes first pays each that gives way for its lost tick. The root chose to run their
    contracts side by side, so it takes as much off that one's hire."""
    situations = venue.journal.situations
    for index in range(first, stop):
        if venue.worlds[index].action == IDLE or situations[index].yields:
            continue
        hire = price
        for other in range(first, stop):
            if situations[other].yields and situations[other].claim == situations[index].claim:
                _pay(venue, index, accounting.COMPENSATION, _in_control(venue, other), price)
                _pay(venue, other, accounting.HIRE, venue.frames[first, 0], price)
                hire -= price
        _pay(venue, index, accounting.HIRE, venue.frames[first, 0], hire)


@helper
def _job_of(venue: Venue, index: int) -> int:
    """That which the root has tendered to an effector, or else its own."""
    frame = venue.frames[index, min(venue.worlds[index].depth, 1)]
    return int(venue.layout.contexts[frame.context].job)


@helper
def _in_control(venue: Venue, index: int) -> Record:
    return venue.frames[index, venue.worlds[index].depth]


@helper
def _pay(venue: Venue, index: int, kind: int, payee: Record, amount: float) -> None:
    world, frame = venue.worlds[index], _in_control(venue, index)
    job = venue.layout.contexts[(frame if kind == accounting.HIRE else payee).context].job
    transfer(venue, world, frame, kind, frame.agent, payee.agent, amount, job)


@inlined
def _act(known: Known, venue: Venue, table: Tabulated, index: int, first: int, stop: int) -> bool:
    """Returns whether that ends the episode."""
    status, world, frame = venue.status[0], venue.worlds[index], _in_control(venue, index)
    rules, reports, before = known.rules, status.reports, world.actual
    state, reward, _ = table.take(index, world, before, world.action)
    stand_in = _stand_in(known, venue, state)
    earn(venue, world, frame, rules.tick_reward[0])
    pay_reward(venue, index, world.action, reward - rules.tick_reward[0])
    is_as_seen = _position(venue, frame, before) == frame.position and (
        stand_in == state or _position(venue, frame, stand_in) == _position(venue, frame, state)
    )
    world.actual, frame.is_disturbed = state, not is_as_seen
    advance(venue, index, world.action, stand_in, reward, False)
    if not is_as_seen:  # or it would learn a wrong effect
        status.reports = reports
    world.is_due |= world.depth == 0
    if state == ENDED:
        return True
    for other in venue.worlds[first:stop]:
        other.actual = with_shared(rules, other.actual, state)
    return bool(rules.is_over[state])


@helper
def _stand_in(known: Known, venue: Venue, state: int) -> int:
    """An explorer has to see the very states that have no price."""
    is_actual = state == ENDED or venue.status[0].is_exploring
    return state if is_actual else int(known.forecasts[0, state].next_state)


@helper
def _position(venue: Venue, frame: Record, state: int) -> int:
    return position_in(venue.layout, venue.layout.contexts[frame.context].subtask, state)


@inlined
def _catch_up(known: Known, venue: Venue, index: int) -> None:
    """Bring a stack up to date with what the others have done. That may complete its contracts, or
    leave its job no way to finish."""
    status, world, frame = venue.status[0], venue.worlds[index], _in_control(venue, index)
    before, world.state = world.state, _stand_in(known, venue, world.actual)
    if world.state == before:
        return
    was_busy, reports = world.depth > 0, status.reports
    forecast = known.forecasts[_job_of(venue, index), world.actual]
    if forecast.next_state == NO_FORECAST and not (forecast.done or status.is_exploring):
        _buy_out(venue, index)
    frame.is_disturbed = True
    arrive(venue, world, venue.frames[index], NO_ACTION, 0.0, 0)
    status.reports = reports
    world.is_due |= was_busy and world.depth == 0


@helper
def _buy_out(venue: Venue, index: int) -> None:
    """Close an effector's contracts, each at what it is still worth to its holder."""
    world, frames, owed = venue.worlds[index], venue.frames[index], 0.0
    for depth in range(world.depth, 0, -1):
        owed += remaining_worth(venue, world, frames, depth) - frames[depth].windfall
        pay_subsidy(venue, world, frames[depth - 1], frames[depth], owed)
    world.depth = min(world.depth, 0)


@helper
def _finish(venue: Venue, first: int, stop: int, closed: int, steps: int) -> None:
    """The episode is over. `closed` is its place in the journal."""
    status, lead = venue.status[0], venue.worlds[first]
    is_cut = status.closed > closed and venue.journal.episodes[closed].ending != FINISHED
    reward = 0.0
    for index in range(first, stop):
        world = venue.worlds[index]
        if not is_cut:
            _buy_out(venue, index)
        reward, world.depth = reward + world.reward, BETWEEN_EPISODES
    if status.closed == closed:
        close_episode(venue, lead, venue.frames[first], FINISHED)
    venue.journal.episodes[closed].steps, venue.journal.episodes[closed].reward = steps, reward
