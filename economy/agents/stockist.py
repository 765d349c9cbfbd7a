"""The planner of a stocked subtask, which has far more contexts than it could plan for.

It keeps a private stock of plans, made anew once a phase if its forecast has changed. As an
explorer it either makes for a wanted try of its own, or takes a plan to where its caller wants.
"""

from functools import cached_property

import numpy as np

from domains.arrays import Bools, Floats, Ints
from economy.agents.agent import Tables
from economy.agents.demand import Demand, schedules_to_plan_for
from economy.agents.entries import ENDS, NONE
from economy.agents.planner import Charter, Knowledge, Planner
from economy.agents.planning import Workspace, take_in
from economy.agents.stock import (
    END,
    Stock,
    Tenders,
    empty_stock,
    put_in,
    quote,
)
from economy.agents.sweeps import LANES, planned
from economy.agents.valuing import Valuation
from economy.learning.snapshots import Saved, Stateful
from economy.protocol.messages import (
    MOVE,
    NO_PRICES,
    PLAN,
    PRICE,
    WANTED,
    Notice,
    Offers,
    Outlook,
    Posting,
)


class Schedules(Stateful):
    """Those of one book."""

    values: Saved[Floats]  # by context and exit
    is_due: Saved[Bools]  # by context: whether to quote for it again

    def __init__(self, contexts: int, exits: int) -> None:
        self.values, self.is_due = np.zeros((contexts, exits)), np.zeros(contexts, np.bool_)


class Holdings(Knowledge):
    stock: Saved[Stock]
    has_guessed: Saved[bool | None] = None  # in making the stock; None if it has made none
    prices: Saved[Schedules]
    distances: Saved[Schedules]
    has_wants: Saved[Bools]  # by sheet and gate

    def __init__(self, charter: Charter, exit_at: Ints) -> None:
        super().__init__(charter)
        shape = len(charter.terms.sheet_of), int(exit_at.max()) + 1
        self.stock = empty_stock(charter.terms)
        self.prices, self.distances = Schedules(*shape), Schedules(*shape)
        self.has_wants = np.zeros(exit_at.shape, np.bool_)


class Stockist(Planner):
    @cached_property
    def knowledge(self) -> Holdings:
        return Holdings(self.charter, self._exit_at)

    @cached_property
    def _exit_at(self) -> Ints:
        """By sheet and gate: which of the sheet's exits it is, or NONE."""
        is_exit = self.terms.is_exit.reshape(-1, self.terms.width)[:, self.terms.gates]
        return np.ascontiguousarray(np.where(is_exit, np.cumsum(is_exit, axis=1) - 1, NONE))

    def tables(self) -> Tables | None:
        """By plan, sheet and gate."""
        if "knowledge" not in vars(self) or (own := self.knowledge).has_guessed is None:
            return None
        q_v, q_c = own.stock.values.reshape(-1, 2).T
        cells = np.flatnonzero(~np.isnan(q_v))
        return Tables(q_v[cells], q_c[cells], cells=cells)

    def _plan(self, outlook: Outlook, notice: Notice) -> Posting:
        own, work, moves = self.knowledge, self._prepare(outlook, notice), np.zeros(0, MOVE)
        posting = self._explore(work, outlook, notice) if outlook.explores else Posting()
        if not outlook.explores and self._is_outdated(work.beliefs.valuation, outlook):
            posting = Posting(capped=self._restock(work, outlook))
            moves = own.stock.moves[: own.stock.counts.max()].reshape(-1)
        return posting._replace(offers=Offers(*self._quote(work, outlook, notice), moves))

    def _quote(
        self, work: Workspace, outlook: Outlook, notice: Notice
    ) -> tuple[Ints, Floats, Ints]:
        """Take in the schedules, and quote for the contexts that are due."""
        own, terms, valuation = self.knowledge, self.terms, work.beliefs.valuation
        schedules = own.distances if outlook.explores else own.prices
        if notice.afresh:
            schedules.values[:], schedules.is_due[:] = valuation.floor, True
        contexts, gates = np.divmod(notice.schedule["line"], len(terms.gates))
        exits = self._exit_at[terms.sheet_of[contexts], gates]
        schedules.values[contexts, exits] = notice.schedule["value"]
        schedules.is_due[contexts] = True
        due = np.flatnonzero(schedules.is_due)
        if outlook.contexts is not None:
            due = np.intersect1d(due, outlook.contexts, assume_unique=True)
        schedules.is_due[due] = False
        quotes, plans = (np.empty((len(due), len(terms.gates)), kind) for kind in (float, PLAN))
        tenders = Tenders(terms.sheet_of[due], schedules.values[due], self._exit_at, own.has_wants)
        quote(own.stock, valuation, tenders, quotes, plans)
        return due, quotes.reshape(-1), plans.reshape(-1)

    def _explore(self, work: Workspace, outlook: Outlook, notice: Notice) -> Posting:
        """Each sheet's way to a wanted try takes no account of any caller."""
        own, terms = self.knowledge, self.terms
        exits = np.zeros(np.count_nonzero(terms.is_exit) if notice.afresh else 0, PRICE)
        exits["line"] = np.flatnonzero(terms.is_exit) if notice.afresh else ()
        take_in(work, notice.afresh, exits, NO_PRICES)
        sheets = np.unique(
            terms.sheet_of[slice(None) if outlook.contexts is None else outlook.contexts]
        )
        posting = self._replan(work, notice.steps, sheets)
        has_wants = own.exploring.value.reshape(-1, terms.width)[:, terms.gates] > WANTED / 2
        own.distances.is_due |= (has_wants != own.has_wants).any(axis=1)[terms.sheet_of]
        own.has_wants[:] = has_wants
        return posting

    def _is_outdated(self, valuation: Valuation, outlook: Outlook) -> bool:
        """A stock that may be incomplete is also made anew for the schedules of the day."""
        own, is_incomplete = self.knowledge, valuation.has_chance or self.terms.discount < 1
        has_news = outlook.revises and (is_incomplete or bool(own.greedy.stale.any()))
        return has_news or own.has_guessed != valuation.guesses

    def _restock(self, work: Workspace, outlook: Outlook) -> bool:
        """Returns whether the limit on work cut any plan off."""
        own, terms = self.knowledge, self.terms
        own.greedy.stale[:], own.stock.values[:] = False, np.nan
        own.prices.is_due[:] = own.distances.is_due[:] = True
        own.has_guessed = work.beliefs.valuation.guesses
        ends, capped = [np.zeros(0, END)], False
        for sheet, exit_at in enumerate(self._exit_at):
            first, exits = sheet * terms.width, terms.gates[exit_at != NONE]
            schedules = self._schedules_to_plan_for(work, outlook, sheet)
            own.stock.counts[sheet] = len(schedules)
            for plan in range(len(schedules)):
                if (lane := plan % LANES) == 0:
                    some = schedules[plan : plan + LANES]
                    batch, is_at_rest = planned(work.beliefs, work.by_action, first, exits, some)
                    capped |= not is_at_rest
                made = batch.values[:, lane], batch.moves[: terms.width, lane]
                ends.append(put_in(own.stock, work.beliefs, (plan, sheet), exits, *made))
                own.stock.spans[plan, sheet] += sum(map(len, ends[:-1]))
        own.stock = own.stock._replace(ends=np.concatenate(ends))
        return capped

    def _schedules_to_plan_for(self, work: Workspace, outlook: Outlook, sheet: int) -> Floats:
        terms, forecast = self.terms, work.beliefs.forecast
        exits, contexts = self._exit_at[sheet].max() + 1, np.flatnonzero(terms.sheet_of == sheet)
        busiest = contexts[:0] if outlook.busiest is None else outlook.busiest
        demand = Demand(
            self.knowledge.prices.values[contexts, :exits],
            busiest=np.searchsorted(contexts, busiest[terms.sheet_of[busiest] == sheet]),
            may_end=bool((forecast.prospects["shift"] == ENDS).any()),
        )
        return schedules_to_plan_for(demand, work.beliefs.valuation, terms)
