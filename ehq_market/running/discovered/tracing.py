"""Read the steps that a market took from its transfers.

A reward names the state and the action. The next state is that of the episode's next reward, so
each open episode's last one waits for a later batch.
"""

import numpy as np

from domains.arrays import Records
from domains.table import ENDED
from economy.learning.episodes import FINISHED
from economy.protocol import accounting
from ehq_market.learners.hexq.samples import STEP


def trace(waiting: Records, entries: accounting.Entries) -> tuple[Records, Records]:
    """The steps that are now complete, and the rewards that still wait."""
    paid = entries.transfers[entries.transfers["kind"] == accounting.REWARD]
    rewards = np.concatenate([waiting, paid], dtype=accounting.TRANSFER)
    rewards = rewards[np.argsort(rewards["episode"], kind="stable")]
    is_last = np.diff(rewards["episode"], append=-1) != 0
    steps = np.zeros(len(rewards), STEP)
    steps["state"], steps["action"] = rewards["state"], rewards["detail"]
    steps["next"] = np.where(is_last, ENDED, np.roll(rewards["state"], -1))
    steps["reward"] = rewards["amount"] / accounting.UNIT
    over = entries.episodes
    has_ended = np.isin(rewards["episode"], over["episode"][over["ending"] == FINISHED])
    is_open = ~np.isin(rewards["episode"], over["episode"])
    return steps[~is_last | has_ended], rewards[is_last & is_open]
