"""Tables 1 and 2 and Figures 3 and 4 of Hengst's paper on approximating HEXQ, beside our own.

The paper does not define its performance figure, and no reading of it gives 3.31 on the building
that it describes. Ours is reward per step, so only the percentages can be compared.
"""

import copy
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import lru_cache
from typing import NamedTuple

import altair as alt
import numpy as np

from domains.builtin.building import PRIZE
from ehq_market.config.settings import Settings
from ehq_market.learners.hexq.layers import Coarseness
from ehq_market.learners.hexq.text import figures
from ehq_market.ledger.text import Rows
from ehq_market.reproduce import Bench
from ehq_market.reproduce.seeds import Sample, draw_seeds, results_of
from ehq_market.reproduce.traces import evaluator_of
from ehq_market.running.course import Course
from ehq_market.running.discovered.setup import DiscoveredSetup
from ehq_market.running.setups import setup_for

SEEDS, STEPS, POINTS = 5, 250_000, 20
LOWEST_SHOWN = 0.0  # reward per step; a policy that may never finish is far below


class Variant(NamedTuple):
    label: str
    coarseness: Coarseness
    # As printed.
    storage: int
    lookups: int
    performance: float
    remark: str = ""


FULL = Variant("HEXQ", Coarseness(), 4257, 918, 3.31)
TABLES = {
    1: [
        FULL,
        Variant("depth 1", Coarseness(1), 4257, 216, 3.26, "its 28% is 255, not 216"),
        Variant("depth 0", Coarseness(0), 4257, 32, 2.82),
    ],
    2: [
        FULL,
        Variant("HS-0", Coarseness(merge_depth=0), 3951, 918, 3.30, "it prints 97.7%"),
        Variant("lifts", Coarseness(combine_depth=0), 3351, 270, 3.18, "it prints 92.2%"),
        Variant("all", Coarseness(0, 0, 0, True), 3108, 15, 3.17, "it counts 6 room exits, not 7"),
    ],
}
FIGURES = {1: (3, "Limited value search"), 2: (4, "Merged exit states and combined exits")}
COLUMNS = [
    *("table", "variant", "storage", "paper's storage", "look-ups", "paper's look-ups"),
    *("reward per step", "%", "paper's %", "on the paper"),
]


class Outcome(NamedTuple):
    storage: int
    lookups: int
    curve: list[float]  # reward per step, at even intervals of steps


Outcomes = Mapping[Variant, Sequence[Outcome]]


def reproduce(bench: Bench, seeds: int = SEEDS, steps: int = STEPS, points: int = POINTS) -> Rows:
    stops = tuple(steps * point // points for point in range(1, points + 1))
    variants = list(dict.fromkeys(variant for table in TABLES.values() for variant in table))
    runs = [(variant.coarseness, seed, stops) for seed in range(seeds) for variant in variants]
    found = results_of(bench, learn, Outcome, runs)
    outcomes = {
        variant: [found[variant.coarseness, seed, stops] for seed in range(seeds)]
        for variant in variants
    }
    for table in TABLES:
        _draw(table, outcomes, stops, bench)
    return Rows(
        COLUMNS, [_row(table, each, outcomes) for table in TABLES for each in TABLES[table]]
    )


def learn(run: tuple[Coarseness, int, tuple[int, ...]]) -> Outcome:
    """Discovery's steps count. Until it is over there is no policy, and the curve is NaN."""
    (coarseness, seed, stops), evaluator = run, evaluator_of("building")
    setup, curve = copy.copy(_discovered(seed, stops[-1])), []
    setup.coarseness = coarseness
    with closing(setup.start()) as engine:
        for stop in stops:
            if stop <= engine.steps:
                curve.append(np.nan)
                continue
            course = Course(engine, evaluator.for_run(Settings.of({"steps": stop})))
            curve.append(reward_per_step(course.finish().measure.value))
    counts = figures(engine.discovery, coarseness)
    return Outcome(counts["storage"], counts["lookups"], curve)


@lru_cache(maxsize=1)
def _discovered(seed: int, steps: int) -> DiscoveredSetup:
    """Discovery takes no notice of coarseness, so the variants of one seed share it."""
    settings = Settings.of({"algorithm": "hexq", "seed": seed, "steps": steps})
    return DiscoveredSetup(evaluator_of("building").domain, settings, setup_for)


def reward_per_step(value: float) -> float:
    """Every step costs 1, so a return tells how many steps earned it."""
    return value / (PRIZE - value)


def _row(table: int, variant: Variant, outcomes: Outcomes) -> list[object]:
    own = outcomes[variant]
    final, full = (np.median([run.curve[-1] for run in outcomes[each]]) for each in (variant, FULL))
    storage, lookups = (int(each) for each in np.median([run[:2] for run in own], axis=0))
    return [
        *(table, variant.label, storage, variant.storage, lookups, variant.lookups),
        *(round(float(final), 3), round(float(100 * final / full), 1)),
        *(round(100 * variant.performance / FULL.performance, 1), variant.remark),
    ]


def _draw(table: int, outcomes: Outcomes, stops: Sequence[int], bench: Bench) -> None:
    number, subject = FIGURES[table]
    samples = [
        Sample(variant.label, seed, stop, performance)
        for variant in TABLES[table]
        for seed, outcome in enumerate(outcomes[variant])
        for stop, performance in zip(stops, outcome.curve, strict=True)
    ]
    note = f"{len(outcomes[FULL])} seeds and their median; dashed: the hierarchical optimum"
    x = alt.X("steps:Q", title="steps, with discovery").axis(format="~s")
    y = alt.Y("amount:Q", title="reward per step").scale(domainMin=LOWEST_SHOWN, clamp=True)
    draw_seeds(
        bench,
        f"figure-{number}",
        samples,
        alt.Title(f"Figure {number}: {subject}", subtitle=note),
        axes=(x, y),
        dashed=[reward_per_step(evaluator_of("building").optimum or 0.0)],
        columns=["variant", "seed", "steps", "performance"],
    )
