"""A run in the terminal: live progress on standard error, then a summary on standard output."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Column, Table
from rich.text import Text

from domains.activity import listening
from ehq_market.cli.console import plain_console
from ehq_market.ledger.text import counted
from ehq_market.running.watcher import Watcher
from ehq_market.store.manifest import Manifest
from ehq_market.store.rarity import missable

if TYPE_CHECKING:
    from ehq_market.results import Run

MOST_AGENTS_SHOWN = 24
ENDINGS = {
    "settled": "Stopped after {steps}: the learners found nothing more worth trying.",
    "stalled": "Stopped after {steps}, short of the best: more would not help.",
    "budget": "Stopped at the budget of {steps}.",
    "cap": "Stopped at the cap of {steps}, while still learning.",
}


class Display(Watcher):
    """One live line on a terminal; elsewhere, a line for each stage and each doubling of steps."""

    def __init__(self, quiet: bool) -> None:
        self.console = plain_console(stderr=True)
        self.spinner = Spinner("dots", "Starting")
        self.live = Live(self.spinner, console=self.console, transient=True, redirect_stdout=False)
        self.logs = not (quiet or self.console.is_terminal)
        self.folder: Path | None = None
        self.result: Run | None = None
        self._next_log = 1000

    def stage(self, doing: str) -> None:
        self._show(doing, log=self.folder is not None)

    def working(self, progress: str) -> None:
        """Some work is taking long, and has got this far."""
        self._show(progress, log=True)

    def warn(self, message: str) -> None:
        self.console.print(f"Warning: {message}")

    def opened(self, folder: Path) -> None:
        self.folder = folder

    def starting(self, ready: int, actors: int) -> None:
        self._show(f"Starting actors: {ready} of {actors} ready", log=ready % 8 == 0)

    def update(self, manifest: Manifest) -> None:
        is_due = manifest.steps >= self._next_log
        self._next_log = 2 * manifest.steps if is_due else self._next_log
        self._show(f"Step {manifest.steps:,}  {describe_value(manifest)}", log=is_due)

    def _show(self, line: str, log: bool) -> None:
        self.spinner.update(text=Text(line))
        if log and self.logs:
            self.console.print(line)


def users_output_to_stderr() -> AbstractContextManager[Any]:
    """Keep what a domain's own code prints apart from the result."""
    return redirect_stdout(sys.stderr)


@contextmanager
def watching(as_json: bool) -> Iterator[Display]:
    """Show progress inside, and then the run that was put in `result`."""
    display = Display(quiet=as_json)
    try:
        with users_output_to_stderr():
            if display.console.is_terminal:
                display.live.start()
            with listening(display.working):
                yield display
    except KeyboardInterrupt, SystemExit:
        display.live.stop()
        if display.folder is not None:
            display.console.print(
                f"Interrupted. Carry on with: ehq resume {_quoted(display.folder)}"
            )
        raise
    finally:
        display.live.stop()
    if display.result is not None:
        print(json.dumps(display.result.summary())) if as_json else _summarise(display.result)


def describe_value(manifest: Manifest) -> str:
    if not manifest.checks:
        return ""
    check = manifest.checks[-1]
    if not check.complete:
        text = manifest.why_no_value() or "no value"
    elif check.margin is None:
        text = f"value {check.value:.8g}"
    else:
        text = f"value {check.value:.8g} ± {check.margin:.2g} over {check.describe_rollouts()}"
    return text if manifest.optimum is None else f"{text}, optimum {manifest.optimum:.8g}"


def _findings(manifest: Manifest) -> Iterator[str]:
    within_limit = manifest.checks[-1].value_within_limit
    if manifest.time_limit is not None:
        yield f"Values are what is earned within the time limit of {manifest.time_limit:,} steps."
    elif within_limit is not None:
        yield f"Within the step limit of {manifest.step_limit:,}, it earns {within_limit:.8g}."
    target = " (the target is {}, {})".format(*aim) if (aim := manifest.describe_target()) else ""
    if solved := manifest.solved:
        seconds = f"{solved.seconds:.3g} s of learning"
        yield f"Solved since step {solved.steps:,}, after {seconds}{target}."
    elif manifest.optimum is not None:
        yield f"Not solved{target}."
    yield ENDINGS[manifest.status].format(steps=counted(manifest.steps, "step"))
    if manifest.shortfall:
        yield manifest.shortfall
    if caveat := missable(manifest).describe():
        yield caveat


def _summarise(run: Run) -> None:
    console = plain_console()
    manifest = run.manifest
    everyone = zip(run.summary()["agents"], manifest.agents, strict=True)
    agents = [agent for agent, record in everyone if record.left is None]
    console.print(f"{manifest.name}: {describe_value(manifest)}", style="bold")
    for finding in manifest.unsafe:
        console.print(f"UNSAFE VIEW: {finding}", style="red")
    for finding in _findings(manifest):
        console.print(finding)
    if agents:
        _show_books(console, agents)
    if gone := len(manifest.agents) - len(agents):
        console.print(f"And {gone:,} that left: see ehq ledger agents {_quoted(run.folder)}")
    console.print(f"Next: ehq {'ledger balance' if agents else 'report'} {_quoted(run.folder)}")


def _show_books(console: Console, agents: list[dict[str, Any]]) -> None:
    from ehq_market.ledger.statements import ABOUT_GRANTS

    has_grants = any(agent["grants"] for agent in agents)
    columns = ["balance", "grants"] if has_grants else ["balance"]
    table = Table(
        "agent", *(Column(name, justify="right") for name in columns), box=box.SIMPLE_HEAD
    )
    for agent in agents[:MOST_AGENTS_SHOWN]:
        table.add_row(agent["name"], *(f"{agent[name]:z,.2f}" for name in columns))
    if len(agents) > MOST_AGENTS_SHOWN:
        table.add_row(f"and {len(agents) - MOST_AGENTS_SHOWN:,} more")
    console.print(table, soft_wrap=False)
    console.print(ABOUT_GRANTS if has_grants else "A balance is all received, less all paid.")


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))
