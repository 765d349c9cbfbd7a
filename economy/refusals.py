"""What each caller would choose with exploration off, where a user's auction rule refuses bids."""

from collections.abc import Sequence

import numpy as np

from domains.arrays import Ints
from domains.strategy import STUCK
from economy.protocol.messages import BARRED, CALL, FOR_RANKING, QUESTION, Exchange, Notice
from economy.world.hooks import REFUSED
from economy.world.state import Book
from economy.world.world import World


def after_refusals(
    world: World, book: Book, panels: Sequence[Ints], awards: Sequence[Ints], exchange: Exchange
) -> Book:
    """A copy of the book with those choices. `awards` are by subtask and line."""
    contexts, contextual = world.contexts, world.rules.contextual
    layout, book = contexts.layout, book._replace(orders=book.orders.copy())
    by_row = (
        winners.reshape(-1, span["rows"])[contexts.of(subtask)["index" if contextual else "plain"]]
        for (subtask, span), winners in zip(enumerate(layout.subtasks), awards, strict=True)
    )
    is_refused = (np.concatenate(list(by_row), axis=None) == REFUSED)[layout.callee_row]  # by quote
    for subtask in np.flatnonzero(layout.subtasks["quotes"]).tolist():
        choices = contexts.terms(subtask, contextual).choices
        is_lost = choices["kind"] == CALL
        is_lost[is_lost] = is_refused[
            layout.subtasks["first_quote"][subtask] + choices["target"][is_lost]
        ]
        is_open = (choices["kind"] != BARRED) & ~is_lost
        for seat in panels[subtask].tolist():
            own = book.orders["choice"][book.agents["first_line"][seat] :][: len(choices)]
            lines = np.flatnonzero(is_lost[np.arange(len(own)), own] & (own >= 0))
            if len(lines):
                questions = np.zeros(len(lines), QUESTION)
                questions["line"], questions["kind"] = lines, FOR_RANKING
                notice = Notice(world.steps, world.scale, questions=questions)
                answers = exchange({seat: notice})[seat].answers
                assert answers is not None
                worths = np.where(is_open[lines], answers.rankings.reshape(len(lines), -1), -np.inf)
                own[lines] = np.where(worths.max(axis=1) > -np.inf, worths.argmax(axis=1), STUCK)
    return book
