"""Turn steps that others took into reports, as if the agent had taken them itself."""

import numpy as np

from domains.arrays import Ints, Records
from economy.agents.entries import features_of, restricted
from economy.protocol.messages import ACT, NOWHERE, REPORT, Terms


class Retelling:
    """A step holds wherever the variables that its action declares are the same.

    A planner's model is the same in all those lines, so it is told of one. A learner is told of
    every one in which the step does not finish the contract, since it knows no subsidy for it.
    """

    def __init__(self, terms: Terms, on_every_line: bool, by_feature: bool = False) -> None:
        self.terms, self.on_every_line = terms, on_every_line
        self.reads = terms.declares & ~(terms.given.shifts & by_feature)
        lines, slots = np.nonzero(terms.choices["kind"] == ACT)
        positions, actions = lines % terms.width, terms.choices["target"][lines, slots]
        features = features_of(terms, positions, actions) * by_feature
        keys = self._keys(terms.seen[positions], actions, features)
        order = np.argsort(keys, kind="stable")
        self.keys, self.lines, self.slots = keys[order], lines[order], slots[order]

    def reports(self, steps: Records) -> Records:
        terms, keys = self.terms, self._keys(steps["state"], steps["action"], steps["feature"])
        firsts = np.searchsorted(self.keys, keys)
        counts = np.searchsorted(self.keys, keys, side="right") - firsts
        counts = counts if self.on_every_line else np.minimum(counts, 1)
        steps = np.repeat(steps, counts)
        choices = np.arange(len(steps)) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)
        lines, actions = self.lines[choices], steps["action"]
        shifts = self._declared(steps["next_state"], actions) - self._declared(
            steps["state"], actions
        )
        positions, has_ended = lines % terms.width, steps["next_state"] == NOWHERE
        reports = np.zeros(len(steps), REPORT)
        reports["line"], reports["choice"] = lines, self.slots[choices]
        reports["reached"] = np.where(has_ended, NOWHERE, terms.seen[positions] + shifts)
        reports["income"], reports["steps"] = steps["reward"], steps["times"]
        if not self.on_every_line:  # a planner reads only the state that is reached
            return reports
        reached = np.where(has_ended, terms.width - 1, reports["reached"])
        reports["next_line"] = lines - positions + reached
        onward: Records = reports[~terms.is_exit[reports["next_line"]]]
        return onward

    def _declared(self, states: Ints, actions: Ints) -> Ints:
        declared: Ints = restricted(states, self.terms.sizes, self.terms.declares.T[:, actions])
        return declared

    def _keys(self, states: Ints, actions: Ints, features: Ints) -> Ints:
        read = restricted(states, self.terms.sizes, self.reads.T[:, actions])
        keys: Ints = read + self.terms.sizes.prod() * features.astype(np.int64)
        return keys * len(self.reads) + actions
