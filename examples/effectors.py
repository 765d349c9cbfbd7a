"""Two robots move crates through one door. The task is written for one robot.

Output:
    -16.0, and the joint optimum is -16.0
    ['lift', 'lift']
"""

import tempfile

from ehq_market import Domain, Effectors, Subtask, run

CELLS, DOOR, CRATES = 5, 2, 3
SHELF, TRUCK = 0, CELLS - 1


def step(s, action):
    if action == "lift" and s.cell == SHELF and s.waiting and not s.loaded:
        s = s._replace(loaded=1, waiting=s.waiting - 1)
    elif action == "drop" and s.cell == TRUCK and s.loaded:
        s = s._replace(loaded=0, shipped=min(s.shipped + 1, CRATES))
    elif action in ("east", "west"):
        s = s._replace(cell=min(max(s.cell + (1 if action == "east" else -1), 0), CELLS - 1))
    return [(1.0, s, -1)]


def claims(s, action):
    enters = (s.cell, action) in [(DOOR - 1, "east"), (DOOR + 1, "west")]
    return "the door" if enters else None


go = Subtask(
    "Go",
    ["east", "west"],
    arguments=[SHELF, TRUCK],
    until=lambda s, to: s.cell == to,
    sees=["cell"],
)
fetch = Subtask("Fetch", [go(SHELF), "lift"], until=lambda s: s.loaded or not s.waiting)
ship = Subtask("Ship", [go(TRUCK), "drop"], until=lambda s: not s.loaded)

warehouse = Domain(
    variables={"cell": CELLS, "loaded": 2, "waiting": CRATES + 1, "shipped": CRATES + 1},
    actions=["east", "west", "lift", "drop"],
    step=step,
    start=[(SHELF, 0, CRATES, 0)],
    root=Subtask("Root", [fetch, ship], until=lambda s: s.shipped == CRATES),
    effectors=Effectors(2, own=["cell", "loaded"], tick_reward=-1, claims=claims),
)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        result = run(warehouse, out=folder, runtime="local", steps=10_000)
        print(f"{result.value}, and the joint optimum is {result.optimum}")
        print(result.policy().act([(SHELF, 0, CRATES, 0)] * 2))
