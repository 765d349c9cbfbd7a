"""Flat Q-learners that a user would otherwise reach for, on the Gymnasium view of a domain."""

import random
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ehq_market import Domain, to_gymnasium

HORIZON = 100  # longer than any optimal episode of the taxis


class Tuning(NamedTuple):
    initial: float
    epsilon: float
    alpha: float = 1.0


BEST = Tuning(initial=99.0, epsilon=0.0)  # as the part `peers` finds


class PlainLoop:
    """The loop of Gymnasium's tutorials."""

    def __init__(self, env: Any, tuning: Tuning, seed: int) -> None:
        self.env, self.tuning, self.rng = env, tuning, random.Random(seed)
        self.q = np.full((env.observation_space.n, env.action_space.n), tuning.initial)
        self.state, _ = env.reset(seed=seed)

    def learn(self, steps: int) -> None:
        env, q, state, rng = self.env, self.q, self.state, self.rng
        _, epsilon, alpha = self.tuning
        for _ in range(steps):
            explores = rng.random() < epsilon
            action = rng.randrange(q.shape[1]) if explores else int(q[state].argmax())
            reached, reward, ended, cut, _ = env.step(action)
            target = reward if ended else reward + q[reached].max()
            q[state, action] += alpha * (target - q[state, action])
            state = env.reset()[0] if ended or cut else reached
        self.state = state


class TableRl:
    def __init__(self, env: Any, tuning: Tuning, seed: int) -> None:
        from table_rl import explorers, learners, step_size_schedulers

        np.random.seed(seed)
        self.env, actions = env, env.action_space.n
        self.agent = learners.QLearning(
            env.observation_space.n,
            actions,
            step_size_schedulers.ConstantStepSize(tuning.alpha),
            explorers.ConstantEpsilonGreedy(tuning.epsilon, actions),
            discount=1.0,
            initial_val=tuning.initial,
        )
        self.q, self.explores = self.agent.q, tuning.epsilon > 0
        self.state, _ = env.reset(seed=seed)

    def learn(self, steps: int) -> None:
        for _ in range(steps):
            # With nothing to explore, its plain argmax is much quicker than its explorer.
            reached, reward, ended, cut, _ = self.env.step(
                self.agent.act(self.state, self.explores)
            )
            self.agent.observe(reached, reward, ended, cut, True)
            self.state = self.env.reset()[0] if ended or cut else reached


Peer = Callable[[Any, Tuning, int], PlainLoop | TableRl]
PEERS: dict[str, Peer] = {"plain loop": PlainLoop, "table-rl": TableRl}


class Arrival(NamedTuple):
    steps: int | None
    seconds: float | None


def race(peer: Peer, domain: Domain, optimum: float, tuning: Tuning, seed: int) -> Arrival:
    """When the greedy policy is first optimal. Unlike ours, it is not asked to stay so."""
    learner, steps, seconds = peer(to_gymnasium(domain), tuning, seed), 0, 0.0
    while steps < 5_000_000:
        stride, began = max(1000, steps // 20), time.perf_counter()
        learner.learn(stride)
        steps, seconds = steps + stride, seconds + time.perf_counter() - began
        if _value(domain, learner.q.argmax(axis=1)) >= optimum - 1e-6:
            return Arrival(steps, seconds)
    return Arrival(None, None)


def _value(domain: Domain, actions: NDArray[np.intp]) -> float:
    """Of a policy in a deterministic domain."""
    table = domain.table
    assert table is not None and table.deterministic
    outcomes = table.first[np.arange(len(actions)) * len(domain.actions) + actions]
    values = np.append(np.full(len(actions), -1e6), 0.0)  # END has the index -1
    for _ in range(HORIZON):
        values[:-1] = table.reward[outcomes] + values[table.next_state[outcomes]]
    return float(table.starts.probability @ values[table.starts.states])
