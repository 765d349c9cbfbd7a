"""Learn the two-door task with subsidies and without, and ask each policy which way to go.

Output:
    planner returns 3, of a possible 3, and turns north at the wall
    rehq returns -6, of a possible 3, and turns south at the wall
"""

from ehq_market import run

BESIDE_THE_WALL = (3, 1)  # row and column

for algorithm in ("planner", "rehq"):  # rehq is a market that pays no subsidies
    result = run("ho1", algorithm=algorithm, steps=5000, runtime="local")
    policy = result.policy()
    policy.reset()
    print(
        f"{algorithm} returns {result.value:g}, of a possible {result.optimum:g},",
        f"and turns {policy.act(BESIDE_THE_WALL)} at the wall",
    )
