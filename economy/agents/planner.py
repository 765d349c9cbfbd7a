"""The planning agent: it models its own actions, and quotes by planning against each schedule.

It keeps two plans. In the *hopeful* one an untried action is worth more than anything known, so
its orders lead to what it has yet to learn. In the *firm* one an untried action is worth the floor,
so each quote is a return that it knows how to earn.
"""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from domains.arrays import Floats, Records, kernel
from economy.agents.agent import Tables
from economy.agents.analogy import with_guesses
from economy.agents.hearsay import Retelling
from economy.agents.model import LEARNED, Model, as_steps, empty_model, learn
from economy.agents.planning import (
    DROPPED,
    Agenda,
    Desk,
    Plan,
    Valuation,
    empty_agenda,
    empty_plan,
    option_value,
    replan,
)
from economy.messages import (
    ACT,
    BARRED,
    FLOOR,
    HOPELESS,
    NO_ORDERS,
    ORDER,
    Notice,
    Outlook,
    Posting,
    Terms,
)
from economy.snapshots import Snapshot, copy_of, nest, overwrite, unnest

NOVELTY, MOST_HOPE = 16, 65_536


@lru_cache(maxsize=8)
def valuation(outlook: Outlook, scale: float, discount: float) -> Valuation:
    """Every constant is a multiple of the scale, so the size of the rewards makes no difference."""
    floor, noisy = FLOOR * scale, outlook.noisy
    falls = 30 if noisy else 3
    if outlook.hope:
        unit = scale / (1 - discount if discount < 1 else 1)
        # While actions are being tried again, near ones must not distract from the unknown.
        unknown = unit * min(outlook.hope * (NOVELTY if outlook.tries > 1 else 1), MOST_HOPE)
        # The charge exceeds the tolerance, so that values cannot rest on a loop.
        return Valuation(
            *(floor, unknown, unit * outlook.hope, outlook.tries, unknown),
            doubt=float(noisy),
            caution=0.0,
            charge=(0.01 if noisy else 0.03) * scale,
            tolerance=0.001 * scale,
            falls=falls,
        )
    # A firm charge must be too small to show in a bid or to change what is best.
    return Valuation(
        *(floor, -floor, floor, 1, floor),
        doubt=0.0,
        caution=0.1 * scale if noisy and outlook.rival else 0.0,
        charge=(1e-6 if noisy else 1e-12) * scale,
        tolerance=(1e-6 if noisy else 1e-10) * scale,
        falls=falls,
    )


class Planner:
    """Nothing is allocated until it is needed, since most of a large population is waiting."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._firm: Desk | None = None

    @cached_property
    def model(self) -> Model:
        return empty_model(self.terms)

    @cached_property
    def _hopeful_plan(self) -> Plan:
        return empty_plan(self.terms)

    @cached_property
    def _workspace(self) -> tuple[Agenda, Records]:
        return empty_agenda(self.terms), np.zeros(len(self.terms.options), ORDER)

    def receive(self, notice: Notice) -> Posting:
        if notice.forget:
            vars(self).pop("model", None)
            return Posting()
        outlook, orders, capped = notice.outlook or Outlook(0, 1, False), NO_ORDERS, False
        tally = self.model.tally[0]
        tally["lessons"] = tally["discoveries"] = tally["firsts"] = 0
        self.model = learn(self.model, self.terms, notice.reports, outlook.tries, outlook.noisy)
        if notice.outlook is not None:
            desk = self._desk(outlook, notice)
            orders = desk.orders[
                : replan(desk, notice.steps, notice.afresh, notice.schedule, notice.quotes)
            ]
            capped = bool(desk.agenda.cursor[DROPPED])
        *_, lessons, discoveries, firsts, _, noisy, untried = tally.item()
        news = lessons, discoveries, firsts, bool(noisy)
        return Posting(orders, *news, curious=untried > 0, capped=capped)

    def _desk(self, outlook: Outlook, notice: Notice) -> Desk:
        tally = self.model.tally[0]
        if not outlook.hope and (tally["noisy"] or tally["was_noisy"]):  # even if no one else's is
            outlook = outlook._replace(noisy=True)
        terms, constants = self.terms, valuation(outlook, notice.scale, self.terms.discount)
        if outlook.hope:
            return Desk(terms, self.model, self._hopeful_plan, constants, *self._workspace)
        if notice.afresh or self._firm is None:
            guesses = not (outlook.noisy or outlook.rival)
            model = with_guesses(self.model, terms) if guesses else self.model
            self._firm = Desk(terms, model, empty_plan(terms), constants, *self._workspace)
        return self._firm

    def tables(self) -> Tables | None:
        """The last firm plan, with NaN too wherever the agent knows no way to finish."""
        if self._firm is None:
            return None
        tables = Tables(*np.full((2, *self.terms.options.shape), np.nan))
        _tabulate(self._firm, tables.q_v, tables.q_c)
        return tables

    def bequest(self) -> Snapshot:
        """It leaves out what it has itself only taken on trust."""
        return {"steps": as_steps(self.model, self.terms), "doubted": np.array(False)}

    def inherit(self, bequest: Snapshot) -> None:
        """A doubted entry is tried again like a new one, and serves firm quotes until then."""
        reports = Retelling(self.terms, on_every_line=False).reports(bequest["steps"])
        self.model = learn(self.model, self.terms, reports, tries=1, noisy=False)
        if bequest["doubted"]:
            entries, tally = self.model.entries, self.model.tally[0]
            entries["doubted"] = entries["tries"] > 0
            tally["was_noisy"], tally["noisy"] = tally["noisy"], False

    def snapshot(self) -> Snapshot:
        """The firm plan is left out, as it is always made afresh."""
        if "model" not in vars(self):
            return {}
        model = {name: getattr(self.model, name) for name in LEARNED}
        return copy_of(nest("model", model) | nest("plan", self._hopeful_plan._asdict()))

    def restore(self, snapshot: Snapshot) -> None:
        if snapshot:
            learned: dict[str, Any] = copy_of(unnest("model", snapshot))
            self.model = self.model._replace(**learned)
            overwrite(self._hopeful_plan._asdict(), unnest("plan", snapshot))


@kernel
def _tabulate(desk: Desk, q_v: Floats, q_c: Floats) -> None:
    terms, model = desk.terms, desk.model
    for line in range(len(terms.options)):
        for slot in range(terms.options.shape[1]):
            option = terms.options[line, slot]
            worth = -np.inf if option.kind == BARRED else option_value(desk, line, slot)
            if worth > desk.valuation.floor * HOPELESS / FLOOR:
                own = worth
                if option.kind == ACT:
                    own = model.entries[model.entry_at[line % terms.width, option.target]].reward
                q_v[line, slot], q_c[line, slot] = own, worth - own
