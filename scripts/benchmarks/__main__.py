"""Measure what docs/benchmarks.md reports. Run it on a machine that is otherwise idle.

The exit status is 1 if a figure misses its limit.
"""

import argparse
import sys

from scripts.benchmarks import (
    cluster,
    faults,
    large,
    learners,
    learning,
    ledger,
    minigrid,
    scale,
    speed,
    textbook,
)
from scripts.benchmarks.bench import Bench

PARTS = {
    "optima": learning.default_worlds,
    "one-world": learning.one_world,
    "ablation": learning.ablation,
    "rare": learning.rare_outcomes,
    "thesis": learning.thesis_agents,
    "random": learning.random_hierarchies,
    "learners": learners.table,
    "peers": speed.peer_settings,
    "seconds": speed.seconds_to_optimum,
    "rmax": speed.against_rmax,
    "throughput": speed.steps_per_second,
    "live": speed.live_agents,
    "commands": speed.commands,
    "costs": cluster.costs,
    "simulator": cluster.slow_simulator,
    "large": large.whole_commands,
    "billion-on-ray": large.billion_on_ray,
    "textbook": textbook.whole_commands,
    "door-key": minigrid.door_key,
    "minigrid": minigrid.families,
    "populations": scale.populations,
    "crowds": scale.crowds,
    "large-crowd": scale.large_crowd,
    "growth": scale.growth,
    "checkpoints": faults.checkpoints,
    "faults": faults.random_kills,
    "ledger": ledger.commands,
}

parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
parser.add_argument("--quick", action="store_true", help="fewer seeds and smaller sizes")
arguments = parser.parse_args()
if unknown := set(arguments.parts) - PARTS.keys():
    parser.error(f"there is no part {min(unknown)!r}")
has_missed = False
for name in arguments.parts or PARTS:
    print(f"\n{name}: {PARTS[name].__doc__}", flush=True)
    with Bench(arguments.quick) as bench:
        PARTS[name](bench)
    has_missed |= bench.has_missed
sys.exit(has_missed)
