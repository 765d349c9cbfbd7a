"""A task as a reward machine: fetch a coffee, and take it to the office.

The nearer coffee is the longer way round. `hrm`, the usual hierarchical learner for reward
machines, goes for it all the same. In a market, the subsidy for the other one pays for the walk.

Output:
    planner 0.6561 of 0.6561
    hrm 0.5314 of 0.6561
"""

from ehq_market import Domain, RewardMachine, run

PLACES = {1: {"coffee"}, 6: {"coffee"}, 7: {"office"}}


def step(s, action):
    cell = min(max(s.cell + (1 if action == "right" else -1), 0), 7)
    return [(1.0, (cell,), 0.0)]


corridor = Domain(
    variables={"cell": 8}, actions=["left", "right"], step=step, start=[(2,)], discount=0.9
)
machine = RewardMachine(
    [
        ("fetch", "!coffee", "fetch", 0),
        ("fetch", "coffee", "deliver", 0),
        ("deliver", "!office", "deliver", 0),
        ("deliver", "office", "done", 1),
    ],
    initial="fetch",
    terminal=["done"],
)
task = machine.on(corridor, labels=lambda s: PLACES.get(s.cell))

for algorithm in ("planner", "hrm"):
    result = run(task, algorithm=algorithm, runtime="local", steps=5000)
    print(f"{algorithm} {result.value:.4f} of {result.optimum:.4f}")
