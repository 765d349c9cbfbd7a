"""The planning agent: it models its own actions, and quotes by planning against each schedule.

It keeps two plans. The *greedy* one gives its quotes, and so its bids. The *exploring* one leads to
the nearest try that it wants, and is never paid for.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from domains.arrays import Floats, Ints, Records, kernel
from economy.agents.agent import Tables
from economy.agents.close_calls import mark_close_calls
from economy.agents.curiosity import (
    Curiosity,
    Projections,
    Wants,
    no_curiosity,
    projections_of,
    update_wants,
)
from economy.agents.entries import Entries, entries_of
from economy.agents.expectations import expect
from economy.agents.experience import as_steps, without_machine
from economy.agents.iteration import Agenda, empty_agenda
from economy.agents.links import Dependents, dependents_of
from economy.agents.model import Model
from economy.agents.planning import (
    Plan,
    Workspace,
    confirm,
    empty_plan,
    replan,
    sweeps_for,
    take_in,
)
from economy.agents.sharing import Retelling
from economy.agents.shortcuts import shortcuts
from economy.agents.valuing import Beliefs, Valuation, choice_value, expected_reward, is_price
from economy.learning.snapshots import Saved, Snapshot, Stateful, nest, unnest
from economy.protocol.messages import (
    ACT,
    BARRED,
    EXPECTATION,
    FLOOR,
    ORDER,
    UNLIMITED,
    WANTED,
    Notice,
    Outlook,
    Posting,
    Terms,
)

# The precision of a value, as a share of it. Under chance, values only creep up on their limit and
# are estimates anyway, so it starts coarse, and is then FINENESS over the steps so far.
EXACT, COARSEST, FINENESS = 1e-12, 1e-3, 5.0
NEAR_ENOUGH = 0.25  # of the cost of a step: a change that is smaller can hide no loop
CAUTION = 0.1  # in scales: what a rival takes off an entry's total reward, lest luck win auctions


class Charter(NamedTuple):
    """All that follows from a planner's terms. Planners with the same terms can share it."""

    terms: Terms
    entries: Entries
    projections: Projections
    dependents: Dependents

    @classmethod
    def of(cls, terms: Terms, old: Charter | None = None) -> Charter:
        """It saves work if the `old` one, of a smaller layout, had the same choices."""
        terms = terms._replace(declares=terms.declares & terms.given.declares)
        if old and all(
            np.array_equal(getattr(terms, each), getattr(old.terms, each))
            for each in ("seen", "listed", "quotes", "choices")
        ):
            return old._replace(terms=terms)
        entries = entries_of(terms)
        return cls(terms, entries, projections_of(entries), dependents_of(terms))


def warm_start_of(steps: Records, *, doubted: bool = False) -> Snapshot:
    return {"steps": steps, "doubted": np.array(doubted)}


class Knowledge(Stateful):
    model: Saved[Model]
    curiosity: Saved[Curiosity]
    greedy: Saved[Plan]
    exploring: Saved[Plan]
    valuation: Saved[Valuation | None] = None  # of the greedy plan

    def __init__(self, charter: Charter) -> None:
        terms, entries, projections, _ = charter
        self.model, self.curiosity = Model(terms, entries), no_curiosity(projections)
        self.greedy, self.exploring = empty_plan(terms, entries), empty_plan(terms, entries)


class Planner:
    """Nothing is allocated until it is needed, since most of a large population is waiting."""

    def __init__(self, charter: Charter) -> None:
        self.charter, self.terms = charter, charter.terms

    @cached_property
    def knowledge(self) -> Knowledge:
        return Knowledge(self.charter)

    @cached_property
    def _agenda(self) -> Agenda:
        return empty_agenda(self.terms.width)

    def receive(self, notice: Notice) -> Posting:
        if notice.forget:
            vars(self).pop("knowledge", None)
        if not ("knowledge" in vars(self) or notice.outlook or len(notice.reports)):
            return Posting()
        own = self.knowledge
        reports = without_machine(self.terms, notice.reports)
        tries, firsts, surprises, refutations = own.model.learn(reports, own.curiosity.wanted)
        if notice.outlook is None:
            orders = np.empty(len(notice.reports), ORDER)
            posting = Posting(orders[: confirm(own.greedy, notice.reports, orders)])
        else:
            posting = self._plan(notice.outlook, notice)
        is_asked = not len(notice.reports) and (notice.outlook is None or notice.outlook.revises)
        return posting._replace(
            tries=tries,
            firsts=firsts,
            surprises=surprises,
            refutations=refutations,
            stochastic=own.model.has_seen_chance,
            fewest_tries=self._fewest_tries() if is_asked else 0,
        )

    def bids(self, lines: Ints) -> Floats:
        return self.knowledge.greedy.value[lines]

    def choices(self, lines: Ints) -> Ints:
        return self.knowledge.greedy.choice[lines].astype(np.int64)

    def rankings(self, lines: Ints) -> Floats:
        own, rankings = self.knowledge, np.empty((len(lines), self.terms.choices.shape[1]))
        assert own.valuation is not None
        _rank(self._beliefs(own.greedy, own.valuation), own.greedy.value, lines, rankings)
        return rankings

    def expectations(self, lines: Ints) -> Records:
        own, expected = self.knowledge, np.zeros(len(lines), EXPECTATION)
        assert own.valuation is not None
        expect(self._beliefs(own.greedy, own.valuation), *own.greedy[:2], lines, expected)
        return expected

    def tables(self) -> Tables | None:
        """The greedy plan, wherever the agent knows a way to finish."""
        if "knowledge" not in vars(self) or (own := self.knowledge).valuation is None:
            return None
        beliefs = self._beliefs(own.greedy, own.valuation)
        room = np.count_nonzero(self.terms.choices["kind"])
        (q_v, q_c), cells = np.empty((2, room)), np.empty(room, np.int32)
        count = _tabulate(beliefs, own.greedy.value, q_v, q_c, cells)
        return Tables(q_v[:count], q_c[:count], cells=cells[:count])

    def succeed(self, old: Planner) -> None:
        """Carry on from itself under the terms of a smaller layout."""
        if "knowledge" in vars(old):
            self.knowledge.model.succeed(old.knowledge.model)

    def warm_start(self) -> Snapshot:
        """It leaves out what it has itself only taken on trust."""
        return warm_start_of(as_steps(self.charter.entries, self.knowledge.model.experience))

    def inherit(self, warm_start: Snapshot) -> None:
        reports = Retelling(self.terms, on_every_line=False, by_feature=True).reports(
            warm_start["steps"]
        )
        model = self.knowledge.model
        model.learn(reports, self.knowledge.curiosity.wanted)
        if warm_start["doubted"]:
            model.experience.entries["doubted"] = model.experience.entries["tries"] > 0
            model.experience.actions[:] = False, 0.0

    def snapshot(self) -> Snapshot:
        return nest("knowledge", self.knowledge.snapshot()) if "knowledge" in vars(self) else {}

    def restore(self, snapshot: Snapshot) -> None:
        if snapshot:
            self.knowledge.restore(unnest("knowledge", snapshot))

    def _plan(self, outlook: Outlook, notice: Notice) -> Posting:
        work, contexts = self._prepare(outlook, notice), outlook.contexts
        take_in(work, notice.afresh, notice.schedule, notice.quotes)
        if contexts is None:
            contexts = np.arange(len(self.terms.sheet_of))
        return self._replan(work, notice.steps, contexts)

    def _replan(self, work: Workspace, steps: int, sheets: Ints) -> Posting:
        orders = np.empty(len(sheets) * self.terms.width, ORDER)
        written, capped = replan(work, sweeps_for(steps, len(self.terms.choices)), sheets, orders)
        return Posting(orders[:written], capped=capped)

    def _prepare(self, outlook: Outlook, notice: Notice) -> Workspace:
        own, model = self.knowledge, self.knowledge.model
        if outlook.revises or model.surprising.any():
            model.revise(fully=outlook.revises)
        if model.changed.any():
            for plan in (own.greedy, own.exploring):
                np.logical_or(plan.stale, model.changed, out=plan.stale)
            model.tried |= model.changed
            model.changed[:] = False
        if outlook.explores:
            self._update_wants(outlook)
            distances = Valuation(True, FLOOR, NEAR_ENOUGH / WANTED, model.is_stochastic)
            uses = min(outlook.uses * model.batch, UNLIMITED)
            return self._workspace(
                own.exploring, distances._replace(uses=uses, worlds=outlook.worlds)
            )
        precision = min(COARSEST, FINENESS / (1 + notice.steps)) * ((1 - self.terms.discount) or 1)
        own.valuation = Valuation(
            explores=False,
            floor=FLOOR * notice.scale,
            precision=precision if outlook.stochastic else EXACT,
            has_chance=model.is_stochastic,
            coarsest=NEAR_ENOUGH * model.mean_cost or np.inf,
            guesses=not outlook.rival,
            caution=CAUTION * notice.scale * outlook.stochastic,
        )
        return self._workspace(own.greedy, own.valuation)

    def _update_wants(self, outlook: Outlook) -> None:
        own, experience = self.knowledge, self.knowledge.model.experience
        if outlook.revises and own.valuation and not self.terms.stock:
            greedy = self._beliefs(own.greedy, own.valuation), own.greedy.value
            found, marked = shortcuts(*greedy, experience), own.curiosity.is_shortcut
            own.exploring.stale[found != marked], marked[:] = True, found
            if own.model.has_seen_chance:
                mark_close_calls(*greedy, experience.actions, own.curiosity.is_close)
                own.curiosity.asked[:] = 0  # so that every entry is looked at again
        known = self.charter.entries, self.charter.projections, experience.entries
        batch = own.model.batch
        quotas = outlook.budget * batch, outlook.repeats * batch, batch
        wants = Wants(*known, own.model.forecast.spans, own.curiosity, *quotas)
        tried, own.model.tried[:] = np.flatnonzero(own.model.tried).astype(np.int32), False
        update_wants(wants, tried, own.exploring.stale)

    def _workspace(self, plan: Plan, valuation: Valuation) -> Workspace:
        links = self.charter.dependents, self.knowledge.model.by_action
        return Workspace(self._beliefs(plan, valuation), plan, *links, self._agenda)

    def _beliefs(self, plan: Plan, valuation: Valuation) -> Beliefs:
        own = self.knowledge
        known = (
            own.model.experience.entries,
            own.curiosity.wanted,
            own.curiosity.is_shortcut,
            own.model.forecast,
        )
        return Beliefs(self.terms, self.charter.entries, *known, plan.quotes, valuation)

    def _fewest_tries(self) -> int:
        tries = self.knowledge.model.experience.entries["tries"]
        return int(tries[tries > 0].min()) if tries.any() else 0


@kernel
def _rank(beliefs: Beliefs, values: Floats, lines: Ints, rankings: Floats) -> None:
    for number, line in enumerate(lines):
        position = line % beliefs.terms.width
        first, rankings[number] = line - position, -np.inf
        for slot, choice in enumerate(beliefs.terms.choices[line]):
            if choice.kind != BARRED:
                worth = choice_value(beliefs, values[first:], first, position, slot)
                rankings[number, slot] = worth if is_price(beliefs.valuation, worth) else -np.inf


@kernel
def _tabulate(beliefs: Beliefs, values: Floats, q_v: Floats, q_c: Floats, cells: Ints) -> int:
    terms, count = beliefs.terms, 0
    for line in range(len(terms.choices)):
        position = line % terms.width
        first = line - position
        for slot, choice in enumerate(terms.choices[line]):
            if choice.kind == BARRED:
                continue
            own = worth = choice_value(beliefs, values[first:], first, position, slot)
            if choice.kind == ACT:
                own = expected_reward(
                    beliefs, position, beliefs.entries.at[position, choice.target]
                )
            if is_price(beliefs.valuation, worth):
                q_v[count], q_c[count] = own, worth - own
                cells[count], count = line * terms.choices.shape[1] + slot, count + 1
    return count
