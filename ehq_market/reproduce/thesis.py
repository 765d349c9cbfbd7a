"""Chapter 5 of the thesis, with its own settings.

Alpha and epsilon cool with all steps taken, every value starts at 0, each subtask but the root has
two agents, and the agents learn after every step of one world. The thesis's text gives neither the
lengths of its runs nor the steps at which subsidies were turned on, so those are chosen here.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ehq_market.config.settings import MARKETS, Settings
from ehq_market.ledger.text import Rows
from ehq_market.reproduce import Bench
from ehq_market.reproduce.seeds import results_of
from ehq_market.reproduce.thesis_figures import Figure, Series, draw, findings
from ehq_market.reproduce.traces import Experiment, Trace, trace


class _Arena(NamedTuple):
    domain: str
    steps: int
    seeds: int
    c_epsilon: float
    c_alpha: float

    def series(self, label: str, algorithm: str, **changes: Any) -> Series:
        rates = {"cooling": "global", "c_epsilon": self.c_epsilon, "c_alpha": self.c_alpha}
        own = {"lockstep": True, "worlds": 1} if algorithm in MARKETS else {"initial_value": 0}
        minimum = {"minimum": "all"} if algorithm == "ehq" else {}
        common = {"algorithm": algorithm, "steps": self.steps, "runtime": "local"}
        settings = Settings.of(common | rates | own | minimum | changes)
        return Series(label, Experiment(self.domain, settings.model_dump_json()), self.seeds)

    def delayed(self, *starts: int) -> list[Series]:
        return [self.series(f"from step {at:,}", "ehq", subsidies_from=at) for at in starts]


def figures() -> list[Figure]:
    ho1 = _Arena("ho1", 5_000, 20, c_epsilon=50, c_alpha=100)
    fuel = _Arena("ho-fuel", 40_000, 10, c_epsilon=400, c_alpha=2200)
    taxi = _Arena("taxi", 100_000, 5, c_epsilon=400, c_alpha=2200)
    slow_taxi = _Arena("taxi", 300_000, 3, c_epsilon=800, c_alpha=15_000)
    on_ho1, on_fuel = ho1.series("EHQ", "ehq"), fuel.series("EHQ", "ehq")
    rivals = [
        fuel.series("flat Q", "q", c_alpha=1500),
        fuel.series("MAXQ-Q", "maxq", c_epsilon=300, c_alpha=1800),
        fuel.series("rEHQ", "rehq"),
    ]
    doors = {"upper door (0, 2)": (0, 2), "lower door (5, 2)": (5, 2)}
    unreachable = {"unreachable (1, 3)": (1, 3), "unreachable (3, 2)": (3, 2)}
    tanks = {f"{door}, fuel {n}": (*cell, n) for door, cell in doors.items() for n in (0, 1, 4)}
    return [
        Figure("5.2", "HO1", [on_ho1, ho1.series("MAXQ-Q", "maxq")], window=10),
        Figure("5.3", "Subsidies on HO1", [on_ho1], exits=doors | unreachable),
        Figure("5.6", "HOFuel", [on_fuel, *rivals], window=30),
        Figure("5.7", "Subsidies on HOFuel", [on_fuel], exits=tanks),
        Figure("5.8", "Taxi", [taxi.series("EHQ", "ehq"), taxi.series("MAXQ-Q", "maxq")], 30),
        Figure("5.9", "Taxi, cooled slowly", [slow_taxi.series("EHQ", "ehq")], window=50),
        Figure("5.10", "Delayed subsidies on HO1", ho1.delayed(0, 500, 2000), window=10),
        Figure("5.11", "Delayed subsidies on HOFuel", fuel.delayed(0, 3000, 10_000), window=30),
    ]


def reproduce(bench: Bench, wanted: Sequence[Figure] | None = None) -> Rows:
    wanted = figures() if wanted is None else wanted
    traces = _traces(bench, [series for figure in wanted for series in figure.series])
    for figure in wanted:
        draw(figure, traces, bench)
    return findings(wanted, traces)


def _traces(bench: Bench, series: Sequence[Series]) -> Mapping[Experiment, list[Trace]]:
    """Figures that show the same runs share them. The longest go first."""
    seeds = {each.experiment: each.seeds for each in series}
    longest = sorted(seeds, key=lambda experiment: -(experiment.settings.steps or 0))
    runs = [(experiment, seed) for experiment in longest for seed in range(seeds[experiment])]
    found = results_of(bench, trace, Trace, runs)
    return {
        experiment: [found[experiment, seed] for seed in range(seeds[experiment])]
        for experiment in seeds
    }
