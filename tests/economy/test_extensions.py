import math

import pytest

from economy.protocol.accounting import BID, SUBSIDY, UNIT
from ehq_market import EhqError, Extensions, resume, run
from tests.builtin_domains import builtin
from tests.markets import economy_for, learned, trade, value_of
from tests.traders import Learner, joined_by

GUEST = 4  # the account of LeaveLeftRoom/2


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["ehq", "planner"])
def test_a_users_agent_learns_its_way_to_the_right_bid(kind):
    domain = builtin("ho1")
    outcome = trade(economy_for(domain, kind, extensions=joined_by(Learner)), 1_000_000)
    bids = outcome.transfers[outcome.transfers["kind"] == BID]
    assert bids["amount"][bids["payer"] == GUEST][-1] == pytest.approx(5 * UNIT, rel=0.01)
    assert value_of(outcome.economy, domain) == 3


@pytest.mark.parametrize(
    ("method", "fault", "message"),
    [
        ("bid", lambda self, line: math.nan, "bid nan"),
        ("choose", lambda self, line: 7, "chose the child 7"),
        ("learn", lambda self, experience: 1 / 0, "ZeroDivisionError"),
        ("learn", lambda self, experience: [-1], "not one of its lines"),
    ],
)
def test_an_agent_that_breaks_the_rules_is_named(method, fault, message):
    faulty = type("Faulty", (Learner,), {method: fault})
    with pytest.raises(EhqError, match=f"LeaveLeftRoom/2: .*{message}"):
        trade(economy_for(builtin("ho1"), "ehq", extensions=joined_by(faulty)), 1000)


def test_a_users_agent_is_checkpointed_and_resumed(tmp_path):
    fixed = {"algorithm": "ehq", "runtime": "local", "extensions": joined_by(Learner)}
    whole = run("ho1", steps=2000, out=tmp_path / "whole", **fixed)
    run("ho1", steps=1069, out=tmp_path / "parts", **fixed)  # a milestone
    with pytest.raises(EhqError, match="give them again"):
        resume(tmp_path / "parts", steps=2000)
    parts = resume(tmp_path / "parts", steps=2000, extensions=fixed["extensions"])
    assert parts.ledger_digest == whole.ledger_digest


def test_a_users_auction_picks_the_winner_and_the_price():
    to_the_last = Extensions(auction=lambda bids: (len(bids) - 1, 1.5))
    transfers = trade(economy_for(builtin("ho1"), extensions=to_the_last)).transfers
    bids = transfers[transfers["kind"] == BID]
    assert set(bids["amount"][bids["bidders"] > 0]) == {1.5 * UNIT}
    assert set(bids["payer"][-10:]) == {3, 5}


def test_a_users_subsidy_rule_changes_what_children_do():
    """The upper door costs one more step and is worth 10 more, so it needs over a tenth."""
    stingy = Extensions(subsidy=lambda value, lowest: 0.05 * (value - lowest))
    assert learned(builtin("ho1"), "ehq", extensions=stingy) == -6
    flat = Extensions(subsidy=lambda value, lowest: 2.0)
    transfers = trade(economy_for(builtin("ho1"), "ehq", extensions=flat), 500).transfers
    assert set(transfers["amount"][transfers["kind"] == SUBSIDY]) == {2 * UNIT}


@pytest.mark.parametrize(
    ("extensions", "message"),
    [
        (Extensions(auction=lambda bids: (9, 0.0)), r"auction rule returned \[9, 0.0\], .* below"),
        (Extensions(auction=lambda bids: (0, math.nan)), r"returned \[0, nan\]"),
        (Extensions(auction=lambda bids: bids.argmax()), "index and a price, or None"),
        (
            Extensions(auction=lambda bids: (0, bids[9])),
            r"raised IndexError on line \d+ .*given the bids",
        ),
        (Extensions(auction=lambda bids: object()), "cannot compile the auction rule"),
        (Extensions(subsidy=lambda value, lowest: value), "needs the algorithm ehq"),
        (Extensions(agents={"Nobody": [Learner]}), "not 'Nobody'"),
        (Extensions(agents={"ReachGoal": Learner}), "list of subclasses of Trader"),
    ],
)
def test_a_faulty_extension_is_explained(tmp_path, extensions, message):
    with pytest.raises(EhqError, match=message):
        run("ho1", runtime="local", steps=100, out=tmp_path, extensions=extensions)
