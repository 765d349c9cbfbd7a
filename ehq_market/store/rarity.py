"""How rare an outcome a run could have missed, where no optimum says whether it did.

This is the rule of three: an outcome whose chance is 3 / n shows in n trials 19 times in 20.
"""

from typing import NamedTuple

import numpy as np

from ehq_market.ledger.text import figure
from ehq_market.store.manifest import Manifest


class Missable(NamedTuple):
    """Chances below which an outcome may have gone unseen; None where there is no figure."""

    per_episode: float | None = None  # along the policy's own way
    per_try: float | None = None  # elsewhere

    def describe(self) -> str:
        if self.per_episode is None:
            return ""
        text = "With no known optimum, it may have missed an outcome: along the policy's own way, "
        text += _rarer(self.per_episode, "an episode")
        if self.per_try is not None:
            text += f"; elsewhere, {_rarer(self.per_try, 'a try')}"
        return f"{text}."


def missable(manifest: Manifest) -> Missable:
    """Only the latter half of the steps counts, since earlier episodes followed other policies."""
    if manifest.optimum is not None or not manifest.checks:
        return Missable()
    steps = [0, *(check.steps for check in manifest.checks)]
    episodes = [0, *(check.episodes for check in manifest.checks)]
    late = episodes[-1] - float(np.interp(steps[-1] / 2, steps, episodes))
    tries = manifest.fewest_tries
    return Missable(_chance(late), None if tries is None else _chance(tries))


def _chance(trials: float) -> float:
    return 3 / max(trials, 3)


def _rarer(chance: float, per: str) -> str:
    if chance == 1:
        return "anything that does not happen every time"
    return f"one with a chance under about {figure(float(f'{100 * chance:.2g}'))}% {per}"
