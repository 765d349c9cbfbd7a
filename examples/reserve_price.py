"""What does a reserve price earn? Root sells an errand at second price, or runs it itself for 3.

The errand is worth 10 to its bidders. One bids that, and the other 6 less.

Output:
    reserve  0: Root gets 4 an episode, and the errand goes to Errand/0
    reserve  7: Root gets 7 an episode, and the errand goes to Errand/0
    reserve 11: Root gets 3 an episode, and the errand goes to nobody
"""

import numpy as np

from ehq_market import END, Cohort, Domain, Extensions, Subtask, run

domain = Domain(
    variables={"done": 2},
    actions=["deliver", "walk"],
    step=lambda s, action: [(1, END, 10 if action == "deliver" else 3)],
    start=[(0,)],
    root=Subtask("Root", [Subtask("Errand", ["deliver"]), "walk"]),
)
population = {"Errand": [Cohort(), Cohort(margin=6)]}


def with_reserve(reserve):
    def second_price(bids):
        if bids.max() < reserve:
            return None  # all are refused, and the caller chooses again
        runner_up = np.sort(bids)[-2] if len(bids) > 1 else reserve
        return bids.argmax(), max(runner_up, reserve)

    return Extensions(auction=second_price)


extensions = with_reserve(7.0)

if __name__ == "__main__":
    for reserve in (0.0, 7.0, 11.0):
        rule = with_reserve(reserve)
        result = run(domain, extensions=rule, population=population, steps=5000, runtime="local")
        transfers = result.transfers()
        episode = transfers.where(transfers["episode"] == result.episode().number)
        [income] = episode.where(episode["payee"] == "Root/0").records()
        winner = income["payer"] if income["kind"] == "bid" else "nobody"
        print(
            f"reserve {reserve:2g}: Root gets {income['amount']:g} an episode,",
            f"and the errand goes to {winner}",
        )
