"""A new venue, with room for all that its rules can write."""

from typing import Any

import numpy as np

from domains.effectors.situation import SITUATION
from domains.sampling.generator import streams
from domains.sampling.horizons import horizon
from economy.learning.episodes import EPISODE
from economy.protocol import accounting
from economy.protocol.contexts import Contexts
from economy.protocol.messages import QUESTION, REPORT, RESULT
from economy.protocol.rules import Rules, roster
from economy.world import state
from economy.world.book import open_book
from economy.world.hooks import Hooks
from economy.world.indirect import open_indirect
from economy.world.state import Journal, Venue
from economy.world.turns import MOST_BIDS

MAX_TURNS = 131_072  # in one round, over all worlds and effectors
SPARE_REPORTS = 4 * MAX_TURNS


def open_venue(contexts: Contexts, rules: Rules, hooks: Hooks) -> Venue:
    hierarchy = contexts.hierarchy
    depth = max(hierarchy.levels) + 1
    status = np.zeros(1, state.STATUS)
    status["horizon"], status["discount"] = horizon(hierarchy), hierarchy.discount
    status["cools_globally"] = rules.cooling == "global"
    # Under a discount, a constant added to every exit changes how soon the child wants to leave.
    status["subsidised"], status["shifted"] = rules.contextual, hierarchy.discount == 1
    status["second_price"], status["scored_from"] = rules.auction == "second", state.NEVER
    status["roots_compete"] = rules.roots_compete
    status["has_lots"], status["keeps_all_bids"] = rules.lots, rules.keeps_all_bids
    status["effectors"], status["reroutes"] = 1, rules.contextual
    if effectors := hierarchy.effectors:
        status["effectors"], status["has_effectors"] = len(effectors.starts), True
    count = rules.worlds * int(status["effectors"][0])
    worlds, indirect = np.zeros(count, state.WORLD), open_indirect(contexts, rules, count)
    worlds["random"] = streams(rules.seed, count)
    worlds["depth"], worlds["index"] = state.BETWEEN_EPISODES, np.arange(count)
    # In one turn, control can go down, up by an exit, and up again. A tick has 3 kinds of its own.
    most = MAX_TURNS * (3 * depth + 3 * bool(effectors) + 2 * len(indirect.roles))
    members = roster(hierarchy, rules)
    seats, slots = len(members), max(len(node.slots) for node in hierarchy.subtasks)
    live_bidders = seats if any(member.traits.live for member in members) else 1
    bids = MOST_BIDS + depth * slots * seats * count // rules.worlds
    return Venue(
        journal=Journal(
            np.zeros(most, accounting.TRANSFER),
            np.zeros(MAX_TURNS, EPISODE),
            np.zeros(bids, accounting.OFFER),
            np.zeros(most + SPARE_REPORTS, REPORT),
            np.zeros(MAX_TURNS * (depth + 1), state.FINDING),
            np.zeros(bids, RESULT),
            np.zeros(count * live_bidders, QUESTION),
            np.zeros(count, state.CALL),
            np.zeros((count, live_bidders)),
            np.zeros(count, np.int64),
            np.zeros((count, slots)),
            np.zeros(count, SITUATION),
            np.zeros((2, seats + 1)),
            np.zeros(seats + 3),
            hooks.addresses,
        ),
        indirect=indirect,
        status=status,
        worlds=worlds,
        frames=np.zeros((count, depth), state.FRAME),
        scores=np.zeros(seats, state.SCORE),
        balances=np.zeros((seats, 2), np.int64),
        hidden=np.zeros(len(hierarchy.space.sizes), np.bool_),
        **laid_out(contexts, rules),
    )


def laid_out(contexts: Contexts, rules: Rules, old: Venue | None = None) -> dict[str, Any]:
    """The parts of a venue whose shapes follow from the layout. Its seats are as in `old`."""
    layout, members = contexts.layout, roster(contexts.hierarchy, rules)
    schedules = np.zeros(len(layout.contexts), state.SCHEDULE)
    counted = np.zeros_like(layout.is_exit)
    if rules.contextual or rules.minimum == "all":
        # END counts only once it has happened, since most subtasks can never end an episode.
        schedules["counted"] = layout.contexts["exits"] - 1
        counted[:] = layout.is_exit
        counted[layout.exit_rows[layout.contexts["first_exit"] + schedules["counted"]]] = False
    return {
        "layout": layout,
        "book": open_book(contexts, members, rules.contextual, False, old and old.book),
        "exploring": open_book(contexts, members, rules.contextual, True, old and old.exploring),
        "schedules": schedules,
        "exit_rows": layout.exit_rows.copy(),
        "counted": counted,
        "starts": np.zeros(layout.subtasks["rows"][0], np.int64),
    }
