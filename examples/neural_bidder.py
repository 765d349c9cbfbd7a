"""A live bidder with a small neural network, beside planners in taxi's Navigate market.

At first it thinks that driving is free, so it wins every auction and loses money. Then it learns.

Output:
    taxi: value 88.555, optimum 88.555
    Its first 100 bids were ... off the planners', and its last 100 were 0...
"""

import numpy as np

from ehq_market import Extensions, Trader, run


class NeuralBidder(Trader):
    """The network gives the cost of the rest of a drive, for each move. The subsidy is known."""

    live = True  # so it is asked each time, about many episodes at once
    epsilon = 0.2

    def __init__(self, allowed):
        self.hidden = self.random.normal(0, 0.5, (5 + 5 + 4, 256))
        self.output = np.zeros((256, len(self.children)))
        self.memory = {}  # the outcome of each move that it has tried

    def features(self, lines):
        view, stand = self.view(lines), self.argument(lines)[:, None]
        return np.c_[np.eye(5)[view["row"]], np.eye(5)[view["col"]], stand == list("RGYB")]

    def units(self, inputs):
        return np.maximum(inputs @ self.hidden - 1, 0)  # so that few are active at once

    def values(self, lines):
        return self.units(self.features(lines)) @ self.output

    def subsidy(self, line):
        stand, _end = self.schedule(line).values()
        return stand

    def bid_all(self, lines):
        return self.values(lines).max(axis=1) + [self.subsidy(line) for line in lines]

    def choose_all(self, lines):
        return self.values(lines).argmax(axis=1)

    def learn_all(self, experiences):
        for line, child, reward, next_line, _ in experiences:
            if next_line is None:
                self.memory[line, child] = (line, child, reward - self.subsidy(line), line, 0)
            else:
                self.memory[line, child] = (line, child, reward, next_line, 1)
        known = np.array(list(self.memory.values()))
        for _ in range(1 + len(experiences) // 2):
            lines, children, rewards, next_lines, goes_on = self.random.choice(known, 32).T
            self.train(*np.int64([lines, children, next_lines]), rewards, goes_on)

    def train(self, lines, children, next_lines, rewards, goes_on):
        """One step of gradient descent on the error of Q-learning."""
        inputs = self.features(lines)
        units = self.units(inputs)
        targets = rewards + goes_on * self.values(next_lines).max(axis=1)
        errors = (targets[:, None] - units @ self.output) * np.eye(len(self.children))[children]
        errors = 0.01 * np.clip(errors, -1, 1)
        self.hidden += inputs.T @ (errors @ self.output.T * (units > 0))
        self.output += units.T @ errors


extensions = Extensions(agents={"Navigate": [NeuralBidder]})

if __name__ == "__main__":
    result = run("taxi", extensions=extensions, steps=30_000, all_bids=True, runtime="local")
    print(f"taxi: value {result.value:g}, optimum {result.optimum:g}")

    gaps = result.sql(
        """SELECT money(abs(own.amount - planner.amount)) AS gap
        FROM offers own JOIN offers planner USING (contract)
        WHERE own.bidder = 'Navigate/2' AND planner.bidder = 'Navigate/0' ORDER BY contract"""
    )["gap"]
    first, last = gaps[:100].mean(), gaps[-100:].mean()
    print(
        f"Its first 100 bids were {first:.2f} off the planners', and its last 100 were {last:.2f}"
    )
