"""Time the ledger's commands on a small run and on one of 10^8 transfers, against their limits.

    .venv/bin/python scripts/benchmark_ledger.py

Each command is a new process, so start-up counts. The large run takes about a minute to make and
1 GB of temporary disk. The exit status is 1 if a limit is missed.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ehq_market import load

EHQ = str(Path(sys.executable).with_name("ehq"))
REPEATS = 3
SMALL = "ho1 --runtime local"
LARGE = "taxi --algorithm rehq --runtime local --worlds 4096 --steps 6.2e7"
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


def measure(words: list[str]) -> tuple[float, float, float]:
    """The seconds, processor seconds and peak megabytes of one command."""
    began = time.perf_counter()
    process = subprocess.Popen([EHQ, *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"this failed: ehq {' '.join(words)}")
    unit = 1 if sys.platform == "darwin" else 1024
    return (
        time.perf_counter() - began,
        usage.ru_utime + usage.ru_stime,
        usage.ru_maxrss * unit / 1e6,
    )


def benchmark(settings: str, limits: dict[str, float]) -> bool:
    """Print a table for one run. Returns whether every limit was kept."""
    with tempfile.TemporaryDirectory() as folder:
        measure(["run", *settings.split(), "--out", folder])
        print(f"\nehq run {settings}: {load(folder).ledger.index.transfers:,} transfers")
        kept = True
        for name, words in COMMANDS.items():
            repeats = REPEATS if name in limits else 1
            trials = [measure([word.format(folder) for word in words]) for _ in range(repeats)]
            seconds, busy, megabytes = map(statistics.median, zip(*trials, strict=True))
            is_slow = seconds > limits.get(name, float("inf"))
            missed = is_slow or (name == "balance" and megabytes > BALANCE_MB)
            kept &= not missed
            figures = f"{seconds:7.2f} s{busy:7.2f} s of processor{megabytes:6.0f} MB"
            print(f"{name:<9}{figures}{'  MISSED' * missed}", flush=True)
        size = Path(folder, "report.html").stat().st_size / 1e6
        print(f"report.html is {size:.2f} MB{'  MISSED' * (size > REPORT_MB)}")
    return kept and size <= REPORT_MB


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores at load {os.getloadavg()[0]:.1f}")
    print(f"Where there is a limit, figures are medians of {REPEATS}.")
    sys.exit(not all([benchmark(SMALL, SMALL_SECONDS), benchmark(LARGE, LARGE_SECONDS)]))
