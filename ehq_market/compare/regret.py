"""What learning cost: the optimum less the return, summed over the episodes that are over.

An episode's record has its rewards undiscounted. Under a discount, a market's returns are summed
again from its transfers, and a central learner, which has none, keeps the sum itself.
"""

import numpy as np

from economy.market import Progress
from economy.protocol.accounting import REWARD, TICK, UNIT
from ehq_market.running.central import CentralEngine
from ehq_market.running.engines import Engine


class Regret:
    def __init__(self, engine: Engine, optimum: float) -> None:
        self.engine, self.optimum, self.discount = engine, optimum, engine.hierarchy.discount
        self.total = 0.0
        self._counted = 0.0  # of a central learner's returns
        self._open: dict[int, tuple[int, float]] = {}  # by episode: its steps, and return so far

    def after(self, progress: Progress) -> float:
        """Count a stretch of learning, and return the regret so far."""
        over = progress.entries.episodes
        if self.discount == 1:
            self.total += float((self.optimum - over["reward"]).sum())
            return self.total
        if isinstance(self.engine, CentralEngine):
            earned = self.engine.learner.discounted_returns - self._counted
            self._counted += earned
        else:
            self._follow(progress)
            earned = sum(self._open.pop(each, (0, 0.0))[1] for each in over["episode"].tolist())
        self.total += self.optimum * len(over) - earned
        return self.total

    def _follow(self, progress: Progress) -> None:
        transfers = progress.entries.transfers
        paid = transfers[np.isin(transfers["kind"], (REWARD, TICK))]
        paid = paid[np.argsort(paid["episode"], kind="stable")]
        episodes, firsts, counts = np.unique(paid["episode"], return_index=True, return_counts=True)
        begins_step = paid["kind"] == (TICK if self.engine.hierarchy.effectors else REWARD)
        begun, taken = np.cumsum(begins_step), np.add.reduceat(begins_step, firsts, dtype=int)
        delays = begun - np.repeat(begun[firsts], counts)
        gains = np.add.reduceat(paid["amount"] / UNIT * self.discount**delays, firsts)
        for episode, count, gain in np.rec.fromarrays([episodes, taken, gains]).tolist():
            steps, earned = self._open.get(episode, (0, 0.0))
            self._open[episode] = steps + count, earned + self.discount**steps * gain
