"""Auctions (thesis 4.2, 6.7.2). A bid is a quote less the bidder's margin, and the highest wins.

Under first price the winner pays its bid. Under second price it pays the next highest, or its own
if there is no other.
"""

import numpy as np

from domains.arrays import Floats, Ints, Record, helper, inlined, kernel
from domains.sampling.generator import below, uniform
from economy.protocol.accounting import BEST_BID, BY_LOT, BY_RULE, FOR_EXPLORING, TIED
from economy.protocol.messages import NO_PRICE, PROBING, SHADE_STEP
from economy.world.hooks import AUCTION_HOOK, FAILED, NO_HOOK, run_hook
from economy.world.pricing import TIE, first_line, first_price, money
from economy.world.scores import score_auction
from economy.world.state import AS_POSTED, RULE_FAILED, Book, Venue


@inlined
def invited(book: Book, subtask: int) -> Ints:
    panel = book.panels[subtask]
    return book.bidders[panel.first_agent : panel.first_agent + panel.bidders]


@kernel
def auction(venue: Venue, world: Record, frame: Record, epsilon: float) -> None:
    """Award the contract to the highest bidder, or with chance epsilon to any."""
    layout, book, status = venue.layout, venue.book, venue.status[0]
    context = layout.contexts[frame.context]
    agents, span = invited(book, context.subtask), layout.subtasks[context.subtask]
    bids, hook = venue.journal.numbers[: len(agents)], venue.journal.hooks[AUCTION_HOOK]
    no_price, frame.bidders = NO_PRICE * status.scale, 0
    for place, agent in enumerate(agents):
        bids[place] = book.quotes[first_price(book, agent, context, span) + frame.gate]
        if book.agents[agent].contextual:
            bids[place] -= frame.shift
        bids[place] -= _margin(world, book.agents[agent], status.scale)
        frame.bidders += bids[place] > no_price
        if bids[place] > no_price and _is_traced(world.episode, status.opened_at):
            _trace(venue, world, frame, agent, bids[place])
    epsilon = max(epsilon, book.panels[context.subtask].lottery)
    at_random = len(agents) > 1 and epsilon > 0 and uniform(world) < epsilon
    if at_random or hook == NO_HOOK:
        winner = below(world, len(agents)) if at_random else _highest(world, bids, status.scale)
        price = _second_price(bids, winner, no_price) if status.second_price else bids[winner]
    else:
        outcome = venue.journal.numbers[len(agents) : 2 * len(agents)]  # the hook writes in it
        for place in range(len(agents)):
            outcome[place] = bids[place]
        winner, price = run_hook(hook, outcome, len(bids)), outcome[0]
        if winner == FAILED:
            winner, price, status.fault, status.fault_job = 0, 0.0, RULE_FAILED, AUCTION_HOOK
    frame.agent, frame.award = agents[winner], _award(bids, winner, at_random, status.scale)
    if hook != NO_HOOK and not at_random:
        frame.award = BY_RULE
    if status.is_exploring:  # the explorer takes the winner's place, at the winner's price
        frame.agent, frame.award = venue.exploring.panels[context.subtask].lead, FOR_EXPLORING
    frame.first_line = first_line(book, frame.agent, context, span)
    frame.bid = price if price > no_price else 0.0
    score_auction(venue, frame, agents, bids, winner)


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
def _award(bids: Floats, winner: int, at_random: bool, scale: float) -> int:
    if at_random or bids[winner] <= NO_PRICE * scale:
        return BY_LOT
    for place in range(len(bids)):
        if place != winner and abs(bids[place] - bids[winner]) <= TIE * scale:
            return TIED
    return BEST_BID


@helper
def _second_price(bids: Floats, winner: int, no_price: float) -> float:
    """Never more than the winner's own bid, which matters if it won by lot."""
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
    if status.offers < len(venue.journal.offers):
        offer = venue.journal.offers[status.offers]
        offer.episode, offer.contract = world.episode, frame.contract
        offer.bidder, offer.amount = venue.book.agents[agent].account, money(venue, bid)
        status.offers += 1
