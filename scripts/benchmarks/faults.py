"""Kill a run's processes at random moments."""

import random
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from ehq_market import load, resume
from scripts.benchmarks.bench import EHQ, Bench, say

# Agents enter and leave in this one, so that recovery has to bring back the right ones.
WORDS = "taxi-fuel --competing-views Navigate --steps 600000 --agents-per-actor 9"
VICTIMS = ("AgentActor", "WorldActor", "driver")


def random_kills(bench: Bench) -> None:
    """SIGKILL of an agent, the world or the driver, between the run's first file and its end"""
    bench.launch(WORDS)  # which may compile
    expected = bench.launch(WORDS)
    tally: Counter[str] = Counter()
    for seed in bench.seeds(50):
        victim, moments = VICTIMS[seed % 3], random.Random(seed)
        family: list[psutil.Process] = []
        while not family:  # a run that ends before its moment does not count
            folder = bench.folder()
            family, commit = _disturb(folder, victim, moments.random(), expected.seconds)
        tally["killed"] += 1
        tally["after a commit"] += commit > 0
        run = resume(folder, runtime="local") if victim == "driver" else load(folder)
        tally["identical"] += run.ledger_digest == expected.result["ledger_digest"]
        checked = subprocess.run([EHQ, "ledger", "check", folder], capture_output=True)
        tally["sound"] += checked.returncode == 0
        _, alive = psutil.wait_procs(family, timeout=3)
        tally["clean"] += not any(map(_is_alive, alive))
    bench.judge(
        f"of {tally['killed']} runs",
        ", ".join(f"{n} {what}" for what, n in tally.items()),
        missed=min(tally["identical"], tally["sound"], tally["clean"]) < tally["killed"],
    )


def _disturb(
    folder: Path, victim: str, share: float, seconds: float
) -> tuple[list[psutil.Process], int]:
    """The run's processes when the victim was killed, and how many commits it had made."""
    command = [EHQ, "run", *WORDS.split(), "--json", "--out", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        began = time.perf_counter()
        while not (folder / "run.json").exists():
            time.sleep(0.01)
        time.sleep(share * max(0, seconds - (time.perf_counter() - began)))
        family, run = _strike(process, victim), load(folder).manifest
    return (family if run.status == "running" else []), run.commit


def _strike(process: subprocess.Popen[bytes], victim: str) -> list[psutil.Process]:
    """Kill the victim as soon as it exists, and return all the run's processes at that moment."""
    while process.poll() is None:
        with suppress(psutil.Error):
            driver = psutil.Process(process.pid)
            family = driver.children(recursive=True)
            named = [each for each in family if victim in " ".join(each.cmdline())]
            if victim == "driver" or named:
                (named[-1] if named else driver).kill()
                return [driver, *family]
        time.sleep(0.02)
    return []


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def checkpoints(bench: Bench) -> None:
    """the time spent on checkpoints along the way, against learning time"""
    for words in (
        f"taxi --algorithm ehq --worlds 4096 --steps {bench.size(20_000_000, 10_000_000)}",
        "taxi-fuel --option size=10 --option tank=20 --steps 3000000",
    ):
        for runtime in ("local", "ray"):
            manifest = load(bench.launch(f"{words} --runtime {runtime}").result["run"]).manifest
            share = manifest.checkpoint_seconds / manifest.learn_seconds
            figures = f"{manifest.commit - 1} in {manifest.learn_seconds:.0f} s: {share:.1%}"
            say(f"{words.split()[0]}, {runtime}", figures)
