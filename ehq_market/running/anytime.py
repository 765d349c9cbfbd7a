"""HEXQ's anytime decisions: search one level deeper for as long as there is time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from domains.domain import Domain
from domains.errors import EhqError
from ehq_market.config.loading import find_domain
from ehq_market.config.settings import Settings
from ehq_market.learners.hexq.values import greedy_action, lookups
from ehq_market.running.course import Course
from ehq_market.running.discovered.setup import DiscoveredSetup
from ehq_market.running.evaluator import Evaluator
from ehq_market.running.setups import setup_for


class Decision(NamedTuple):
    depth: int
    lookups: int
    action: str | None  # None if nothing is known to lead anywhere


def anytime_policy(
    domain: Domain | str, *, seed: int = 0, steps: int | None = None
) -> Callable[[Iterable[int | str]], Iterator[Decision]]:
    """Learn a domain with HEXQ. The result gives a state's best action at each depth in turn."""
    task = domain if isinstance(domain, Domain) else find_domain(domain)
    settings = Settings.of({"algorithm": "hexq", "seed": seed, "steps": steps})
    with closing(DiscoveredSetup(task, settings, setup_for).start()) as supervisor:
        Course(supervisor, Evaluator(task, seed).for_run(settings)).finish()
    learner = supervisor.hexq_learner
    if learner is None:
        raise EhqError(f"HEXQ found no hierarchy in {task.name}, so there is nothing to search")

    def decide(state: Iterable[int | str]) -> Iterator[Decision]:
        for depth in range(learner.values.depth + 1):
            values = learner.values._replace(depth=depth)
            action = greedy_action(values, task.space.index(state))
            yield Decision(depth, lookups(values), [*task.hierarchy.actions, None][action])

    return decide
