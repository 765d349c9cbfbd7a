"""All that discovery knows of a domain: how often each transition has been seen.

Rewards are kept to the millionth, as the ledger keeps them. Those of like size share a *grade*, so
that memory stays bounded when rewards are continuous.
"""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from domains.arrays import Bools, Ints, Records
from domains.simulator import REFUSAL

STEP = np.dtype(
    [("state", np.int32), ("action", np.int32), ("next", np.int32), ("reward", np.float64)]
)
OUTCOME = np.dtype(
    [
        *((name, np.int32) for name in ("state", "action", "next", "grade")),
        ("count", np.int64),
        ("reward", np.float64),  # the first, unrounded; or if they differ, their mean
        ("low", np.float64),  # the least and greatest reward
        ("high", np.float64),
    ]
)
UNIT = 1_000_000
MOST_REPEATS = 256
GRADES = 127  # of each sign, two for each doubling


class Samples:
    """The outcomes seen, ordered by state and action. A refused action stays, for REFUSAL."""

    def __init__(self, states: int, actions: int, outcomes: Records | None = None) -> None:
        self.states, self.actions = states, actions
        self.outcomes: Records = np.zeros(0, OUTCOME) if outcomes is None else outcomes

    def plus(self, steps: Records) -> Samples:
        if not len(steps):
            return self
        new = np.ones(len(steps), OUTCOME)
        for name in ("state", "action", "next", "reward"):
            new[name] = steps[name]
        money = np.rint(steps["reward"] * UNIT)
        new["low"] = new["high"] = np.where(steps["reward"] == REFUSAL, REFUSAL, money / UNIT)
        new["grade"] = np.sign(money) * np.minimum(np.rint(2 * np.log2(1 + abs(money))), GRADES)
        every = np.concatenate([self.outcomes, new])
        move = self.pair(every) * (self.states + 1) + every["next"]
        keys = move * (2 * GRADES + 1) + every["grade"]
        order = np.argsort(keys, kind="stable")
        firsts = np.flatnonzero(np.diff(keys[order], prepend=keys.min() - 1))
        merged = every[order[firsts]]
        for name, join in (("count", np.add), ("low", np.minimum), ("high", np.maximum)):
            merged[name] = join.reduceat(every[name][order], firsts)
        mean = np.add.reduceat((every["reward"] * every["count"])[order], firsts) / merged["count"]
        merged["reward"] = np.where(merged["low"] < merged["high"], mean, merged["reward"])
        return Samples(self.states, self.actions, merged)

    def as_steps(self) -> Records:
        """A step for each time that an outcome was seen, but fewer of the pairs seen most."""
        rows = self.outcomes
        share = np.minimum(1, MOST_REPEATS / self.tries[rows["state"], rows["action"]])
        steps = np.zeros(len(rows), STEP)
        steps[:] = rows[["state", "action", "next", "reward"]]
        return np.repeat(steps, np.ceil(rows["count"] * share).astype(np.int64))

    def pair(self, rows: Records) -> Ints:
        """One number for each row's state and action."""
        pairs: Ints = rows["state"].astype(np.int64) * self.actions + rows["action"]
        return pairs

    @cached_property
    def tries(self) -> Ints:
        """(states, actions)."""
        size = self.states * self.actions
        counts = np.bincount(self.pair(self.outcomes), self.outcomes["count"], size)
        return counts.astype(np.int64).reshape(self.states, self.actions)

    @cached_property
    def known(self) -> Bools:
        """The states that have been met."""
        known: Bools = self.tries.sum(axis=1) > 0
        known[self.outcomes["next"][self.outcomes["next"] >= 0]] = True
        return known

    @cached_property
    def stochastic(self) -> Bools:
        """The actions that have had two results in one state."""
        rows = self.outcomes
        varied = rows["count"] < self.tries[rows["state"], rows["action"]]
        varied |= rows["low"] < rows["high"]
        return np.bincount(rows["action"][varied], minlength=self.actions) > 0

    @property
    def refused(self) -> Ints:
        """The pairs that the simulator does not allow."""
        return self.pair(self.outcomes[self.outcomes["low"] == REFUSAL])

    @property
    def scale(self) -> float:
        """The largest reward in size; 1 if there has been none."""
        paid = self.outcomes[self.outcomes["low"] != REFUSAL]
        return float(np.abs([paid["low"], paid["high"]]).max(initial=0)) or 1.0


def numbered(*columns: ArrayLike) -> Ints:
    """Number the distinct rows that these columns make, from 0 and in sorted order."""
    numbers = np.zeros(np.shape(columns[0]), np.int64)
    for column in columns:
        values, ranks = np.unique(column, return_inverse=True)
        numbers = np.unique(numbers * len(values) + ranks, return_inverse=True)[1]
    return numbers
