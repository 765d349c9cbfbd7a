"""One seated agent: a planner or a learner, with the view and the way of bidding in its traits."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from domains.arrays import Records
from domains.effector_table import EffectorTable
from domains.effectors.dispatch import Dispatcher
from domains.space import View
from domains.strategy import NO_FORECASTS
from economy.agents.agent import Agent
from economy.agents.ehq import EhqAgent
from economy.agents.guest import Guest
from economy.agents.planner import Charter, Planner, warm_start_of
from economy.agents.shading import Shader
from economy.agents.sharing import Retelling
from economy.agents.stockist import Stockist
from economy.agents.views import Lens, narrowed
from economy.learning.snapshots import Saved, Snapshot, Stateful
from economy.protocol.lines import Labels
from economy.protocol.members import Member, Traits
from economy.protocol.messages import (
    FOR_BID,
    FOR_CHOICE,
    FOR_EXPECTATION,
    FOR_RANKING,
    NO_STEPS,
    REPORT,
    Answers,
    Notice,
    Posting,
    Terms,
)
from economy.protocol.rules import Rules


class HostBrief(NamedTuple):
    """All that a host is told. It holds nothing of the domain's dynamics."""

    members: Mapping[int, Member]  # by seat
    terms: Mapping[int, Terms]  # by subtask
    labels: Mapping[int, Labels]  # of the subtasks that a user's agents join
    rules: Rules
    effectors: EffectorTable | None = None


class Factory:
    """Makes the built-in agents of one subtask."""

    def __init__(self, terms: Terms, cools_globally: bool = False) -> None:
        self.terms, self.cools_globally = terms, cools_globally
        self._charters: dict[View | None, Charter] = {}

    def move_to(self, terms: Terms) -> None:
        self.terms, old, self._charters = terms, self._charters, {}
        for view, charter in old.items():
            self._charter(view, charter)

    def _charter(self, view: View | None, old: Charter | None = None) -> Charter:
        if view not in self._charters:
            terms = self.terms if view is None else narrowed(self.terms, view)
            self._charters[view] = Charter.of(terms, old)
        return self._charters[view]

    def create(self, traits: Traits) -> Agent:
        if traits.plans:
            return (Stockist if self.terms.stock else Planner)(self._charter(traits.view))
        if traits.view is None:
            return EhqAgent(self.terms, traits, self.cools_globally)
        return Lens(
            self.terms,
            traits.view,
            lambda own, lines: EhqAgent(own, traits, self.cools_globally, lines),
        )


class HostedAgent(Stateful):
    member: Saved[Member]
    shader: Saved[Shader]
    agent: Saved[Agent]
    resting: Saved[Records] = NO_STEPS  # a planner's experience, while it has no page
    forecasts: Saved[Records] = NO_FORECASTS.ravel()  # the latest, if it dispatches effectors

    def __init__(self, member: Member, factory: Factory, brief: HostBrief) -> None:
        self.member, self.factory, traits = member, factory, member.traits
        self.shader, self.effectors = Shader(), brief.effectors
        if traits.guest is None:
            self.agent = factory.create(traits)
        else:
            kind = brief.rules.extensions.agents[member.trade][traits.guest]
            seed = brief.rules.seed, member.seat, traits.enters
            self.agent = Guest(kind, factory.terms, brief.labels[member.subtask], seed)

    def warm_start(self) -> Snapshot:
        return warm_start_of(self.resting) if len(self.resting) else self.agent.warm_start()

    def move_on(self) -> None:
        """Take the factory's new terms. Only a market of planners has any."""
        old, self.agent = self.agent, self.factory.create(self.member.traits)
        assert isinstance(old, Planner) and isinstance(self.agent, Planner)
        self.agent.succeed(old)
        vars(self).pop("_retelling", None)

    @cached_property
    def _retelling(self) -> Retelling:
        return Retelling(self.factory.terms, on_every_line=not self.member.traits.plans)

    @cached_property
    def _dispatcher(self) -> Dispatcher:
        assert self.effectors is not None
        forecasts = self.forecasts.reshape(-1, len(self.effectors.own_part))
        return Dispatcher(forecasts, self.effectors, self.factory.terms.discount)

    def receive(self, notice: Notice) -> Posting:
        if len(notice.forecasts):
            if not np.array_equal(notice.forecasts, self.forecasts):  # or its answers still hold
                self.forecasts = notice.forecasts
                vars(self).pop("_dispatcher", None)
            return Posting()
        if notice.forget:
            self.resting = NO_STEPS
        if len(self.resting) and (notice.outlook or notice.rests or len(notice.shared_experience)):
            self.agent.inherit(self.warm_start())
            self.resting = NO_STEPS
        if notice.rests:
            self.resting = self.agent.warm_start()["steps"]
            self.agent = self.factory.create(self.member.traits)
            return Posting()
        if len(notice.takings):
            return Posting(shade=self.shader.learn(notice.takings, notice.scale))
        if len(notice.shared_experience):
            reports = notice.reports, self._retelling.reports(notice.shared_experience)
            notice = notice._replace(reports=np.concatenate(reports, dtype=REPORT))
        if not len(notice.questions):
            return self.agent.receive(notice)
        has_news = len(notice.reports) or len(notice.results) or len(notice.schedule)
        posting = self.agent.receive(notice) if has_news else Posting()
        return posting._replace(answers=self._answers(notice))

    def _answers(self, notice: Notice) -> Answers:
        agent, kinds = self.agent, notice.questions["kind"]
        lines = notice.questions["line"].astype(np.int64)
        methods = {FOR_BID: agent.bids, FOR_CHOICE: agent.choices, FOR_RANKING: agent.rankings}
        asked = ((method, lines[kinds == kind]) for kind, method in methods.items())
        plain: list[Any] = [method(own).ravel() if len(own) else own for method, own in asked]
        answers = Answers(*plain)
        if len(notice.situations):
            filled = map(self._dispatcher.answer, notice.situations.reshape(len(lines), -1))
            return answers._replace(situations=np.concatenate(list(filled)))
        if (kinds == FOR_EXPECTATION).all() and isinstance(agent, Planner):
            return answers._replace(expectations=agent.expectations(lines))
        return answers
