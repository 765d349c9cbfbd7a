"""How control passes down by auction and back up by exit, in one world."""

from domains.arrays import Record, Records, helper, inlined, kernel
from domains.lookup import UNLISTED, evaluate, project, rank
from domains.sampling.generator import below, uniform
from domains.simulator import REFUSAL, REFUSED
from domains.table import ENDED
from economy.learning.cooling import cooled
from economy.learning.episodes import CUT, FINISHED
from economy.protocol import accounting
from economy.protocol.messages import ACT, BARRED, CALL, GIVE_UP, MAX_TO_TRY, NOWHERE, WANTED
from economy.protocol.positions import NO_ACTION, encode
from economy.world.auction import auction
from economy.world.pricing import first_line, money, set_base, subsidy
from economy.world.reports import choices_at, report, report_all_states
from economy.world.scores import earn, mark, open_score, take_profit
from economy.world.state import (
    BETWEEN_EPISODES,
    ENDED_IN_SHARED,
    HALF,
    NO_FIRST_MOVE,
    SOUND,
    TRAIL,
    UNSEEN_CHANGE,
    Venue,
)

# What `decide` returns when no action is to be taken.
WAIT, OVER = -1, -2
THE_WORLD = -1  # in place of a seat


@kernel
def begin(venue: Venue, index: int, state: int) -> None:
    """Open an episode, as a contract of the root."""
    status, world, root = venue.status[0], venue.worlds[index], venue.frames[index, 0]
    world.episode, world.state, world.depth = status.episodes, state, 0
    world.steps, world.reward = 0, 0.0
    root.contract, root.position = status.contracts, project(venue.layout.projections, 0, state)
    root.scored = False
    if status.roots_compete:
        first = venue.book.bidders[0]
        order = venue.book.orders[venue.book.agents[first].first_line + root.position]
        auction(venue, world, root, _epsilon(venue, first, order))
        _transfer(venue, world, root, accounting.BID, root.agent, THE_WORLD, root.bid, 0)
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
    """Follow standing orders down to an action. WAIT if one needs renewing first."""
    layout, status = venue.layout, venue.status[0]
    world, frames = venue.worlds[index], venue.frames[index]
    while status.fault == SOUND:
        frame = frames[world.depth]
        context = layout.contexts[frame.context]
        order = _order(venue, frame, context)
        if layout.is_exit[context.first_row + frame.position]:  # only a root can start on one
            return _close(venue, world, frames, FINISHED)
        if world.spent_in == status.round and order.to_try == 0:
            return WAIT  # this order may lead back to the trial just made
        if order.choice < 0 and world.steps == 0:
            return _fail(venue, NO_FIRST_MOVE, context.job, world.state)
        if order.choice < 0 or (order.uses == GIVE_UP and world.steps > 0):
            return _close(venue, world, frames, CUT)
        if order.round != status.round:
            order.round, order.used = status.round, 0
        if order.uses != GIVE_UP and order.used >= order.uses:
            return WAIT
        choices, epsilon = (
            choices_at(venue, frame, frame.position),
            _epsilon(venue, frame.agent, order),
        )
        frame.choice = _choose(world, order, choices, epsilon)
        order.used += 1
        if order.to_try != 0 and order.used == order.uses:
            world.spent_in = status.round
        choice = choices[frame.choice]
        if choice.kind == ACT:
            return int(choice.target)
        if choice.kind == CALL:
            quote = layout.subtasks[context.subtask].first_quote + choice.target
            _put_out_to_tender(venue, world, frames, layout.callee_context[quote], epsilon)
        else:
            code = _extras(venue, context)[choice.target - layout.subtasks[context.subtask].seen]
            action = code // 2 % (layout.actions + 1) - 1
            _arrive(venue, world, frames, action, 0.0, 0)
    return WAIT


@kernel
def observe(venue: Venue, index: int, action: int, state: int, reward: float, cut: bool) -> None:
    """Pay the reward of an action, and close every contract that its outcome completes."""
    status, world, frames = venue.status[0], venue.worlds[index], venue.frames[index]
    frame = frames[world.depth]
    _transfer(
        venue,
        world,
        frame,
        accounting.REWARD,
        THE_WORLD,
        frame.agent,
        reward,
        action,
    )
    earn(venue, world, frame, reward)
    world.trail[world.steps % TRAIL] = world.state
    status.steps += 1
    status.scale = max(status.scale, abs(reward))
    world.steps += 1
    world.reward += reward
    if state != REFUSED:
        world.state = state
    _arrive(venue, world, frames, NO_ACTION, REFUSAL if state == REFUSED else reward, 1)
    if world.depth != BETWEEN_EPISODES and (cut or world.steps >= status.horizon):
        _close(venue, world, frames, CUT)


@inlined
def _order(venue: Venue, frame: Record, context: Record) -> Record:
    book, first = venue.exploring, frame.first_line
    if venue.status[0].is_exploring and book.panels[context.subtask].lead == frame.agent:
        first = first_line(book, frame.agent, context, venue.layout.subtasks[context.subtask].width)
        return book.orders[first + frame.position]
    return venue.book.orders[first + frame.position]


@helper
def _account(venue: Venue, seat: int) -> int:
    return accounting.WORLD if seat == THE_WORLD else int(venue.book.agents[seat].account)


@helper
def _epsilon(venue: Venue, agent: int, order: Record) -> float:
    """Under global cooling it falls with every round, so the world works it out."""
    status, rate = venue.status[0], venue.book.agents[agent].c_epsilon
    if status.cools_globally and rate > 0:
        return cooled(status.steps_before, rate)
    return float(order.epsilon)


@inlined
def _extras(venue: Venue, context: Record) -> Records:
    span = venue.layout.subtasks[context.subtask]
    return venue.layout.extras[span.first_extra : span.first_extra + span.extras]


@helper
def _choose(world: Record, order: Record, choices: Records, epsilon: float) -> int:
    if order.to_try != 0:
        turn = order.used
        while True:
            for slot in range(min(len(choices), MAX_TO_TRY)):
                turn -= order.to_try >> slot & 1
                if turn < 0:
                    return slot
    if epsilon > 0 and uniform(world) < epsilon:
        while True:
            slot = below(world, len(choices))
            if choices[slot].kind != BARRED:
                return slot
    return int(order.choice)


@helper
def _put_out_to_tender(
    venue: Venue, world: Record, frames: Records, context: int, epsilon: float
) -> None:
    status, terms = venue.status[0], venue.layout.contexts[context]
    world.depth += 1
    frame, caller = frames[world.depth], frames[world.depth - 1]
    frame.context, frame.contract, frame.opened = context, status.contracts, world.steps
    frame.position = project(venue.layout.projections, terms.subtask, world.state)
    status.contracts += 1
    set_base(venue, frames, world.depth)
    auction(venue, world, frame, epsilon)
    payer, payee = frame.agent, caller.agent
    _transfer(venue, world, frame, accounting.BID, payer, payee, frame.bid, terms.job)
    earn(venue, world, caller, frame.bid)
    if venue.layout.is_exit[terms.first_row + frame.position]:
        _fail(venue, UNSEEN_CHANGE, terms.job, world.state)


@helper
def _arrive(
    venue: Venue, world: Record, frames: Records, in_hand: int, income: float, steps: int
) -> None:
    """Tell the agent in control where its decision led, and pass control up while agents finish."""
    layout, status = venue.layout, venue.status[0]
    leaving, acted, expected = in_hand != NO_ACTION, in_hand == NO_ACTION, NOWHERE
    paid = 0.0
    while True:
        frame = frames[world.depth]
        context = layout.contexts[frame.context]
        position = _locate(venue, context, world.state, in_hand, leaving)
        if position == NOWHERE:
            _fail(venue, UNSEEN_CHANGE, context.job, world.state)
            return
        if expected != NOWHERE and position != expected:
            status.strayed_subtask = context.subtask
            status.strayed_from, status.strayed_to = expected, position
        finished = layout.is_exit[context.first_row + position]
        owed = (
            subsidy(venue, frames, world.depth, context.first_row + position) if finished else 0.0
        )
        agent = venue.book.agents[frame.agent]
        received = owed + frame.shift * (finished and agent.contextual)
        if agent.all_states and expected != NOWHERE:
            report_all_states(venue, world, frames, position, paid, received)
        if acted or not agent.plans:
            report(venue, frame, frame.position, position, income, received, steps)
        frame.position = position
        if not finished:
            return
        if world.depth == 0:
            _close(venue, world, frames, FINISHED)
            return
        if world.state == ENDED and context.caller == NOWHERE:
            _fail(venue, ENDED_IN_SHARED, context.job, world.state)
        world.depth -= 1
        caller = frames[world.depth]
        _pay_subsidy(venue, world, caller, frame, owed)
        steps, acted, paid = world.steps - frame.opened, False, owed
        income = frame.bid - status.discount**steps * owed
        above, origin = layout.contexts[caller.context], layout.origin[context.first_row + position]
        resume = choices_at(venue, caller, caller.position)[caller.choice].resume
        expected = origin - above.first_row if resume == NOWHERE else resume
        extra = expected - layout.subtasks[above.subtask].seen
        leaving = 0 <= extra < len(_extras(venue, above)) and _extras(venue, above)[extra] % 2 == 1


@helper
def _pay_subsidy(venue: Venue, world: Record, caller: Record, child: Record, owed: float) -> None:
    payer, payee = caller.agent, child.agent
    job = venue.layout.contexts[child.context].job
    _transfer(venue, world, child, accounting.SUBSIDY, payer, payee, owed, job)
    earn(venue, world, caller, -owed)
    earn(venue, world, child, owed)
    take_profit(venue, child)


@helper
def _locate(venue: Venue, context: Record, state: int, in_hand: int, leaving: bool) -> int:
    """The position in a context; NOWHERE if a variable that it took to be fixed has changed."""
    layout, span = venue.layout, venue.layout.subtasks[context.subtask]
    if state == ENDED:
        return int(span.width - 1)
    seen = project(layout.projections, context.subtask, state)
    if in_hand == NO_ACTION and not leaving:
        is_done = evaluate(layout.nodes, layout.done[context.job], state) > 0
        return seen if is_done == layout.is_exit[context.first_row + seen] else NOWHERE
    extras, code = _extras(venue, context), encode(seen, in_hand, leaving, layout.actions)
    extra = rank(extras, 0, len(extras), code)
    return NOWHERE if extra == UNLISTED else int(span.seen + extra)


@helper
def _transfer(
    venue: Venue,
    world: Record,
    frame: Record,
    kind: int,
    payer: int,
    payee: int,
    value: float,
    detail: int,
) -> None:
    status = venue.status[0]
    row = venue.journal.transfers[status.transfers]
    row.episode, row.contract, row.state = world.episode, frame.contract, world.state
    row.kind, row.payer, row.payee = kind, _account(venue, payer), _account(venue, payee)
    is_bid = kind == accounting.BID
    row.award, row.bidders = frame.award * is_bid, frame.bidders * is_bid
    row.amount, row.detail = money(venue, value), detail
    status.transfers += 1
    _credit(venue, payer, -row.amount)
    _credit(venue, payee, row.amount)


@helper
def _credit(venue: Venue, seat: int, amount: int) -> None:
    if seat != THE_WORLD:
        venue.balances[seat, 0] += amount >> HALF
        venue.balances[seat, 1] += amount & ((1 << HALF) - 1)


@helper
def _close(venue: Venue, world: Record, frames: Records, ending: int) -> int:
    status = venue.status[0]
    if ending == CUT:
        mark(venue, world, frames)
    else:
        take_profit(venue, frames[0])
    row = venue.journal.episodes[status.closed]
    row.episode, row.steps, row.reward = world.episode, world.steps, world.reward
    row.ending = ending
    status.closed += 1
    status.last_closed = max(status.last_closed, world.episode)
    world.depth = BETWEEN_EPISODES
    return OVER


@helper
def _fail(venue: Venue, fault: int, job: int, state: int) -> int:
    status = venue.status[0]
    status.fault, status.fault_job, status.fault_state = fault, job, state
    return WAIT
