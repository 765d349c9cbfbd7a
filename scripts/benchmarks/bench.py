"""What every part needs: scratch folders, seeds, and runs through the API or the command."""

import json
import math
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import psutil

from ehq_market import Domain, Run, Settings, run
from ehq_market.compare.trial import Trial, run_trial
from ehq_market.running.evaluator import Evaluator

EHQ = str(Path(sys.executable).with_name("ehq"))
REST_PER_WEIGHING = 20  # in time, so that weighing takes little from the run
FIRST_SEED = 2000  # defaults are tuned on lower ones


class Launch(NamedTuple):
    result: dict[str, Any]
    seconds: float
    memory: list[float]  # GB in all its processes, shared pages counted once, as it went on


class Bench:
    def __init__(self, quick: bool) -> None:
        self.quick, self.scratch = quick, Path(tempfile.mkdtemp(prefix="ehq-benchmark-"))
        self.has_missed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.scratch)

    def size[Size](self, full: Size, quick: Size) -> Size:
        return quick if self.quick else full

    def seeds(self, count: int) -> range:
        return range(FIRST_SEED, FIRST_SEED + self.size(count, max(1, count // 10)))

    def judge(self, what: str, figures: str, *, missed: bool) -> None:
        """Report figures that have a limit."""
        self.has_missed |= missed
        say(what, figures + "  MISSED" * missed)

    def folder(self) -> Path:
        """An empty folder, in place of the last one."""
        shutil.rmtree(self.scratch / "run", ignore_errors=True)
        return self.scratch / "run"

    def run(self, domain: Domain | str, **settings: Any) -> Run:
        settings.setdefault("runtime", "local")
        return run(domain, out=self.folder(), **settings)

    def trials(self, domain: Domain, seeds: int, **settings: Any) -> list[Trial]:
        return trials_of(domain, self.seeds(seeds), **settings)

    def launch(self, words: str, *, weigh: bool = False) -> Launch:
        """`ehq run` in a process of its own. Weighing its memory may slow it a little."""
        command = [EHQ, "run", *words.split(), "--json", "--out", str(self.folder())]
        began, memory = time.perf_counter(), []
        with (
            tempfile.TemporaryFile() as output,
            subprocess.Popen(command, stdout=output) as process,
        ):
            while weigh and process.poll() is None:
                weighed_at = time.perf_counter()
                with suppress(psutil.Error):
                    parent = psutil.Process(process.pid)
                    family = [parent, *parent.children(recursive=True)]
                    memory.append(sum(each.memory_full_info().pss for each in family) / 2**30)
                rest = max(0.25, REST_PER_WEIGHING * (time.perf_counter() - weighed_at))
                with suppress(subprocess.TimeoutExpired):
                    process.wait(rest)
            process.wait()
            output.seek(0)
            return Launch(json.load(output), time.perf_counter() - began, memory)


def trials_of(domain: Domain, seeds: range, **settings: Any) -> list[Trial]:
    """Runs in this process, with no folder. A setting of None is left at its default."""
    given = {key: value for key, value in settings.items() if value is not None}
    each = (Settings.of(given | {"runtime": "local", "seed": seed}) for seed in seeds)
    evaluator = Evaluator(domain, 0)
    return [run_trial(evaluator, sys.maxsize, chosen) for chosen in each]


def median(figures: Iterable[float | None]) -> float:
    """None counts as never."""
    return statistics.median(math.inf if figure is None else figure for figure in figures)


def say(what: str, figures: str) -> None:
    print(f"  {what:<48} {figures}", flush=True)
