"""Domains for discovery: small ones with a known twist, and random ones with levels to find."""

import numpy as np

from domains.domain import Domain
from domains.table import END

MOVES = {"left": -1, "right": 1}


def corridors(twist=lambda s, action: None, *, cells=6, halls=4, slip=0.0, **changes):
    """Halls in a row, each of some cells. Ringing at the far end of the last ends the episode.

    `twist(s, action)` may return outcomes to use in place of the usual ones.
    """

    def step(s, action):
        if twisted := twist(s, action):
            return twisted
        if action == "ring":
            return [(1.0, END, 20.0) if s == (halls - 1, cells - 1) else (1.0, s, -1.0)]
        along = min(max(s.hall * cells + s.cell + MOVES[action], 0), halls * cells - 1)
        return [(1 - slip, divmod(along, cells), -1.0), (slip, s, -1.0)]

    variables = {"hall": halls, "cell": cells}
    parts = {"variables": variables, "actions": [*MOVES, "ring"], "start": lambda s: 1}
    return Domain(**parts | changes, step=step)


def layered(seed, *, discount=1.0):
    """x0 follows a random graph with one-way edges. At a few of its pairs the outcome is drawn
    anew for each x1, and at a few of those for each x2 as well."""
    rng = np.random.default_rng(seed)
    sizes = (int(rng.integers(8, 14)), int(rng.integers(3, 6)), int(rng.integers(2, 5)))
    actions, goal = ["a", "b", "c", "d"], tuple(int(rng.integers(size)) for size in sizes)
    outcomes = {}

    def fill(lower, action):
        if len(lower) < 3 and rng.random() < (0.12, 0.25)[len(lower) - 1]:
            for value in range(sizes[len(lower)]):
                fill((*lower, value), action)
        else:
            to = [int(rng.integers(size)) for size in sizes[: len(lower)]]
            if len(lower) == 1 and rng.random() < 0.7:
                to = [min(max(lower[0] + int(rng.integers(-1, 3)), 0), sizes[0] - 1)]
            outcomes[lower, action] = tuple(to), float(rng.choice([0, -1, -1, -2, -6]))

    for x0 in range(sizes[0]):
        for action in actions:
            fill((x0,), action)

    def step(s, action):
        if s == goal and action == "a":
            return [(1.0, END, 30.0)]
        if s.x0 == sizes[0] - 1 and action == "d":  # giving up, so that every state can finish
            return [(1.0, END, -20.0)]
        to, reward = next(outcomes[k] for n in (1, 2, 3) if (k := (s[:n], action)) in outcomes)
        if action == "d" and len(to) == 1:
            to = (s.x0 + 1,)
        return [(1.0, (*to, *s[len(to) :]), reward)]

    return Domain(
        name=f"layered-{seed}",
        variables=dict(zip(("x0", "x1", "x2"), sizes, strict=True)),
        actions=actions,
        step=step,
        start=lambda s: 1,
        discount=discount,
    )
