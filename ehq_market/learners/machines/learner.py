"""`crm` or `hrm` under way."""

import time

import numpy as np

from domains.arrays import Floats, Ints, Records
from domains.domain import Domain
from domains.errors import DomainError, EhqError, TooLarge
from domains.hierarchy import Hierarchy
from domains.lookup import evaluate_all
from domains.sampling.environments import Environment, loop_for, open_environment
from domains.sampling.generator import streams
from domains.sampling.horizons import horizon
from domains.strategy import Controllers, Strategy, strategy_from
from economy.learning.episodes import EPISODE, OPEN
from economy.learning.milestones import MAX_EMPTY_EPISODES
from economy.learning.phases import Phases, Standing
from economy.learning.snapshots import Saved
from ehq_market.config.settings import Settings
from ehq_market.learners.learner import BURST, JOURNAL, MAX_ENTRIES, Learner
from ehq_market.learners.machines.options import option_hierarchy, options_of, stages_of
from ehq_market.learners.machines.updates import NONE, STATUS, TRIED, Memory, Task, play

C_EPSILON = 1.0


def task_of(hierarchy: Hierarchy, settings: Settings) -> Task:
    if (machine := hierarchy.machine) is None:
        raise EhqError(
            f"{settings.algorithm} needs a task that has a reward machine, as office does"
        )
    _require_room(settings, len(hierarchy.space) * len(hierarchy.actions))
    states = np.arange(len(hierarchy.space)).reshape(-1, machine.size)
    is_over = hierarchy.done(0, states)
    is_live = ~is_over.all(axis=0)
    tables = options_of(machine, is_live) if settings.algorithm == "hrm" else stages_of(is_live)
    _require_room(settings, len(tables) * len(states) * len(hierarchy.actions))
    return Task(
        tables,
        np.searchsorted(tables[:, 0], np.arange(machine.size + 1)),
        evaluate_all(machine.nodes, machine.root, 0, states[:, 0]),
        machine.following,
        machine.reward,
        is_over,
        bonus=float(np.abs(machine.reward).max()) or 1.0,
        discount=hierarchy.discount,
        horizon=horizon(hierarchy),
        c_alpha=settings.c_alpha or 0.0,
        c_epsilon=settings.c_epsilon or C_EPSILON,
        by_visits=settings.cooling != "global",
    )


def _require_room(settings: Settings, entries: int) -> None:
    if entries > MAX_ENTRIES:
        raise TooLarge(
            f"{settings.algorithm} needs {entries:,} entries; the limit is {MAX_ENTRIES:,}"
        )


class MachineLearner(Learner):
    fewest_steps = 10_000
    memory: Saved[Memory]
    phases: Saved[Phases]
    environment: Saved[Environment]

    def __init__(self, task: Task, domain: Domain, settings: Settings) -> None:
        self.task, self.has_options, hierarchy = task, settings.algorithm == "hrm", domain.hierarchy
        self.hierarchy = (
            option_hierarchy(hierarchy, task.tables) if self.has_options else hierarchy.flattened()
        )
        shape = tables, worlds, actions = len(task.tables), len(task.events), len(domain.actions)
        status, initial = np.zeros(1, STATUS), settings.initial_value
        status["random"], status["state"] = streams(settings.seed, 1), NONE
        most = (
            _most_to_come(task)[task.tables[:, 0]] if initial is None else np.full(tables, initial)
        )
        bonus = task.bonus * (self.has_options and initial is None)
        self.memory = Memory(
            status,
            np.full(shape, most[:, None, None] + bonus),
            np.zeros((worlds, actions), TRIED),
            np.zeros((tables, worlds), np.int64),
            np.full((worlds, tables), most),
            np.zeros((worlds, tables), np.int64),
            np.zeros(JOURNAL, EPISODE),
        )
        self.phases = Phases(hierarchy, explores=False)
        self.environment = open_environment(domain.source, hierarchy, 1, settings.seed)
        self._play(0)  # so that no compiling is timed

    @property
    def steps(self) -> int:
        return int(self.memory.status["steps"][0])

    @property
    def discounted_returns(self) -> float:
        return float(self.memory.status["returns"][0])

    @property
    def entries(self) -> int:
        return self.memory.q.size + self.memory.option_q.size * self.has_options

    def learn(self, until: int, deadline: float) -> Records:
        status, journal = self.memory.status[0], self.memory.journal
        while self.steps < until and status["closed"] < len(journal):
            self._play(min(until, self.steps + BURST))
            if time.monotonic() > deadline:
                break
        if self.steps == 0 and status["episodes"] > MAX_EMPTY_EPISODES:
            raise DomainError("every episode is over before its first step")
        episodes, status["closed"] = journal[: status["closed"]].copy(), 0
        return episodes

    def open_episodes(self) -> Records:
        status = self.memory.status[0]
        row = status["episodes"] - 1, self.steps - status["began"], status["reward"], OPEN
        return np.array([row] * int(status["state"] != NONE), EPISODE)

    def take_stock(self) -> bool:
        status = self.memory.status[0]
        self.phases.note_lessons(int(status["first_tries"]), float(status["drift"]))
        status["first_tries"] = status["drift"] = 0
        is_stochastic = bool(status["stochastic"])
        averages = is_stochastic or bool(self.task.c_alpha)
        now = Standing(
            self.steps, status["episodes"], status["scale"], is_stochastic, averages, True
        )
        return self.phases.take_stock(now, self.memory.q.max(axis=2).ravel())

    def strategy(self) -> Strategy:
        task, memory, stages = self.task, self.memory, len(self.task.following)
        moves = _best_tried(memory.q, memory.tried["tries"])
        picks = np.zeros((len(task.events), stages), np.int64)
        for stage in np.unique(task.tables[:, 0]):
            own = slice(*task.first_table[stage : stage + 2])
            picks[:, stage] = (
                _best_tried(memory.option_q[:, own], memory.picks[:, own])
                if self.has_options
                else moves[own.start]
            )
        space, groups = self.hierarchy.space, [Controllers(0, 0, picks)]
        if self.has_options:
            groups.append(Controllers(1 + np.arange(len(moves)), 1, moves))
        views = space.whole, space.whole[:-1]
        return strategy_from(space.projections(map(space.weights, views)), groups)

    def close(self) -> None:
        self.environment.close()

    def _play(self, until: int) -> None:
        loop_for(self.environment, play)(self.environment, self.task, self.memory, until)


def _most_to_come(task: Task) -> Floats:
    """By machine state: the most that it could pay in as many steps as it has states."""
    most = np.zeros(len(task.following))
    for _ in most:
        most = np.maximum((task.reward + task.discount * most[task.following]).max(axis=1), 0)
    return most


def _best_tried(values: Floats, tries: Ints) -> Ints:
    best: Ints = np.where(tries > 0, values, -np.inf).argmax(axis=-1)
    return best
