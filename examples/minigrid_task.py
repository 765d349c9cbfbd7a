"""Learn MiniGrid's DoorKey on four layouts, and play the real environment on any.

It needs the extra `minigrid`.

Output:
    MiniGrid-DoorKey-6x6-v0 on 4 of its layouts
    seed 100: 0.9...
    seed 101: 0.963
    seed 102: 0.960
"""

import gymnasium

from ehq_market import from_minigrid, run

task = from_minigrid("MiniGrid-DoorKey-6x6-v0", layouts=4)
policy = run(task, runtime="local", steps=1000, measure_episodes=4).policy()
print(task.name)

env = gymnasium.make("MiniGrid-DoorKey-6x6-v0")
for seed in range(100, 103):
    env.reset(seed=seed)
    policy.reset()
    terminated = truncated = False
    while not (terminated or truncated):
        _, reward, terminated, truncated, _ = env.step(policy.act(env))
    print(f"seed {seed}: {reward:.3f}")
