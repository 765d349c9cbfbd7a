"""The clearing house: it carries schedules down and quotes up until prices are at rest.

Each subtask has a *lead* agent. Its values at a child's exits are the schedule of that child's
contexts, and its quotes are what its caller plans with. Together the leads carry out value
iteration over (call stack, state), by messages.

The other bidders, its *rivals*, quote against the same schedules. A rival that values some exit
below the schedule would not get what a child's quote promises, so it is told that quote less its
greatest shortfall. Its own quote is then as safe as the lead's.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from domains.arrays import Bools, Floats, Ints
from economy.learning.snapshots import Saved, Stateful
from economy.protocol.contexts import Contexts
from economy.protocol.messages import FLOOR, NO_PRICE, PRICE, Exchange, Notice, Posting
from economy.scheduling.prices import Pricing, forget, news
from economy.world.book import invite, post
from economy.world.state import Book

MAX_PASSES = 2000
# A loop that seems to pay for ever would never come to rest. Few steps can show only short loops.
MIN_PASSES, STEPS_PER_PASS = 50, 10
STRIDE = 6  # passes between the samples of a trend; short cycles divide it


class Clearing(Stateful):
    outdated: Saved[Bools]  # by subtask: whether its lead may have prices to be told

    def __init__(self, contexts: Contexts, book: Book, exchange: Exchange) -> None:
        self.layout, self.book, self.exchange = contexts.layout, book, exchange
        self.discounted = contexts.hierarchy.discount < 1
        nodes, levels = contexts.hierarchy.subtasks, contexts.hierarchy.levels
        tiers = [
            [each for each, at in enumerate(levels) if at == level]
            for level in range(max(levels) + 1)
        ]
        self._tiers = [*tiers[::-1], *tiers[1:]]
        self._neighbours = [
            [
                *node.callees,
                *(caller for caller, other in enumerate(nodes) if each in other.callees),
            ]
            for each, node in enumerate(nodes)
        ]
        self._subtask: list[int] = book.agents["subtask"].tolist()
        self._room = [
            (np.zeros(span["contexts"] * span["width"], PRICE), np.zeros(span["quotes"], PRICE))
            for span in self.layout.subtasks
        ]
        self._pricing, self._rivals, self._bold = Pricing(), set[int](), set[int]()
        self.outdated = np.zeros(len(nodes), np.bool_)
        self.capped = False  # whether the last pricing, or any agent's planning for it, was cut off

    def settle(self, panels: Sequence[Sequence[int]], notice: Notice) -> None:
        """Invite these bidders for each subtask, lead first, and price everything from the floor.

        From above, agents would count down against each other's stale quotes.
        """
        afresh, passes = self._open(panels, notice), _passes(notice)
        trend: list[Floats] = []
        for done in range(1, passes + 1):
            self.sweep(notice, {}, afresh)
            if not self.outdated.any():
                break
            if self.discounted and done % STRIDE == 0:
                trend = [*trend[-3:], self.book.quotes[self._leads_lines()]]
                trend = [] if len(trend) == 4 and self._leap(notice, trend) else trend
        rivals = [agent for agents in panels for agent in agents[1:]]
        for _ in range(passes):
            rivals = list(self._send(rivals, notice, {}, afresh))
            if not rivals:
                break
        self.capped |= bool(rivals or self.outdated.any())

    def contest(
        self, panels: Sequence[Sequence[int]], notice: Notice, second_price: bool, bold: set[int]
    ) -> None:
        """The same, but all bidders plan together, each on the payments that its contexts will
        fetch. Rivals in `bold` quote as freely as leads.

        Shortfalls come last. A rival whose values rest on its calls could never rise from the
        floor if it allowed for them all along.
        """
        afresh, self._bold = self._open(panels, notice), bold
        for wary, passes in ((False, _passes(notice)), (True, MIN_PASSES)):
            self._pricing = Pricing(True, second_price, NO_PRICE * notice.scale, wary)
            for _ in range(passes):
                tiers = ([agent for each in tier for agent in panels[each]] for tier in self._tiers)
                if not sum(len(self._send(tier, notice, {}, afresh)) for tier in tiers):
                    break
            else:
                self.capped = True

    def sweep(
        self, notice: Notice, mail: dict[int, Notice], afresh: set[int]
    ) -> list[tuple[int, Posting]]:
        """One pass among the leads, up the hierarchy and down again. It consumes their mail."""
        leads: list[int] = self.book.panels["lead"].tolist()
        postings = []
        for tier in self._tiers:
            due = [leads[each] for each in tier if self.outdated[each] or leads[each] in mail]
            for subtask in tier:
                self.outdated[subtask] = False
            for agent, posting in self._send(due, notice, mail, afresh).items():
                postings.append((agent, posting))
                for neighbour in self._neighbours[self._subtask[agent]]:
                    self.outdated[neighbour] = True
        return postings

    def _open(self, panels: Sequence[Sequence[int]], notice: Notice) -> set[int]:
        for subtask, agents in enumerate(panels):
            invite(self.book, subtask, agents)
            for agent in agents:
                forget(self.layout, self.book, agent, FLOOR * notice.scale)
        self.outdated[:], self._pricing, self._bold = True, Pricing(), set()
        self.capped = False
        self._rivals = {agent for agents in panels for agent in agents[1:]}
        return {agent for agents in panels for agent in agents}

    def _leads_lines(self) -> Ints:
        firsts = self.book.agents["first_line"][self.book.panels["lead"]]
        sizes = self.layout.subtasks["contexts"] * self.layout.subtasks["width"]
        return np.concatenate([np.arange(a, a + n) for a, n in zip(firsts, sizes, strict=True)])

    def _leap(self, notice: Notice, trend: list[Floats]) -> bool:
        """Under a discount, prices around a cycle of calls rise by a geometric series, which can
        take thousands of passes. Where one is clear, pass on its limit instead (Aitken's method).
        A wrong limit does no harm, as discounted values converge from anywhere."""
        first, second, third = np.diff(trend, axis=0)
        with np.errstate(all="ignore"):
            before, ratio = second / first, third / second
            steady = (ratio > 0.3) & (abs(ratio - before) < 0.02 * (1 - ratio))
        steady &= ~self.layout.is_exit
        if not steady.any():
            return False
        lines, posted, ratio = self._leads_lines()[steady], trend[-1][steady], ratio[steady]
        self.book.quotes[lines] = limits = posted + third[steady] * ratio / (1 - ratio)
        self.outdated[:] = True
        self.sweep(notice, {}, set())
        standing = self.book.quotes[lines] == limits  # their agents have not posted them again
        self.book.quotes[lines[standing]] = posted[standing]
        self.outdated[:] = True
        return True

    def _send(
        self, agents: Iterable[int], notice: Notice, mail: dict[int, Notice], afresh: set[int]
    ) -> Mapping[int, Posting]:
        """Tell each of these agents whatever it has not yet heard."""
        notices = {}
        for agent in agents:
            schedule, quotes = self._room[self._subtask[agent]]
            exits, calls = news(self.layout, self.book, self._pricing, agent, schedule, quotes)
            is_priced = (exits or calls) and self.book.agents["plans"][agent]
            if is_priced or agent in mail or agent in afresh:
                own, outlook = mail.pop(agent, notice), notice.outlook
                if outlook and agent in self._rivals and agent not in self._bold:
                    outlook = outlook._replace(rival=True)
                notices[agent] = Notice(
                    *(notice.steps, notice.scale, own.reports, agent in afresh, outlook),
                    *(schedule[:exits].copy(), quotes[:calls].copy()),
                    shared_experience=own.shared_experience,
                )
                afresh.discard(agent)
        postings = self.exchange(notices) if notices else {}
        for agent, posting in postings.items():
            post(self.book, agent, posting.orders)
            self.capped |= posting.capped
        return postings


def _passes(notice: Notice) -> int:
    return min(MAX_PASSES, MIN_PASSES + notice.steps // STEPS_PER_PASS)
