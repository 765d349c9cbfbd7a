"""Each of the other algorithms on seven built-in domains, at the best of a few settings."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ehq_market import Domain, EhqError, Settings, Watcher, builtin
from ehq_market.compare.trial import Trial
from ehq_market.running.review import RECURSIVE
from ehq_market.running.safety import unsafe_views
from ehq_market.running.setups import setup_for
from scripts.benchmarks.bench import Bench, median, say, trials_of

ALGORITHMS = ("ehq", "rehq", "q", "rmax", "hsmq", "maxq", "hamq", "alisp", "hocq", "hexq")
BUDGETS = {
    "two-room": 3000,
    "ho1": 3000,
    "ho-fuel": 30_000,
    "taxi": 1_000_000,
    "taxi-fuel": 5_000_000,
    "building": 1_000_000,
    "hanoi": 1_000_000,
}
TUNING_SEEDS = range(2)


def table(bench: Bench) -> None:
    """steps to the optimum, or else the final value"""
    for name, steps in list(BUDGETS.items())[: bench.size(len(BUDGETS), 3)]:
        for algorithm in ALGORITHMS:
            try:
                figures = _cell(bench, builtin(name), {"algorithm": algorithm, "steps": steps})
            except EhqError as error:
                figures = f"refused: {error}"
            say(f"{name}, {algorithm}", figures)


def _cell(bench: Bench, domain: Domain, given: dict[str, Any]) -> str:
    settings = Settings.of(given | {"runtime": "local"})
    unsafe_views(domain, settings, Watcher(), setup_for(domain, settings).agents)

    def rank(tuning: Mapping[str, float]) -> tuple[float, float]:
        try:
            trials = trials_of(domain, TUNING_SEEDS, **given, **tuning)
        except EhqError as error:  # prices can diverge at a learning rate that cools too slowly
            say(f"{domain.name}, {settings.algorithm}", f"dropped {tuning}: {error}")
            return math.inf, math.inf
        return median(_arrivals(trials, settings)), -median(each.value for each in trials)

    tuning = min(_tunings(settings.algorithm, domain), key=rank)
    trials = bench.trials(domain, 20, **given, **tuning)
    needed, value = _arrivals(trials, settings), median(each.value for each in trials)
    arrived = f"{len(needed) - needed.count(None)}/{len(needed)}"
    return f"{median(needed):,.0f} steps, {arrived}, value {value:.6g}, with {tuning or 'defaults'}"


def _arrivals(trials: Sequence[Trial], settings: Settings) -> list[int | None]:
    """At the optimum that the algorithm aims for."""
    is_recursive = settings.algorithm in RECURSIVE and settings.algorithm != "hexq"
    return [each.steps_to_recursive if is_recursive else each.steps_to_optimum for each in trials]


def _tunings(algorithm: str, domain: Domain) -> Iterator[Mapping[str, float]]:
    """The defaults come first, so they win a tie."""
    yield {}
    is_stochastic = domain.name == "building"
    if algorithm in ("ehq", "rehq"):
        for alpha, epsilon in itertools.product((30, 1000), (3, 30)):
            yield {"agents": 1, "c_alpha": alpha, "c_epsilon": epsilon}
    elif algorithm == "rmax":
        yield from ({"tries": tries} for tries in (3, 10) if is_stochastic)
    elif algorithm != "hexq" and is_stochastic:
        yield from ({"c_alpha": alpha} for alpha in (15, 100))
    elif algorithm != "hexq":
        yield from ({"c_epsilon": epsilon} for epsilon in (0.1, 1, 10))
