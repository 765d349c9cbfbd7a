"""Writing a transfer into the journal."""

from domains.arrays import Record, helper
from economy.protocol import accounting
from economy.world.pricing import money
from economy.world.state import HALF, Venue

THE_WORLD = -1  # in place of a seat


@helper
def transfer(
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
    if status.has_effectors:
        row.state = world.actual
    row.kind, row.payer, row.payee = kind, _account(venue, payer), _account(venue, payee)
    is_bid = kind == accounting.BID
    row.award, row.bidders = frame.award * is_bid, frame.bidders * is_bid
    row.amount, row.detail = money(venue, value), detail
    status.transfers += 1
    _credit(venue, payer, -row.amount)
    _credit(venue, payee, row.amount)


@helper
def _account(venue: Venue, seat: int) -> int:
    return accounting.WORLD if seat == THE_WORLD else int(venue.book.agents[seat].account)


@helper
def _credit(venue: Venue, seat: int, amount: int) -> None:
    if seat != THE_WORLD:
        venue.balances[seat, 0] += amount >> HALF
        venue.balances[seat, 1] += amount & ((1 << HALF) - 1)
