"""What Ray costs, and what it gains."""

import time
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from actors.cluster import connect, disconnect, ray
from economy.protocol.accounting import Entries
from economy.runtime import LocalEconomy
from ehq_market import Domain, Sampler, Settings, builtin
from ehq_market.ledger.writer import LedgerWriter
from ehq_market.running.market_setup import MarketSetup
from scripts.benchmarks.bench import Bench, median, say

SMALL, LARGE = 1000, 1_000_000  # bytes in a message
STEP_SECONDS, LEAST_GAIN = 0.001, 1.6


class Echo:
    def echo(self, message: bytes) -> bytes:
        return message

    def time_calls(self, others: list[Any], calls: int, size: int) -> float:
        began = time.perf_counter()
        for call in range(calls):
            ray.get(others[call % len(others)].echo.remote(bytes(size)))
        return (time.perf_counter() - began) / calls


def costs(bench: Bench) -> None:
    """of a call from one actor to another, of a byte in it, and of a row in each party's work"""
    with closing(connect()):
        echo: Any = ray.remote(Echo)
        caller, *others = (echo.options(num_cpus=0).remote() for _ in range(6))
        small, large = (
            median(ray.get([caller.time_calls.remote(others, calls, size) for _ in range(5)]))
            for calls, size in ((500, SMALL), (50, LARGE))
        )
        del caller, others
    say("a bare call and its reply", f"{1e3 * small:.2f} ms")
    say("a byte, one way", f"{1e9 * (large - small) / (2 * (LARGE - SMALL)):.1f} ns")
    for runtime in ("ray", "local"):
        runs = [bench.run("taxi-fuel", runtime=runtime, seed=seed) for seed in bench.seeds(3)]
        each = median(run.learn_seconds / run.calls for run in runs)
        say(f"taxi-fuel, {runtime}: learning time a call", f"{1e3 * each:.2f} ms")
    disconnect()
    _cost_of_rows(bench)


def _cost_of_rows(bench: Bench) -> None:
    """One party at a time, with ehq agents on taxi."""
    setup = MarketSetup(
        builtin("taxi"), Settings.of({"algorithm": "ehq", "worlds": 4096, "runtime": "local"})
    )
    economy, steps, entries = setup.start(), bench.size(5 * 10**6, 10**6), list[Entries]()
    assert isinstance(economy, LocalEconomy)
    exchange, learning, reports = economy.market.exchange, 0.0, 0

    def timed(notices: Any) -> Any:
        nonlocal learning, reports
        began, postings = time.perf_counter(), exchange(notices)
        learning += time.perf_counter() - began
        reports += sum(len(each.reports) for each in notices.values())
        return postings

    economy.market.exchange, began = timed, time.perf_counter()
    while economy.market.world.steps < steps:
        entries.append((progress := economy.advance(steps, False)).entries)
    playing, began = time.perf_counter() - began - learning, time.process_time()
    with LedgerWriter(bench.folder(), ["world", *(each.name for each in setup.agents)]) as ledger:
        for each in entries:
            ledger.append(each)
        transfers = ledger.commit(progress.open_episodes).transfers
    writing = time.process_time() - began
    say("a step, in the world", f"{1e9 * playing / steps:.0f} ns")
    say(
        f"a report, in an agent ({reports / steps:.2f} a step)",
        f"{1e9 * learning / reports:.0f} ns",
    )
    say(
        f"a transfer, in the driver ({transfers / steps:.2f} a step)",
        f"{1e9 * writing / transfers:.0f} ns",
    )


def slow_taxi() -> Domain:
    """A simulator that keeps a core busy for a millisecond at each step."""
    taxi = builtin("taxi")
    assert taxi.starts and taxi.step
    starts, listed = list(map(taxi.space.state, taxi.starts.states)), taxi.step

    def step(s: Any, action: str, rng: np.random.Generator) -> tuple[Any, float]:
        until = time.thread_time() + STEP_SECONDS
        while time.thread_time() < until:
            pass
        return next(outcome[1:] for outcome in listed(s, action) if outcome[0])

    simulator = Sampler(lambda rng: starts[rng.integers(len(starts))], step)
    return replace(taxi, step=None, start=None, simulator=simulator)


def slow_simulator(bench: Bench) -> None:
    """a simulator that takes 1 ms a step, with default settings and in more worlds"""
    words = f"scripts/benchmarks/cluster.py:slow_taxi --seed {bench.seeds(1)[0]}"
    words += bench.size("", " --steps 5000")
    for more in ("", "--worlds 256"):
        local, spread = (bench.launch(f"{words} {more} --runtime {on}") for on in ("local", "ray"))
        for runtime, (result, seconds, _) in (("local", local), ("ray", spread)):
            learning = f"{result['learn_seconds']:.1f} s of learning"
            say(runtime, f"{result['steps']:,} steps, {learning}, {seconds:.1f} s in all")
        gain = local.result["learn_seconds"] / spread.result["learn_seconds"]
        is_same = local.result["ledger_digest"] == spread.result["ledger_digest"]
        figures = f"{gain:.2f}x; same ledger: {is_same}"
        bench.judge(f"Ray {more}", figures, missed=gain < LEAST_GAIN or not is_same)
