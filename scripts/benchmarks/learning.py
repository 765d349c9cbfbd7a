"""Steps to the optimum. These figures depend on the seeds alone, not on the machine."""

import dataclasses
import math
from collections.abc import Callable
from contextlib import closing, nullcontext
from functools import partial
from unittest.mock import patch

import numpy as np

from domains.exact.optima import recursive_optimum
from economy.agents.entries import Entries
from economy.agents.experience import Experience
from economy.agents.pooling import Guesses
from ehq_market import Domain, Settings, builtin, find_domain
from ehq_market.running.course import Course
from ehq_market.running.evaluator import Evaluator
from ehq_market.running.setups import setup_for
from scripts.benchmarks.bench import Bench, median, say
from scripts.benchmarks.random_domains import random_domain
from scripts.benchmarks.rare_domains import as_simulator, door, shortcut, ticket, toll

# Each task, and the steps for which its runs go on.
TASKS: dict[str, tuple[Callable[[], Domain], int]] = {
    **{name: (partial(builtin, name), 2_000) for name in ("two-room", "ho1", "ho-fuel", "taxi")},
    "hanoi": (partial(builtin, "hanoi"), 10_000),
    "taxi-fuel": (partial(builtin, "taxi-fuel"), 20_000),
    "taxi-fuel, 42,000 states": (partial(builtin, "taxi-fuel", size=10, tank=20), 60_000),
    "taxi, slip 0.2": (partial(builtin, "taxi", slip=0.2), 30_000),
    "taxi-fuel, slip 0.2": (partial(builtin, "taxi-fuel", slip=0.2), 150_000),
    "building": (partial(builtin, "building"), 60_000),
    "Taxi-v4": (partial(find_domain, "gym:Taxi-v4"), 2_000),
    "CliffWalking-v1": (partial(find_domain, "gym:CliffWalking-v1"), 2_000),
    "CliffWalkingSlippery-v1": (partial(find_domain, "gym:CliffWalkingSlippery-v1"), 150_000),
    "FrozenLake-v1": (partial(find_domain, "gym:FrozenLake-v1"), 30_000),
}


def one_world(bench: Bench) -> None:
    """planners in one world, which takes the fewest steps"""
    _optima(bench, worlds=1)


def default_worlds(bench: Bench) -> None:
    """planners with default settings"""
    _optima(bench, worlds=None)


def _optima(bench: Bench, worlds: int | None) -> None:
    for name, (make, steps) in TASKS.items():
        trials = bench.trials(make(), 20, steps=steps, worlds=worlds)
        _report(name, [each.steps_to_optimum for each in trials])
    steps, maps = (
        20_000 if worlds else 60_000,
        (builtin("craft", seed=seed) for seed in bench.seeds(20)),
    )
    trials = [bench.trials(each, 1, steps=steps, worlds=worlds)[0] for each in maps]
    _report("craft, on a map for each seed", [each.steps_to_optimum for each in trials])


def _report(what: str, needed: list[int | None]) -> None:
    solved = [steps for steps in needed if steps is not None]
    figures = f"median {median(needed):,.0f}, most {max(solved, default=0):,}"
    say(what, f"{len(solved)}/{len(needed)} solved; {figures}")


def ablation(bench: Bench) -> None:
    """planners in one world, with one thing taken away"""
    for name in ("taxi", "taxi-fuel"):
        whole = builtin(name)
        variants = {
            "nothing": whole,
            "the hierarchy": dataclasses.replace(whole, root=None),
            "declared variables": dataclasses.replace(whole, actions=list(whole.actions)),
            "pooling": whole,
        }
        for missing, domain in variants.items():
            without = patch("economy.agents.model.guess", _no_guesses)
            with without if missing == "pooling" else nullcontext():
                trials = bench.trials(domain, 10, steps=100_000, worlds=1)
            _report(f"{name} without {missing}", [each.steps_to_optimum for each in trials])
        assert whole.table is not None
        best = recursive_optimum(whole.hierarchy, whole.table).value
        say(f"{name} without subsidies", f"at best {best:.6g}")


def _no_guesses(entries: Entries, experience: Experience, action: int) -> Guesses:
    return Guesses.none(int(np.count_nonzero(entries.action == action)))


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


def rare_outcomes(bench: Bench) -> None:
    """default runs on tasks whose best policy turns on something rare"""
    tasks = {"door": door(), "ticket": ticket(), "shortcut": shortcut(), "toll": toll()}
    tasks["shortcut, 1 in 1,000"] = shortcut(p=0.001, loss=10_000)
    for name, listed in tasks.items():
        for form, played in (("listed", listed), ("as a simulator", as_simulator(listed))):
            seeds = bench.seeds(20)
            right = sum(_ends_solved(played, seed, listed) for seed in seeds)
            say(f"{name}, {form}", f"{right}/{len(seeds)} end right")


def random_hierarchies(bench: Bench) -> None:
    """planners on random domains and hierarchies, until they settle; half are discounted"""
    for stochastic in (False, True):
        seeds, missed = bench.seeds(250), []
        for seed in seeds:
            domain = random_domain(seed, stochastic=stochastic, discounted=seed % 2 == 1)
            if not _ends_solved(domain, seed, domain):
                missed.append(seed)
        what = "stochastic, within 1%" if stochastic else "deterministic, exact"
        say(what, f"{len(seeds) - len(missed)}/{len(seeds)}; missed: {missed}")


def _ends_solved(played: Domain, seed: int, listed: Domain) -> bool:
    """A default run that ends when the market settles: the known optimum does not prolong it."""
    settings = Settings.of({"seed": seed, "runtime": "local"})
    with closing(setup_for(played, settings).start()) as engine:
        return Course(engine, Evaluator(listed, seed)).finish().measure.solved
