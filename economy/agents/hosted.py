"""One seated agent: a planner or a learner, with the view and the way of bidding in its traits."""

from functools import cached_property

import numpy as np

from domains.space import View
from economy.agents.agent import Agent
from economy.agents.ehq import EhqAgent
from economy.agents.guest import Guest
from economy.agents.planner import Charter, Planner
from economy.agents.shading import Shader
from economy.agents.sharing import Retelling
from economy.agents.stockist import Stockist
from economy.agents.views import Lens, narrowed
from economy.learning.snapshots import Saved, Stateful
from economy.protocol.members import Member, Traits
from economy.protocol.messages import REPORT, Notice, Posting, Terms
from economy.protocol.rules import Rules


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
        return Lens(self.terms, traits.view, lambda own: EhqAgent(own, traits, self.cools_globally))


class HostedAgent(Stateful):
    member: Saved[Member]
    shader: Saved[Shader]
    agent: Saved[Agent]

    def __init__(self, member: Member, factory: Factory, rules: Rules) -> None:
        self.member, self.terms, traits = member, factory.terms, member.traits
        self.shader = Shader()
        self.agent = (
            factory.create(traits)
            if traits.guest is None
            else Guest(rules.extensions.agents[member.trade][traits.guest], self.terms)
        )

    def move_to(self, factory: Factory) -> None:
        """Only a market of planners changes its terms."""
        old, self.agent = self.agent, factory.create(self.member.traits)
        assert isinstance(old, Planner) and isinstance(self.agent, Planner)
        self.agent.succeed(old)
        self.terms = factory.terms
        vars(self).pop("_retelling", None)

    @cached_property
    def _retelling(self) -> Retelling:
        return Retelling(self.terms, on_every_line=not self.member.traits.plans)

    def receive(self, notice: Notice) -> Posting:
        if len(notice.takings):
            return Posting(shade=self.shader.learn(notice.takings, notice.scale))
        if len(notice.shared_experience):
            reports = notice.reports, self._retelling.reports(notice.shared_experience)
            notice = notice._replace(reports=np.concatenate(reports, dtype=REPORT))
        return self.agent.receive(notice)
