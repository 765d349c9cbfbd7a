"""Agents as users write them."""

import numpy as np

from ehq_market import Extensions, Trader


class Learner(Trader):
    epsilon, rate = 0.1, 1.0

    def __init__(self, allowed):
        self.q = np.where(allowed, 0.0, -np.inf)

    def bid(self, line):
        return self.q[line].max()

    def choose(self, line):
        return self.q[line].argmax()

    def learn(self, experience):
        line, child, reward, next_line, discount = experience
        target = reward + (0 if next_line is None else discount * self.q[next_line].max())
        self.q[line, child] += self.rate * (target - self.q[line, child])


class Gambler(Learner):
    """It is live, and draws its own random bids and choices."""

    live, epsilon = True, 0.0

    def bid(self, line):
        return self.q[line].max() + self.random.normal()

    def choose(self, line):
        if self.random.random() < 0.1:
            return self.random.choice(np.flatnonzero(self.q[line] > -np.inf))
        return super().choose(line)


def variant(base=Learner, **members):
    return type(base.__name__, (base,), members)


def joined_by(kind, subtask="LeaveLeftRoom", **rules):
    return Extensions(agents={subtask: [kind]}, **rules)
