"""A reward machine as arrays. It is known in advance, as the hierarchy's conditions are."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from domains.arrays import Bools, Floats, Ints


class MachineTable(NamedTuple):
    """Its state is the domain's last variable, and the others are the *world*. An *event* is one
    of the sets of labels that the world can show."""

    nodes: Ints  # of a packed diagram that gives each state's event
    root: Ints  # one edge
    following: Ints  # (machine states, events)
    reward: Floats  # likewise
    declares: Bools  # (actions, variables): what an action reads or changes of the world

    @property
    def size(self) -> int:
        return len(self.following)

    def read(self, states: ArrayLike) -> tuple[Ints, Floats]:
        """Where the world has just stepped into these states: each with the machine moved on, and
        what that pays."""
        from domains.lookup import evaluate_all  # reading a ledger must not load numba

        states = np.asarray(states, np.int64)
        before, events = states % self.size, evaluate_all(self.nodes, self.root, 0, states)
        return states - before + self.following[before, events], self.reward[before, events]
