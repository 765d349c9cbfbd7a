"""The book of quotes and standing orders: who may bid, and what each agent has posted.

Here, as in the world and the clearing house, an agent is addressed by its seat.
"""

from collections.abc import Sequence

import numpy as np

from domains.arrays import Bools, Ints, Record, Records, kernel
from economy.protocol.contexts import Contexts
from economy.protocol.members import Member
from economy.protocol.messages import MOVE, PLAN, Offers
from economy.world.state import AGENT, AS_POSTED, NO_LEAD, PANEL, STANDING, Book

# Planners never award a contract at random, so a learner among them could otherwise never learn.
LEARNERS_LOTTERY = 0.1
# A subtask's planners have as many pages as fit in so many entries, but at least so many.
MOST_ENTRIES, FEWEST_PAGES = 4_000_000, 4
OFFSETS = ("first_line", "first_price", "first_move", "first_quote")


def open_book(
    contexts: Contexts,
    members: Sequence[Member],
    contextual: bool,
    for_explorers: bool = False,
    old: Book | None = None,
) -> Book:
    """An empty book, with the seats' holders and the bidders of the `old` one, or with nobody
    invited to bid. Explorers take turns, so in their book the seats of a subtask share one page."""
    spans, is_stocked = contexts.layout.subtasks, contexts.layout.subtasks["stock"] > 0
    agents = np.zeros(len(members), AGENT) if old is None else old.agents.copy()
    agents["subtask"], agents["contextual"] = [member.subtask for member in members], contextual
    for agent_id, member in enumerate(members if old is None else ()):
        _enter(agents[member.seat], agent_id, member)
    subtasks, sizes = agents["subtask"], _page_sizes(contexts, contextual, for_explorers)
    if for_explorers:
        owners, pages = np.unique(subtasks, return_inverse=True)
    else:
        agents["has_page"] = _holders(agents, most_pages(contexts, contextual))
        owners, pages = subtasks[agents["has_page"]], np.cumsum(agents["has_page"]) - 1
    lines, rows, moves, quotes = sizes[:, owners]
    for field, own in zip(OFFSETS, (lines, rows, moves, quotes), strict=True):
        agents[field] = (np.cumsum(own) - own)[pages]
    first_prices = agents["first_price"] + lines.sum()
    agents["first_price"] = np.where(is_stocked[subtasks], first_prices, agents["first_line"])
    panels = np.zeros(len(spans), PANEL)
    panels["first_agent"] = np.searchsorted(subtasks, np.arange(len(spans)))
    panels["lead"] = NO_LEAD
    return Book(
        agents,
        panels if old is None else old.panels.copy(),
        bidders=np.arange(len(members), dtype=np.int16) if old is None else old.bidders.copy(),
        quotes=np.zeros(lines.sum() + rows.sum()),
        orders=np.zeros(lines.sum(), STANDING),
        sent=np.zeros(quotes.sum()),
        plans=np.zeros(rows.sum(), PLAN),
        moves=np.zeros(moves.sum(), MOVE),
    )


def _page_sizes(contexts: Contexts, contextual: bool, for_explorers: bool = False) -> Ints:
    """By subtask: its lines, prices by row, moves of plans in stock, and children's quotes."""
    spans, is_stocked = contexts.layout.subtasks, contexts.layout.subtasks["stock"] > 0
    sheets = np.array([len(contexts.sheets(each, contextual)) for each in range(len(spans))])
    places = sheets * spans["positions"]
    return np.array(
        [
            places * (contextual if for_explorers else ~is_stocked),
            spans["contexts"] * spans["rows"] * is_stocked,
            places * spans["stock"] * (not for_explorers),
            spans["quotes"] * contextual,
        ]
    )


def most_pages(contexts: Contexts, contextual: bool) -> Ints:
    """By subtask: how many of its planners may have one."""
    most: Ints = np.maximum(
        MOST_ENTRIES // _page_sizes(contexts, contextual).sum(axis=0), FEWEST_PAGES
    )
    return most


def _holders(agents: Records, most: Ints) -> Bools:
    """Every agent that does not plan, and the planners that have wanted a page most lately."""
    order = np.lexsort((-agents["wanted_at"], ~agents["plans"], agents["subtask"]))
    subtasks, holds = agents["subtask"][order], ~agents["plans"]
    holds[order] |= np.arange(len(order)) - np.searchsorted(subtasks, subtasks) < most[subtasks]
    return holds


def hand_over(book: Book, leaver: int, seat: int) -> None:
    for field in OFFSETS:
        book.agents[field][seat] = book.agents[field][leaver]
    book.agents["has_page"][[leaver, seat]] = False, True


def enter(book: Book, agent_id: int, member: Member) -> None:
    """Give the member's seat to the agent with this id."""
    _enter(book.agents[member.seat], agent_id, member)


def _enter(page: Record, agent_id: int, member: Member) -> None:
    traits = member.traits
    page["account"], page["plans"], page["probe"] = agent_id + 1, traits.plans, AS_POSTED
    page["c_epsilon"] = traits.c_epsilon if traits.guest is None else 0.0
    page["shades"], page["all_states"] = traits.shades, traits.all_states and not traits.plans
    page["live"], page["guest"] = traits.live, traits.guest is not None


def bidders(book: Book, subtask: int) -> list[int]:
    panel = book.panels[subtask]
    return [int(agent) for agent in book.bidders[panel["first_agent"] :][: panel["bidders"]]]


def invite(book: Book, subtask: int, agents: Sequence[int]) -> None:
    """Let these agents bid for the subtask. If the first plans, it becomes the lead."""
    panel, plans = book.panels[subtask], book.agents["plans"][list(agents)]
    panel["bidders"], panel["lead"] = len(agents), agents[0] if plans[0] else NO_LEAD
    panel["lottery"] = LEARNERS_LOTTERY if plans[0] and not plans.all() else 0.0
    book.bidders[panel["first_agent"] :][: len(agents)] = agents


@kernel
def post(book: Book, agent: int, orders: Records) -> float:
    """Returns how far its quotes fell, in all."""
    first, fall = book.agents[agent].first_line, 0.0
    for order in orders:
        standing = book.orders[first + order.line]
        fall += max(book.quotes[first + order.line] - order.quote, 0.0)
        book.quotes[first + order.line] = order.quote
        standing.choice, standing.to_try = order.choice, order.to_try
        standing.uses, standing.epsilon = order.uses, order.epsilon
    return fall


@kernel
def post_offers(book: Book, agent: int, rows: int, offers: Offers) -> float:
    """The same, for a stocked subtask with this many rows in a context."""
    page, fall = book.agents[agent], 0.0
    for number, context in enumerate(offers.contexts):
        for gate in range(rows):
            price, offer = page.first_price + context * rows + gate, number * rows + gate
            fall += max(book.quotes[price] - offers.quotes[offer], 0.0)
            book.quotes[price] = offers.quotes[offer]
            book.plans[price - len(book.orders)] = offers.plans[offer]
    for place, move in enumerate(offers.moves):
        book.moves[page.first_move + place] = move
    return fall
