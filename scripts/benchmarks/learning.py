"""Steps to the optimum. These figures depend on the seeds alone, not on the machine."""

import dataclasses
import math
from contextlib import closing

from ehq_market import Domain, Settings, builtin
from ehq_market.running.course import Course
from ehq_market.running.evaluator import Evaluator
from ehq_market.running.setups import setup_for
from scripts.benchmarks.bench import Bench, median, say
from scripts.benchmarks.random_domains import random_domain


def optima(bench: Bench) -> None:
    """planners on the deterministic domains, until they settle"""
    for name in ("two-room", "ho1", "ho-fuel", "taxi", "taxi-fuel", "hanoi"):
        for worlds in (1, 256):
            _report(bench, f"{name}, {worlds} worlds", builtin(name), worlds=worlds)
    for name in ("taxi", "taxi-fuel"):
        for factor in (1000, 0.001):
            _report(bench, f"{name}, rewards x {factor}", _scaled(builtin(name), factor), worlds=1)


def _report(bench: Bench, what: str, domain: Domain, worlds: int) -> None:
    runs = [bench.run(domain, worlds=worlds, seed=seed) for seed in bench.seeds(10)]
    needed = [run.steps_to_optimum for run in runs]
    exact = sum(run.settled and run.steps_to_optimum is not None for run in runs)
    slowest, settled = max(steps or math.inf for steps in needed), median(run.steps for run in runs)
    steps = f"median {median(needed):,.0f}, most {slowest:,.0f}; settled at {settled:,.0f}"
    say(what, f"{exact}/{len(runs)} exact; {steps}")


def _scaled(domain: Domain, factor: float) -> Domain:
    step = domain.step
    assert step is not None
    return dataclasses.replace(
        domain, step=lambda s, action: [(p, to, factor * pay) for p, to, pay in step(s, action)]
    )


def chance(bench: Bench) -> None:
    """planners on the taxis with slip 0.2, in one world"""
    for name, budget in (("taxi", 300_000), ("taxi-fuel", bench.size(1_000_000, 400_000))):
        domain = builtin(name, slip=0.2)
        runs = [bench.run(domain, worlds=1, steps=budget, seed=seed) for seed in bench.seeds(10)]
        say(f"{name}: steps to 1%", f"{median(run.steps_to_optimum for run in runs):,.0f}")
        for steps in (budget // 10, budget // 3, budget):
            gaps = (
                1
                - next(check for check in run.manifest.checks if check.steps >= steps).value / best
                for run in runs
                if (best := run.optimum)
            )
            say(f"{name}: gap at {steps:,} steps", f"{median(gaps):.3%}")


def thesis_agents(bench: Bench) -> None:
    """ehq and rehq agents with default settings"""
    for name, algorithm, target, steps in (
        ("ho1", "ehq", 3, None),
        ("ho-fuel", "ehq", 3, None),
        ("ho1", "rehq", -6, None),
        ("ho-fuel", "rehq", -50, None),
        ("taxi", "ehq", 88.555, 1_000_000),
    ):
        domain, seeds = builtin(name), bench.seeds(20)
        runs = [bench.run(domain, algorithm=algorithm, steps=steps, seed=seed) for seed in seeds]
        hits = sum(math.isclose(run.value or 0, target) for run in runs)
        needed = median(run.steps_to_optimum for run in runs)
        say(
            f"{algorithm} on {name}",
            f"{hits}/{len(runs)} end at {target}; optimal at {needed:,.0f}",
        )


def random_hierarchies(bench: Bench) -> None:
    """planners on random domains and hierarchies, until they settle; half are discounted"""
    for stochastic in (False, True):
        seeds, missed = bench.seeds(250), []
        for seed in seeds:
            domain = random_domain(seed, stochastic=stochastic, discounted=seed % 2 == 1)
            if not _ends_solved(domain, seed):
                missed.append(seed)
        what = "stochastic, within 1%" if stochastic else "deterministic, exact"
        say(what, f"{len(seeds) - len(missed)}/{len(seeds)}; missed: {missed}")


def _ends_solved(domain: Domain, seed: int) -> bool:
    """A default run with no folder and no checks on the way, which would take most of the time."""
    settings = Settings.of({"seed": seed, "runtime": "local"})
    with closing(setup_for(domain, settings).start()) as engine:
        return Course(engine, Evaluator(domain, seed)).finish().measure.solved
