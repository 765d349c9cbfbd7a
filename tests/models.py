"""A planner's model on its own, told of steps that a test makes up."""

import numpy as np

from economy.agents.entries import ENDS, entries_of
from economy.agents.model import Model
from economy.agents.sharing import Retelling
from economy.protocol.contexts import Contexts
from economy.protocol.messages import NOWHERE, STEP
from ehq_market import END, Domain


class Pupil:
    """The model of a root that sees every variable and may take any action anywhere."""

    def __init__(self, variables, actions):
        domain = Domain(
            variables=variables, actions=actions, step=lambda s, a: [(1, END, 0)], start=lambda s: 1
        )
        self.space, self.actions = domain.space, list(actions)
        terms = Contexts(domain.hierarchy).terms(0, True)
        self.entries, self.retelling = entries_of(terms), Retelling(terms, on_every_line=False)
        self.model = Model(terms, self.entries)

    def entry(self, state, action):
        return self.entries.at[self.space.index(state), self.actions.index(action)]

    def tell(self, state, action, to, reward=-1.0, times=1):
        after = NOWHERE if to is END else self.space.index(to)
        step = reward, self.space.index(state), after, times, self.actions.index(action), 0
        reports = self.retelling.reports(np.array([step], STEP))
        return self.model.learn(reports, np.zeros(len(self.entries.action), np.int64))

    def expects(self, state, action):
        """The chance of each next state."""
        span, index = self._span(state, action), self.space.index(state)
        prospects = self.model.forecast.prospects[span["first"] : span["stop"]]
        return {
            END if shift == ENDS else tuple(self.space.state(index + shift)): chance
            for chance, shift in prospects[["chance", "shift"]].tolist()
        }

    def reward(self, state, action):
        return self._span(state, action)["reward"]

    def _span(self, state, action):
        self.model.revise(fully=True)
        return self.model.forecast.spans[self.entry(state, action)]
