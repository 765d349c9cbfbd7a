"""The seven central learners, and the tables that each starts from."""

from typing import NamedTuple

import numpy as np

from domains.arrays import Bools, Records
from domains.hierarchy import Hierarchy
from domains.sampling.generator import streams
from domains.sampling.horizons import horizon
from ehq_market.config.settings import Settings
from ehq_market.learners.baselines.contexts import Closing, Outline, outline_of
from ehq_market.learners.baselines.exits import EXITS_KEPT
from ehq_market.learners.baselines.funnels import find_funnels
from ehq_market.learners.baselines.lines import Growth, Room, complete, growth_for, with_room
from ehq_market.learners.baselines.memory import (
    BETWEEN_EPISODES,
    CHOICE_POINTS,
    DECOMPOSED,
    ENTRY,
    MODEL,
    SEMI_MARKOV,
    STATUS,
    Memory,
    blank_memory,
)
from ehq_market.learners.baselines.pseudo_rewards import most_of, pseudo_rewards
from ehq_market.learners.baselines.schema import NONE, Schema

FIRST_ROOM = 4096  # in tables that grow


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
        self._first = self._laid_out(np.zeros(self.hierarchy.jobs, np.bool_))

    def blank(self, disproved: Bools) -> tuple[Outline, Schema, Growth, Memory]:
        """Tables that have learned nothing, and that take the `disproved` jobs for no funnels."""
        outline, schema = self._laid_out(disproved) if disproved.any() else self._first
        if outline.is_small:
            growth = growth_for(outline, Room(0, 0, 0, 0))
            leaves = int(schema.choices["leaf"].max(initial=NONE)) + 1
        else:
            leaves = FIRST_ROOM + int(schema.contexts["slots"].sum())
            schema, growth = with_room(outline, Room(*[leaves] * 4), np.zeros((0, 2), np.int64))
        sites = len(self.hierarchy.space), len(self.hierarchy.actions)
        blanks, exits = self._blanks(schema.contexts), self.method.exits_kept
        return (
            outline,
            schema,
            growth,
            blank_memory(schema, self._status(), blanks, leaves, sites, exits),
        )

    def _laid_out(self, disproved: Bools) -> tuple[Outline, Schema]:
        # Only decomposed values tell what follows a call from what happens in it.
        funnels = find_funnels(self.hierarchy, disproved | (self.method.rule != DECOMPOSED))
        outline = outline_of(self.hierarchy, self.method.closing, funnels, self.pseudo_rewards)
        schema = complete(self.hierarchy.space, outline) if outline.is_small else outline.schema
        return outline, schema

    def _blanks(self, contexts: Records) -> Records:
        """For each context, what its entries start as."""
        blanks, initial = np.zeros(len(contexts), ENTRY), self.settings.initial_value
        is_open = (contexts["height"] > 0) & (self.method.rule == DECOMPOSED)
        blanks["q_e"][is_open] = blanks["q_c"][~is_open] = initial or 0.0
        for subtask in {each.subtask for each in self.pseudo_rewards}:
            own = [each for each in self.pseudo_rewards if each.subtask == subtask]
            most = most_of(self.hierarchy.space, own) if initial is None else 0.0
            blanks["q_e"][self.hierarchy.subtask_of[contexts["job"]] == subtask] = most
        return blanks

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
