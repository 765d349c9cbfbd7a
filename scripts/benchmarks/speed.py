"""Seconds, beside peers that are timed in the same run."""

import os
import subprocess
import time

import gymnasium

from actors.cluster import disconnect
from ehq_market import builtin
from scripts.benchmarks.bench import EHQ, Bench, median, say
from scripts.benchmarks.peers import BEST, PEERS, PlainLoop, Tuning, race

TAXI_FUEL_OPTIMUM = 205037 / 2400
PEER_STEPS = 100_000


def peer_settings(bench: Bench) -> None:
    """steps that flat Q-learning needs on taxi-fuel, by setting, with a seed kept for tuning"""
    grid = [Tuning(initial, 0.0) for initial in (0, 90, 95, 99, 120)]
    for tuning in bench.size([*grid, Tuning(99, 0.05), Tuning(99, 0.0, alpha=0.7)], [BEST]):
        arrival = race(PlainLoop, builtin("taxi-fuel"), TAXI_FUEL_OPTIMUM, tuning, seed=1000)
        say(str(tuning), str(arrival.steps or "over 5,000,000"))


def seconds_to_optimum(bench: Bench) -> None:
    """learning time on taxi-fuel, with default settings"""
    domain, seeds, fastest = builtin("taxi-fuel"), bench.seeds(5), float("inf")
    for name, peer in list(PEERS.items())[: bench.size(len(PEERS), 1)]:
        arrivals = [race(peer, domain, TAXI_FUEL_OPTIMUM, BEST, seed) for seed in seeds]
        steps, seconds = map(median, zip(*arrivals, strict=True))
        fastest = min(fastest, seconds)
        say(name, f"{seconds:.2f} s, {steps:,.0f} steps")
    for runtime in ("local", "ray"):
        runs = [bench.run(domain, runtime=runtime, seed=seed) for seed in seeds]
        seconds = median(run.seconds_to_optimum for run in runs)
        steps = median(run.steps_to_optimum for run in runs)
        say(f"planner, {runtime}", f"{seconds:.3f} s, {steps:,.0f} steps: {fastest / seconds:.1f}x")
    disconnect()


def against_rmax(bench: Bench) -> None:
    """learning time to the optimum, beside our own compiled R-max on the flat task"""
    for name, options, most in (
        ("taxi-fuel", {}, 2_000_000),
        ("taxi-fuel", {"slip": 0.2}, 8_000_000),
        ("building", {}, 3_000_000),
    ):
        domain = builtin(name, **options)
        for algorithm, steps in (("rmax", most), ("planner", most // 40)):
            trials = bench.trials(domain, 20, algorithm=algorithm, steps=steps)
            seconds = median(each.seconds_to_optimum for each in trials)
            needed = median(each.steps_to_optimum for each in trials)
            say(f"{name} {options or ''}: {algorithm}", f"{seconds:.2f} s, {needed:,.0f} steps")


def steps_per_second(bench: Bench) -> None:
    """ehq agents on taxi, with the ledger on"""
    domain, seeds = builtin("taxi"), bench.seeds(3)
    for runtime, worlds, packed, steps in (
        ("local", 1, 1, 10**6),
        *(("local", 4096, 1, steps) for steps in (10**7, 5 * 10**7)),
        *(("ray", 4096, 1, steps) for steps in (10**7, 5 * 10**7)),
        ("ray", 4096, 7, 10**7),
    ):
        settings = {"runtime": runtime, "worlds": worlds, "agents_per_actor": packed}
        rates, ratios = [], []
        for seed in seeds:  # in turn with the peer, as a shared machine's speed drifts
            peer, began = PlainLoop(gymnasium.make("Taxi-v4"), BEST, seed), time.perf_counter()
            peer.learn(PEER_STEPS)
            peer_rate, budget = PEER_STEPS / (time.perf_counter() - began), bench.size(steps, 10**6)
            run = bench.run(domain, algorithm="ehq", seed=seed, steps=budget, **settings)
            rates.append(run.steps / run.learn_seconds)
            ratios.append(rates[-1] / peer_rate)
        what = f"{runtime}, {worlds} worlds, {packed} to an actor, {steps:,} steps"
        say(what, f"{median(rates):,.0f}: {median(ratios):.1f}x the plain loop on Taxi-v4")
    disconnect()


def live_agents(bench: Bench) -> None:
    """ehq agents on taxi, with posted orders and live"""
    for runtime, worlds, steps in (
        *(("local", 1, 5000), ("local", 256, 200_000)),
        *(("ray", 1, 2000), ("ray", 256, 50_000)),
    ):
        figures = []
        for live in (False, True):
            settings = {"runtime": runtime, "worlds": worlds, "steps": steps, "live": live}
            runs = [bench.run("taxi", algorithm="ehq", seed=s, **settings) for s in bench.seeds(3)]
            rate = median(run.steps / run.learn_seconds for run in runs)
            figures.append(f"{rate:,.0f} steps/s at {runs[0].calls / steps:.3f} calls a step")
        say(f"{runtime}, {worlds} worlds", "; live ".join(figures))
    disconnect()


def commands(bench: Bench) -> None:
    """whole commands, with the cluster's start"""

    def timed(words: str) -> float:
        began = time.perf_counter()
        subprocess.run([EHQ, *words.split()], check=True, capture_output=True)
        return time.perf_counter() - began

    for words in ("--help", "solve taxi-fuel", "solve hanoi"):
        say(f"ehq {words}", f"{median(timed(words) for _ in bench.seeds(3)):.2f} s")
    local = ["taxi-fuel", "taxi-fuel --option slip=0.2", "building", "craft"]
    local.append("taxi --option slip=0.2 --discover")
    for words in ("ho1", *local[:2], *(f"{each} --runtime local" for each in local)):
        seconds = median(bench.launch(f"{words} --seed {seed}").seconds for seed in bench.seeds(3))
        say(f"ehq run {words}", f"{seconds:.1f} s")
    os.environ["NUMBA_CACHE_DIR"] = str(bench.scratch / "empty")
    say("ehq run ho1, with nothing compiled", f"{bench.launch('ho1').seconds:.1f} s")
    del os.environ["NUMBA_CACHE_DIR"]
