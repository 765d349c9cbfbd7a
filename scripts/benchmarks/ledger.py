"""Time the ledger's commands against their limits. Each is a new process, so start-up counts."""

import math
import subprocess
import sys
from typing import NamedTuple

from ehq_market import load
from scripts.benchmarks.bench import EHQ, Bench, median

COMMANDS = {
    "balance": ["ledger", "balance", "{}"],
    "agents": ["ledger", "agents", "{}"],
    "register": ["ledger", "register", "{}", "Root/0"],
    "episode": ["ledger", "episode", "{}"],
    "exits": ["ledger", "exits", "{}"],
    "sql": ["ledger", "sql", "{}", "SELECT kind, sum(amount) FROM ledger GROUP BY kind"],
    "check": ["ledger", "check", "{}"],
    "report": ["report", "{}"],
}
SMALL_SECONDS = {name: 1.0 for name in COMMANDS if name != "report"}
LARGE_SECONDS = {"balance": 10.0, "report": 30.0}
BALANCE_MB, REPORT_MB = 1000, 5

# A process's peak memory starts at its parent's, so a small process of its own starts each command.
STOPWATCH = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
seconds, usage = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
unit = 1 if sys.platform == "darwin" else 1024
print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6)
"""


class Cost(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float  # at the peak


def commands(bench: Bench) -> None:
    """the ledger's commands, on a small run and on one of 10^8 transfers (1 GB of disk)"""
    steps = bench.size(62_000_000, 620_000)
    _time_commands(bench, "ho1", SMALL_SECONDS)
    _time_commands(bench, f"taxi --algorithm rehq --worlds 4096 --steps {steps}", LARGE_SECONDS)


def _time_commands(bench: Bench, settings: str, limits: dict[str, float]) -> None:
    run = load(bench.launch(f"{settings} --runtime local").result["run"])
    print(f"  {settings}: {run.ledger.index.transfers:,} transfers")
    for name, words in COMMANDS.items():
        repeats = bench.size(3, 1) if name in limits else 1
        costs = [_cost([word.format(run.folder) for word in words]) for _ in range(repeats)]
        seconds, busy, megabytes = map(median, zip(*costs, strict=True))
        is_slow = seconds > limits.get(name, math.inf)
        figures = f"{seconds:.2f} s, {busy:.2f} s of processor, {megabytes:.0f} MB"
        bench.judge(name, figures, missed=is_slow or (name == "balance" and megabytes > BALANCE_MB))
    size = (run.folder / "report.html").stat().st_size / 1e6
    bench.judge("report.html", f"{size:.2f} MB", missed=size > REPORT_MB)


def _cost(words: list[str]) -> Cost:
    done = subprocess.run([sys.executable, "-c", STOPWATCH, EHQ, *words], capture_output=True)
    if done.returncode:
        sys.exit(f"this failed: ehq {' '.join(words)}")
    return Cost(*map(float, done.stdout.split()))
