"""Commands that compare many runs."""

import json as json_module
import math
import shlex
import signal
import statistics
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ehq_market.cli.console import plain_console
from ehq_market.config.settings import Runtime
from ehq_market.reproduce import Bench, experiment

if TYPE_CHECKING:
    from ehq_market.compare import Comparison
    from ehq_market.compare.statistics import Median

HEADINGS = {
    "steps_to_optimum": "steps to optimum",
    "seconds_to_optimum": "seconds to optimum",
    "value": "final value",
    "regret": "regret",
}


def compare(
    domain: str,
    /,
    *,
    algorithm: list[str] | None = None,
    vary: list[str] | None = None,
    seeds: int = 5,
    steps: str | None = None,
    thin: int = 4,
    option: list[str] | None = None,
    reset_option: list[str] | None = None,
    discount: float | None = None,
    runtime: Runtime = "ray",
    address: str | None = None,
    out: Path | None = None,
    json: bool = False,
) -> None:
    """Learn a domain with several algorithms, settings and seeds, and set them side by side.

    Parameters
    ----------
    domain
        A built-in name, FILE.py:NAME or gym:ID.
    algorithm
        A learner, perhaps with settings, as in "maxq c_epsilon=1,10". Repeatable. By default
        planner, q, rmax and maxq.
    vary
        KEY=VALUE,VALUE,... for every algorithm that reads it, as in agents=1,2,8. Repeatable.
    seeds
        How many seeds each gets, counting from 0.
    steps
        The budget of each trial. Without it, each learns until settled.
    thin
        Curves show one check in so many. More saves measuring, and changes no result.
    option
        An option of the domain, as KEY=VALUE. Repeatable.
    reset_option
        For gym:ID, an option of the environment's reset, as KEY=VALUE. Repeatable.
    discount
        For gym:ID, the discount for each step; 1 by default.
    runtime
        Spread the trials over Ray tasks, or run them one by one in this process.
    address
        A Ray cluster to join: HOST:PORT, auto, or local for a private one. By default, RAY_ADDRESS.
    out
        A new folder; or that of an earlier comparison, to carry it on or add to it.
    json
        Print the medians as one JSON object.
    """
    with _progress(quiet=json) as on_progress:
        from ehq_market.compare import comparison, entrants

        result = comparison.compare(
            domain,
            algorithm or comparison.DEFAULT_ALGORITHMS,
            seeds=seeds,
            vary=[entrants.read_axis(word) for word in vary or []],
            steps=steps,
            thin=thin,
            option=option or [],
            reset_option=reset_option or [],
            discount=discount,
            runtime=runtime,
            address=address,
            out=out,
            draw=False,
            on_progress=on_progress,
        )
    if json:
        _print_json(result)
    else:
        _print_table(result)
    with _drawing(result.folder):
        result.draw()
        if not json:
            print(f"results.csv, curves.csv and curves.svg, .png and .pdf are in {result.folder}")


def reproduce(
    name: str,
    /,
    *,
    runtime: Runtime = "ray",
    address: str | None = None,
    out: Path | None = None,
) -> None:
    """Run a set of experiments again, and draw its figures.

    Parameters
    ----------
    name
        The experiment: thesis, hexq, markets or machines.
    runtime
        Spread the runs over Ray tasks, or do them one by one in this process.
    address
        A Ray cluster to join: HOST:PORT, auto, or local for a private one. By default, RAY_ADDRESS.
    out
        A new folder for the figures and their data; or that of an earlier try, to carry it on.
    """
    from ehq_market.compare.journal import require_journal_or_vacant
    from ehq_market.compare.trial import require_runtime
    from ehq_market.ledger.text import Rows, write_rows, write_table
    from ehq_market.report.style import Chart, save
    from ehq_market.store.folder import RunFolder

    run = experiment(name)
    require_runtime(runtime, address)
    folder = RunFolder.named_after(name) if out is None else RunFolder(out)
    require_journal_or_vacant(folder.path)
    charts: list[tuple[Chart, Path]] = []
    with folder.locked(), _progress(quiet=False) as on_progress:
        bench = Bench(folder.path, runtime, address, on_progress, lambda *to: charts.append(to))
        columns, values = run(bench)
        write_rows(folder.path / "summary.csv", columns, rows := list(values))
    write_table(Rows(columns, rows), sys.stdout)
    with _drawing(folder.path):
        for chart, path in charts:
            save(chart, path)
        print(f"\nThe figures and their data are in {folder.path}")


@contextmanager
def _drawing(folder: Path) -> Iterator[None]:
    """The results are out first, and are whole without their charts."""
    from ehq_market.report.renderer import DrawingError

    sys.stdout.flush()
    try:
        yield
    except DrawingError as error:
        print(f"Warning: {error}. The results are in {folder}", file=sys.stderr)


@contextmanager
def _progress(quiet: bool) -> Iterator[Callable[[Path, int, int], None]]:
    """A bar on a terminal; elsewhere, a line for each tenth. SIGTERM acts as Ctrl-C does."""
    from rich.progress import MofNCompleteColumn, Progress

    from ehq_market.cli.display import users_output_to_stderr

    console, folders = plain_console(stderr=True), []
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task = bar.add_task("Trials", total=None)

    def update(folder: Path, done: int, total: int) -> None:
        folders.append(folder)
        bar.update(task, completed=done, total=total)
        if not (quiet or console.is_terminal) and done % math.ceil(total / 10) == 0:
            console.print(f"{done:,} of {total:,} trials")

    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with users_output_to_stderr(), bar:
            yield update
    except KeyboardInterrupt:
        if folders:
            where = shlex.quote(str(folders[0]))
            console.print(f"Stopped. To carry on, repeat the command with --out {where}")
        raise
    finally:
        signal.signal(signal.SIGTERM, before)


def _print_json(result: Comparison) -> None:
    from ehq_market.ledger.text import plain

    entrants = [
        {"entrant": label, "unsafe": result.unsafe.get(label, [])}
        | {name: median._asdict() for name, median in figures.items()}
        for label, figures in result.summary().items()
    ]
    optima = {"optimum": result.optimum, "recursive_optimum": result.recursive_optimum}
    print(json_module.dumps(plain(optima | {"entrants": entrants, "folder": str(result.folder)})))


def _print_table(result: Comparison) -> None:
    from ehq_market.ledger.text import Rows, figure, printable, write_table

    rows = []
    for label, medians in result.summary().items():
        trials = result.trials[label]
        solved = sum(trial.steps_to_optimum is not None for trial in trials)
        shown = [_interval(medians[name], exact=name == "value") for name in HEADINGS]
        count = "-" if result.optimum is None else f"{solved}/{len(trials)}"
        rows.append([label, count, *shown, figure(medians["entries"].median)])
    optima = {"optimum": result.optimum, "recursive optimum": result.recursive_optimum}
    known = [f"{name} {value:.8g}" for name, value in optima.items() if value is not None]
    print(f"{printable(result.name)}: {', '.join(known) or 'no optimum is known'}\n")
    write_table(Rows(["entrant", "solved", *HEADINGS.values(), "entries"], rows), sys.stdout)
    for label, findings in result.unsafe.items():
        print(printable(f"UNSAFE VIEW for {label}: {findings[0]}"))
    for label, trials in result.trials.items():
        if endless := sum(not trial.finishes for trial in trials):
            print(printable(f"{label}: the policy may never finish on {endless} of the seeds."))
        if any(trial.value_within_limit is not None for trial in trials):
            earned = statistics.median(
                each.value if each.value_within_limit is None else each.value_within_limit
                for each in trials
            )
            print(printable(f"{label}: within the step limit, it earns {earned:.5g}."))
    print("\nMedians over seeds, with 95% bootstrap intervals.")


def _interval(median: Median, exact: bool) -> str:
    def short(number: float) -> str:
        if not math.isfinite(number):
            return "-"
        if exact:
            return f"{number:.5g}"
        for unit, size in (("M", 1e6), ("k", 1e3)):
            if abs(number) >= 0.9995 * size:
                return f"{number / size:.3g}{unit}"
        return f"{number:.3g}"

    middle, low, high = map(short, median)
    return middle if low == high else f"{middle} [{low}, {high}]"


COMMANDS = (compare, reproduce)
