"""The market with exploration off, as a strategy: the highest bid wins, and follows its orders."""

import numpy as np

from domains.arrays import Floats, Ints, Records, kernel
from domains.strategy import Controllers, Strategy, strategy_from
from economy.protocol.contexts import Contexts
from economy.protocol.messages import CALL, NO_PRICE
from economy.world.book import bidders
from economy.world.hooks import AUCTION_HOOK, FAILED, NO_HOOK, rule_failed, run_hook
from economy.world.pricing import TIE
from economy.world.state import NO_LEAD, Book
from economy.world.world import World

# `state` is the exit, with the variables that the child cannot see as they were when it was called.
SUBSIDY = np.dtype([("job", np.int32), ("state", np.int64), ("subsidy", np.float64)])
MAX_WATCHED = 1000  # exits; an even sample is taken of any more


def strategy_of(contexts: Contexts, book: Book, world: World) -> Strategy:
    """One controller for each context of each agent that wins anywhere. Ties go to the first."""
    layout, contextual = contexts.layout, bool(book.agents["contextual"][0])
    winner_at = np.zeros(len(layout.is_exit), np.int32)  # by row: a controller
    count, groups, entered = 0, [], []
    for subtask, span in enumerate(layout.subtasks):
        own, rows = contexts.of(subtask, contextual), contexts.rows(subtask, contextual)
        panel = bidders(book, subtask) if subtask else [_first_root(book, world)]
        firsts = book.agents["first_line"][panel]
        winners, ranks = np.unique(_winners(book, panel, len(rows), world), return_inverse=True)
        controllers = count + ranks * len(own) + np.arange(len(rows)) // span["width"]
        kinds = contexts.of(subtask)["index" if contextual else "plain"]
        winner_at[contexts.rows(subtask)] = controllers.reshape(len(own), -1)[kinds].ravel()
        for first in firsts[winners]:
            choice = book.orders["choice"][first : first + len(rows)]
            chosen = contexts.choices(subtask)[rows - span["first_row"], choice]
            calls = chosen["kind"] == CALL
            callee_row = np.zeros(len(rows), np.int32)
            callee_row[calls] = layout.callee_row[span["first_quote"] + chosen["target"][calls]]
            count += len(own)
            groups.append(Controllers(own["job"], subtask, choice))
            entered.append(callee_row if span["quotes"] else None)
    return strategy_from(
        world.venue.layout.projections,
        (
            each if at is None else each._replace(callee=winner_at[at])
            for each, at in zip(groups, entered, strict=True)
        ),
    )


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
        embed, positions = contexts.positions.embed[context["subtask"]], rows - context["first_row"]
        plain = positions < len(embed)
        schedule = np.zeros(plain.sum(), SUBSIDY)
        schedule["job"] = context["job"]
        schedule["state"] = context["unseen"] + embed[positions[plain]]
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


def _winners(book: Book, panel: list[int], lines: int, world: World) -> Ints:
    winners, hook = np.zeros(lines, np.int32), world.hooks.addresses[AUCTION_HOOK]
    _award(book, np.array(panel), winners, TIE * world.scale, hook, np.zeros(len(panel)))
    if (winners == FAILED).any():
        raise rule_failed(AUCTION_HOOK)
    return winners


@kernel
def _award(book: Book, panel: Ints, winners: Ints, tie: float, hook: int, bids: Floats) -> None:
    for line in range(len(winners)):
        for bidder, seat in enumerate(panel):
            page = book.agents[seat]
            bids[bidder] = book.quotes[page.first_line + line] - page.margin
            if bids[bidder] > bids[winners[line]] + tie:
                winners[line] = bidder
        if hook != NO_HOOK:
            winners[line] = run_hook(hook, bids, len(bids))
