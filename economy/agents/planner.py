"""The planning agent: it models its own actions, and quotes by planning against each schedule.

It keeps two plans. In the *exploring* one an untried action is worth more than anything known, so
its orders lead to what it has yet to learn. In the *greedy* one it is worth the floor, so
each quote is a return that it knows how to earn.
"""

from functools import cached_property, lru_cache

import numpy as np

from domains.arrays import Floats, Records, kernel
from economy.agents.agent import Tables
from economy.agents.analogy import with_guesses
from economy.agents.model import Model, as_steps, empty_model, learn
from economy.agents.planning import (
    DROPPED,
    Agenda,
    Plan,
    Valuation,
    Workspace,
    choice_value,
    empty_agenda,
    empty_plan,
    replan,
)
from economy.agents.sharing import Retelling
from economy.learning.snapshots import Snapshot, flatten, refill
from economy.protocol.messages import (
    ACT,
    BARRED,
    FLOOR,
    NO_ORDERS,
    NO_PRICE,
    ORDER,
    Notice,
    Outlook,
    Posting,
    Terms,
)

NOVELTY, MOST_OPTIMISM = 16, 65_536


@lru_cache(maxsize=8)
def valuation(outlook: Outlook, scale: float, discount: float) -> Valuation:
    """Every constant is a multiple of the scale, so the size of the rewards makes no difference."""
    floor, stochastic = FLOOR * scale, outlook.stochastic
    falls = 30 if stochastic else 3
    if outlook.optimism:
        unit = scale / (1 - discount if discount < 1 else 1)
        # While actions are being tried again, near ones must not distract from the unknown.
        unknown = unit * min(
            outlook.optimism * (NOVELTY if outlook.tries > 1 else 1), MOST_OPTIMISM
        )
        # The charge exceeds the tolerance, so that values cannot rest on a loop.
        return Valuation(
            *(floor, unknown, unit * outlook.optimism, outlook.tries, unknown),
            doubt=float(stochastic),
            caution=0.0,
            charge=(0.01 if stochastic else 0.03) * scale,
            tolerance=0.001 * scale,
            falls=falls,
        )
    # A greedy charge must be too small to show in a bid or to change what is best.
    return Valuation(
        *(floor, -floor, floor, 1, floor),
        doubt=0.0,
        caution=0.1 * scale if stochastic and outlook.rival else 0.0,
        charge=(1e-6 if stochastic else 1e-12) * scale,
        tolerance=(1e-6 if stochastic else 1e-10) * scale,
        falls=falls,
    )


class Planner:
    """Nothing is allocated until it is needed, since most of a large population is waiting."""

    def __init__(self, terms: Terms) -> None:
        self.terms = terms
        self._greedy: Workspace | None = None

    @cached_property
    def model(self) -> Model:
        return empty_model(self.terms)

    @cached_property
    def _exploring_plan(self) -> Plan:
        return empty_plan(self.terms)

    @cached_property
    def _room(self) -> tuple[Agenda, Records]:
        return empty_agenda(self.terms), np.zeros(len(self.terms.choices), ORDER)

    def receive(self, notice: Notice) -> Posting:
        if notice.forget:
            vars(self).pop("model", None)
            return Posting()
        outlook, orders, capped = notice.outlook or Outlook(0, 1, False), NO_ORDERS, False
        tally = self.model.tally[0]
        tally["lessons"] = tally["discoveries"] = tally["firsts"] = 0
        self.model = learn(
            self.model, self.terms, notice.reports, outlook.tries, outlook.stochastic
        )
        if notice.outlook is not None:
            workspace = self._workspace(outlook, notice)
            orders = workspace.orders[
                : replan(workspace, notice.steps, notice.afresh, notice.schedule, notice.quotes)
            ]
            capped = bool(workspace.agenda.cursor[DROPPED])
        *_, lessons, discoveries, firsts, _, stochastic, untried = tally.item()
        news = lessons, discoveries, firsts, bool(stochastic)
        return Posting(orders, *news, curious=untried > 0, capped=capped)

    def _workspace(self, outlook: Outlook, notice: Notice) -> Workspace:
        tally = self.model.tally[0]
        if not outlook.optimism and (
            tally["stochastic"] or tally["was_stochastic"]
        ):  # even if no one else's is
            outlook = outlook._replace(stochastic=True)
        terms, constants = self.terms, valuation(outlook, notice.scale, self.terms.discount)
        if outlook.optimism:
            return Workspace(terms, self.model, self._exploring_plan, constants, *self._room)
        if notice.afresh or self._greedy is None:
            guesses = not (outlook.stochastic or outlook.rival)
            model = with_guesses(self.model, terms) if guesses else self.model
            self._greedy = Workspace(terms, model, empty_plan(terms), constants, *self._room)
        return self._greedy

    def tables(self) -> Tables | None:
        """The last greedy plan, with NaN too wherever the agent knows no way to finish."""
        if self._greedy is None:
            return None
        tables = Tables(*np.full((2, *self.terms.choices.shape), np.nan))
        _tabulate(self._greedy, tables.q_v, tables.q_c)
        return tables

    def warm_start(self) -> Snapshot:
        """It leaves out what it has itself only taken on trust."""
        return {"steps": as_steps(self.model, self.terms), "doubted": np.array(False)}

    def inherit(self, warm_start: Snapshot) -> None:
        """A doubted entry is tried again like a new one, and serves greedy quotes until then."""
        reports = Retelling(self.terms, on_every_line=False).reports(warm_start["steps"])
        self.model = learn(self.model, self.terms, reports, tries=1, stochastic=False)
        if warm_start["doubted"]:
            entries, tally = self.model.entries, self.model.tally[0]
            entries["doubted"] = entries["tries"] > 0
            tally["was_stochastic"], tally["stochastic"] = tally["stochastic"], False

    def snapshot(self) -> Snapshot:
        """The greedy plan is left out, as it is always made afresh."""
        if "model" not in vars(self):
            return {}
        return flatten("model", self.model) | flatten("plan", self._exploring_plan)

    def restore(self, snapshot: Snapshot) -> None:
        if snapshot:
            self.model = refill("model", self.model, snapshot)
            refill("plan", self._exploring_plan, snapshot)


@kernel
def _tabulate(workspace: Workspace, q_v: Floats, q_c: Floats) -> None:
    terms, model = workspace.terms, workspace.model
    for line in range(len(terms.choices)):
        for slot in range(terms.choices.shape[1]):
            choice = terms.choices[line, slot]
            worth = -np.inf if choice.kind == BARRED else choice_value(workspace, line, slot)
            if worth > workspace.valuation.floor * NO_PRICE / FLOOR:
                own = worth
                if choice.kind == ACT:
                    own = model.entries[model.entry_at[line % terms.width, choice.target]].reward
                q_v[line, slot], q_c[line, slot] = own, worth - own
