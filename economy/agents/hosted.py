"""One seated agent: a planner or a learner, with the view and the way of bidding in its traits."""

from functools import cache, cached_property

import numpy as np

from economy.agents.agent import Agent
from economy.agents.ehq import EhqAgent
from economy.agents.guest import Guest
from economy.agents.planner import Charter, Planner
from economy.agents.shading import Shader
from economy.agents.sharing import Retelling
from economy.agents.views import Lens, narrowed
from economy.learning.snapshots import Saved, Stateful
from economy.protocol.members import Member, Traits
from economy.protocol.messages import REPORT, Notice, Posting, Terms
from economy.protocol.rules import Rules


class Factory:
    """Makes the built-in agents of one subtask."""

    def __init__(self, terms: Terms, cools_globally: bool = False) -> None:
        self.terms, self.cools_globally = terms, cools_globally
        self._charter = cache(
            lambda view: Charter.of(terms if view is None else narrowed(terms, view))
        )

    def create(self, traits: Traits) -> Agent:
        if traits.plans:
            return Planner(self._charter(traits.view))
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
