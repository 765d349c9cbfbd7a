"""One episode, replayed from its transfers as a tree of contracts.

A bid opens a contract and a subsidy closes it, so the transfers in order are the tree's outline.
Where roots compete, the first transfer is the winner's bid to the world, and nothing closes it.
Several effectors have a tree each, and their transfers interleave.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from domains.errors import EhqError
from domains.hierarchy import Hierarchy
from economy.protocol.accounting import AWARDS, BY_LOT, BY_RULE, FOR_EXPLORING, HOLDER_GAINS, TIED
from ehq_market.ledger.names import state_name
from ehq_market.ledger.reader import Ledger
from ehq_market.ledger.statements import require_episode
from ehq_market.ledger.text import Rows, counted, figure, plain, printable

MOST_RIVALS = 4  # named on a line of the tree
ROUNDING = Decimal("0.000001")
CANDIDATES = 16  # the sampled episodes of the last two doublings

# The latest of the last few that the bids alone decided, with losers to show if any has them.
TYPICAL = f"""
    WITH sampled AS (
        SELECT episode, count(*) > count(DISTINCT contract) AS contested FROM offers GROUP BY ALL
    ), late AS MATERIALIZED (
        SELECT episode, ending = 'ended' AS ended, contested
        FROM episodes LEFT JOIN sampled USING (episode) WHERE steps > 0
        ORDER BY ended DESC, contested IS NULL, episode DESC LIMIT {CANDIDATES}
    ), trials AS (
        SELECT DISTINCT episode FROM ledger SEMI JOIN late USING (episode)
        WHERE award IN {AWARDS[BY_LOT], AWARDS[FOR_EXPLORING]}
    )
    SELECT episode FROM late
    ORDER BY ended DESC, episode IN (FROM trials), contested DESC NULLS LAST, episode DESC LIMIT 1
"""
PAYMENTS = {
    "indirect": "{0.agent} pays {0.counterparty} an indirect subsidy of {amount}, for {0.name}",
    "tick": "tick: {0.agent} earns {amount}",
    "hire": "{0.agent} pays {0.counterparty} {amount} in hire",
    "compensation": "{0.agent} goes first, and pays {0.counterparty} {amount} for giving way",
}
REASONS = {
    AWARDS[TIED]: "by a tie",
    AWARDS[BY_LOT]: "by lot",
    AWARDS[FOR_EXPLORING]: "to explore",
    AWARDS[BY_RULE]: "by your rule",
}


class Offer(NamedTuple):
    agent: str
    bid: Decimal


@dataclass
class Event:
    """A transfer, in its place in the tree. `agent` holds the contract."""

    seq: int
    contract: int
    depth: int  # of the contract; the root's is 0
    kind: str
    agent: str
    counterparty: str
    detail: int  # the action of a reward, or else the job
    name: str  # of that action or job
    state: int
    amount: Decimal  # of a bid: the price paid, which need not be what the winner offered
    bidders: int | None = None  # these two are a bid's
    award: str | None = None
    offers: list[Offer] = field(default_factory=list)  # with a sampled bid: all, highest first
    # With a subsidy, or a root's bid for an episode that ended: what the whole contract made.
    profit: Decimal | None = None
    effector: int | None = None  # if there are several, and this is no tick

    @property
    def opens(self) -> bool:
        """Whether this hands control to a child."""
        return self.kind == "bid" and self.depth > 0

    @property
    def indent(self) -> int:
        """A child's bid and subsidy are told at the depth of its parent."""
        return self.depth - (self.opens or self.kind == "subsidy")

    @property
    def offered(self) -> Decimal:
        """The winner's own bid. In an episode that was not sampled, only the price is known."""
        own = next((bid for agent, bid in self.offers if agent == self.agent), self.amount)
        return own if abs(own - self.amount) > ROUNDING else self.amount

    @property
    def rivals(self) -> list[Offer]:
        return [offer for offer in self.offers if offer.agent != self.agent]

    @property
    def verdict(self) -> str:
        """Why this bid won; nothing if it is of format 1."""
        if self.award is None or self.bidders is None:
            return ""
        bids = counted(self.bidders, "bid")
        if self.award in REASONS:
            return f"{REASONS[self.award]} ({bids})"
        return f"by the best of {bids}" if self.bidders > 1 else "by the only bid"

    @property
    def explores(self) -> bool:
        return self.award == AWARDS[FOR_EXPLORING]


@dataclass(repr=False)
class Episode:
    """Printing it shows the tree."""

    number: int
    steps: int
    reward: float
    ending: str
    events: list[Event]
    hierarchy: Hierarchy

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    @property
    def heading(self) -> str:
        ending = {"cut": "cut short", "open": "still under way"}.get(self.ending, self.ending)
        if self.events and (first := self.events[0]).profit is not None:
            ending += f"; {first.agent} nets {figure(first.profit)}"
        steps = counted(self.steps, "step")
        return f"Episode {self.number}: {steps}, return {figure(self.reward)}, {ending}"

    @property
    def root(self) -> str:
        """The agent that holds the episode, which must have a transfer."""
        first = self.events[0]
        return first.counterparty if first.opens else first.agent

    def lines(self) -> Iterator[str]:
        yield printable(self.heading)
        for event in self.events:
            first, *notes = self.tell(event)
            bars = "│  " * event.indent
            corner = "┌ " if event.opens else "└ " if event.kind == "subsidy" else ""
            yield printable(bars + corner + first)
            margin = bars + ("│  " if event.opens else "   ")
            yield from (printable(margin + note) for note in notes)

    def tell(self, event: Event) -> list[str]:
        """A line on the event, and then any on its auction."""
        first, *notes = self._told(event)
        return [first if event.effector is None else f"[{event.effector}] {first}", *notes]

    def _told(self, event: Event) -> list[str]:
        state, amount = state_name(self.hierarchy.space, event.state), figure(event.amount)
        if event.kind == "reward":
            return [f"{event.name} at {state}: reward {amount}"]
        if event.kind in PAYMENTS:
            return [PAYMENTS[event.kind].format(event, amount=amount)]
        if event.kind == "subsidy":
            paid = f"{event.counterparty} pays a subsidy of {amount}"
            return [f"exit at {state}: {paid}; {event.agent} nets {figure(event.profit or 0)}"]
        offered = figure(event.offered)
        won = f"{event.agent} wins at {amount if event.explores else offered}"
        if event.verdict:
            won += f", {event.verdict}"
        if offered != amount:
            won += f", though it bid {offered}" if event.explores else f", and pays {amount}"
        losers = [f"{agent} at {figure(bid)}" for agent, bid in event.rivals[:MOST_RIVALS]]
        if len(event.rivals) > MOST_RIVALS:
            losers.append(f"and {len(event.rivals) - MOST_RIVALS:,} more")
        lost = [f"losing: {', '.join(losers)}"] if losers else []
        return [f"{event.counterparty} tenders {event.name} at {state}", won, *lost]

    def rows(self) -> Rows:
        """A row for each transfer. After a bid come the losing ones, and first the winner's own
        if that is not what it paid."""
        columns = ("seq", "contract", "depth", "kind", "agent", "counterparty", "for", "state")
        outcome = ("profit", "bidders", "award", *["effector"] * self._has_effectors)
        return Rows((*columns, "amount", *outcome), self._values())

    @property
    def _has_effectors(self) -> bool:
        return self.hierarchy.effectors is not None

    def as_json(self) -> dict[str, Any]:
        columns, values = self.rows()
        events = [plain(dict(zip(columns, row, strict=True))) for row in values]
        totals = {"steps": self.steps, "reward": self.reward, "ending": self.ending}
        return {"episode": self.number, **totals, "events": events}

    def _values(self) -> Iterator[tuple[Any, ...]]:
        for event in self.events:
            place = event.contract, event.depth
            terms = event.counterparty, event.name, state_name(self.hierarchy.space, event.state)
            effector = [event.effector] * self._has_effectors
            outcome = event.profit, event.bidders, event.award, *effector
            blanks = None, None, None, *effector
            yield event.seq, *place, event.kind, event.agent, *terms, event.amount, *outcome
            if event.offered != event.amount:
                yield None, *place, "winning bid", event.agent, *terms, event.offered, *blanks
            for rival in event.rivals:
                yield None, *place, "losing bid", rival.agent, *terms, rival.bid, *blanks


def typical_episode(ledger: Ledger) -> int:
    """A late one of the open market that ended and has its losing bids, as far as there is one."""
    found = ledger.rows(TYPICAL)
    if not found:
        raise EhqError(f"{ledger.folder} has no episodes yet")
    return int(found[0][0])


def replay(ledger: Ledger, hierarchy: Hierarchy, number: int) -> Episode:
    require_episode(ledger, number)
    number = int(number)
    record = ledger.rows("SELECT steps, reward, ending FROM episodes WHERE episode = ?", [number])
    try:
        steps, reward, ending = record[0]
        events = _events(ledger, number, ending == "ended")
    except (LookupError, TypeError) as error:
        raise EhqError(f"episode {number} is damaged: see `ehq ledger check`") from error
    return Episode(number, steps, reward, ending, events, hierarchy)


def _events(ledger: Ledger, number: int, has_ended: bool) -> list[Event]:
    events, offers = [], _offers(ledger, number)
    query = """
        SELECT seq, contract, kind, payer, payee, coalesce(action, job), state, money(amount),
            bidders, award, coalesce(action_name(action), job_name(job))
        FROM ledger WHERE episode = ? ORDER BY seq"""
    for row in ledger.rows(query, [number]):
        seq, contract, kind, payer, payee, detail, state, amount, bidders, award, name = row
        agent, other = (payee, payer) if kind in HOLDER_GAINS else (payer, payee)
        event = Event(seq, contract, 0, kind, agent, other, detail, name, state, amount)
        if ledger.effectors and kind != "tick":
            event.effector = contract % ledger.stacks
        if kind == "bid":
            event.bidders, event.award, event.offers = bidders, award, offers[contract]
        events.append(event)
    kept = _add_profits(events)
    if has_ended and events and events[0].kind == "bid" and not events[0].opens:
        events[0].profit = kept
    return events


def _add_profits(events: list[Event]) -> Decimal:
    """Give each event its depth, and each subsidy its profit. Returns what a lone root keeps."""
    # By effector: the profit so far of each open contract, from the root's down.
    stacks = defaultdict[int | None, list[Decimal]](lambda: [Decimal(0)])
    closings: dict[int, Event] = {}  # the last of each job
    for place, event in enumerate(events):
        profits, amount = stacks[event.effector], event.amount
        if event.kind == "bid" and event.detail != 0:
            profits[-1] += amount
            profits.append(Decimal(0))
        profits[-1] += amount if event.kind in HOLDER_GAINS else -amount
        event.depth = len(profits) - 1
        if event.kind == "subsidy":
            event.profit, closings[event.detail] = profits.pop(), event
            profits[-1] -= amount
        elif event.kind == "compensation":  # which the hire of its payee follows
            stacks[events[place + 1].effector][-1] += amount
        elif event.kind == "indirect":
            closings[event.detail].profit = (closings[event.detail].profit or 0) + amount
    return stacks[None][0]


def _offers(ledger: Ledger, number: int) -> dict[int, list[Offer]]:
    query = """
        SELECT contract, bidder, money(amount) FROM offers WHERE episode = ?
        ORDER BY amount DESC, bidder"""
    offers = defaultdict(list)
    for contract, bidder, amount in ledger.rows(query, [number]):
        offers[contract].append(Offer(bidder, amount))
    return offers
