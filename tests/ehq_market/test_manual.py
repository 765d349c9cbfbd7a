"""Trading by hand, and following a run's trades."""

import numpy as np
import pytest

from ehq_market import EhqError, ManualMarket, Watcher, run

UPPER = ("north", "north", "north", "east", "east")


@pytest.mark.parametrize("algorithm", ["planner", "ehq"])
def test_a_contract_won_by_hand_pays_as_the_market_page_says(algorithm):
    market = ManualMarket("ho1", "LeaveLeftRoom", algorithm=algorithm, agents=1)
    market.learn(3000 if algorithm == "planner" else 20_000)
    job, caller, state, schedule = market.tender
    assert (job, caller, state, market.turn) == ("LeaveLeftRoom", "Root/0", "row=3, col=0", None)
    assert (schedule["row=0, col=2"], schedule["row=5, col=2"]) == pytest.approx((10, 0), abs=0.01)

    lost = market.bid(4)
    assert lost["payer"][0] == "LeaveLeftRoom/0" and market.balance == 0
    assert market.offers["amount"] == pytest.approx([5, 4], abs=0.01)
    [won] = market.bid(6).records()
    assert (won["kind"], won["payer"], won["amount"], market.tender) == (
        "bid",
        market.name,
        6,
        None,
    )
    assert market.turn.children == ("north", "east", "south", "west")
    last = [market.choose(move) for move in UPPER][-1]
    assert last["kind"][:2].tolist() == ["reward", "subsidy"]
    assert market.balance == pytest.approx(-6 - 5 + 10, abs=0.01)


def test_a_move_out_of_turn_is_explained():
    with pytest.raises(EhqError, match="not 'Nobody'"):
        ManualMarket("ho1", "Nobody")
    market = ManualMarket("ho1", "ReachGoal")
    market.learn(1000)
    for move, message in [
        (lambda: market.choose("east"), "no contract"),
        (lambda: market.bid("9"), "a number"),
        (lambda: market.bid(1e30), "a number within"),
        (lambda: market.learn(0), "steps should be"),
    ]:
        with pytest.raises(EhqError, match=message):
            move()
    market.bid(100)
    for move, message in [
        (lambda: market.bid(1), "no tender"),
        (market.learn, "hold a contract"),
        (lambda: market.choose("up"), "no child 'up'"),
    ]:
        with pytest.raises(EhqError, match=message):
            move()


@pytest.mark.slow
def test_a_watcher_is_told_of_every_transfer_once(tmp_path):
    heard = []

    class Follower(Watcher):
        def trades(self, transfers):
            heard.extend(transfers.records())

    result = run("ho1", runtime="local", steps=300, out=tmp_path, watcher=Follower())
    ledger = result.transfers()
    assert heard == ledger.records()
    rewards = ledger.where(ledger["kind"] == "reward")
    assert rewards.height == 300 and set(rewards["amount"]) <= {-1, -2, -10, 8}
    assert np.isin("row=3, col=0", rewards["state"])
