"""How control passes down by auction and back up by exit, in one world."""

import numpy as np

from domains.arrays import Record, Records, helper, kernel
from domains.lookup import evaluate, project
from domains.simulator import REFUSAL, REFUSED
from domains.space import ALL
from domains.table import ENDED
from economy.learning.episodes import CUT, FINISHED
from economy.protocol import accounting
from economy.protocol.codes import NO_ACTION
from economy.protocol.messages import ACT, CALL, NOWHERE, WANTED
from economy.world.auction import auction, call_for_bids
from economy.world.indirect import earn_indirectly, owed_by, pay_indirectly
from economy.world.orders import ASKED, OVER, WAIT, epsilon_of, next_slot
from economy.world.places import (
    extra_position,
    gate_at,
    note_finding,
    place_at,
    plain_position,
    position_in,
)
from economy.world.pricing import note_windfall, set_base, subsidy
from economy.world.reports import Arrival, choices_at, report, report_all_states
from economy.world.scores import earn, mark, open_score, take_profit
from economy.world.state import (
    BETWEEN_EPISODES,
    BIDS,
    ENDED_IN_SHARED,
    NO_FIRST_MOVE,
    NOTHING,
    SOUND,
    TRAIL,
    UNSEEN_CHANGE,
    Venue,
)
from economy.world.transfers import THE_WORLD, transfer


@kernel
def begin(venue: Venue, index: int, state: int) -> None:
    """Open an episode, as a contract of the root."""
    status, world, root = venue.status[0], venue.worlds[index], venue.frames[index, 0]
    world.episode, world.state, world.depth = status.episodes, state, 0
    world.steps, world.reward = 0, 0.0
    for earned in venue.indirect.earned:
        earned[index].job = 0
    root.contract, root.scored = status.contracts, False
    root.position = root.gate = position_in(venue.layout, 0, state)
    if root.position == NOWHERE:
        note_finding(venue, venue.layout.contexts[0], NO_ACTION, state, state)
        status.episodes, world.depth = status.episodes + 1, BETWEEN_EPISODES
        close_episode(venue, world, venue.frames[index], CUT)
        return
    if status.roots_compete:
        first = venue.book.bidders[0]
        order = venue.book.orders[venue.book.agents[first].first_line + root.position]
        auction(venue, index, root, epsilon_of(venue, first, order))
        transfer(venue, world, root, accounting.BID, root.agent, THE_WORLD, root.bid, 0)
    elif root.contract >= status.scored_from:
        open_score(venue, root)
    if status.is_exploring:
        is_idle = venue.exploring.quotes[root.position] < WANTED / 2
        status.idle_starts = max(status.idle_starts + (1 if is_idle else -1), 0)
    status.episodes += 1
    status.contracts += 1
    venue.starts[root.position] += 1


@kernel
def decide(venue: Venue, index: int) -> int:
    """Follow orders down to an action, or say why not as `next_slot` does."""
    layout, status = venue.layout, venue.status[0]
    world, frames = venue.worlds[index], venue.frames[index]
    while status.fault == SOUND and world.depth != BETWEEN_EPISODES:
        frame = frames[world.depth]
        context, choices = layout.contexts[frame.context], choices_at(venue, frame, frame.position)
        if layout.is_done[context.first_place + frame.position]:  # only a root can start so
            return close_episode(venue, world, frames, FINISHED)
        if world.awaited != BIDS:
            slot, world.epsilon = next_slot(venue, index, frame, choices)
            if slot in (WAIT, ASKED):
                return slot
            was_refused, world.awaited, world.refused = world.refused, NOTHING, False
            world.has_ranking &= slot != OVER and choices[slot].kind == CALL
            if slot == OVER and world.steps == 0 and not was_refused:
                return _fail(venue, NO_FIRST_MOVE, context.job, world.state)
            if slot == OVER:
                status.stranded += world.steps == 0
                return close_episode(venue, world, frames, CUT)
            frame.choice, choice = slot, choices[slot]
            if choice.kind == ACT:
                return int(choice.target)
            if choice.kind != CALL:
                in_hand = place_at(layout, context.subtask, choice.target).action
                arrive(venue, world, frames, in_hand, 0.0, 0)
                continue
            put_out_to_tender(venue, index, choice.target, 0.0)
            if world.awaited == BIDS:
                return ASKED
        sign(venue, index)
    return WAIT if status.fault != SOUND else OVER


@kernel
def observe(venue: Venue, index: int, action: int, state: int, reward: float, cut: bool) -> None:
    pay_reward(venue, index, action, reward)
    advance(venue, index, action, state, reward, cut)


@helper
def pay_reward(venue: Venue, index: int, action: int, reward: float) -> None:
    world = venue.worlds[index]
    frame = venue.frames[index, world.depth]
    transfer(venue, world, frame, accounting.REWARD, THE_WORLD, frame.agent, reward, action)
    earn(venue, world, frame, reward)
    world.reward += reward


@helper
def advance(venue: Venue, index: int, action: int, state: int, reward: float, cut: bool) -> None:
    """Take a step to a state, and close every contract that it completes."""
    status, world, frames = venue.status[0], venue.worlds[index], venue.frames[index]
    frame = frames[world.depth]
    world.trail[world.steps % TRAIL] = world.state
    status.steps += 1
    status.scale = max(status.scale, abs(reward))
    world.steps += 1
    if state != REFUSED:
        context = venue.layout.contexts[frame.context]
        if venue.layout.spreads[context.subtask, action] and state not in (ENDED, world.state):
            note_finding(venue, context, action, world.state, state)
        world.state = state
    arrive(venue, world, frames, NO_ACTION, REFUSAL if state == REFUSED else reward, 1)
    if world.depth != BETWEEN_EPISODES and (cut or world.steps >= status.horizon):
        close_episode(venue, world, frames, CUT)


@helper
def put_out_to_tender(venue: Venue, index: int, quote: int, premium: float) -> None:
    """Draw up the next frame. Nothing is binding until it is signed."""
    layout, world, frames = venue.layout, venue.worlds[index], venue.frames[index]
    caller = layout.subtasks[layout.contexts[frames[world.depth].context].subtask]
    frame, context = frames[world.depth + 1], layout.callee_context[caller.first_quote + quote]
    terms = layout.contexts[context]
    frame.context, frame.opened, frame.premium = context, world.steps, premium
    frame.owed = owed_by(venue, world, terms.subtask)
    frame.windfall, frame.is_disturbed = 0.0, False
    frame.position = position_in(venue.layout, terms.subtask, world.state)
    frame.gate = gate_at(venue.layout, terms.subtask, frame.position)
    frame.landmark, frame.returns = frame.position, 0
    set_base(venue, frames, world.depth + 1)
    if venue.layout.is_done[terms.first_place + frame.position]:
        _fail(venue, UNSEEN_CHANGE, terms.job, world.state)
    else:
        call_for_bids(venue, index, frames, world.depth + 1)


@helper
def sign(venue: Venue, index: int) -> None:
    status, world, frames = venue.status[0], venue.worlds[index], venue.frames[index]
    frame, caller = frames[world.depth + 1], frames[world.depth]
    frame.contract = status.contracts
    if status.effectors > 1:
        frame.contract += (index - status.contracts) % status.effectors
    status.contracts = frame.contract + 1
    venue.schedules[frame.context].tenders += not status.is_exploring
    epsilon = np.float64(world.epsilon)  # or the auction would be compiled a second time
    world.refused, world.awaited = not auction(venue, index, frame, epsilon), NOTHING
    if not world.refused:
        world.depth, world.has_ranking = world.depth + 1, False
        job = venue.layout.contexts[frame.context].job
        transfer(venue, world, frame, accounting.BID, frame.agent, caller.agent, frame.bid, job)
        earn(venue, world, caller, frame.bid)
        pay_indirectly(venue, world, frame)


@helper
def arrive(
    venue: Venue, world: Record, frames: Records, in_hand: int, income: float, steps: int
) -> None:
    """Tell the agent in control where its decision led, and pass control up while agents finish."""
    layout, status = venue.layout, venue.status[0]
    leaving, acted, expected = in_hand != NO_ACTION, in_hand == NO_ACTION, NOWHERE
    paid = 0.0
    while True:
        frame = frames[world.depth]
        context = layout.contexts[frame.context]
        position, seen = _locate(venue, context, world.state, in_hand, leaving)
        if not acted and expected != NOWHERE and seen != NOWHERE and position != expected:
            status.strayed_subtask, status.strayed_to = context.subtask, seen
            status.strayed_from = place_at(layout, context.subtask, expected).seen
            frame.is_disturbed = True
        if position == NOWHERE:
            _lose_track(venue, world, frames, seen, acted, income)
            return
        if status.has_effectors:
            note_windfall(venue, frame, position, income)
        finished, owed, indirect = layout.is_done[context.first_place + position], 0.0, 0.0
        row = context.first_row + (gate_at(layout, context.subtask, position) if finished else 0)
        if finished:
            owed = subsidy(venue, frames, world.depth, row)
            indirect, rerouted = earn_indirectly(venue, world, frame, row)
            owed -= rerouted + frame.windfall
        agent = venue.book.agents[frame.agent]
        received = owed + indirect + frame.shift * (finished and agent.contextual)
        if agent.all_states and expected != NOWHERE:
            report_all_states(venue, world, frames, (position, seen), paid, received)
        if acted or not agent.plans:
            report(venue, frame, frame.position, (position, seen), income, received, steps)
        frame.position = position
        if not finished:
            return
        if world.depth == 0:
            close_episode(venue, world, frames, FINISHED)
            return
        if world.state == ENDED and context.caller == NOWHERE:
            if layout.subtasks[0].first_listed == ALL:
                _fail(venue, ENDED_IN_SHARED, context.job, world.state)
            note_finding(venue, context, NO_ACTION, ENDED, ENDED)
        world.depth -= 1
        caller = frames[world.depth]
        pay_subsidy(venue, world, caller, frame, owed)
        caller.is_disturbed = frame.windfall != 0
        steps, acted, paid = world.steps - frame.opened, False, owed
        income = frame.bid - status.discount**steps * owed
        above, origin = layout.contexts[caller.context], layout.origin[row]
        resume = choices_at(venue, caller, caller.position)[caller.choice].resume
        expected = origin - above.first_row if resume == NOWHERE else resume
        leaving = world.state != ENDED and place_at(layout, above.subtask, expected).leaving


@helper
def _lose_track(
    venue: Venue, world: Record, frames: Records, seen: int, acted: bool, income: float
) -> None:
    """A state has no position. The episode is cut short, and the layout will grow to hold it."""
    frame = frames[world.depth]
    context = venue.layout.contexts[frame.context]
    if seen == NOWHERE:
        _fail(venue, UNSEEN_CHANGE, context.job, world.state)
        return
    if acted:
        action = choices_at(venue, frame, frame.position)[frame.choice].target
        if not venue.layout.spreads[context.subtask, action]:
            before = world.trail[(world.steps - 1) % TRAIL]
            note_finding(venue, context, action, before, world.state)
        report(venue, frame, frame.position, (NOWHERE, seen), income, 0.0, 1)
    close_episode(venue, world, frames, CUT)


@helper
def pay_subsidy(venue: Venue, world: Record, caller: Record, child: Record, owed: float) -> None:
    payer, payee = caller.agent, child.agent
    job = venue.layout.contexts[child.context].job
    transfer(venue, world, child, accounting.SUBSIDY, payer, payee, owed, job)
    earn(venue, world, caller, -owed)
    earn(venue, world, child, owed)
    take_profit(venue, child)


@helper
def _locate(venue: Venue, context: Record, state: int, in_hand: int, leaving: bool) -> Arrival:
    """Both are NOWHERE if a variable that the context took to be fixed has changed."""
    layout, subtask = venue.layout, context.subtask
    if state == ENDED:
        return int(layout.subtasks[subtask].positions - 1), NOWHERE
    seen = project(layout.projections, subtask, state)
    if in_hand != NO_ACTION or leaving:
        position = extra_position(layout, subtask, seen, in_hand, leaving)
        is_whole = layout.subtasks[subtask].first_listed == ALL
        return position, NOWHERE if position == NOWHERE and is_whole else seen
    position = plain_position(layout, subtask, seen)
    is_done = evaluate(layout.nodes, layout.done[context.job], state) > 0
    if position != NOWHERE and is_done != layout.is_done[context.first_place + position]:
        return NOWHERE, NOWHERE
    return position, seen


@helper
def close_episode(venue: Venue, world: Record, frames: Records, ending: int) -> int:
    status = venue.status[0]
    if ending == CUT:
        mark(venue, world, frames, True)
    else:
        take_profit(venue, frames[0])
    row = venue.journal.episodes[status.closed]
    row.episode, row.steps, row.reward = world.episode, world.steps, world.reward
    row.ending = ending
    status.closed += 1
    world.depth = BETWEEN_EPISODES
    return OVER


@helper
def _fail(venue: Venue, fault: int, job: int, state: int) -> int:
    status = venue.status[0]
    status.fault, status.fault_job, status.fault_state = fault, job, state
    return WAIT
