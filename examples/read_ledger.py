"""Follow the money in a run: one episode, the price of each door, and a query of your own.

Output:
    Episode ...: 6 steps, return 3, ended
    ...
    Root last paid 10 for the exit at row=0, col=2
    Root last paid 0 for the exit at row=5, col=2
    The bids in that episode came to 13, the rewards to 3 and the subsidies to 10
"""

from ehq_market import load, run

folder = run("ho1", runtime="local").folder
result = load(folder)  # any process can open it, even while the run is going

episode = result.episode()
print(episode)

for door in result.exits("LeaveLeftRoom").records():
    print(f"Root last paid {door['latest']:g} for the exit at {door['exit']}")

totals = result.sql(
    "SELECT kind, sum(money(amount)) AS total FROM ledger WHERE episode = ? GROUP BY kind",
    [episode.number],
)
total = dict(zip(totals["kind"], totals["total"], strict=True))
print(
    f"The bids in that episode came to {total['bid']:g}, the rewards to {total['reward']:g}",
    f"and the subsidies to {total['subsidy']:g}",
)
