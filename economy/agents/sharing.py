"""Turn steps that others took into reports, as if the agent had taken them itself."""

import numpy as np

from domains.arrays import Ints, Records
from economy.protocol.messages import ACT, NOWHERE, REPORT, Terms


class Retelling:
    """A step holds wherever the variables that its action declares are the same.

    A planner's model is the same in all those lines, so it is told of one. A learner is told of
    every one in which the step does not finish the contract, since it knows no subsidy for it.
    """

    def __init__(self, terms: Terms, on_every_line: bool) -> None:
        self.terms, self.on_every_line = terms, on_every_line
        lines, slots = np.nonzero(terms.choices["kind"] == ACT)
        keys = self._keys(terms.seen[lines % terms.width], terms.choices["target"][lines, slots])
        order = np.argsort(keys, kind="stable")
        self.keys, self.lines, self.slots = keys[order], lines[order], slots[order]

    def reports(self, steps: Records) -> Records:
        terms, keys = self.terms, self._keys(steps["state"], steps["action"])
        firsts = np.searchsorted(self.keys, keys)
        counts = np.searchsorted(self.keys, keys, side="right") - firsts
        counts = counts if self.on_every_line else np.minimum(counts, 1)
        steps = np.repeat(steps, counts)
        choices = np.arange(len(steps)) + np.repeat(firsts - (np.cumsum(counts) - counts), counts)
        lines, actions = self.lines[choices], steps["action"]
        shifts = (
            terms.declared[steps["next_state"], actions] - terms.declared[steps["state"], actions]
        )
        positions = lines % terms.width
        ended = steps["next_state"] == NOWHERE
        reached = np.where(ended, terms.width - 1, terms.seen[positions] + shifts)
        reports = np.zeros(len(steps), REPORT)
        reports["line"], reports["choice"] = lines, self.slots[choices]
        reports["next_line"] = lines - positions + reached
        reports["income"], reports["steps"] = steps["reward"], steps["times"]
        return reports[~terms.is_exit[reports["next_line"]]] if self.on_every_line else reports

    def _keys(self, states: Ints, actions: Ints) -> Ints:
        declared = self.terms.declared
        keys: Ints = declared[states, actions] * np.int64(declared.shape[1]) + actions
        return keys
