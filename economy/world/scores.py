"""Keep score of the open market: what each agent bid, and what it made on the contracts it won.

Profit is real money, discounted to the opening of its contract. A contract that is cut short, or
still under way at a reckoning, is valued at a quote. So a step limit costs an honest agent nothing,
while one that goes round in circles pays for every step. A contract that goes by lot is exploring,
at a price that its holder did not choose, so it does not count.
"""

import numpy as np

from domains.arrays import Floats, Ints, Record, Records, helper, kernel
from economy.protocol.accounting import BY_LOT, NO_AWARD
from economy.world.pricing import built_in_quote, no_price_in
from economy.world.state import Venue


@helper
def score_auction(venue: Venue, frame: Record, agents: Ints, bids: Floats, winner: int) -> None:
    status = venue.status[0]
    frame.scored = False
    if frame.contract < status.scored_from:
        return
    no_price, highest = no_price_in(status), -np.inf
    for bid in bids:
        highest = max(highest, bid)
    for place, agent in enumerate(agents):
        score = venue.scores[agent]
        score.tenders += 1
        score.bids += bids[place] > no_price
        score.behind += min(highest - bids[place], status.scale)
        score.offered[venue.book.agents[agent].probe] += 1
    if bids[winner] > no_price and frame.award not in (BY_LOT, NO_AWARD):
        open_score(venue, frame)
        venue.scores[frame.agent].surplus += bids[winner] - frame.bid


@helper
def open_score(venue: Venue, frame: Record) -> None:
    frame.scored, frame.profit = True, -frame.bid
    frame.probe = venue.book.agents[frame.agent].probe
    venue.scores[frame.agent].won += 1


@helper
def earn(venue: Venue, world: Record, frame: Record, amount: float) -> None:
    if frame.scored:
        frame.profit += venue.status[0].discount ** (world.steps - frame.opened) * amount


@helper
def take_profit(venue: Venue, frame: Record) -> None:
    if frame.scored and frame.contract >= venue.status[0].scored_from:
        score = venue.scores[frame.agent]
        score.earned[frame.probe] += frame.profit
        score.squares += frame.profit**2
        frame.profit = 0.0


@helper
def mark(venue: Venue, world: Record, frames: Records, is_cut: bool) -> None:
    """Take the profit so far of each open contract, as if it were sold."""
    status = venue.status[0]
    for depth in range(world.depth + 1):
        frame = frames[depth]
        if not venue.layout.subtasks[venue.layout.contexts[frame.context].subtask].stock:
            worth = remaining_worth(venue, world, frames, depth)
        elif is_cut:  # it has no quote between its gates, so it gets back its bid and no more
            worth = frame.bid
        else:
            continue
        quoted_at = frames[depth + 1].opened if depth < world.depth else world.steps
        worth *= status.discount ** (quoted_at - frame.opened)
        frame.profit += worth
        take_profit(venue, frame)
        frame.profit -= worth


@helper
def remaining_worth(venue: Venue, world: Record, frames: Records, depth: int) -> float:
    """A holder's quote, less any bid that it has received since, which that included."""
    worth = _quote(venue, frames[depth])
    worth = worth if worth > no_price_in(venue.status[0]) else 0.0
    return float(worth - frames[depth + 1].bid if depth < world.depth else worth)


@helper
def _quote(venue: Venue, frame: Record) -> float:
    """The holder's own, unless it is a user's agent, which can name any."""
    holder = venue.book.agents[frame.agent]
    if holder.guest:
        return built_in_quote(venue, frame, frame.position)
    return float(
        venue.book.quotes[frame.first_line + frame.position] - frame.shift * holder.contextual
    )


@kernel
def mark_all(venue: Venue) -> None:
    for index, world in enumerate(venue.worlds):
        mark(venue, world, venue.frames[index], False)
