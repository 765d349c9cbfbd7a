"""MiniGrid in the real environment, on fresh seeds, against an exact search."""

import time
from collections import deque
from typing import Any

import gymnasium
import minigrid  # noqa: F401 - registers the ids
import numpy as np

from ehq_market import find_domain, load
from scripts.benchmarks.bench import Bench, say

FAMILIES = [
    *("Empty-Random-6x6", "Empty-16x16", "FourRooms", "Unlock"),
    *("DoorKey-5x5", "DoorKey-8x8", "DoorKey-16x16"),
    *("KeyCorridorS3R1", "KeyCorridorS3R3", "KeyCorridorS6R3"),
]
WAYS = [(1, 0), (0, 1), (-1, 0), (0, -1)]
FIRST_EPISODE = 1_000_000


def fewest_steps(env: Any) -> int:
    """Breadth-first search over the agent, the key and every door, by MiniGrid's rules.

    It never shuts a door, and drops the key only once that has been used.
    """
    things = {divmod(at, env.width)[::-1]: thing for at, thing in enumerate(env.grid.grid) if thing}
    kinds = {cell: thing.type for cell, thing in things.items()}
    key = next((cell for cell, kind in kinds.items() if kind == "key"), None)
    locks = {cell for cell, thing in things.items() if getattr(thing, "is_locked", False)}
    ends_at_door = not {"goal", "ball"} & {*kinds.values()}
    first = (tuple(map(int, env.agent_pos)), int(env.agent_dir), key, frozenset[Any]())
    queue, met = deque[Any]([(first, 1)]), {first}
    while True:
        (cell, way, key, opened), steps = queue.popleft()
        ahead = cell[0] + WAYS[way][0], cell[1] + WAYS[way][1]
        kind = "key" if ahead == key else kinds.get(ahead)
        is_clear = ahead != key and (kind in (None, "key") or ahead in opened)
        opens = kind == "door" and ahead not in opened and (ahead not in locks or key == "held")
        if kind == "goal" or (kind == "ball" and key != "held") or (opens and ends_at_door):
            return int(steps)
        onward = [(cell, (way + turn) % 4, key, opened) for turn in (1, 3)]
        onward += [(ahead, way, key, opened)] * is_clear
        onward += [(cell, way, "held", opened)] * (ahead == key)
        onward += [(cell, way, key, opened | {ahead})] * opens
        if is_clear and kind != "door" and key == "held" and locks <= opened:
            onward.append((cell, way, ahead, opened))
        queue.extend((state, steps + 1) for state in onward if state not in met)
        met.update(onward)


def against_search(policy: Any, name: str, episodes: int) -> tuple[float, float, int]:
    """The policy's mean return, the best one, and in how many episodes they are the same."""
    env: Any = gymnasium.make(f"MiniGrid-{name}-v0")
    returns = np.zeros((2, episodes))
    for episode in range(episodes):
        env.reset(seed=FIRST_EPISODE + episode)
        returns[1, episode] = 1 - 0.9 * fewest_steps(env.unwrapped) / env.unwrapped.max_steps
        policy.reset()
        is_over = False
        while not is_over:
            _, returns[0, episode], terminated, truncated, _ = env.step(policy.act(env))
            is_over = terminated or truncated
    ours, best = returns.mean(axis=1)
    return ours, best, int(np.isclose(*returns).sum())


def families(bench: Bench) -> None:
    """Whole local commands, and then each policy on 100 fresh episodes."""
    for name in FAMILIES:
        launch, episodes = (
            bench.launch(f"gym:MiniGrid-{name}-v0 --runtime local"),
            bench.size(100, 10),
        )
        began, run = time.perf_counter(), load(bench.scratch / "run")
        ours, best, same = against_search(run.policy(), name, episodes)
        figures = f"{ours:.4f} of {best:.4f}, exact in {same}/{episodes}"
        figures += f" ({time.perf_counter() - began:.0f} s with the search)"
        say(run.manifest.name, f"{run.steps:,} steps, {launch.seconds:.1f} s; {figures}")


def door_key(bench: Bench) -> None:
    """DoorKey in one world, after a fixed number of steps."""
    for name, steps, wanted in [("DoorKey-5x5", 5000, 0.96), ("DoorKey-8x8", 5000, 0.95)]:
        domain = find_domain(f"gym:MiniGrid-{name}-v0")
        trials = bench.trials(domain, 20, worlds=1, steps=steps, measure_episodes=500)
        least = min(trial.value for trial in trials)
        bench.judge(f"{name}, {steps:,} steps", f"at least {least:.4f}", missed=least < wanted)
