"""Keep score of the open market: what each agent bid, and what it made on the contracts it won.

Profit is real money, discounted to the opening of its contract. A contract that is cut short, or
still under way at a reckoning, is valued at its holder's own quote. So a step limit costs an honest
agent nothing, while one that goes round in circles pays for every step.
"""

import numpy as np

from domains.arrays import Floats, Ints, Record, Records, kernel
from economy.messages import HOPELESS
from economy.world.state import Floor


@kernel
def score_auction(floor: Floor, frame: Record, agents: Ints, bids: Floats, winner: int) -> None:
    status = floor.status[0]
    frame.scored = False
    if frame.contract < status.scored_from:
        return
    hopeless, highest = HOPELESS * status.scale, -np.inf
    for bid in bids:
        highest = max(highest, bid)
    for place, agent in enumerate(agents):
        score = floor.scores[agent]
        score.tenders += 1
        score.bids += bids[place] > hopeless
        score.behind += min(highest - bids[place], status.scale)
        score.offered[floor.book.agents[agent].probe] += 1
    if bids[winner] > hopeless:
        open_score(floor, frame)
        floor.scores[frame.agent].surplus += bids[winner] - frame.bid


@kernel
def open_score(floor: Floor, frame: Record) -> None:
    frame.scored, frame.profit = True, -frame.bid
    frame.probe = floor.book.agents[frame.agent].probe
    floor.scores[frame.agent].won += 1


@kernel
def earn(floor: Floor, world: Record, frame: Record, amount: float) -> None:
    if frame.scored:
        frame.profit += floor.status[0].discount ** (world.steps - frame.opened) * amount


@kernel
def take_profit(floor: Floor, frame: Record) -> None:
    if frame.scored and frame.contract >= floor.status[0].scored_from:
        score = floor.scores[frame.agent]
        score.earned[frame.probe] += frame.profit
        score.squares += frame.profit**2
        frame.profit = 0.0


@kernel
def mark(floor: Floor, world: Record, frames: Records) -> None:
    """Take the profit so far of each open contract, as if it were sold at its holder's quote."""
    status = floor.status[0]
    for depth in range(world.depth + 1):
        frame = frames[depth]
        worth = floor.book.quotes[frame.first_line + frame.position]
        if floor.book.agents[frame.agent].contextual:
            worth -= frame.shift
        worth = worth if worth > HOPELESS * status.scale else 0.0
        quoted_at = world.steps
        if depth < world.depth:  # its quote included the bid that it has since received
            worth, quoted_at = worth - frames[depth + 1].bid, frames[depth + 1].opened
        worth *= status.discount ** (quoted_at - frame.opened)
        frame.profit += worth
        take_profit(floor, frame)
        frame.profit -= worth


@kernel
def mark_all(floor: Floor) -> None:
    for index, world in enumerate(floor.worlds):
        mark(floor, world, floor.frames[index])
