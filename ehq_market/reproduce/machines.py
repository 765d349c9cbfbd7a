"""Office World: the planner against the standard learners for reward machines, and `rmax`.

Each rival is tuned for each task, on seeds of its own. The planner keeps its defaults.
"""

import math
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import altair as alt
import numpy as np

from domains.builtin.office import TASKS, office
from ehq_market.compare.trial import Trial, run_trial
from ehq_market.config.settings import Settings
from ehq_market.ledger.text import Rows
from ehq_market.reproduce import Bench
from ehq_market.reproduce.seeds import Sample, draw_seeds, results_of
from ehq_market.running.evaluator import Evaluator

SEEDS, TUNING_SEEDS = range(2000, 2020), range(1000, 1005)
STEPS = {0.0: 20_000, 0.2: 1_000_000}  # by slip
COLUMNS = ["task", "slip", "algorithm", "settings", "steps to the optimum", "solved", "% of it"]

type Choices = tuple[tuple[str, Any], ...]  # settings, in a form that can be hashed


class Entrant(NamedTuple):
    task: str
    slip: float
    steps: int
    algorithm: str
    choices: Choices = ()


def grid(algorithm: str, slip: float) -> list[Choices]:
    """What is tried. None leaves a setting at its default."""
    axes: dict[str, list[Any]] = {"worlds": [1]}
    if algorithm == "rmax":
        axes = {"tries": [3, 5, 10, 20, 40, 80]} if slip else {"initial_value": [None, 1, 0.3]}
    elif algorithm != "planner" and slip:
        axes = {"c_alpha": [5, 15, 50], "c_epsilon": [1, 10, 100], "initial_value": [None, 0.1]}
    elif algorithm != "planner":
        axes = {"c_epsilon": [0.01, 0.1, 1], "initial_value": [None, 0.3, 0.1, 0.03]}
    settings = (zip(axes, values, strict=True) for values in product(*axes.values()))
    return [tuple(pair for pair in each if pair[1] is not None) for each in settings]


def reproduce(bench: Bench) -> Rows:
    rows = []
    for (slip, steps), task in product(STEPS.items(), TASKS):
        rows += compare_on(bench, task, slip, steps, SEEDS, TUNING_SEEDS)
    return Rows(COLUMNS, rows)


def compare_on(
    bench: Bench, task: str, slip: float, steps: int, seeds: range, tuning_seeds: range
) -> list[list[object]]:
    def trials_of(entrants: list[Entrant], own_seeds: range) -> dict[Entrant, list[Trial]]:
        found = results_of(bench, learn, Trial, list(product(entrants, own_seeds)))
        return {each: [found[each, seed] for seed in own_seeds] for each in entrants}

    entrants = [Entrant(task, slip, steps, "planner", *grid("planner", slip))]
    for algorithm in ("rmax", "crm", "hrm"):
        rivals = [Entrant(task, slip, steps, algorithm, each) for each in grid(algorithm, slip)]
        tried = trials_of(rivals, tuning_seeds)
        entrants.append(min(rivals, key=lambda rival: _standing(tried[rival])))
    trials, optimum = trials_of(entrants, seeds), _evaluator(task, slip).optimum or math.nan
    _draw(bench, trials, seeds, optimum)
    return [_row(entrant, own, optimum) for entrant, own in trials.items()]


def learn(run: tuple[Entrant, int]) -> Trial:
    (task, slip, steps, algorithm, choices), seed = run
    common = {"algorithm": algorithm, "steps": steps, "seed": seed, "runtime": "local"}
    return run_trial(_evaluator(task, slip), 2, Settings.of(common | dict(choices)))


@cache
def _evaluator(task: str, slip: float) -> Evaluator:
    return Evaluator(office(task=task, slip=slip), seed=0)


def _standing(trials: list[Trial]) -> tuple[float, float]:
    """The median steps to the optimum, and then the median final value, negated."""
    steps = [trial.steps_to_optimum or math.inf for trial in trials]
    return float(np.median(steps)), -float(np.median([trial.value for trial in trials]))


def _row(entrant: Entrant, trials: list[Trial], optimum: float) -> list[object]:
    steps, loss = _standing(trials)
    return [
        *(entrant.task, entrant.slip, entrant.algorithm),
        " ".join(f"{name}={value}" for name, value in entrant.choices),
        round(steps) if math.isfinite(steps) else None,
        f"{sum(trial.steps_to_optimum is not None for trial in trials)}/{len(trials)}",
        round(-100 * loss / optimum, 1),
    ]


def _draw(bench: Bench, trials: dict[Entrant, list[Trial]], seeds: range, optimum: float) -> None:
    task, slip, *_ = next(iter(trials))
    samples = [
        Sample(entrant.algorithm, seed, point.steps, point.value)
        for entrant, own in trials.items()
        for seed, trial in zip(seeds, own, strict=True)
        for point in trial.curve
    ]
    note = f"{len(seeds)} seeds and their median; dashed: the optimum"
    x = alt.X("steps:Q", title="steps").scale(type="log").axis(format="~s")
    draw_seeds(
        bench,
        f"{task}-slip" if slip else task,
        samples,
        alt.Title(f"Office: {task}" + f", slip {slip}" * bool(slip), subtitle=note),
        axes=(x, alt.Y("amount:Q", title="return with exploration off")),
        dashed=[optimum],
        columns=["algorithm", "seed", "steps", "value"],
    )
