"""Agents that see less than their subtask does (thesis 6.7.3).

The book keeps a line for each state of the subtask's view. A planner with a narrower one models
only the variables in it, and takes the others for fixed terms of its contract. A learner keeps one
row for all the lines that it cannot tell apart.
"""

from collections.abc import Callable

import numpy as np

from domains.arrays import Floats, Ints
from domains.space import View
from economy.agents.agent import Agent, Tables
from economy.agents.entries import restricted
from economy.learning.snapshots import Saved, Snapshot, Stateful
from economy.protocol.messages import ACT, Notice, Posting, Terms


def narrowed(terms: Terms, view: View) -> Terms:
    """A planner's terms, in which actions declare only the variables of this view."""
    return terms._replace(declares=terms.declares & np.isin(terms.view, view))


class Lens(Stateful):
    """Stands between the market's lines and a learner's rows. Like any agent, the learner is
    still told which children are allowed and whether it has finished."""

    learner: Saved[Agent]

    def __init__(self, terms: Terms, view: View, create: Callable[[Terms, Ints], Agent]) -> None:
        contexts, positions = np.divmod(np.arange(len(terms.choices)), terms.width)
        seen = np.append(restricted(terms.seen, terms.sizes, np.isin(terms.view, view)), -1)[
            positions
        ]
        kinds, targets = terms.choices["kind"], terms.choices["target"]
        signs = np.column_stack([contexts, seen, terms.is_exit, kinds, targets * (kinds == ACT)])
        _, firsts, self.row_of = np.unique(signs, axis=0, return_index=True, return_inverse=True)
        self.learner = create(
            terms._replace(choices=terms.choices[firsts], is_exit=terms.is_exit[firsts]), firsts
        )
        self.rows, self.firsts = len(firsts), firsts

    def receive(self, notice: Notice) -> Posting:
        reports = notice.reports.copy()
        for field in ("line", "next_line"):
            reports[field] = self.row_of[reports[field]]
        posting = self.learner.receive(notice._replace(reports=reports))
        order_of = np.full(self.rows, -1)
        order_of[posting.orders["line"]] = np.arange(len(posting.orders))
        lines = np.flatnonzero(order_of[self.row_of] >= 0)
        orders = posting.orders[order_of[self.row_of[lines]]]
        orders["line"] = lines
        return posting._replace(orders=orders)

    def bids(self, lines: Ints) -> Floats:
        return self.learner.bids(self.row_of[lines])

    def choices(self, lines: Ints) -> Ints:
        return self.learner.choices(self.row_of[lines])

    def rankings(self, lines: Ints) -> Floats:
        return self.learner.rankings(self.row_of[lines])

    def tables(self) -> Tables | None:
        own = self.learner.tables()
        spread = own and Tables._make(None if each is None else each[self.row_of] for each in own)
        return spread and spread._replace(distinct=self.firsts)

    def warm_start(self) -> Snapshot:
        return self.learner.warm_start()

    def inherit(self, warm_start: Snapshot) -> None:
        self.learner.inherit(warm_start)
