"""How control passes down by auction and back up by exit, in one world."""

from domains.arrays import Record, Records, inlined, kernel
from domains.simulator import REFUSAL, REFUSED
from domains.table import ENDED
from economy import books
from economy.messages import ACT, BARRED, CALL, GIVE_UP, MAX_TRIALS, NOWHERE
from economy.positions import NO_ACTION, encode
from economy.world.auction import auction
from economy.world.chance import below, uniform
from economy.world.pricing import money, set_base, subsidy
from economy.world.reports import options_at, report, report_all_states
from economy.world.scores import earn, mark, open_score, take_profit
from economy.world.state import (
    BETWEEN_EPISODES,
    ENDED_IN_SHARED,
    NO_FIRST_MOVE,
    SOUND,
    TRAIL,
    UNSEEN_CHANGE,
    Floor,
)

# What `decide` returns when no action is to be taken.
WAIT, OVER = -1, -2


@kernel
def begin(floor: Floor, index: int, state: int) -> None:
    """Open an episode, as a contract of the root."""
    status, world, root = floor.status[0], floor.worlds[index], floor.frames[index, 0]
    world.episode, world.state, world.depth = status.episodes, state, 0
    world.steps, world.reward = 0, 0.0
    root.contract, root.position = status.contracts, floor.layout.views[0, state]
    root.scored = False
    if status.roots_compete:
        first = floor.book.agents[floor.book.bidders[0]].first_line
        order = floor.book.orders[first + root.position]
        auction(floor, world, root, _epsilon(status, order))
        _transfer(floor, world, root, books.BID, _account(floor, root), books.WORLD, root.bid, 0)
    elif root.contract >= status.scored_from:
        open_score(floor, root)
    status.episodes += 1
    status.contracts += 1
    floor.starts[root.position] += 1


@kernel
def decide(floor: Floor, index: int) -> int:
    """Follow standing orders down to an action. WAIT if one needs renewing first."""
    layout, status = floor.layout, floor.status[0]
    world, frames = floor.worlds[index], floor.frames[index]
    while status.fault == SOUND:
        frame = frames[world.depth]
        tender = layout.tenders[frame.tender]
        order = floor.book.orders[frame.first_line + frame.position]
        if layout.is_exit[tender.first_row + frame.position]:  # only a root can start on one
            return _close(floor, world, frames, books.FINISHED)
        if world.spent_in == status.round and order.trials == 0:
            return WAIT  # this order may lead back to the trial just made
        if order.choice < 0 and world.steps == 0:
            return _fail(floor, NO_FIRST_MOVE, tender.job, world.state)
        if order.choice < 0 or (order.uses == GIVE_UP and world.steps > 0):
            return _close(floor, world, frames, books.CUT)
        if order.round != status.round:
            order.round, order.used = status.round, 0
        if order.uses != GIVE_UP and order.used >= order.uses:
            return WAIT
        options, epsilon = options_at(floor, frame, frame.position), _epsilon(status, order)
        frame.choice = _choose(world, order, options, epsilon)
        order.used += 1
        if order.trials != 0 and order.used == order.uses:
            world.spent_in = status.round
        option = options[frame.choice]
        if option.kind == ACT:
            return int(option.target)
        if option.kind == CALL:
            quote = layout.subtasks[tender.subtask].first_quote + option.target
            _put_out_to_tender(floor, world, frames, layout.callee_tender[quote], epsilon)
        else:
            code = _extras(floor, tender)[option.target - layout.subtasks[tender.subtask].seen]
            action = code // 2 % (layout.actions + 1) - 1
            _arrive(floor, world, frames, action, 0.0, 0)
    return WAIT


@kernel
def observe(floor: Floor, index: int, action: int, state: int, reward: float, cut: bool) -> None:
    """Pay the reward of an action, and close every contract that its outcome completes."""
    status, world, frames = floor.status[0], floor.worlds[index], floor.frames[index]
    frame = frames[world.depth]
    _transfer(
        floor, world, frame, books.REWARD, books.WORLD, _account(floor, frame), reward, action
    )
    earn(floor, world, frame, reward)
    world.trail[world.steps % TRAIL] = world.state
    status.steps += 1
    status.scale = max(status.scale, abs(reward))
    world.steps += 1
    world.reward += reward
    if state != REFUSED:
        world.state = state
    _arrive(floor, world, frames, NO_ACTION, REFUSAL if state == REFUSED else reward, 1)
    if world.depth != BETWEEN_EPISODES and (cut or world.steps >= status.horizon):
        _close(floor, world, frames, books.CUT)


@kernel
def _account(floor: Floor, frame: Record) -> int:
    return int(floor.book.agents[frame.agent].account)


@kernel
def _epsilon(status: Record, order: Record) -> float:
    return float(order.epsilon if status.epsilon < 0 else status.epsilon)


@inlined
def _extras(floor: Floor, tender: Record) -> Records:
    span = floor.layout.subtasks[tender.subtask]
    return floor.layout.extras[span.first_extra : span.first_extra + span.extras]


@kernel
def _choose(world: Record, order: Record, options: Records, epsilon: float) -> int:
    if order.trials != 0:
        turn = order.used
        while True:
            for slot in range(min(len(options), MAX_TRIALS)):
                turn -= order.trials >> slot & 1
                if turn < 0:
                    return slot
    if epsilon > 0 and uniform(world) < epsilon:
        while True:
            slot = below(world, len(options))
            if options[slot].kind != BARRED:
                return slot
    return int(order.choice)


@kernel
def _put_out_to_tender(
    floor: Floor, world: Record, frames: Records, tender: int, epsilon: float
) -> None:
    status, terms = floor.status[0], floor.layout.tenders[tender]
    world.depth += 1
    frame, caller = frames[world.depth], frames[world.depth - 1]
    frame.tender, frame.contract, frame.opened = tender, status.contracts, world.steps
    frame.position = floor.layout.views[terms.subtask, world.state]
    status.contracts += 1
    set_base(floor, frames, world.depth)
    auction(floor, world, frame, epsilon)
    payer, payee = _account(floor, frame), _account(floor, caller)
    _transfer(floor, world, frame, books.BID, payer, payee, frame.bid, terms.job)
    earn(floor, world, caller, frame.bid)
    if floor.layout.is_exit[terms.first_row + frame.position]:
        _fail(floor, UNSEEN_CHANGE, terms.job, world.state)


@kernel
def _arrive(
    floor: Floor, world: Record, frames: Records, in_hand: int, income: float, steps: int
) -> None:
    """Tell the agent in control where its decision led, and pass control up while agents finish."""
    layout, status = floor.layout, floor.status[0]
    leaving, acted, expected = in_hand != NO_ACTION, in_hand == NO_ACTION, NOWHERE
    paid = 0.0
    while True:
        frame = frames[world.depth]
        tender = layout.tenders[frame.tender]
        position = _locate(floor, tender, world.state, in_hand, leaving)
        if position == NOWHERE:
            _fail(floor, UNSEEN_CHANGE, tender.job, world.state)
            return
        if expected != NOWHERE and position != expected:
            status.strayed_subtask = tender.subtask
            status.strayed_from, status.strayed_to = expected, position
        finished = layout.is_exit[tender.first_row + position]
        owed = subsidy(floor, frames, world.depth, tender.first_row + position) if finished else 0.0
        agent = floor.book.agents[frame.agent]
        received = owed + frame.shift * (finished and agent.contextual)
        if agent.all_states and expected != NOWHERE:
            report_all_states(floor, world, frames, position, paid, received)
        if acted or not agent.plans:
            report(floor, frame, frame.position, position, income, received, steps)
        frame.position = position
        if not finished:
            return
        if world.depth == 0:
            _close(floor, world, frames, books.FINISHED)
            return
        if world.state == ENDED and tender.caller == NOWHERE:
            _fail(floor, ENDED_IN_SHARED, tender.job, world.state)
        world.depth -= 1
        caller = frames[world.depth]
        _pay_subsidy(floor, world, caller, frame, owed)
        steps, acted, paid = world.steps - frame.opened, False, owed
        income = frame.bid - status.discount**steps * owed
        above, origin = layout.tenders[caller.tender], layout.origin[tender.first_row + position]
        resume = options_at(floor, caller, caller.position)[caller.choice].resume
        expected = origin - above.first_row if resume == NOWHERE else resume
        extra = expected - layout.subtasks[above.subtask].seen
        leaving = 0 <= extra < len(_extras(floor, above)) and _extras(floor, above)[extra] % 2 == 1


@kernel
def _pay_subsidy(floor: Floor, world: Record, caller: Record, child: Record, owed: float) -> None:
    payer, payee = _account(floor, caller), _account(floor, child)
    job = floor.layout.tenders[child.tender].job
    _transfer(floor, world, child, books.SUBSIDY, payer, payee, owed, job)
    earn(floor, world, caller, -owed)
    earn(floor, world, child, owed)
    take_profit(floor, child)


@kernel
def _locate(floor: Floor, tender: Record, state: int, in_hand: int, leaving: bool) -> int:
    """The position in a tender; NOWHERE if a variable that it took to be fixed has changed."""
    layout, span = floor.layout, floor.layout.subtasks[tender.subtask]
    if state == ENDED:
        return int(span.width - 1)
    seen = int(layout.views[tender.subtask, state])
    if in_hand == NO_ACTION and not leaving:
        agrees = layout.done[tender.job, state] == layout.is_exit[tender.first_row + seen]
        return seen if agrees else NOWHERE
    extras, code = _extras(floor, tender), encode(seen, in_hand, leaving, layout.actions)
    low, high = 0, len(extras)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if extras[middle] < code else (low, middle)
    return int(span.seen + low) if low < len(extras) and extras[low] == code else NOWHERE


@kernel
def _transfer(
    floor: Floor,
    world: Record,
    frame: Record,
    kind: int,
    payer: int,
    payee: int,
    value: float,
    detail: int,
) -> None:
    status = floor.status[0]
    row = floor.journal.transfers[status.transfers]
    row.episode, row.contract, row.state = world.episode, frame.contract, world.state
    row.kind, row.payer, row.payee = kind, payer, payee
    row.amount, row.detail = money(floor, value), detail
    status.transfers += 1


@kernel
def _close(floor: Floor, world: Record, frames: Records, ending: int) -> int:
    status = floor.status[0]
    if ending == books.CUT:
        mark(floor, world, frames)
    else:
        take_profit(floor, frames[0])
    row = floor.journal.episodes[status.closed]
    row.episode, row.steps, row.reward = world.episode, world.steps, world.reward
    row.ending = ending
    status.closed += 1
    status.last_closed = max(status.last_closed, world.episode)
    world.depth = BETWEEN_EPISODES
    return OVER


@kernel
def _fail(floor: Floor, fault: int, job: int, state: int) -> int:
    status = floor.status[0]
    status.fault, status.fault_job, status.fault_state = fault, job, state
    return WAIT
