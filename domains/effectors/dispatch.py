"""The root's two decisions among effectors: which jobs to tender, and who goes first."""

import math
from functools import lru_cache

import numpy as np

from domains.arrays import Records
from domains.effector_table import NO_CLAIM, EffectorTable
from domains.effectors.search import EFFECTOR, UNDECIDED, UNHIRED, Outlines, worth
from domains.effectors.situation import NO_JOB, SITUATION
from domains.effectors.totals import totals_of

ANSWERS_KEPT, DIGITS = 4096, 12


class Dispatcher:
    def __init__(self, forecasts: Records, rules: EffectorTable, discount: float) -> None:
        tick_reward = float(rules.tick_reward[0])
        totals, best_job = totals_of(forecasts, tick_reward), forecasts["value"].argmax(axis=0)
        self._known = Outlines(forecasts, totals, best_job, rules.own_part, tick_reward, discount)
        self._answer = lru_cache(ANSWERS_KEPT)(self._worked_out)

    def answer(self, situation: Records) -> Records:
        return self._answer(situation.tobytes())

    def _worked_out(self, question: bytes) -> Records:
        situation = np.frombuffer(question, SITUATION).copy()
        effectors = np.zeros(len(situation), EFFECTOR)
        effectors["own"] = self._known.own_part[situation["state"]]
        shared = int(situation["state"][0] - effectors["own"][0])
        is_contest = (situation["claim"] != NO_CLAIM).any()
        without_job = UNHIRED if is_contest else UNDECIDED
        effectors["job"] = np.where(situation["job"] == NO_JOB, without_job, situation["job"])
        (self._give_precedence if is_contest else self._tender)(situation, shared, effectors)
        return situation

    def _tender(self, situation: Records, shared: int, effectors: Records) -> None:
        """Each idle effector in turn gets the job that adds most. Among equals that is the one
        that wastes least work, and any comes before staying idle."""
        for place in np.flatnonzero(situation["job"] == NO_JOB):
            forecasts, worths = self._known.forecasts[:, situation["state"][place]], {}
            for job in [*np.flatnonzero(forecasts["value"] > -np.inf).tolist(), UNHIRED]:
                effectors["job"][place] = job
                worths[job] = self._worth(shared, effectors)
            effectors["job"][place] = job = max(worths, key=worths.__getitem__)
            if job != UNHIRED and worths[job][0] > -math.inf:
                gain = worths[job][0] - worths[UNHIRED][0]
                offer = job, forecasts["slot"][job], gain if math.isfinite(gain) else 0.0
                situation[["job", "slot", "marginal_value"]][place] = offer

    def _give_precedence(self, situation: Records, shared: int, effectors: Records) -> None:
        claims, counts = np.unique(situation["claim"], return_counts=True)
        for claim in claims[(claims != NO_CLAIM) & (counts > 1)]:
            rivals, worths = np.flatnonzero(situation["claim"] == claim), {}
            for winner in rivals.tolist():
                effectors["yields"][rivals] = rivals != winner
                worths[winner] = self._worth(shared, effectors)
            effectors["yields"][rivals] = rivals != max(worths, key=worths.__getitem__)
        situation["yields"] = effectors["yields"]

    def _worth(self, shared: int, effectors: Records) -> tuple[float, ...]:
        """Rounded, so that the order of a sum breaks no tie. Someone has to work."""
        if (effectors["job"] == UNHIRED).all():
            return -math.inf, -math.inf
        return tuple(float(f"{each:.{DIGITS}g}") for each in worth(self._known, shared, effectors))
