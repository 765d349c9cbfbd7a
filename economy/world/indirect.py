"""Indirect subsidies (thesis 6.4).

The payee earns one at its exit, at the price of the value that it leaves. Nobody knows yet who will
win the payer's contract, so it is paid when that is signed, and each bid for it is so much lower.

Planners' schedules hold those prices already. So among them it is only *rerouted*: while it is
owed, the subsidies and bids of every subtask that sees the variable are so much lower too.
"""

import numpy as np

from domains.arrays import Record, helper
from domains.hierarchy import Hierarchy
from domains.indirect import variable_prices
from economy.protocol import accounting
from economy.protocol.contexts import Contexts
from economy.protocol.messages import NO_PRICE
from economy.protocol.rules import Rules
from economy.world.book import bidders
from economy.world.scores import earn
from economy.world.state import EARNED, Indirect, Venue
from economy.world.transfers import transfer

PAYER, PAYEE, REROUTED = 1, 2, 4  # the roles of a subtask


def _in_force(hierarchy: Hierarchy, rules: Rules) -> list[list[int]]:
    """The payer, payee and variable of each."""
    payments = hierarchy.indirect if rules.indirect_subsidies else None
    return [] if payments is None else list(np.transpose(payments).tolist())


def open_indirect(contexts: Contexts, rules: Rules, worlds: int) -> Indirect:
    hierarchy, payments = contexts.hierarchy, _in_force(contexts.hierarchy, rules)
    roles = np.zeros((len(payments), len(hierarchy.subtasks)), np.int8)
    for own, (payer, payee, place) in zip(roles, payments, strict=True):
        own[[payer, payee]] = PAYER, PAYEE
        if rules.contextual:
            own[[place in node.view for node in hierarchy.subtasks]] |= REROUTED
    shape = len(payments), len(contexts.layout.is_exit)
    earned = np.zeros((len(payments), worlds), EARNED)
    return Indirect(roles, np.zeros(shape), np.zeros(shape, np.bool_), earned)


def reprice(contexts: Contexts, rules: Rules, venue: Venue, scale: float) -> None:
    """Each value's price follows from the payer's best quotes, wherever it has been called."""
    hierarchy, layout, book = contexts.hierarchy, contexts.layout, venue.book
    for number, (payer, payee, place) in enumerate(_in_force(hierarchy, rules)):
        span, space = layout.subtasks[payer], hierarchy.space
        rows = np.flatnonzero(venue.indirect.entered[number]) - span["first_row"]
        own, positions = np.divmod(rows, span["rows"])
        lines = contexts.of(payer)["index" if rules.contextual else "plain"][own] * span["rows"]
        pages = book.agents["first_price"][bidders(book, payer), None]
        quotes = book.quotes[pages + lines + positions].max(axis=0)
        states, is_priced = hierarchy.showing(payer, positions), quotes > NO_PRICE * scale
        cases = own * len(space) + states - space.restrict((place,), states)
        values = space.project((place,), states[is_priced])
        prices = variable_prices(quotes[is_priced], cases[is_priced], values, space.sizes[place])
        span, seen = layout.subtasks[payee], contexts.positions.places(payee).seen
        by_row = venue.indirect.prices[number, span["first_row"] :]
        by_place = by_row[: span["contexts"] * span["rows"]].reshape(-1, span["rows"])
        by_place[:, :-1] = prices[space.project((place,), hierarchy.showing(payee, seen))]
        by_row[: by_place.size] *= venue.status["subsidised"][0]


@helper
def earn_indirectly(venue: Venue, world: Record, frame: Record, row: int) -> tuple[float, float]:
    """At an exit: what the holder earns, and how much less its caller pays it."""
    indirect, context = venue.indirect, venue.layout.contexts[frame.context]
    gain = rerouted = 0.0
    for number, roles in enumerate(indirect.roles):
        earned = indirect.earned[number, world.index]
        if roles[context.subtask] & PAYEE:
            earned.amount, earned.job = indirect.prices[number, row], context.job
            earned.agent, gain = frame.agent, gain + earned.amount
        if roles[context.subtask] & REROUTED and earned.job:
            rerouted += earned.amount
    earn(venue, world, frame, gain)
    return gain, rerouted


@helper
def owed_by(venue: Venue, world: Record, subtask: int) -> float:
    """How much lower the bids for a subtask are."""
    owed = 0.0
    for number, roles in enumerate(venue.indirect.roles):
        earned = venue.indirect.earned[number, world.index]
        if roles[subtask] & (PAYER | REROUTED) and earned.job:
            owed += earned.amount
    return owed


@helper
def pay_indirectly(venue: Venue, world: Record, frame: Record) -> None:
    """A contract has just been signed."""
    indirect, context = venue.indirect, venue.layout.contexts[frame.context]
    for number, roles in enumerate(indirect.roles):
        earned = indirect.earned[number, world.index]
        if roles[context.subtask] & PAYER and earned.job:
            parties = frame.agent, earned.agent
            transfer(venue, world, frame, accounting.INDIRECT, *parties, earned.amount, earned.job)
            earn(venue, world, frame, -earned.amount)
            indirect.entered[number, context.first_row + frame.position], earned.job = True, 0
