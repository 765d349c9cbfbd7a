"""The seven central learners, and the tables that each starts from."""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Records
from domains.hierarchy import Hierarchy
from domains.sampling.generator import streams
from domains.sampling.horizons import horizon
from ehq_market.config.settings import Settings
from ehq_market.learners.baselines.exits import EXITS_KEPT
from ehq_market.learners.baselines.funnels import find_funnels
from ehq_market.learners.baselines.memory import (
    BETWEEN_EPISODES,
    CHOICE_POINTS,
    DECOMPOSED,
    MODEL,
    SEMI_MARKOV,
    STATUS,
    Memory,
    blank_memory,
)
from ehq_market.learners.baselines.pseudo_rewards import pseudo_rewards
from ehq_market.learners.baselines.schema import Closing, Schema, schema_of


class Method(NamedTuple):
    rule: int
    closing: Closing
    flat: bool = False
    exits_kept: int = 0
    c_epsilon: float = 1.0  # more where a value can fall through no fault of its own choice


METHODS = {
    "q": Method(CHOICE_POINTS, "none", flat=True),
    "rmax": Method(MODEL, "none", flat=True),
    "hsmq": Method(SEMI_MARKOV, "all", c_epsilon=20.0),
    "maxq": Method(DECOMPOSED, "all"),
    "hamq": Method(CHOICE_POINTS, "none"),
    "alisp": Method(DECOMPOSED, "funnels"),
    "hocq": Method(DECOMPOSED, "funnels", exits_kept=EXITS_KEPT, c_epsilon=10.0),
}


class Baseline:
    """One method's tables for one hierarchy, from which any number of learners can start."""

    def __init__(self, hierarchy: Hierarchy, settings: Settings) -> None:
        self.method = METHODS[settings.algorithm]
        self.settings = settings.with_defaults(cooling="visits", c_epsilon=self.method.c_epsilon)
        self.hierarchy = hierarchy.flattened() if self.method.flat else hierarchy
        self.pseudo_rewards = pseudo_rewards(self.hierarchy, settings.pseudo_reward)
        self._schema = self._schema_for(np.zeros(self.hierarchy.jobs, np.bool_))

    def blank(self, disproved: Bools) -> tuple[Schema, Memory]:
        """Tables that have learned nothing, and that take the `disproved` jobs for no funnels."""
        schema = self._schema_for(disproved) if disproved.any() else self._schema
        memory = blank_memory(schema, self._status(), self.method.exits_kept)
        initial = self.settings.initial_value
        for context in schema.contexts:
            entries = memory.entries[context["first_entry"] :][: context["entries"]]
            is_open = context["height"] > 0 and self.method.rule == DECOMPOSED
            entries["q_e" if is_open else "q_c"] = initial or 0.0
            amounts = self.pseudo_rewards.get(self.hierarchy.subtask_of[context["job"]])
            if amounts is not None:
                lines = slice(context["first_line"], context["first_line"] + context["lines"])
                memory.lines["pseudo_reward"][lines] = amounts[schema.states[lines]]
                entries["q_e"] = max(amounts.max(), 0.0) if initial is None else 0.0
        return schema, memory

    def _schema_for(self, disproved: Bools) -> Schema:
        # Only decomposed values tell what follows a call from what happens in it.
        funnels = find_funnels(self.hierarchy, disproved | (self.method.rule != DECOMPOSED))
        return schema_of(self.hierarchy, self.method.closing, funnels)

    def _status(self) -> Records:
        settings, status = self.settings, np.zeros(1, STATUS)
        status["rule"], status["depth"] = self.method.rule, BETWEEN_EPISODES
        status["horizon"], status["discount"] = horizon(self.hierarchy), self.hierarchy.discount
        status["random"] = streams(settings.seed, 1)
        status["by_visits"] = settings.cooling == "visits"
        status["c_alpha"], status["c_epsilon"] = settings.c_alpha or 0, settings.c_epsilon or 0
        status["tries"] = settings.tries or 0
        initial = settings.initial_value
        status["initial_value"] = np.nan if initial is None else initial
        return status
