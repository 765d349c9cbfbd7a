"""Tasks that are too large to list, as whole commands with default settings."""

import itertools
from collections.abc import Mapping

import numpy as np

from domains.arrays import Floats, Ints, kernel
from domains.builtin.deliveries import DELIVERED, STAGES, TRAVEL
from ehq_market import builtin
from scripts.benchmarks.bench import Bench, say

SMALLER = {"size": 30, "battery": 15, "parcels": 6}
BILLION = {"size": 100, "battery": 15, "parcels": 8}


def whole_commands(bench: Bench) -> None:
    """deliveries and hanoi in one process, until they stop"""
    cases: list[tuple[str, Mapping[str, object], float, int, int]] = [
        ("deliveries", SMALLER, -174.0, 60, 1),
        ("deliveries", SMALLER | {"slip": 0.2}, 1.01 * flat_optimum(**SMALLER, slip=0.2), 180, 2),
        ("hanoi", {"discs": 14, "stacked": "true"}, -16_384.0, 120, 2),
        ("deliveries", BILLION, -668.0, 600, 4),
    ]
    for name, options, least, most_seconds, most_memory in cases[: bench.size(len(cases), 1)]:
        words, seed = as_words(name, options), bench.seeds(1)[0]
        result, seconds, memory = bench.launch(f"{words} --runtime local --seed {seed}", weigh=True)
        value, peak = result["value"], max(memory)
        say(words, f"ledger {result['ledger_digest']}")
        bench.judge(
            f"{result['status']} after {result['steps']:,} steps",
            f"value {value:.6g} (at least {least:.6g}), {seconds:.0f} s, {peak:.2f} GB",
            missed=value < least or seconds > most_seconds or peak > most_memory,
        )


def billion_on_ray(bench: Bench) -> None:
    """the largest of those as a whole command, in one process and then on Ray"""
    words = as_words("deliveries", bench.size(BILLION, SMALLER))
    words += f" --seed {bench.seeds(1)[0]}"
    for runtime in ("local", "ray"):
        result, seconds, memory = bench.launch(f"{words} --runtime {runtime}", weigh=True)
        figures = f"{seconds:.0f} s, {max(memory):.2f} GB, ledger {result['ledger_digest']}"
        say(f"{runtime}: value {result['value']:.6g}", figures)


def as_words(name: str, options: Mapping[str, object]) -> str:
    return " ".join([name, *(f"--option {key}={value}" for key, value in options.items())])


def flat_optimum(*, size: int, battery: int, parcels: int, slip: float) -> float:
    """Of deliveries, by one plan for each combination of stages. No hierarchy can beat it."""
    domain = builtin("deliveries", size=size, battery=battery, parcels=parcels, slip=slip)
    space, van = domain.space, (0, 1, 2)
    assert domain.step and domain.grid and domain.starts
    states = [space.state(index) for index in space.embed(van)]
    nexts = np.zeros((len(states), len(TRAVEL), 2), np.int64)
    chances, rewards = np.zeros(nexts.shape), np.zeros(nexts.shape[:2])
    for (index, state), (number, action) in itertools.product(enumerate(states), enumerate(TRAVEL)):
        for outcome, (chance, after, reward) in enumerate(domain.step(state, action)):
            nexts[index, number, outcome] = space.index(after) // space.strides[2]
            chances[index, number, outcome], rewards[index, number] = chance, reward
    done = (DELIVERED,) * parcels
    values = {done: np.zeros((size, size, battery + 1))}
    for stages in sorted(itertools.product(range(len(STAGES)), repeat=parcels), reverse=True)[1:]:
        own = values[stages] = np.full((size, size, battery + 1), -1e9)
        for parcel, stage in enumerate(stages):
            if stage < DELIVERED:
                stop = domain.grid.marks[f"{'LU'[stage]}{parcel}"]
                after = (*stages[:parcel], stage + 1, *stages[parcel + 1 :])
                own[stop] = np.maximum(own[stop], values[after][stop] - 1)
        _sweep(own.reshape(-1), nexts, chances, rewards)
    return float(values[(0,) * parcels][space.state(domain.starts.states[0])[:3]])


@kernel
def _sweep(values: Floats, nexts: Ints, chances: Floats, rewards: Floats) -> None:
    rise, is_forward = np.inf, True
    while rise > 1e-7:
        rise, is_forward = 0.0, not is_forward
        for place in range(len(values)):
            state = place if is_forward else len(values) - 1 - place
            for action in range(nexts.shape[1]):
                worth = rewards[state, action]
                for outcome in range(2):
                    worth += chances[state, action, outcome] * values[nexts[state, action, outcome]]
                rise = max(rise, worth - values[state])
                values[state] = max(values[state], worth)
