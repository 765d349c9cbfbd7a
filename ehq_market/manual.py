"""A market in which you are one of the agents, and which moves on only when you do."""

import math
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from domains.arrays import Record
from domains.domain import Domain
from domains.errors import EhqError
from economy.protocol.accounting import UNIT
from economy.protocol.extensions import Extensions
from economy.protocol.messages import BARRED, FOR_BID, FOR_RANKING, NO_BID, Notice, Posting
from economy.protocol.trader import Experience, Trader
from economy.runtime import LocalEconomy
from ehq_market.api import resolve_domain
from ehq_market.config.settings import MARKETS, MAX_MONEY, STEP_CAP, Settings
from ehq_market.ledger.frame import Frame
from ehq_market.ledger.names import END
from ehq_market.ledger.statements import require_among
from ehq_market.ledger.unwritten import named
from ehq_market.running.market_setup import MarketSetup
from ehq_market.running.safety import unsafe_views
from ehq_market.running.setups import setup_for
from ehq_market.running.watcher import Watcher

PATIENCE = 100_000  # steps without a question for you
FIXED = {"runtime": "local", "worlds": 1, "all_bids": True}


class Tender(NamedTuple):
    """A call for bids."""

    job: str
    caller: str
    state: str  # as far as the subtask sees it
    schedule: dict[str, float]  # the subsidy for each exit


class Turn(NamedTuple):
    """A choice that you have to make, as the holder of a contract."""

    job: str
    state: str
    children: tuple[str, ...]


class You(Trader):
    """Keeps your seat. Whatever you do not answer yourself, it passes."""

    live = True

    def bid(self, line: int) -> float:
        return -math.inf

    def choose(self, line: int) -> int:
        return int(self.allowed[line].argmax())

    def learn(self, experience: Experience) -> None:
        pass


class ManualMarket:
    """It runs in this process and in memory, one episode at a time.

    Args:
        domain: A `Domain`, or a name as the command takes it.
        subtask: The one whose agents you join.
        extensions: Other agents of your own, and rules.
        settings: As for `run`, but with no lots unless you give `no_lots=False`.
    """

    def __init__(
        self,
        domain: Domain | str,
        subtask: str,
        *,
        extensions: Extensions | None = None,
        **settings: Any,
    ) -> None:
        if fixed := settings.keys() & {*FIXED, "steps"}:
            raise EhqError(f"{min(fixed)} has no effect on a manual market: leave it out")
        chosen, given = (
            Settings.of({"no_lots": True} | settings | FIXED),
            extensions or Extensions(),
        )
        if chosen.algorithm not in MARKETS:
            raise EhqError(f"{chosen.algorithm} is no market: use {', '.join(MARKETS)}")
        task = resolve_domain(domain, chosen)
        agents = {**given.agents, subtask: [*given.agents.get(subtask, ()), You]}
        setup = setup_for(task, chosen, replace(given, agents=agents))
        assert isinstance(setup, MarketSetup)
        unsafe_views(task, chosen, Watcher(), setup.agents)
        economy = setup.start()
        assert isinstance(economy, LocalEconomy)
        self._market, self._world = economy.market, economy.market.world
        self._exchange, economy.market.exchange = economy.market.exchange, self._with_answer
        you = [agent for agent in setup.agents if agent.subtask == subtask][-1]
        self.name, self._seat = you.name, you.seat
        self.offers = Frame()  # all the bids of the auction in which you last bid
        self._questions, self._transfers = self._play(), 0
        self._asked: Notice | None = None
        self._answer: float | None = None

    @property
    def steps(self) -> int:
        return self._world.steps

    @property
    def balance(self) -> float:
        return self._market.reckoner.treasury.balance(self._seat) / UNIT

    @property
    def tender(self) -> Tender | None:
        """The one that is open; None while you hold a contract."""
        if (notice := self._question()).questions["kind"][0] != FOR_BID:
            return None
        frame, width = self._frame(1), self._world.contexts.positions.count(self._subtask)
        schedule = {
            self._describe(line % width): value - self._shift
            for line, value in notice.schedule[["line", "value"]].tolist()
            if line // width == notice.questions["line"][0] // width
        }
        caller = self._market.seats.member(self._frame(0)["agent"]).name
        return Tender(self._job(frame), caller, self._describe(frame["position"]), schedule)

    @property
    def turn(self) -> Turn | None:
        """Yours, if you hold a contract; otherwise None."""
        if self._question().questions["kind"][0] == FOR_BID:
            return None
        frame = self._frame(0)
        return Turn(self._job(frame), self._describe(frame["position"]), tuple(self._children()))

    def learn(self, steps: int | None = None) -> None:
        """Let the others trade without you, for so many steps or until they have settled."""
        if self._asked is not None and self.turn is not None:
            raise EhqError("you hold a contract: choose until it is finished")
        until, self._asked = self.steps + (Settings.of({"steps": steps}).steps or STEP_CAP), None
        while self.steps < until and (steps or not self._market.scheduler.settled):
            self._next()
            self._transfers += len(self._world.collect().transfers)

    def bid(self, amount: float | None) -> Frame:
        """Bid, or pass with None. Returns the transfers until you are next asked."""
        if self.tender is None:
            raise EhqError("no tender is open, as you hold a contract: choose a child")
        if amount is not None and not (
            isinstance(amount, Real) and abs(float(amount)) <= MAX_MONEY
        ):
            raise EhqError(f"a bid is None or a number within ±{MAX_MONEY:.0e}, not {amount!r}")
        return self._reply(NO_BID if amount is None else amount + self._shift, is_bid=True)

    def choose(self, child: str) -> Frame:
        """Take an action or call a subtask. Returns the transfers likewise."""
        if self.turn is None:
            raise EhqError("you hold no contract: bid for the open tender")
        require_among(child, list(children := self._children()), "child")
        return self._reply(children[child], is_bid=False)

    def _play(self) -> Iterator[Notice | None]:
        """Yields each question for you, and None after each round. Explorers take no account of
        your bids, so you are not asked for those."""
        while True:
            for notices in self._market.round(sys.maxsize):
                if (notice := notices.get(self._seat)) is not None:
                    kind, is_exploring = (
                        notice.questions["kind"][0],
                        self._world.status["is_exploring"],
                    )
                    if kind != FOR_RANKING and not (kind == FOR_BID and is_exploring):
                        yield notice
            yield None

    def _next(self) -> Notice | None:
        for notice in self._questions:
            return notice
        raise EhqError("an earlier error has stopped this market: open another")

    def _question(self) -> Notice:
        until = self.steps + max(self.steps, PATIENCE)
        while self._asked is None:
            self._asked = self._next()
            if self.steps > until:
                raise EhqError(
                    f"nobody calls on {self.name}: its subtask is not part of the policy"
                )
        return self._asked

    def _reply(self, answer: float, is_bid: bool) -> Frame:
        self._transfers += len(self._world.collect().transfers)
        self._answer, self._asked, contract = answer, None, self._world.status["contracts"]
        self._question()
        (transfers, _, offers), first = self._world.collect(), self._transfers
        self._transfers += len(transfers)
        names = (
            self._world.hierarchy,
            ["world", *(each.name for each in self._market.seats.members)],
        )
        if is_bid:
            self.offers = named("offers", offers[offers["contract"] == contract], 0, *names)
        return named("ledger", transfers, first, *names)

    def _with_answer(self, notices: Mapping[int, Notice]) -> Mapping[int, Posting]:
        postings = self._exchange(notices)
        if self._answer is not None and (own := postings[self._seat].answers):
            (own.bids if len(own.bids) else own.choices)[0], self._answer = self._answer, None
        return postings

    @property
    def _subtask(self) -> int:
        return self._market.seats.member(self._seat).subtask

    @property
    def _shift(self) -> float:
        """What the world takes off a bid for the open tender, and adds to its schedule."""
        return float(self._frame(1)["shift"]) * self._world.rules.contextual

    def _frame(self, below: int) -> Record:
        venue = self._world.venue
        return venue.frames[0, venue.worlds["depth"][0] + below]

    def _job(self, frame: Record) -> str:
        return self._world.hierarchy.job_name(
            self._world.venue.layout.contexts["job"][frame["context"]]
        )

    def _children(self) -> dict[str, int]:
        frame, contexts = self._frame(0), self._world.contexts
        sheet = contexts.layout.contexts["sheet"][frame["context"]]
        kinds = contexts.choices(self._subtask)["kind"][sheet, frame["position"]]
        labels = self._world.hierarchy.subtasks[self._subtask].slots
        return {labels[slot]: slot for slot in np.flatnonzero(kinds != BARRED).tolist()}

    def _describe(self, position: int) -> str:
        hierarchy, places = (
            self._world.hierarchy,
            self._world.contexts.positions.places(self._subtask),
        )
        if position == len(places.seen):
            return END
        state = hierarchy.showing(self._subtask, places.seen[position])
        where = hierarchy.space.describe(int(state), hierarchy.subtasks[self._subtask].view)
        action = places.action[position]
        return where if action < 0 else f"{where}, {hierarchy.actions[action]}"
