"""The clearing house: it carries schedules down and quotes up until prices are at rest.

Each subtask has a *lead* agent. Its values at a child's exits are the schedule of that child's
contexts, and its quotes are what its caller plans with. Together the leads carry out value
iteration over (call stack, state), by messages.

The other bidders, its *rivals*, quote against the same schedules. A rival that values some exit
below the schedule would not get what a child's quote promises, so it is told that quote less its
greatest shortfall. Its own quote is then as safe as the lead's.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from domains.arrays import Bools, Floats, Ints
from economy.learning.snapshots import Saved, Stateful
from economy.protocol.messages import FLOOR, NO_PRICE, PRICE, Exchange, Notice, Outlook, Posting
from economy.scheduling.prices import Pricing, forget, news
from economy.world.book import invite, post, post_offers
from economy.world.state import Book
from economy.world.world import World

MAX_PASSES = 2000
# A loop that seems to pay for ever would never come to rest. Few steps can show only short loops.
MIN_PASSES, STEPS_PER_PASS = 50, 10
# News takes a few passes to cross the hierarchy. After those, falls must shrink by this factor.
FIRST_PASSES, FIRST_PASSES_UNDER_CHANCE, SHRINKING = 3, 9, 0.7
# In one pricing. A loop within an agent would else cost its whole limit of work on every pass.
MOST_CUTOFFS = FIRST_PASSES
STRIDE = 6  # passes between the samples of a trend; short cycles divide it

type Panels = Sequence[Sequence[int]]


class Clearing(Stateful):
    outdated: Saved[set[int]]  # the subtasks whose leads may have prices to be told
    behind: Saved[set[int]]  # the agents that have put off planning some contexts
    capped: Saved[bool] = False  # whether a limit on work cut off the last pricing
    _basis: Saved[list[float]]  # what the standing prices assume
    _priced: Saved[list[int]]  # the accounts whose pages are as their agents last posted them

    def __init__(self, world: World, book: Book, exchange: Exchange) -> None:
        self.world, self.exchange, contexts = world, exchange, world.contexts
        self.discounted = contexts.hierarchy.discount < 1
        nodes, levels = contexts.hierarchy.subtasks, contexts.hierarchy.levels
        tiers = [
            [each for each, at in enumerate(levels) if at == level]
            for level in range(max(levels) + 1)
        ]
        self._tiers = [*tiers[::-1], *tiers[1:]]  # up the hierarchy, and down again
        self._neighbours = [
            [
                *node.callees,
                *(caller for caller, other in enumerate(nodes) if each in other.callees),
            ]
            for each, node in enumerate(nodes)
        ]
        self._subtask: list[int] = book.agents["subtask"].tolist()
        self._rivals, self._bold, self._cutoffs = set[int](), set[int](), Counter[int]()
        self.move_to(book)
        self.outdated, self._basis, self._priced, self._fall = set(), [], [], 0.0
        self.behind, self._in_use = set(), dict[int, Ints]()
        self.budgets: dict[int, int] = {}  # by seat, for explorers

    def move_to(self, book: Book) -> None:
        """Work on this book, which fits the world's present layout."""
        self.book, self.layout = book, self.world.contexts.layout
        self._pricing = self._plain = Pricing(self.world.venue.counted)
        self._spans = self.layout.subtasks[["first_context", "contexts"]].tolist()
        exits = np.bincount(self.layout.contexts["subtask"], self.layout.contexts["exits"])
        self._room = [
            (np.zeros(int(count), PRICE), np.zeros(quotes, PRICE))
            for count, quotes in zip(exits, self.layout.subtasks["quotes"], strict=True)
        ]
        self.forget()

    def settle(self, panels: Panels, notice: Notice, mail: dict[int, Notice]) -> None:
        """Invite these bidders for each subtask, lead first, and bring all prices to rest.

        Prices carry on from where they stand if they can. But agents may then count down against
        each other's stale quotes, and if so everything starts again from the floor.
        """
        afresh = self._open(panels, notice)
        if not self._converge(notice, mail, afresh):
            self.forget()
            self._converge(notice, mail, afresh := self._open(panels, notice))
        rivals = [agent for agents in panels for agent in agents[1:]]
        # A shortfall may feed on itself. That only lowers a rival's bids, so it is not seen out.
        for _ in range(MIN_PASSES):
            if not (rivals := list(self._send(rivals, notice, mail, afresh))):
                break
        self.capped |= bool(self.outdated)

    def contest(
        self,
        panels: Panels,
        notice: Notice,
        mail: dict[int, Notice],
        second_price: bool,
        bold: set[int],
    ) -> None:
        """The same, always from the floor. All bidders plan together, each on the payments that its
        tenders will fetch. Rivals in `bold` quote as freely as leads.

        Shortfalls come last. A rival whose values rest on its calls could never rise from the
        floor if it allowed for them all along.
        """
        self.forget()
        afresh, self._bold = self._open(panels, notice), bold
        for wary, passes in ((False, _passes(notice)), (True, MIN_PASSES)):
            self._pricing = Pricing(
                self._plain.reached, True, second_price, NO_PRICE * notice.scale, wary
            )
            for _ in range(passes):
                tiers = ([agent for each in tier for agent in panels[each]] for tier in self._tiers)
                if not sum(len(self._send(tier, notice, mail, afresh)) for tier in tiers):
                    break
            else:
                self.capped |= not wary
        self.forget()

    def follow(self, notice: Notice, mail: dict[int, Notice], in_use: Bools) -> None:
        """Call the leads that have news, to plan only the contexts in use. They plan at the same
        time, unless there is one world: that is for the fewest steps, which fresher news saves."""
        for subtask, (first, count) in enumerate(self._spans):
            if not (own := in_use[first : first + count]).all():
                self._in_use[subtask] = np.flatnonzero(own)
        self._cutoffs.clear()
        at_once = [range(len(self._spans))]
        self._sweep(at_once if self.world.worlds > 1 else self._tiers, notice, mail, set())
        self._in_use.clear()

    def _sweep(
        self, tiers: Panels, notice: Notice, mail: dict[int, Notice], afresh: set[int]
    ) -> None:
        """One pass among the leads, a tier of subtasks at a time. It consumes their mail."""
        leads: list[int] = self.book.panels["lead"].tolist()
        for agent in self.behind.intersection(leads):
            mail.setdefault(agent, notice)
        for tier in tiers:
            due = [leads[each] for each in tier if each in self.outdated or leads[each] in mail]
            self.outdated.difference_update(tier)
            for agent, posting in self._send(due, notice, mail, afresh).items():
                if len(posting.orders if posting.offers is None else posting.offers.contexts):
                    self.outdated.update(self._neighbours[self._subtask[agent]])

    def forget(self) -> None:
        """Have the next prices start from the floor."""
        self._basis = []

    def _open(self, panels: Panels, notice: Notice) -> set[int]:
        """Returns the bidders that must start from the floor."""
        accounts, outlook = self.book.agents["account"].tolist(), notice.outlook or Outlook()
        basis = [notice.scale, outlook.stochastic, *(accounts[agents[0]] for agents in panels)]
        priced = set(self._priced if basis == self._basis else ())
        bidders = [agent for agents in panels for agent in agents]
        afresh = {agent for agent in bidders if accounts[agent] not in priced}
        for subtask, agents in enumerate(panels):
            invite(self.book, subtask, agents)
        for agent in afresh:
            forget(self.layout, self.book, agent, FLOOR * notice.scale)
        self._basis, self._priced = basis, [accounts[agent] for agent in bidders]
        self.outdated |= {subtask for subtask, agents in enumerate(panels) if agents[0] in afresh}
        self._rivals = {agent for agents in panels for agent in agents[1:]}
        self._pricing, self._bold, self.capped = self._plain, set(), False
        self._cutoffs.clear()
        return afresh

    def _converge(self, notice: Notice, mail: dict[int, Notice], afresh: set[int]) -> bool:
        """Returns false if prices are counting down: their falls do not shrink."""
        outlook = notice.outlook or Outlook()
        is_discounted = self.discounted and not outlook.explores
        first_passes = FIRST_PASSES_UNDER_CHANCE if outlook.stochastic else FIRST_PASSES
        may_count_down = not (is_discounted or self.book.panels["lead"][0] in afresh)
        trend: list[Floats] = []
        before = np.inf
        for done in range(1, _passes(notice) + 1):
            self._fall = 0.0
            self._sweep(self._tiers, notice, mail, afresh)
            if not self.outdated:
                break
            if may_count_down and done >= first_passes and self._fall > SHRINKING * before:
                return False
            before = self._fall
            if is_discounted and done % STRIDE == 0:
                trend = [*trend[-3:], self.book.quotes[self._leads_lines()]]
                trend = [] if len(trend) == 4 and self._leap(notice, trend) else trend
        return True

    def _leads_lines(self) -> Ints:
        firsts = self.book.agents["first_price"][self.book.panels["lead"]]
        sizes = self.layout.subtasks["contexts"] * self.layout.subtasks["rows"]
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
        self.outdated.update(range(len(self._room)))
        self._sweep(self._tiers, notice, {}, set())
        standing = self.book.quotes[lines] == limits  # their agents have not posted them again
        self.book.quotes[lines[standing]] = posted[standing]
        self.outdated.update(range(len(self._room)))
        return True

    def _send(
        self, agents: Iterable[int], notice: Notice, mail: dict[int, Notice], afresh: set[int]
    ) -> Mapping[int, Posting]:
        """Tell each of these agents whatever it has not yet heard."""
        notices = {}
        for agent in agents:
            if self._cutoffs[agent] >= MOST_CUTOFFS:
                continue
            schedule, quotes = self._room[self._subtask[agent]]
            exits = calls = 0
            if self.book.agents["plans"][agent]:
                exits, calls = news(self.layout, self.book, self._pricing, agent, schedule, quotes)
            if exits or calls or agent in mail or agent in afresh:
                own = mail.pop(agent, notice)
                outlook = own.outlook or notice.outlook
                if outlook and agent in self._rivals and agent not in self._bold:
                    outlook = outlook._replace(rival=True)
                if outlook and outlook.explores:
                    in_use = self._in_use.get(self._subtask[agent])
                    outlook = outlook._replace(budget=self.budgets.get(agent, 0), contexts=in_use)
                    (self.behind.discard if in_use is None else self.behind.add)(agent)
                elif outlook and outlook.revises:
                    outlook = outlook._replace(busiest=self._busiest(self._subtask[agent]))
                notices[agent] = Notice(
                    *(notice.steps, notice.scale, own.reports, agent in afresh, outlook),
                    *(schedule[:exits].copy(), quotes[:calls].copy()),
                    shared_experience=own.shared_experience,
                )
                afresh.discard(agent)
        postings = self.exchange(notices) if notices else {}
        for agent, posting in postings.items():
            self._fall += post(self.book, agent, posting.orders)
            if posting.offers is not None:
                rows = self.layout.subtasks["rows"][self._subtask[agent]]
                self._fall += post_offers(self.book, agent, rows, posting.offers)
            if posting.capped:  # its work is lost, and must not pass for finished next time
                self.capped, account = True, self.book.agents["account"][agent]
                self._priced = [each for each in self._priced if each != account]
                self._cutoffs[agent] += 1
        return postings

    def _busiest(self, subtask: int) -> Ints | None:
        if not self.layout.subtasks["stock"][subtask]:
            return None
        first, count = self._spans[subtask]
        tenders = self.world.venue.schedules["tenders"][first : first + count]
        return np.argsort(-tenders, kind="stable")[: np.count_nonzero(tenders)]


def _passes(notice: Notice) -> int:
    return min(MAX_PASSES, MIN_PASSES + notice.steps // STEPS_PER_PASS)
