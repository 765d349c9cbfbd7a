"""Take a seat in a market yourself: look at a tender, outbid the planners, and do the job.

Output:
    Root/0 tenders LeaveLeftRoom at row=3, col=0
    It offers 10 for the exit at row=0, col=2
    ...
    You overbid by 1, and your balance is -1
"""

from ehq_market import ManualMarket

market = ManualMarket("ho1", "LeaveLeftRoom")
market.learn(steps=3000)  # the others find their prices

tender = market.tender
print(f"{tender.caller} tenders {tender.job} at {tender.state}")
print(f"It offers {tender.schedule['row=0, col=2']:g} for the exit at row=0, col=2")

print(market.bid(6))
print(market.offers)
for move in ["north", "north", "north", "east", "east"]:
    transfers = market.choose(move)
print(transfers)
print(f"You overbid by 1, and your balance is {market.balance:g}")
