"""Where forecasts lead in the end, for an effector that is alone."""

import numpy as np

from domains.arrays import Bools, Records
from domains.strategy import NO_FORECAST
from domains.table import ENDED

TOTAL = np.dtype([("reached", np.int64), ("ticks", np.float64), ("reward", np.float64)])


def totals_of(forecasts: Records, tick_reward: float) -> Records:
    """What each job comes to from each state, without the reward of the ticks."""
    totals, goes_on = np.zeros(forecasts.shape, TOTAL), ~forecasts["done"]
    totals["reached"] = np.where(goes_on, forecasts["next_state"], np.arange(goes_on.shape[1]))
    np.divide(1, forecasts["pace"], out=totals["ticks"], where=goes_on & (forecasts["pace"] > 0))
    totals["reward"] = totals["ticks"] * (forecasts["reward"] - tick_reward)
    totals["reached"][0] = NO_FORECAST
    return _followed(totals, goes_on & goes_on[0])


def can_finish(forecasts: Records) -> Bools:
    """By state: whether the root's best jobs end the episode."""
    best, goes_on = forecasts["value"].argmax(axis=0)[None], ~forecasts["done"][:1]
    jobs = np.take_along_axis(totals_of(forecasts, 0.0), best, axis=0)
    [reached] = _followed(jobs, goes_on)["reached"]
    finishes: Bools = ~goes_on[0] | (reached >= ENDED)
    return finishes


def _followed(totals: Records, goes_on: Bools) -> Records:
    """Follow the moves of each row to their end, twice as far with each pass."""
    rows = np.indices(totals.shape)[0]
    for _ in range(totals.shape[1].bit_length() + 1):
        is_unfinished = (totals["reached"] >= 0) & goes_on[rows, totals["reached"].clip(0)]
        onward = totals[rows[is_unfinished], totals["reached"][is_unfinished]]
        totals["reached"][is_unfinished] = onward["reached"]
        for field in ("ticks", "reward"):
            totals[field][is_unfinished] += onward[field]
    totals["reached"][is_unfinished] = NO_FORECAST  # it goes round a loop
    return totals
