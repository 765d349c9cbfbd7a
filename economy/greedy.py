"""The market with exploration off, as a strategy: the highest bid wins, and follows its orders."""

import numpy as np

from domains.arrays import Floats, Ints, Record, Records, kernel
from domains.strategy import NONE, Controllers, Strategy, strategy_from
from economy.forecasts import forecasts_of
from economy.protocol.contexts import Contexts
from economy.protocol.messages import CALL, NO_PLAN, NO_PRICE, NOWHERE, Exchange
from economy.refusals import after_refusals
from economy.world.book import bidders
from economy.world.hooks import AUCTION_HOOK, FAILED, NO_HOOK, REFUSED, run_hook
from economy.world.pricing import TIE
from economy.world.state import NO_LEAD, Book
from economy.world.world import World

# `state` is the exit, with the variables that the child cannot see as they were when it was called.
SUBSIDY = np.dtype([("job", np.int32), ("state", np.int64), ("subsidy", np.float64)])
MAX_WATCHED = 1000  # exits; an even sample is taken of any more


def strategy_of(contexts: Contexts, book: Book, world: World, exchange: Exchange) -> Strategy:
    """One controller for each context of each agent that wins anywhere, or each plan in its stock.

    Ties go to the first bidder.
    """
    positions, subtasks = contexts.positions, range(len(book.panels))
    panels = [
        np.array(bidders(book, each) if each else [_first_root(book, world)]) for each in subtasks
    ]
    awards = [_winners(contexts, book, each, panels[each], world) for each in subtasks]
    if any((winners == REFUSED).any() for winners in awards):
        book = after_refusals(world, book, panels, awards, exchange)
    controller_at = np.full(len(contexts.layout.is_exit), NONE, np.int32)  # by row
    count, groups, listed = 0, list[Controllers](), {}
    for subtask, span in enumerate(contexts.layout.subtasks):
        panel, winners = panels[subtask], np.maximum(awards[subtask], 0)
        if span["stock"]:
            called = [each.callee for each in groups if each.callee is not None]
            rows, controllers, own = _from_stock(contexts, book, subtask, panel, winners, called)
        else:
            rows, controllers, own = _from_orders(contexts, book, subtask, panel, winners)
        controller_at[rows], groups = count + controllers, groups + own
        count += sum(np.size(each.jobs) for each in own)
        if not positions.is_whole[subtask]:
            listed[subtask] = positions.plain[subtask]
    groups = [
        each if each.callee is None else each._replace(callee=controller_at[each.callee])
        for each in groups
    ]
    strategy = strategy_from(world.venue.layout.projections, groups, listed)
    if world.hierarchy.effectors is None:
        return strategy
    forecasts = forecasts_of(world, book, exchange)
    forecasts["callee"] = controller_at[forecasts["callee"]]
    return strategy._replace(forecasts=forecasts)


def _from_orders(
    contexts: Contexts, book: Book, subtask: int, panel: Ints, winners: Ints
) -> tuple[Ints, Ints, list[Controllers]]:
    """Some rows, the controller at each, and those controllers, with rows for their callees."""
    layout, contextual = contexts.layout, bool(book.agents["contextual"][0])
    span, sheets = layout.subtasks[subtask], contexts.sheets(subtask, contextual)
    has_won, groups = np.bincount(winners) > 0, []
    for first in book.agents["first_line"][panel[np.flatnonzero(has_won)]]:
        choice = book.orders["choice"][first : first + len(winners)].reshape(len(sheets), -1)
        where = sheets["sheet"][:, None], np.arange(span["positions"]), np.maximum(choice, 0)
        chosen, called = contexts.choices(subtask)[where], np.zeros(choice.shape, np.int32)
        calls = chosen["kind"] == CALL
        called[calls] = layout.callee_row[span["first_quote"] + chosen["target"][calls]]
        groups.append(
            Controllers(sheets["job"], subtask, choice, called if span["quotes"] else None)
        )
    ranks = (np.cumsum(has_won) - 1)[winners].reshape(len(sheets), -1)
    controllers = ranks * len(sheets) + np.arange(len(sheets))[:, None]
    controllers = controllers[contexts.of(subtask)["index" if contextual else "plain"]].ravel()
    return span["first_row"] + np.arange(len(controllers)), controllers, groups


def _from_stock(
    contexts: Contexts, book: Book, subtask: int, panel: Ints, winners: Ints, called: list[Ints]
) -> tuple[Ints, Ints, list[Controllers]]:
    """The same, for just the plans that these rows call on."""
    span, jobs = contexts.layout.subtasks[subtask], contexts.sheets(subtask)["job"]
    lines = np.concatenate(called, axis=None) - span["first_row"]
    lines = lines[(lines >= 0) & (lines < len(winners))]
    pages = book.agents[["first_price", "first_move"]]
    seats = panel[winners[lines]]
    plans = book.plans[pages["first_price"][seats] - len(book.orders) + lines].astype(np.int64)
    lines, seats, plans = (each[plans != NO_PLAN] for each in (lines, seats, plans))
    sheets = contexts.of(subtask)["sheet"][lines // span["rows"]]
    moves = pages["first_move"][seats] + (plans * len(jobs) + sheets) * span["positions"]
    firsts, examples, controllers = np.unique(moves, return_index=True, return_inverse=True)
    groups = [
        Controllers(job, subtask, book.moves[first : first + span["positions"]])
        for first, job in zip(firsts, jobs[sheets[examples]], strict=True)
    ]
    return span["first_row"] + lines, controllers, groups


def subsidies_of(contexts: Contexts, book: Book, world: World) -> Records:
    """The root's schedules, over exits that are states. NaN where it has no price."""
    layout, status = contexts.layout, world.status
    roots = book.quotes[book.agents["first_line"][_first_root(book, world)] :]
    schedules = [np.zeros(0, SUBSIDY)]
    for context in layout.contexts[layout.contexts["caller"] == 0][:MAX_WATCHED]:
        rows = layout.exit_rows[context["first_exit"] :][: context["exits"]]
        values = roots[layout.origin[rows]]  # the root's lines are its rows
        values[values <= NO_PRICE * world.scale] = np.nan
        counted = values[world.venue.counted[rows] & ~np.isnan(values)]
        base = counted.min() if status["shifted"] and len(counted) else 0.0
        subtask, positions = int(context["subtask"]), rows - context["first_row"]
        seen, gates = contexts.positions.plain[subtask], contexts.gates(subtask)
        positions = gates[positions] if len(gates) else positions
        plain = positions < len(seen)
        exits = seen[positions[plain]]
        schedule = np.zeros(len(exits), SUBSIDY)
        schedule["job"] = context["job"]
        schedule["state"] = context["unseen"] + world.hierarchy.showing(subtask, exits)
        schedule["subsidy"] = (values[plain] - base) if status["subsidised"] else 0.0
        schedules.append(schedule)
    every = np.concatenate(schedules)
    return every[:: 1 + len(every) // (MAX_WATCHED + 1)]


def _first_root(book: Book, world: World) -> int:
    """A policy has one root: the incumbent, or among learners the one that would bid most."""
    if book.panels["lead"][0] != NO_LEAD:
        return int(book.panels["lead"][0])
    starts, pages = world.venue.starts, book.agents

    def mean_bid(seat: int) -> float:
        quotes = book.quotes[pages["first_line"][seat] :][: len(starts)]
        return float((quotes - pages["margin"][seat]) @ starts)

    return max(bidders(book, 0), key=mean_bid)


def _winners(contexts: Contexts, book: Book, subtask: int, panel: Ints, world: World) -> Ints:
    """By line: a place in the panel, or REFUSED."""
    own, hook = contexts.of(subtask, world.rules.contextual), world.hooks.addresses[AUCTION_HOOK]
    winners = np.zeros((len(own), contexts.layout.subtasks["rows"][subtask]), np.int32)
    shifts, bids = np.zeros(len(own)), np.zeros((2, len(panel)))
    if hook != NO_HOOK and world.rules.contextual:
        shifts[:] = [_shift(contexts, book, context, world) for context in own]
    tie, no_price = TIE * world.scale, NO_PRICE * world.scale
    if not _award(book, panel, shifts, winners, tie, no_price, hook * (subtask > 0), bids):
        raise world.hooks.failure(AUCTION_HOOK, bids[0][bids[0] > no_price])
    return winners.ravel()


def _shift(contexts: Contexts, book: Book, context: Record, world: World) -> float:
    """What the world takes off the quotes of planners: the least value of an exit to the caller."""
    if context["caller"] == NOWHERE or not world.status["shifted"]:
        return 0.0
    layout, subtask = contexts.layout, context["subtask"]
    rows = layout.exit_rows[context["first_exit"] :][: context["exits"]]
    first = book.agents["first_price"][book.panels["lead"][subtask]]
    values = book.quotes[
        first + rows[world.venue.counted[rows]] - layout.subtasks["first_row"][subtask]
    ]
    return float(min(values[values > NO_PRICE * world.scale], default=0.0))


@kernel
def _award(
    book: Book,
    panel: Ints,
    shifts: Floats,
    winners: Ints,
    tie: float,
    no_price: float,
    hook: int,
    bids: Floats,
) -> bool:
    """Returns false if the user's rule fails, with the bids that it was given in the first row."""
    for context, own in enumerate(winners):
        for row in range(len(own)):
            for place, seat in enumerate(panel):
                page = book.agents[seat]
                quote = book.quotes[page.first_price + context * len(own) + row]
                bids[0, place] = quote - shifts[context] - page.margin
                if bids[0, place] > bids[0, own[row]] + tie:
                    own[row] = place
            if hook != NO_HOOK and bids[0, own[row]] > no_price:
                own[row] = run_hook(hook, bids[0], no_price, bids[1])
            if own[row] == FAILED:
                return False
    return True
