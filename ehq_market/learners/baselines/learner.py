"""One of the thesis's central learners under way."""

import time

import numpy as np

from domains.arrays import Bools, Ints, Records
from domains.domain import Domain
from domains.errors import DomainError
from domains.sampling.environments import Environment, loop_for, open_environment
from domains.strategy import Controllers, Strategy, strategy_from
from economy.learning.episodes import EPISODE, OPEN
from economy.learning.milestones import MAX_EMPTY_EPISODES
from economy.learning.phases import Phases, Standing
from economy.learning.snapshots import Saved, Snapshot
from ehq_market.learners.baselines.contexts import Outline
from ehq_market.learners.baselines.growing import enlarged, more_room, room_of
from ehq_market.learners.baselines.lines import Growth, has_room, with_room
from ehq_market.learners.baselines.memory import (
    BETWEEN_EPISODES,
    DECOMPOSED,
    EDGE,
    MODEL,
    Memory,
    Model,
    blank_model,
)
from ehq_market.learners.baselines.methods import Baseline
from ehq_market.learners.baselines.play import compile_for, play
from ehq_market.learners.baselines.rmax import greedy_plan
from ehq_market.learners.baselines.schema import NONE, Schema, grows, lines_in
from ehq_market.learners.baselines.values import greedy_choices
from ehq_market.learners.learner import BURST, Learner


class BaselineLearner(Learner):
    fewest_steps = 10_000
    outline: Outline
    schema: Schema
    growth: Growth
    disproved: Saved[Bools]  # by job: whether it has turned out to be no funnel
    memory: Saved[Memory]
    model: Saved[Model]
    phases: Saved[Phases]
    environment: Saved[Environment]

    def __init__(self, baseline: Baseline, domain: Domain) -> None:
        self.baseline, self.hierarchy, settings = baseline, baseline.hierarchy, baseline.settings
        self.disproved = np.zeros(self.hierarchy.jobs, np.bool_)
        self._start_afresh()
        sizes = (len(self.memory.entries), len(self.memory.lines))
        self.model = blank_model(*(sizes if baseline.method.rule == MODEL else (0, 0)))
        self.phases = Phases(self.hierarchy, explores=settings.cooling != "global")
        self.environment = open_environment(domain.source, domain.hierarchy, 1, settings.seed)
        compile_for(self.environment, self.schema, self.growth, self.memory, self.model)

    @property
    def steps(self) -> int:
        return int(self.memory.status["steps"][0])

    @property
    def discounted_returns(self) -> float:
        return float(self.memory.status["returns"][0])

    @property
    def entries(self) -> int:
        """A model's or a distribution's counts are among them."""
        memory, contexts = self.memory, self.schema.contexts
        owners = self.schema.owners[self.schema.owners != NONE]
        entries = len(owners)
        if self.baseline.method.rule != DECOMPOSED:
            return entries + int(self.model.agenda["edges"][0])
        rewarded = np.isin(contexts["job"], self.schema.bonuses["job"])
        with_q_e = int(np.count_nonzero(((contexts["height"] > 0) | rewarded)[owners]))
        choices = self.schema.choices[: self.growth.choices[0] or None]
        leaves = np.count_nonzero(np.unique(choices["leaf"]) != NONE)
        return entries + with_q_e + int(leaves + np.count_nonzero(memory.exits["weight"][:-1]))

    def strategy(self) -> Strategy:
        schema, contexts = self.schema, self.schema.contexts
        choice, callee = np.full((2, lines_in(schema)), NONE, np.int32)
        if self.baseline.method.rule == MODEL:
            self._plan_greedily(choice)
        else:
            spare = self.memory._replace(verdicts=np.zeros_like(self.memory.verdicts))
            greedy_choices(schema, spare, choice, callee)  # the next step needs the real ones
        owners, listed = schema.lines["context"][: len(choice)], {}
        ends = np.cumsum(np.bincount(owners, minlength=len(contexts)))[:-1]
        if grows(schema):
            order = np.lexsort((seen := schema.numbers.right[: len(choice)], owners))
            choice, callee = choice[order], callee[order]
            listed = dict(enumerate(np.split(seen[order], ends)))
        parts = zip(contexts["job"], np.split(choice, ends), np.split(callee, ends), strict=True)
        groups = [
            Controllers(job, context, own, called if (called != NONE).any() else None)
            for context, (job, own, called) in enumerate(parts)
        ]
        return strategy_from(schema.projections[contexts["sight"]], groups, listed)

    def snapshot(self) -> Snapshot:
        return super().snapshot() | ({"met": self._met()} if grows(self.schema) else {})

    def restore(self, snapshot: Snapshot) -> None:
        self.disproved = snapshot["disproved"].copy()
        self._start_afresh()
        super().restore(snapshot)
        if grows(self.schema):
            self.schema, self.growth = with_room(
                self.outline, room_of(self.memory), snapshot["met"]
            )

    def _start_afresh(self) -> None:
        self.outline, self.schema, self.growth, self.memory = self.baseline.blank(self.disproved)

    def _met(self) -> Ints:
        """The context and the state of each line."""
        lines = self.schema.lines[: lines_in(self.schema)]
        return np.column_stack([lines["context"], lines["state"]])

    def close(self) -> None:
        self.environment.close()

    def learn(self, until: int, deadline: float) -> Records:
        status, phases = self.memory.status[0], self.phases
        while self.steps < until and status["closed"] < len(self.memory.journal):
            status["explorer"], status["charge"] = phases.explorer, phases.charge
            status["allowance"] = phases.allowance
            noted, stop = int(status["closed"]), min(until, phases.due_at, self.steps + BURST)
            loop_for(self.environment, play)(
                self.environment, self.schema, self.growth, self.memory, self.model, stop
            )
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

    def take_stock(self) -> bool:
        at_rest = self.phases.take_stock(
            self._standing(), self.memory.lines["value"][: lines_in(self.schema)]
        )
        if at_rest and self.baseline.method.rule == MODEL:  # neither plan may have been cut short
            choice = np.empty(lines_in(self.schema), np.int32)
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
            optimistic=self.baseline.method.rule == MODEL or not status["has_free_steps"],
        )

    def _plan_greedily(self, choice: Ints) -> bool:
        return greedy_plan(self.schema, self.memory, self.model, np.empty(len(choice)), choice)

    def _attend(self) -> None:
        """Grow a model or tables that are full. Start afresh if a funnel has proved false."""
        status, edges = self.memory.status, self.model.edges
        if self.model.agenda["edges"][0] == len(edges):
            self.model = self.model._replace(edges=np.append(edges, np.zeros(len(edges), EDGE)))
        if job := status["disproved"][0]:
            self.disproved[job], status["disproved"] = True, 0
            journal = self.memory.journal
            self._start_afresh()
            self.memory = self.memory._replace(status=status, journal=journal)
        if grows(self.schema) and not has_room(self.schema, self.growth):
            room = more_room(self.schema, self.growth, self.memory)
            self.schema, self.growth = with_room(self.outline, room, self._met())
            self.memory, self.model = enlarged(self.memory, self.model, room)

    def open_episodes(self) -> Records:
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
