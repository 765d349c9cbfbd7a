"""Run every entrant with every seed. Comparing into a folder again runs only what it lacks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from domains.domain import Domain
from domains.errors import EhqError
from ehq_market.api import resolve_domain
from ehq_market.compare.entrants import Axis, entrants_of
from ehq_market.compare.journal import complete, key_of, require_journal_or_vacant
from ehq_market.compare.statistics import Median, median_of
from ehq_market.compare.trial import Point, Trial, each_result, require_runtime, run_trial
from ehq_market.config.settings import Runtime, Settings
from ehq_market.ledger.text import write_rows
from ehq_market.running.evaluator import Evaluator
from ehq_market.running.safety import unsafe_views
from ehq_market.running.setups import setup_for
from ehq_market.running.watcher import Watcher
from ehq_market.store import stored_domain
from ehq_market.store.folder import RunFolder

DEFAULT_ALGORITHMS = ("planner", "q", "rmax", "maxq")
MAX_TRIALS = 100_000
FIGURES = (
    *("steps_to_optimum", "seconds_to_optimum", "steps_to_recursive"),
    *("value", "regret", "entries"),
)


@dataclass(frozen=True)
class Comparison:
    name: str  # the domain's
    optimum: float | None
    recursive_optimum: float | None
    trials: dict[str, list[Trial]]  # by entrant, and then by seed
    unsafe: dict[str, list[str]]  # what is wrong with the views of entrants that ran regardless
    folder: Path
    discount: float = 1.0  # the domain's

    def summary(self) -> dict[str, dict[str, Median]]:
        """For each entrant, the median of each figure."""
        return {
            label: {name: median_of([getattr(trial, name) for trial in own]) for name in FIGURES}
            for label, own in self.trials.items()
        }

    def write(self) -> None:
        """Put the raw results and the curves in the folder."""
        figures = [name for name in Trial.model_fields if name != "curve"]
        results, points = [], []
        for label, own in self.trials.items():
            for seed, trial in enumerate(own):
                values = [getattr(trial, name) for name in figures]
                results.append([label, seed, *values, label in self.unsafe])
                points += [[label, seed, *point] for point in trial.curve]
        write_rows(self.folder / "results.csv", ["entrant", "seed", *figures, "unsafe"], results)
        write_rows(self.folder / "curves.csv", ["entrant", "seed", *Point._fields], points)

    def draw(self) -> None:
        """Put the chart of the curves in the folder, as SVG, PNG and PDF."""
        from ehq_market.compare.curves import curves
        from ehq_market.report.style import save_all

        chart = curves(self.name, self.optimum, self.trials, self.discount)
        save_all(chart, self.folder / "curves")


def compare(
    domain: Domain | str,
    algorithms: Sequence[str] = DEFAULT_ALGORITHMS,
    *,
    seeds: int = 5,
    vary: Mapping[str, Sequence[Any]] | Sequence[Axis] = (),
    steps: int | str | None = None,
    thin: int = 4,
    option: Mapping[str, Any] | Sequence[str] = (),
    reset_option: Mapping[str, Any] | Sequence[str] = (),
    discount: float | None = None,
    runtime: Runtime = "ray",
    address: str | None = None,
    out: str | PathLike[str] | None = None,
    draw: bool = True,
    on_progress: Callable[[Path, int, int], None] = lambda folder, done, total: None,
) -> Comparison:
    """Learn a domain with each algorithm, each combination of settings, and seeds 0, 1, ...

    Args:
        algorithms: Each may carry settings of its own, as in `"maxq c_epsilon=1,10"`.
        vary: Values to try, for every algorithm that reads the setting.
        steps: The budget of each trial. Without it, each learns until it has settled.
        thin: Curves show one check in so many. More saves measuring, and changes no result.
        runtime: Where the trials go. The agents of one trial always share a process.
        out: A new folder, or that of an earlier comparison, whose trials are then not run again.
        draw: Whether to draw the curves, which the result's `draw` can also do later.
    """
    axes = list(vary.items() if isinstance(vary, Mapping) else vary)
    common: dict[str, Any] = {"steps": steps, "runtime": "local"}
    common |= {"option": option, "reset_option": reset_option, "discount": discount}
    names = [algorithms] if isinstance(algorithms, str) else algorithms
    entrants = entrants_of(names, axes, common)
    if not 1 <= seeds <= MAX_TRIALS // len(entrants):
        raise EhqError(f"seeds must be from 1 to {MAX_TRIALS // len(entrants):,}, not {seeds}")
    if thin < 1:
        raise EhqError(f"thin must be at least 1, not {thin}")
    require_runtime(runtime, address)
    if out is not None:
        require_journal_or_vacant(Path(out))
    task = resolve_domain(domain, entrants[0].settings)
    evaluator, unsafe, cells = Evaluator(task, seed=0), {}, {}
    for label, settings in entrants:
        setup = setup_for(task, settings)
        unsafe[label] = unsafe_views(task, settings, Watcher(), setup.agents)
        cells[label] = [setup.settings.model_copy(update={"seed": seed}) for seed in range(seeds)]
    optima = (evaluator.optimum, evaluator.recursive_optimum)  # once, before it is sent anywhere
    folder = RunFolder.named_after(f"compare-{task.name}") if out is None else RunFolder(Path(out))
    key = partial(_key, stored_domain.fingerprint(task), thin)
    wanted = {key(settings): settings for own in cells.values() for settings in own}
    with folder.locked():
        run_all = partial(
            each_result, partial(run_trial, evaluator, thin), runtime=runtime, address=address
        )
        done = complete(folder.path, wanted, Trial, run_all, on_progress)
        trials = {label: [done[key(each)] for each in own] for label, own in cells.items()}
        faults = {label: found for label, found in unsafe.items() if found}
        comparison = Comparison(
            task.name, *optima, trials, faults, folder.path, task.hierarchy.discount
        )
        comparison.write()
    if draw:
        comparison.draw()
    return comparison


def _key(fingerprint: str, thin: int, settings: Settings) -> str:
    return key_of(fingerprint, thin, settings.model_dump_json())
