"""Domains and strategies that are short enough to work out by hand."""

import numpy as np

from domains.domain import Domain
from domains.memo import Unlisted
from domains.strategy import Controllers, strategy_from
from domains.table import END


def listed(outcomes, states=None, **fields):
    """A domain over `x` from {action: {x: [(probability, next x, reward)]}}. It starts at 0, and
    an action that is not listed for a state stays there at a cost of 1."""

    def step(s, action):
        found = outcomes[action].get(s.x, [(1, s.x, -1)])
        return [(chance, to if to is END else (to,), reward) for chance, to, reward in found]

    size = states or 1 + max(x for places in outcomes.values() for x in places)
    defaults = {"variables": {"x": size}, "actions": list(outcomes), "start": lambda s: s.x == 0}
    return Domain(**defaults | {"step": step} | fields)


def unlisted(domain):
    return Unlisted(domain.space, list(domain.actions), domain.step, domain.starts)


def picking(hierarchy, slots):
    """The strategy that picks `slots[job, state]`, after broadcasting."""
    jobs, space = hierarchy.jobs, hierarchy.space
    choice = np.broadcast_to(slots, (jobs, len(space)))
    whole = space.projections([space.weights(space.whole)])
    return strategy_from(whole, [Controllers(np.arange(jobs), 0, choice)])
