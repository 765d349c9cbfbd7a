"""What a strategy earns with several effectors: its exact chain, or one episode's rewards."""

import numpy as np

from domains.effectors.policy import JointPolicy, Numbers, Stacks
from domains.effectors.tick import OUTCOME, first_states, outcomes, play
from domains.errors import TooLarge
from domains.exact.process import CHOICE, NONE, NOWHERE, Process
from domains.hierarchy import Hierarchy
from domains.strategy import Strategy
from domains.table import ENDED, Table

MAX_TRANSITIONS = 50_000


def joint_chain(hierarchy: Hierarchy, table: Table, strategy: Strategy) -> Process:
    """As `chain_of` gives it. A node has a state and a stack for each effector."""
    from scipy.sparse import csr_array

    policy, rules = JointPolicy(hierarchy, strategy), hierarchy.effectors
    assert rules is not None
    starts = first_states(rules, table.starts.states).tolist()
    nodes: list[tuple[Stacks, Numbers]] = [((), tuple(each)) for each in starts]
    numbers, rows, moves = dict[tuple[Stacks, Numbers], int](), [], []
    found = np.zeros(MAX_TRANSITIONS, OUTCOME)
    after = np.zeros((len(found), len(rules.starts)), np.int64)
    for number, (before, states) in enumerate(nodes):  # which grows meanwhile
        if rules.is_over[states[0]]:  # as only a start can be
            rows.append((0.0, ENDED, NONE))
            continue
        stacks, actions = policy.choose(before, states)
        if actions is None:
            rows.append((0.0, NOWHERE, NONE))
            moves.append((hierarchy.discount, number, number))
            continue
        count = outcomes(table, rules, np.array(states), np.array(actions), found, after)
        if len(moves) + count > MAX_TRANSITIONS:
            raise TooLarge(f"the policy meets over {MAX_TRANSITIONS:,} joint transitions")
        chances, exit = found["probability"][:count], NOWHERE
        for chance, reached in zip(chances.tolist(), after[:count].tolist(), strict=True):
            if reached[0] == ENDED:
                exit = ENDED
                continue
            if (node := (stacks, tuple(reached))) not in numbers:
                numbers[node] = len(nodes)
                nodes.append(node)
            moves.append((hierarchy.discount * chance, number, numbers[node]))
        rows.append((chances @ found["reward"][:count], exit, 0))
    choices, zeros = np.zeros(len(nodes), CHOICE), np.zeros(len(nodes), np.int64)
    choices[["reward", "exit", "taker"]], choices["node"] = rows, np.arange(len(nodes))
    weights, *ends = np.reshape(moves, (-1, 3)).T
    matrix = csr_array(
        (weights.astype(np.float64), np.array(ends, np.int32)), shape=(len(nodes), len(nodes))
    )
    return Process(zeros, zeros, choices, matrix, hierarchy.discount < 1, *[zeros[:0]] * 4)


def joint_rewards(
    policy: JointPolicy, table: Table, seed: int, longest: int
) -> tuple[list[float], bool]:
    """Those of an episode's first ticks, and whether it ended within them."""
    random, rules, rewards = np.random.default_rng(seed), policy.hierarchy.effectors, list[float]()
    assert rules is not None
    [states] = first_states(
        rules, random.choice(table.starts.states, 1, p=table.starts.probability)
    )
    if rules.is_over[states[0]]:
        return rewards, True
    policy.reset()
    while len(rewards) < longest and (actions := policy.decide(tuple(states.tolist()))):
        draws = random.random(len(states))
        rewards.append(play(table, rules, states.copy(), np.array(actions), draws, states)[1])
        if states[0] == ENDED:
            return rewards, True
    return rewards, False
