"""Learn your own Gymnasium environment as it stands, and play the stored policy in it.

Output:
    The variables are key, robot_0, robot_1, and the value is -6
    The policy is home after 6 steps
"""

import gymnasium
import numpy as np
from gymnasium import spaces

from ehq_market import from_gymnasium, load, run


class Fetch(gymnasium.Env):
    """Fetch the key from the far end of a 2x3 room, and bring it back. Each step costs 1."""

    observation_space = spaces.Dict(key=spaces.Discrete(2), robot=spaces.MultiDiscrete([2, 3]))
    action_space = spaces.MultiDiscrete([2, 2])  # an axis, and a way along it

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.key, self.robot = 0, np.array(options["start"])
        return {"key": self.key, "robot": self.robot.copy()}, {}

    def step(self, action):
        axis, way = action
        self.robot[axis] += 2 * way - 1
        self.robot = self.robot.clip(0, [1, 2])
        self.key |= self.robot.tolist() == [1, 2]
        is_home = self.key and not self.robot.any()
        return {"key": self.key, "robot": self.robot.copy()}, -1.0, is_home, False, {}


options = {"start": [0, 0]}
task = from_gymnasium(lambda: gymnasium.wrappers.TimeLimit(Fetch(), 50), reset_options=options)
result = run(task, steps=500, measure_episodes=2, runtime="local")
print(f"The variables are {', '.join(task.variables)}, and the value is {result.value:g}")

env, policy = Fetch(), load(result.folder).policy()
observation, _ = env.reset(options=options)
policy.reset()
steps, terminated = 0, False
while not terminated:
    observation, _, terminated, _, _ = env.step(policy.act(observation))
    steps += 1
print(f"The policy is home after {steps} steps")
