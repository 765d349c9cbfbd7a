"""Guess what an untried action does, from what it does in states that have always proved alike.

Two neighbouring values of a variable are *alike* for an action if it has been tried under both in
several settings of the other variables, and had the same effect and reward every time. A tank of
nine and a tank of ten are alike for driving; a tank of one and an empty tank are not.

Guesses let a policy act well in a state that is so rare that nobody has yet tried everything
there. They never spare an agent a trial, and the first real try replaces them.
"""

import numpy as np

from domains.arrays import Ints
from economy.agents.model import ENDS, LEARNED, Model, learn
from economy.protocol.messages import REPORT, Terms

MIN_AGREEMENTS = 5
UNKNOWN = -1


def with_guesses(model: Model, terms: Terms) -> Model:
    """A copy of a deterministic model, in which each entry that can be guessed has one try."""
    lines, slots = model.examples.T
    positions, actions = lines % terms.width, terms.choices["target"][lines, slots]
    tried = model.entries["tries"] > 0
    shifts = model.outcomes["shift"][model.entries["outcome"]]
    # Complex numbers are the quickest way to find the distinct pairs.
    distinct, kinds = np.unique((shifts + 1j * model.entries["reward"])[tried], return_inverse=True)
    effects = np.full(terms.declared.T.shape, UNKNOWN)
    states = terms.declared[terms.seen[positions], actions]
    effects[actions[tried], states[tried]] = kinds
    for action in np.unique(actions[~tried]):
        _spread(effects[action].reshape(terms.sizes))

    entries = np.flatnonzero(~tried & (effects[actions, states] != UNKNOWN))
    guesses = distinct[effects[actions[entries], states[entries]]]
    ends, reached = guesses.real == ENDS, terms.seen[positions[entries]] + guesses.real
    reports = np.zeros(len(entries), REPORT)
    reports["line"], reports["choice"] = lines[entries], slots[entries]
    reports["next_line"], reports["income"] = np.where(ends, terms.width - 1, reached), guesses.imag
    reports["steps"] = 1
    possible = ends | (reached >= 0) & (reached < len(terms.declared))
    copy = model._replace(**{name: getattr(model, name).copy() for name in LEARNED})
    return learn(copy, terms, reports[possible], tries=1, stochastic=False)


def _spread(effects: Ints) -> None:
    """Fill in one action's unknown effects, by variable, with those that alike values share."""
    tried = effects.copy()
    for axis in np.argsort(effects.shape, kind="stable")[::-1]:
        facts, guesses = np.moveaxis(tried, axis, 0), np.moveaxis(effects, axis, 0)
        both, others = np.minimum(facts[:-1], facts[1:]) != UNKNOWN, tuple(range(1, facts.ndim))
        differ = (both & (facts[:-1] != facts[1:])).any(axis=others)
        alike = np.flatnonzero(~differ & (both.sum(axis=others) >= MIN_AGREEMENTS)).tolist()
        upward = [(low, low + 1) for low in alike]
        for source, target in upward + [(high, low) for low, high in reversed(upward)]:
            shared = facts[source][both[min(source, target)]]
            fill = (guesses[target] == UNKNOWN) & np.isin(guesses[source], shared)
            guesses[target][fill] = guesses[source][fill]
