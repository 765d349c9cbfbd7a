"""Tasks in which a learner meets no reward, or only a small one, for a long time."""

from functools import cache

from domains.domain import Domain
from domains.subtask import Child, Subtask
from domains.table import END

WAYS = {"up": (0, 1), "right": (1, 0), "down": (0, -1), "left": (-1, 0)}


def moved(s, action, size):
    return tuple(min(max(at + by, 0), size - 1) for at, by in zip(s, WAYS[action], strict=False))


@cache
def lock(length=16):
    """A wrong digit starts it over, so random choices would take 3 ** length steps to open it."""

    def step(s, action):
        if int(action) != s.x * s.x % 3:
            return [(1.0, (0,), 0.0)]
        return [(1.0, END, 1.0) if s.x == length - 1 else (1.0, (s.x + 1,), 0.0)]

    task = {"variables": {"x": length}, "actions": ["0", "1", "2"], "discount": 0.9}
    return Domain(**task, step=step, start=lambda s: s.x == 0)


@cache
def river():
    """RiverSwim: a trifle downstream, and the real reward against the current."""

    def step(s, action):
        back, on = (max(s.x - 1, 0),), (s.x + 1,)
        if action == "left":
            return [(1.0, back, 0.005 * (s.x == 0))]
        if s.x == 0:
            return [(0.4, s, 0.0), (0.6, on, 0.0)]
        if s.x == 5:
            return [(0.6, s, 1.0), (0.4, back, 0.0)]
        return [(0.35, on, 0.0), (0.6, s, 0.0), (0.05, back, 0.0)]

    task = {"variables": {"x": 6}, "actions": ["left", "right"], "discount": 0.99}
    return Domain(**task, step=step, start=lambda s: s.x == 0)


@cache
def free_moves(prize=1.0, size=4):
    """Moves cost nothing and the far corner ends the episode, so loops tie with it or beat it."""

    def step(s, action):
        cell = moved(s, action, size)
        return [(1.0, END, prize) if cell == (size - 1, size - 1) else (1.0, cell, 0.0)]

    low = Subtask("Low", list(WAYS), until=lambda s: s.y >= size // 2)
    high = Subtask("High", list(WAYS), until=lambda s: s.y < size // 2)
    task = {"variables": {"x": size, "y": size}, "actions": list(WAYS)}
    return Domain(**task, step=step, start=lambda s: s == (0, 0), root=Subtask("Root", [low, high]))


@cache
def errand(costs=False):
    """Fetch a key from one corner and take it to another, past a pit. The best way has 9 steps."""
    places, (cost, prize) = {"key": (0, 3), "door": (3, 0)}, (1.0, 20.0) if costs else (0.0, 1.0)

    def step(s, action):
        cell = moved(s, action, 4)
        if cell == (1, 1):
            return [(1.0, END, -cost * prize)]
        if cell == places["door"] and s.key:
            return [(1.0, END, prize - cost)]
        return [(1.0, (*cell, int(s.key or cell == places["key"])), -cost)]

    go = Subtask("Go", list(WAYS), arguments=list(places), until=lambda s, to: s[:2] == places[to])
    calls = [Child(go("key"), when=lambda s: not s.key), Child(go("door"), when=lambda s: s.key)]
    return Domain(
        variables={"x": 4, "y": 4, "key": 2},
        actions=list(WAYS),
        step=step,
        start=lambda s: s == (0, 0, 0),
        discount=1.0 if costs else 0.9,
        root=Subtask("Root", calls),
    )


@cache
def rare_prize():
    """Each try costs 1, and once in 500 it wins 5,000."""

    def step(s, action):
        return [(1.0, END, 0.0)] if action == "quit" else [(0.998, END, -1.0), (0.002, END, 5e3)]

    return Domain(variables={"x": 1}, actions=["quit", "try"], step=step, start=lambda s: 1)
