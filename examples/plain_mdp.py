"""Solve an MDP that is given as arrays: the gambler's problem of Sutton and Barto (example 4.3).

The command takes this file too: `ehq solve examples/plain_mdp.py:gambler --policy`, or
`ehq run examples/plain_mdp.py:gambler --option heads=0.55`.

Output:
    with 25, stake 25 and win 0.160 of the time; the best stakes are 25
    with 50, stake 50 and win 0.400 of the time; the best stakes are 50
    with 51, stake 1 and win 0.403 of the time; the best stakes are 1, 49
    with 64, stake 11 and win 0.504 of the time; the best stakes are 11, 14, 36
"""

import numpy as np

from ehq_market import from_arrays, solve

GOAL = 100


def gambler(heads=0.4):
    # By stake, capital and next capital. A stake that is too large keeps its row of zeros.
    transitions = np.zeros((GOAL // 2 + 1, GOAL + 1, GOAL + 1))
    for capital in range(1, GOAL):
        for stake in range(min(capital, GOAL - capital) + 1):
            transitions[stake, capital, capital + stake] += heads
            transitions[stake, capital, capital - stake] += 1 - heads
    rewards = np.zeros_like(transitions)
    rewards[:, :, GOAL] = 1
    return from_arrays(transitions, rewards, discount=1, terminal=[0, GOAL])


if __name__ == "__main__":
    for row in solve(gambler()).by_state().where([25, 50, 51, 64]).records():
        print(
            f"with {row['state']}, stake {row['action']} and win {row['value']:.3f} of the time; "
            f"the best stakes are {', '.join(row['best'])}"
        )
