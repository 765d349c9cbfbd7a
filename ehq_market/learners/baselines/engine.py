"""One of the thesis's central learners under way, as the driver sees it."""

import time
from typing import TYPE_CHECKING

import numpy as np

from domains.arrays import Ints, Records
from domains.errors import DomainError
from domains.strategy import Strategy
from economy.learning.episodes import EPISODE, OPEN
from economy.learning.milestones import MAX_EMPTY_EPISODES
from economy.learning.phases import Phases, Standing
from economy.learning.snapshots import Snapshot, copy_of, nest, unnest
from economy.world.dynamics import Simulated, Tabulated
from ehq_market.learners.baselines.memory import (
    BETWEEN_EPISODES,
    DECOMPOSED,
    EDGE,
    MODEL,
    Memory,
    Model,
    blank_model,
)
from ehq_market.learners.baselines.play import compile_for, play
from ehq_market.learners.baselines.rmax import greedy_plan
from ehq_market.learners.baselines.schema import NONE
from ehq_market.learners.baselines.values import greedy_choices, polled_actions
from ehq_market.learners.central import Central

if TYPE_CHECKING:
    from ehq_market.learners.baselines.methods import CentralSetup

BURST = 20_000  # steps between looks at the clock


class CentralEngine(Central):
    fewest_steps = 10_000

    def __init__(self, setup: CentralSetup) -> None:
        super().__init__()
        self.setup, domain = setup, setup.domain
        # A policy that starts from the root at every step is a flat one.
        self.polls = setup.settings.greedy_execution
        self.hierarchy = setup.hierarchy.flattened() if self.polls else setup.hierarchy
        self.disproved = np.zeros(len(setup.hierarchy.done), np.bool_)
        self.schema, self.memory = setup.blank(self.disproved)
        sizes = (len(self.memory.entries), len(self.memory.lines))
        self.model = blank_model(*(sizes if setup.method.rule == MODEL else (0, 0)))
        self.phases = Phases(setup.hierarchy, explores=setup.settings.cooling != "global")
        self.world: Simulated | Tabulated
        if domain.simulator is not None:
            self.world = Simulated(domain.simulator, domain.hierarchy, 1, setup.settings.seed)
        else:
            assert domain.table is not None
            self.world = Tabulated(domain.table)
        compile_for(self.world, self.schema, self.memory, self.model)
        self.strategy()  # likewise, so that no compiling is timed

    @property
    def steps(self) -> int:
        return int(self.memory.status["steps"][0])

    @property
    def entries(self) -> int:
        """A model's or a distribution's counts are among them."""
        memory, contexts = self.memory, self.schema.contexts
        entries = int(contexts["entries"].sum())
        if self.setup.method.rule != DECOMPOSED:
            return entries + int(self.model.agenda["edges"][0])
        rewarded = np.isin(
            self.setup.hierarchy.subtask_of[contexts["job"]], list(self.setup.pseudo_rewards)
        )
        with_q_e = int(contexts["entries"][(contexts["height"] > 0) | rewarded].sum())
        leaves = np.count_nonzero(np.unique(self.schema.choices["leaf"]) != NONE)
        return entries + with_q_e + int(leaves + np.count_nonzero(memory.exits["weight"][:-1]))

    def strategy(self) -> Strategy:
        schema, contexts = self.schema, self.schema.contexts
        choice, callee = np.full((2, len(schema.done)), NONE, np.int32)
        if self.setup.method.rule == MODEL:
            self._plan_greedily(choice)
        else:
            spare = self.memory._replace(verdicts=np.zeros_like(self.memory.verdicts))
            greedy_choices(schema, spare, choice, callee)  # the next step needs the real ones
        if self.polls:
            states = np.arange(schema.views.shape[1], dtype=np.int32)
            actions, first = np.empty_like(states), np.zeros(1, np.int32)
            polled_actions(schema, choice, actions)
            return Strategy(first, first, first, states[None], actions, np.full_like(states, NONE))
        own = (contexts[name].astype(np.int32) for name in ("job", "sight", "first_line"))
        return Strategy(*own, schema.views, choice, callee)  # type: ignore[call-arg]

    def snapshot(self) -> Snapshot:
        return copy_of(
            super().snapshot()
            | {"disproved": self.disproved}
            | nest("memory", self.memory._asdict())
            | nest("model", self.model._asdict())
            | nest("phases", self.phases.snapshot())
            | nest("world", self.world.snapshot())
        )

    def restore(self, snapshot: Snapshot) -> None:
        super().restore(snapshot)
        self.disproved = snapshot["disproved"].copy()
        self.schema, blank = self.setup.blank(self.disproved)
        self.memory = Memory(**_like(blank._asdict(), unnest("memory", snapshot)))
        self.model = Model(**_like(self.model._asdict(), unnest("model", snapshot)))
        self.phases.restore(unnest("phases", snapshot), self.steps)
        self.world.restore(unnest("world", snapshot))

    def close(self) -> None:
        self.world.close()

    def _learn(self, until: int, deadline: float) -> Records:
        status, phases = self.memory.status[0], self.phases
        while self.steps < until and status["closed"] < len(self.memory.journal):
            status["explorer"], status["charge"] = phases.explorer, phases.charge
            status["allowance"] = phases.allowance
            noted, stop = int(status["closed"]), min(until, phases.due_at, self.steps + BURST)
            play(self.world, self.schema, self.memory, self.model, stop)
            phases.note_episodes(self.memory.journal[noted : status["closed"]])
            phases.note_lessons(int(status["first_tries"]), float(status["drift"]))
            status["first_tries"] = status["drift"] = 0
            if self.steps == phases.due_at:
                phases.turn(self._standing())
            self._attend()
            if time.monotonic() > deadline:
                break
        if self.steps == 0 and status["episodes"] > MAX_EMPTY_EPISODES:
            raise DomainError("every episode is over before its first step")
        episodes = self.memory.journal[: status["closed"]].copy()
        status["closed"] = 0
        return episodes

    def _take_stock(self) -> bool:
        at_rest = self.phases.take_stock(self._standing(), self.memory.lines["value"])
        if at_rest and self.setup.method.rule == MODEL:  # neither plan may have been cut short
            choice = np.empty(len(self.schema.done), np.int32)
            return not self.model.agenda["waiting"][0] and self._plan_greedily(choice)
        return at_rest

    def _standing(self) -> Standing:
        status = self.memory.status[0]
        return Standing(
            self.steps,
            int(status["episodes"]),
            stake=float(min(status["scale"], abs(status["stake"]))),
            stochastic=bool(status["stochastic"]),
            averages=bool(status["c_alpha"] or status["stochastic"]),
            optimistic=self.setup.method.rule == MODEL or not status["has_free_steps"],
        )

    def _plan_greedily(self, choice: Ints) -> bool:
        return greedy_plan(self.schema, self.memory, self.model, np.empty(len(choice)), choice)

    def _attend(self) -> None:
        """Grow a model that is full. Start afresh if a funnel has proved false."""
        status, edges = self.memory.status, self.model.edges
        if self.model.agenda["edges"][0] == len(edges):
            self.model = self.model._replace(edges=np.append(edges, np.zeros(len(edges), EDGE)))
        if job := status["disproved"][0]:
            self.disproved[job], status["disproved"] = True, 0
            self.schema, blank = self.setup.blank(self.disproved)
            self.memory = blank._replace(status=status, journal=self.memory.journal)

    def _open_episodes(self) -> Records:
        status = self.memory.status[0]
        if status["depth"] == BETWEEN_EPISODES:
            return np.zeros(0, EPISODE)
        row = (
            status["episodes"] - 1,
            self.steps - status["began"],
            status["reward"],
            OPEN,
        )
        return np.array([row], EPISODE)


def _like(arrays: Snapshot, saved: Snapshot) -> Snapshot:
    """Copies of the saved arrays, with the exact types that the kernels were compiled for.

    An array or a field that a checkpoint of format 1 lacks starts blank.
    """
    copies = {}
    for name, blank in arrays.items():
        source = saved.get(name, blank)
        copies[name] = copy = np.zeros(source.shape, blank.dtype)
        for field in source.dtype.names or (...,):
            copy[field] = source[field]
    return copies
