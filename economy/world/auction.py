"""Auctions (thesis 4.2, 6.7.2). A bid is a quote less the bidder's margin, and the highest wins.

Under first price the winner pays its bid. Under second price it pays the next highest, or its own
if there is no other. Whoever is given a contract by lot pays the highest bid.
"""

import numpy as np

from domains.arrays import Floats, Ints, Record, Records, helper, kernel
from domains.sampling.generator import below, uniform
from economy.protocol.accounting import BEST_BID, BY_LOT, BY_RULE, FOR_EXPLORING, NO_AWARD, TIED
from economy.protocol.messages import FOR_BID, NO_BID, PROBING, SHADE_STEP
from economy.world.hooks import AUCTION_HOOK, NO_HOOK, REFUSED
from economy.world.orders import ask
from economy.world.pricing import (
    TIE,
    apply_rule,
    first_line,
    first_price,
    invited,
    money,
    no_price_in,
    offered,
)
from economy.world.scores import score_auction
from economy.world.state import AS_POSTED, BIDS, NO_LEAD, Book, Venue


@helper
def call_for_bids(venue: Venue, index: int, frames: Records, depth: int) -> None:
    """Ask each live bidder, and show the schedule to each of the user's."""
    layout, book, frame = venue.layout, venue.book, frames[depth]
    context = layout.contexts[frame.context]
    for place, agent in enumerate(invited(book, context.subtask)):
        page, first = (
            book.agents[agent],
            first_line(book, agent, context, layout.subtasks[context.subtask]),
        )
        if page.live:
            ask(venue, index, FOR_BID, agent, first + frame.position, place)
            venue.worlds[index].awaited = BIDS
        for row in layout.exit_rows[context.first_exit :][: context.exits * page.guest]:
            subsidy = offered(venue, frames, depth, row) + frame.shift * page.contextual
            book.quotes[first + row - context.first_row] = subsidy


@kernel
def auction(venue: Venue, index: int, frame: Record, epsilon: float) -> bool:
    """Award the contract, with chance epsilon by lot. Returns false if all bids are refused."""
    book, status, world = venue.book, venue.status[0], venue.worlds[index]
    context, no_price = venue.layout.contexts[frame.context], no_price_in(status)
    agents = invited(book, context.subtask)
    bids = venue.journal.numbers[0, : len(agents)]
    _gather(venue, index, frame, agents, bids)
    winner = _highest(world, bids, status.scale)
    price = _second_price(bids, winner, no_price) if status.second_price else bids[winner]
    frame.award = _award(bids, winner, status.scale)
    drawn = _lot(world, bids, max(epsilon, book.panels[context.subtask].lottery) * status.has_lots)
    if not _is_priced(book, context.subtask, agents, bids, no_price):
        price, frame.award = 0.0, BY_LOT if bids[winner] > NO_BID / 2 else NO_AWARD
    elif drawn >= 0 and bids[drawn] > no_price:
        winner, price, frame.award = drawn, bids[winner], BY_LOT
    elif venue.journal.hooks[AUCTION_HOOK] != NO_HOOK:
        chosen, amount = apply_rule(venue, AUCTION_HOOK, bids, no_price)
        if chosen != REFUSED:
            winner, price, frame.award = chosen, amount, BY_RULE
        elif context.subtask > 0:  # the world has nothing else to choose
            frame.award = NO_AWARD
    frame.agent, frame.bid = agents[winner], price
    if status.is_exploring:  # the explorer takes the winner's place, at the winner's price
        frame.agent, frame.award = venue.exploring.panels[context.subtask].lead, FOR_EXPLORING
    frame.first_line = first_line(
        book, frame.agent, context, venue.layout.subtasks[context.subtask]
    )
    score_auction(venue, frame, agents, bids, winner)
    _tell_guests(venue, frame, agents, bids)
    return bool(frame.award != NO_AWARD)


@helper
def _gather(venue: Venue, index: int, frame: Record, agents: Ints, bids: Floats) -> None:
    book, status, world = venue.book, venue.status[0], venue.worlds[index]
    context, frame.bidders = venue.layout.contexts[frame.context], 0
    is_traced = status.keeps_all_bids or _is_traced(world.episode, status.opened_at)
    for place, agent in enumerate(agents):
        page = book.agents[agent]
        if page.live and world.awaited == BIDS:
            quote = venue.journal.bids[index, place]
        else:
            first = first_price(book, agent, context, venue.layout.subtasks[context.subtask])
            quote = book.quotes[first + frame.gate]
        quote -= frame.shift * page.contextual + frame.owed
        bids[place] = quote - _margin(world, page, status.scale)
        if bids[place] > no_price_in(status):
            frame.bidders += 1
            if is_traced:
                _trace(venue, world, frame, agent, bids[place])


@helper
def _is_priced(book: Book, subtask: int, agents: Ints, bids: Floats, no_price: float) -> bool:
    """Among planners, one of them must have a price. Any other bidder could name its own."""
    for place, agent in enumerate(agents):
        is_heeded = book.agents[agent].plans or book.panels[subtask].lead == NO_LEAD
        if is_heeded and bids[place] > no_price:
            return True
    return False


@helper
def _lot(world: Record, bids: Floats, chance: float) -> int:
    """The place of a bidder that is drawn, or -1."""
    is_drawn = len(bids) > 1 and chance > 0 and uniform(world) < chance
    return below(world, len(bids)) if is_drawn else -1


@helper
def _tell_guests(venue: Venue, frame: Record, agents: Ints, bids: Floats) -> None:
    status, context = venue.status[0], venue.layout.contexts[frame.context]
    for place, agent in enumerate(agents):
        page = venue.book.agents[agent]
        if page.guest and bids[place] > NO_BID / 2:
            result, shift = venue.journal.results[status.results], frame.shift * page.contextual
            first = first_line(venue.book, agent, context, venue.layout.subtasks[context.subtask])
            result.agent, result.line = agent, first + frame.position - page.first_line
            result.bid, result.price = bids[place] + shift, frame.bid + shift
            result.award, result.bidders = frame.award, frame.bidders
            result.won = agent == frame.agent and frame.award != NO_AWARD
            status.results += 1


@helper
def going_price(book: Book, subtask: int, line: int, second: bool, no_price: float) -> float:
    """What an auction on this line would fetch with exploration off, before any shift."""
    highest = runner_up = -np.inf
    for agent in invited(book, subtask):
        bid = book.quotes[book.agents[agent].first_price + line] - book.agents[agent].margin
        highest, runner_up = max(highest, bid), max(runner_up, min(highest, bid))
    return runner_up if second and runner_up > no_price else highest


@helper
def _margin(world: Record, bidder: Record, scale: float) -> float:
    """For a bidder that learns its margin, the world sometimes tries a step less or a step more."""
    bidder.probe = AS_POSTED
    if bidder.shades and uniform(world) < PROBING:
        bidder.probe += 2 * below(world, 2) - 1
    return float(bidder.margin + (bidder.probe - AS_POSTED) * SHADE_STEP * scale)


@helper
def _highest(world: Record, bids: Floats, scale: float) -> int:
    """The index of the highest bid, with ties drawn by lot."""
    winner, tied = 0, 1
    for place in range(1, len(bids)):
        if bids[place] > bids[winner] + TIE * scale:
            winner, tied = place, 1
        elif bids[place] >= bids[winner] - TIE * scale:
            tied += 1
            winner = place if below(world, tied) == 0 else winner
    return winner


@helper
def _award(bids: Floats, winner: int, scale: float) -> int:
    for place in range(len(bids)):
        if place != winner and abs(bids[place] - bids[winner]) <= TIE * scale:
            return TIED
    return BEST_BID


@helper
def _second_price(bids: Floats, winner: int, no_price: float) -> float:
    runner_up = -np.inf
    for place in range(len(bids)):
        if place != winner:
            runner_up = max(runner_up, bids[place])
    return float(min(runner_up, bids[winner]) if runner_up > no_price else bids[winner])


@helper
def _is_traced(episode: int, opened_at: int) -> bool:
    """The first sixteen, eight in each doubling after that, and four of each open market."""
    return episode < 16 * (episode & -episode) or 0 <= episode - opened_at < 4


@helper
def _trace(venue: Venue, world: Record, frame: Record, agent: int, bid: float) -> None:
    status = venue.status[0]
    offer = venue.journal.offers[status.offers]
    offer.episode, offer.contract = world.episode, frame.contract
    offer.bidder, offer.amount = venue.book.agents[agent].account, money(venue, bid)
    status.offers += 1
