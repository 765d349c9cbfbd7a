"""Analyse a ledger in pandas, which you must install yourself. Money is in units of reward.

Output:
    What each subtask was paid, by kind:
    ...
    The 10 latest bids for each job, on average:
    ...
    LeaveLeftRoom    5.0
    ReachGoal        8.0
    ...
    Each agent's profit on a contract that it won by bidding:
    ...
    ReachGoal/1        0.0
"""

import pandas as pd

from ehq_market import run

ledger = pd.DataFrame(run("ho1", runtime="local").transfers())
ledger["subtask"] = ledger["payee"].str.partition("/")[0]

print("What each subtask was paid, by kind:")
print(ledger.pivot_table("amount", "subtask", "kind", aggfunc="sum", fill_value=0))

bids = ledger[ledger["kind"] == "bid"]
print("\nThe 10 latest bids for each job, on average:")
print(bids.groupby("for").tail(10).groupby("for")["amount"].mean())

won = bids[bids["award"].isin(["best bid", "tie"])].set_index("contract")
income = ledger[ledger["kind"].isin(["reward", "subsidy"])].groupby("contract")["amount"].sum()
profit = (income - won["amount"]).groupby(won["payer"]).median()
print("\nEach agent's profit on a contract that it won by bidding:")
print(profit.to_string())
