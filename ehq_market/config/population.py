"""From settings to the traits of each subtask's agents."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from domains.errors import DomainError, EhqError
from domains.hierarchy import Hierarchy, Node
from domains.indirect import narrowed_view
from economy.population.mutation import random_view
from economy.protocol.members import Traits
from ehq_market.config.settings import LEARNERS_SETTINGS, MAX_AGENTS, STEP_CAP, Cohort, Settings

DEFAULT_COUNT = 2
USUAL = Traits()


class Recruit(NamedTuple):
    traits: Traits
    reuse: str | None  # the run that it comes from


def recruits_for(hierarchy: Hierarchy, settings: Settings) -> list[list[Recruit]]:
    """By subtask."""
    names = [node.name for node in hierarchy.subtasks]
    cohorts = _cohorts(settings, names)
    if (total := sum(each.count for own in cohorts for each in own)) > MAX_AGENTS:
        raise EhqError(f"agents: {total:,} are too many; the limit is {MAX_AGENTS:,}")
    competing, random = (
        competing_subtasks(hierarchy, settings),
        np.random.default_rng(settings.seed),
    )
    populations: list[list[Recruit]] = []
    for subtask, node in enumerate(hierarchy.subtasks):
        population: list[Recruit] = []
        populations.append(population)
        for cohort in cohorts[subtask]:
            for _ in range(cohort.count):
                traits = _traits(hierarchy, node, cohort, settings, len(population))
                if subtask in competing and cohort.sees is None:
                    view = random_view(node.view, random)
                    traits = traits._replace(view=None if view == node.view else view)
                population.append(Recruit(traits, cohort.reuse or settings.reuse))
        _vet(node, [each.traits for each in population], settings, subtask in competing)
    return populations


def competing_subtasks(hierarchy: Hierarchy, settings: Settings) -> tuple[int, ...]:
    names = [node.name for node in hierarchy.subtasks]
    return tuple(
        sorted({_find(name, names, "competing_views") for name in settings.competing_views})
    )


def _find(name: str, subtasks: list[str], setting: str) -> int:
    if name not in subtasks:
        raise EhqError(f"{setting}: no subtask is named {name!r}; try {', '.join(subtasks)}")
    return subtasks.index(name)


def _cohorts(settings: Settings, subtasks: list[str]) -> list[list[Cohort]]:
    counts, usual = {0: 1}, DEFAULT_COUNT
    for word in settings.agents:
        name, _, count = (part.strip() for part in word.rpartition("="))
        if not count.isdecimal() or int(count) < 1:
            raise EhqError(f"agents: a population is a whole number from 1 up, not {count!r}")
        if name in settings.population:
            raise EhqError(f"agents and population both say who works on {name}: leave one out")
        if "=" in word:
            counts[_find(name, subtasks, "agents")] = int(count)
        else:
            usual = int(count)
    cohorts = [[Cohort(count=counts.get(each, usual))] for each in range(len(subtasks))]
    for name, own in settings.population.items():
        cohorts[_find(name, subtasks, "population")] = own
    return cohorts


def _traits(
    hierarchy: Hierarchy, node: Node, cohort: Cohort, settings: Settings, number: int
) -> Traits:
    kind, owner = cohort.kind or settings.algorithm, f"population.{node.name}"
    own = cohort.model_dump(include=LEARNERS_SETTINGS, exclude_none=True)
    if own and kind == "planner":
        raise EhqError(f"{owner}: {min(own)} has no effect on a planner: leave it out")
    if kind == "planner" != settings.algorithm or (kind, settings.algorithm) == ("ehq", "rehq"):
        raise EhqError(f"{owner}: {kind} agents need the algorithm {kind}")
    if settings.steps is None and cohort.enters >= STEP_CAP:
        raise EhqError(
            f"{owner}: without --steps, a run ends by step {STEP_CAP:,}, before it enters"
        )
    view = node.view if cohort.sees is None else hierarchy.space.view(cohort.sees, owner)
    if settings.indirect_subsidies and cohort.sees is None and kind != "planner":
        view = narrowed_view(hierarchy, hierarchy.subtasks.index(node))
    if hidden := [hierarchy.space.names[place] for place in view if place not in node.view]:
        raise DomainError(f"{owner}: an agent cannot see {hidden[0]}, as {node.name} does not")
    return Traits(
        kind,
        view=None if view == node.view else view,
        margin=cohort.margin,
        shades=(cohort.bidding or settings.bidding) == "learned",
        firm=cohort.firm or (f"Firm {number}" if settings.firms else None),
        enters=cohort.enters,
        live=settings.live,
        c_alpha=_first(cohort.c_alpha, settings.c_alpha, USUAL.c_alpha),
        c_epsilon=_first(cohort.c_epsilon, settings.c_epsilon, USUAL.c_epsilon),
        subsidy_table=_first(cohort.subsidy_table, settings.subsidy_table, USUAL.subsidy_table),
        all_states=_first(cohort.all_states, settings.all_states, USUAL.all_states),
    )


def _first[Value](*values: Value | None) -> Value:
    return next(value for value in values if value is not None)


def _vet(node: Node, population: list[Traits], settings: Settings, competes: bool) -> None:
    founders, owner = [each for each in population if each.enters == 0], f"population.{node.name}"
    if not founders:
        raise EhqError(f"{owner}: some agent must be there from the start")
    if settings.algorithm == "planner" and not any(each.plans for each in founders):
        raise EhqError(
            f"{owner}: among planners, each subtask needs one from the start to set its schedules; "
            "add one, or use the algorithm ehq"
        )
    for firm, staff in Counter(each.firm for each in population if each.firm).items():
        if staff > 1:
            raise EhqError(f"{owner}: {firm} has {staff} agents here, but a firm has one a subtask")
    if competes and len(population) < 2:
        raise EhqError(f"competing_views: {node.name} needs at least 2 agents")
