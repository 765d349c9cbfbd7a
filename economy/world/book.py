"""The book of quotes and standing orders: who may bid, and what each agent has posted.

Here, as in the world and the clearing house, an agent is addressed by its seat.
"""

from collections.abc import Sequence

import numpy as np

from domains.arrays import Records, kernel
from economy.protocol.contexts import Contexts
from economy.protocol.members import Member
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
    subtasks = np.array([member.subtask for member in members])
    lines = np.array([len(contexts.of(each, contextual)) for each in range(len(spans))])
    lines, quotes = lines * spans["width"], spans["quotes"] * contextual
    if for_explorers:
        lines, pages = lines * contextual, subtasks
    else:
        lines, quotes, pages = lines[subtasks], quotes[subtasks], np.arange(len(members))
    agents = np.zeros(len(members), AGENT)
    agents["subtask"], agents["contextual"] = subtasks, contextual
    agents["first_line"] = (np.cumsum(lines) - lines)[pages]
    agents["first_quote"] = (np.cumsum(quotes) - quotes)[pages]
    panels = np.zeros(len(spans), PANEL)
    panels["first_agent"] = np.searchsorted(subtasks, np.arange(len(spans)))
    panels["lead"] = NO_LEAD
    book = Book(
        agents,
        panels,
        bidders=np.arange(len(members), dtype=np.int16),
        quotes=np.zeros(lines.sum()),
        orders=np.zeros(lines.sum(), STANDING),
        sent=np.zeros(quotes.sum()),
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
