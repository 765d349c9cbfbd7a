"""What the agent in control has told the world to do: by a standing order, by a plan in stock, or
in answer to a question."""

import numpy as np

from domains.arrays import Record, Records, helper, inlined
from domains.sampling.generator import below, uniform
from economy.learning.cooling import cooled
from economy.protocol.messages import BARRED, FOR_CHOICE, FOR_RANKING, GIVE_UP, MAX_TO_TRY, NO_PLAN
from economy.world.pricing import first_line, first_price
from economy.world.state import A_CHOICE, NOTHING, Venue

# In place of a slot or an action: an order needs renewing first, the episode cannot go on, or an
# agent has to answer first.
WAIT, OVER, ASKED = -1, -2, -3
MOST_RETURNS = 16  # to one position, before an explorer gives up a plan for its own orders


@helper
def next_slot(venue: Venue, index: int, frame: Record, choices: Records) -> tuple[int, float]:
    """The slot, and the chance of a random winner if it is a call."""
    status, world, context = (
        venue.status[0],
        venue.worlds[index],
        venue.layout.contexts[frame.context],
    )
    span = venue.layout.subtasks[context.subtask]
    explores = status.is_exploring and venue.exploring.panels[context.subtask].lead == frame.agent
    if world.refused:
        return _next_best(venue, index, frame, choices), 0.0
    if span.stock:
        book = venue.exploring if explores else venue.book
        price = first_price(book, frame.agent, context, span) + frame.gate
        plan = book.plans[price - len(book.orders)]
        slot = _move(venue, frame, plan, choices)
        if not explores:
            return _first_allowed(choices) if slot == OVER and world.steps == 0 else slot, 0.0
        if slot != OVER and not _is_circling(world, frame):
            return slot, 0.0
        if plan != NO_PLAN:
            frame.returns = MOST_RETURNS
    order, page = _order(venue, frame, explores), venue.book.agents[frame.agent]
    if world.spent_in == status.round and order.to_try == 0:
        return WAIT, 0.0  # this order may lead back to the trial just made
    if order.choice < 0 or (order.uses == GIVE_UP and world.steps > 0):
        return OVER, 0.0
    if order.round != status.round:
        order.round, order.used = status.round, 0
    slack, choice = status.slack if explores and order.to_try == 0 else 0, order.choice
    is_asked = page.live and not explores and order.to_try == 0
    is_spent = order.uses != GIVE_UP and order.used >> slack >= order.uses
    if is_spent and (page.plans or not is_asked):  # a live learner learns before each answer
        return WAIT, 0.0
    if is_asked and world.awaited == NOTHING:
        world.awaited = A_CHOICE
        return ask(venue, index, FOR_CHOICE, frame.agent, frame.first_line + frame.position, 0), 0.0
    if is_asked:
        choice = venue.journal.choices[index]
    epsilon = epsilon_of(venue, frame.agent, order)
    slot = _choose(world, order, choices, epsilon, choice)
    order.used += 1
    if order.to_try != 0 and order.used == order.uses:
        world.spent_in = status.round
    return slot, epsilon


@helper
def ask(venue: Venue, index: int, kind: int, agent: int, line: int, place: int) -> int:
    """`line` is in the book."""
    question = venue.journal.questions[venue.status[0].questions]
    question.kind, question.world, question.agent, question.place = kind, index, agent, place
    question.line = line - venue.book.agents[agent].first_line
    venue.status[0].questions += 1
    return ASKED


@helper
def _next_best(venue: Venue, index: int, frame: Record, choices: Records) -> int:
    """All bids for the frame's choice have been refused."""
    world, ranking, others = venue.worlds[index], venue.journal.rankings[index], 0
    for slot in range(len(choices)):
        others += choices[slot].kind != BARRED and slot != frame.choice
    if others and not world.has_ranking:
        world.has_ranking = True
        return ask(venue, index, FOR_RANKING, frame.agent, frame.first_line + frame.position, 0)
    ranking[frame.choice], best, most = -np.inf, OVER, -np.inf
    for slot in range(len(choices)):
        if choices[slot].kind != BARRED and ranking[slot] > most:
            best, most = slot, ranking[slot]
    return best


@helper
def epsilon_of(venue: Venue, agent: int, order: Record) -> float:
    """Under global cooling it falls with every round, so the world works it out."""
    status, rate = venue.status[0], venue.book.agents[agent].c_epsilon
    if status.cools_globally and rate > 0:
        return cooled(status.steps_before, rate)
    return float(order.epsilon)


@inlined
def _order(venue: Venue, frame: Record, explores: bool) -> Record:
    if explores:
        context = venue.layout.contexts[frame.context]
        span = venue.layout.subtasks[context.subtask]
        first = first_line(venue.exploring, frame.agent, context, span)
        return venue.exploring.orders[first + frame.position]
    return venue.book.orders[frame.first_line + frame.position]


@helper
def _choose(world: Record, order: Record, choices: Records, epsilon: float, choice: int) -> int:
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
    return int(choice)


@helper
def _move(venue: Venue, frame: Record, plan: int, choices: Records) -> int:
    if plan == NO_PLAN:
        return OVER
    context = venue.layout.contexts[frame.context]
    span, first = venue.layout.subtasks[context.subtask], venue.book.agents[frame.agent].first_move
    sheet = plan * span.sheets + context.sheet
    slot: int = venue.book.moves[first + sheet * span.positions + frame.position]
    return slot if slot >= 0 and choices[slot].kind != BARRED else OVER


@helper
def _first_allowed(choices: Records) -> int:
    """As under an order to give up, an episode takes at least one step."""
    for slot in range(len(choices)):
        if choices[slot].kind != BARRED:
            return slot
    return OVER


@helper
def _is_circling(world: Record, frame: Record) -> bool:
    """A plan may rest on a wrong guess, and is not made again for a while (Brent's method)."""
    if frame.returns < MOST_RETURNS:
        steps = world.steps - frame.opened
        frame.returns += frame.position == frame.landmark
        if steps & (steps - 1) == 0 and frame.returns < MOST_RETURNS:
            frame.landmark, frame.returns = frame.position, 0
    return bool(frame.returns == MOST_RETURNS)
