"""Put a Q-learner of your own into a market, beside the built-in agents.

Output:
    value 3, optimum 3
    LeaveLeftRoom/2 is a QLearner, and won ... contracts
"""

import numpy as np

from ehq_market import Extensions, Trader, run


class QLearner(Trader):
    """A line is the number of a situation, and a child is an action or a subtask."""

    epsilon = 0.1  # the world explores on its behalf

    def __init__(self, allowed):
        self.q = np.where(allowed, 0.0, -np.inf)

    def bid(self, line):
        return self.q[line].max()

    def choose(self, line):
        return self.q[line].argmax()

    def learn(self, experience):
        line, child, reward, next_line, discount = experience  # the reward includes any subsidy
        onward = 0.0 if next_line is None else self.bid(next_line)
        self.q[line, child] += 0.5 * (reward + discount * onward - self.q[line, child])


extensions = Extensions(agents={"LeaveLeftRoom": [QLearner]})

if __name__ == "__main__":
    result = run("ho1", algorithm="ehq", extensions=extensions, steps=20_000, runtime="local")
    print(f"value {result.value:g}, optimum {result.optimum:g}")

    agents, balances = result.agents(), result.balances()
    [name] = agents.where(agents["kind"] == "QLearner")["agent"]
    [won] = balances.where(balances["agent"] == name)["contracts"]
    print(f"{name} is a QLearner, and won {won:,} contracts")
