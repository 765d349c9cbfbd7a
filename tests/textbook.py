"""Two tasks from chapter 4 of Sutton and Barto, each with `step` and as arrays."""

import numpy as np
from scipy.stats import poisson

from ehq_market import END, Child, Domain, Subtask, from_arrays
from examples.plain_mdp import gambler as gambler_as_arrays

__all__ = ["car_rental", "car_rental_as_arrays", "gambler", "gambler_as_arrays"]

MOVES = range(-5, 6)


def gambler(heads=0.4, goal=100):
    def step(s, action):
        stake = min(int(action), s.capital, goal - s.capital)
        tosses = [(heads, s.capital + stake), (1 - heads, s.capital - stake)]
        return [(p, (left,) if 0 < left < goal else END, left == goal) for p, left in tosses]

    def affordable(stake):
        return Child(str(stake), when=lambda s: stake <= min(s.capital, goal - s.capital))

    stakes = range(1, goal // 2 + 1)
    return Domain(
        variables={"capital": goal + 1},
        actions=list(map(str, stakes)),
        step=step,
        start=lambda s: 0 < s.capital < goal,
        root=Subtask("Root", list(map(affordable, stakes)), until=lambda s: s.capital % goal == 0),
    )


def _lot(requests, returns, most):
    """By the cars in the morning: the chances of those in the evening, and the mean takings."""

    def capped(mean, cap):
        return np.append(poisson.pmf(np.arange(cap), mean), poisson.sf(cap - 1, mean))

    evening, takings = np.zeros((most + 1, most + 1)), np.zeros(most + 1)
    returned = [capped(returns, most - left) for left in range(most + 1)]
    for cars in range(most + 1):
        for rented, chance in enumerate(capped(requests, cars)):
            evening[cars, cars - rented :] += chance * returned[cars - rented]
            takings[cars] += 10 * rented * chance
    return evening, takings


def _day(most):
    (here, paid_here), (there, paid_there) = _lot(3, 3, most), _lot(4, 2, most)

    def after(first, second, moved):
        first, second = min(first - moved, most), min(second + moved, most)
        reward = paid_here[first] + paid_there[second] - 2 * abs(moved)
        return np.outer(here[first], there[second]), reward

    return after


def car_rental(most=20):
    after = _day(most)

    def step(s, action):
        chances, reward = after(*s, min(max(int(action), -s.second), s.first))
        return [(chance, cars, reward) for cars, chance in np.ndenumerate(chances)]

    def possible(moved):
        return Child(str(moved), when=lambda s: -s.second <= moved <= s.first)

    return Domain(
        variables={"first": most + 1, "second": most + 1},
        actions=list(map(str, MOVES)),
        step=step,
        start=[(0, 0)],
        root=Subtask("Root", list(map(possible, MOVES))),
        discount=0.9,
    )


def car_rental_as_arrays(most=20):
    after, states = _day(most), (most + 1) ** 2
    transitions, rewards = np.zeros((len(MOVES), states, states)), np.zeros((states, len(MOVES)))
    for state, (first, second) in enumerate(np.ndindex(most + 1, most + 1)):
        for action, moved in enumerate(MOVES):
            if -second <= moved <= first:
                chances, rewards[state, action] = after(first, second, moved)
                transitions[action, state] = chances.ravel()
    return from_arrays(transitions, rewards, start=0, actions=MOVES)
