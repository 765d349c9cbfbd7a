"""The book of quotes and standing orders: who may bid, and what each agent has posted.

Here, as in the world and the clearing house, an agent is addressed by its seat.
"""

from collections.abc import Sequence

import numpy as np

from domains.arrays import Records, kernel
from economy.protocol.contexts import Contexts
from economy.protocol.members import Member
from economy.protocol.messages import MOVE, PLAN, Offers
from economy.world.state import AGENT, AS_POSTED, NO_LEAD, PANEL, STANDING, Book

# Planners never award a contract at random, so a learner among them could otherwise never learn.
LEARNERS_LOTTERY = 0.1


def open_book(
    contexts: Contexts, members: Sequence[Member], contextual: bool, for_explorers: bool = False
) -> Book:
    """An empty book with a page for each seat. Nobody has been invited to bid.

    Explorers take turns, so in their book the seats of a subtask share one page.
    """
    spans = contexts.layout.subtasks
    subtasks, is_stocked = np.array([member.subtask for member in members]), spans["stock"] > 0
    owners, pages = np.unique(subtasks, return_inverse=True)
    if not for_explorers:
        owners, pages = subtasks, np.arange(len(members))
    sheets = np.array([len(contexts.sheets(each, contextual)) for each in range(len(spans))])
    places = sheets * spans["positions"]
    lines, rows, moves, quotes = (
        sizes[owners]
        for sizes in (
            places * (contextual if for_explorers else ~is_stocked),
            spans["contexts"] * spans["rows"] * is_stocked,
            places * spans["stock"] * (not for_explorers),
            spans["quotes"] * contextual,
        )
    )
    agents = np.zeros(len(members), AGENT)
    agents["subtask"], agents["contextual"] = subtasks, contextual
    for field, sizes in (("line", lines), ("price", rows), ("move", moves), ("quote", quotes)):
        agents[f"first_{field}"] = (np.cumsum(sizes) - sizes)[pages]
    first_prices = agents["first_price"] + lines.sum()
    agents["first_price"] = np.where(is_stocked[subtasks], first_prices, agents["first_line"])
    panels = np.zeros(len(spans), PANEL)
    panels["first_agent"] = np.searchsorted(subtasks, np.arange(len(spans)))
    panels["lead"] = NO_LEAD
    book = Book(
        agents,
        panels,
        bidders=np.arange(len(members), dtype=np.int16),
        quotes=np.zeros(lines.sum() + rows.sum()),
        orders=np.zeros(lines.sum(), STANDING),
        sent=np.zeros(quotes.sum()),
        plans=np.zeros(rows.sum(), PLAN),
        moves=np.zeros(moves.sum(), MOVE),
    )
    for agent_id, member in enumerate(members):
        enter(book, agent_id, member)
    return book


def enter(book: Book, agent_id: int, member: Member) -> None:
    """Give the member's page to the agent with this id."""
    page, traits = book.agents[member.seat], member.traits
    page["account"], page["plans"], page["probe"] = agent_id + 1, traits.plans, AS_POSTED
    page["c_epsilon"] = traits.c_epsilon if traits.guest is None else 0.0
    page["shades"], page["all_states"] = traits.shades, traits.all_states and not traits.plans
    page["live"], page["guest"] = traits.live, traits.guest is not None


def carry_over(old: Book, new: Book) -> None:
    """Who holds each seat, and who bids. What they had posted is void in another layout."""
    for field in AGENT.names or ():
        if not field.startswith("first_"):
            new.agents[field] = old.agents[field]
    new.panels[:], new.bidders[:] = old.panels, old.bidders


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
