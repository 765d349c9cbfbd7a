"""Auction rules with a reserve price, and the record of losing bids."""

import numpy as np
import pytest

from economy.protocol.accounting import BID, BY_RULE, UNIT
from economy.world import turns
from ehq_market import END, Domain, EhqError, Extensions, Subtask, run
from tests.builtin_domains import builtin
from tests.markets import economy_for, trade, value_of
from tests.traders import Learner, variant


def errands(depth=1):
    """Root calls Far, which earns 2 and leaves it 5; Near, which earns 3; or stays, for 1."""
    far, near = (
        Subtask(name.title(), [name], until=lambda s: s.at > 0) for name in ("far", "near")
    )
    steps = {"far": ((1,), 2), "near": (END, 3), "stay": (END, 1)}
    root = Subtask("Pick", ["stay", near, far])
    return Domain(
        variables={"at": 2},
        actions=list(steps),
        step=lambda s, action: [(1, END, 5) if s.at else (1, *steps[action])],
        start=[(0,)],
        root=root if depth == 1 else Subtask("Root", [root]),
    )


def reserve(price):
    return lambda bids: (bids.argmax(), bids.max()) if bids.max() >= price else None


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["planner", "ehq"])
@pytest.mark.parametrize(("price", "value"), [(1.5, 7), (2.5, 3), (3.5, 1)])
def test_a_caller_whose_bids_are_refused_chooses_again(kind, price, value):
    """Far's bid is 2, as its only exit gets no subsidy."""
    domain = errands()
    outcome = trade(economy_for(domain, kind, Extensions(auction=reserve(price))), 6000)
    assert value_of(outcome.economy, domain) == value
    assert np.median(outcome.episodes["reward"][1000:]) == value
    awarded = outcome.transfers[outcome.transfers["award"] == BY_RULE]
    assert (awarded["amount"] >= price * UNIT).all()


def test_a_users_agent_falls_back_on_its_ranking():
    asked = []
    stubborn = variant(
        Learner,
        epsilon=0.0,
        bid=lambda self, line: 100,
        choose=lambda self, line: 2 if self.view(line)["at"] == 0 else 0,
        rank=lambda self, line: asked.append(line) or [2, 1, 0],
    )
    domain, own = errands(depth=2), Extensions(agents={"Pick": [stubborn]}, auction=reserve(2.5))
    outcome = trade(economy_for(domain, extensions=own, no_lots=True), 3000)
    assert value_of(outcome.economy, domain) == np.median(outcome.episodes["reward"]) == 3
    assert set(asked) == {0}


@pytest.mark.slow
def test_a_rule_that_refuses_everything_ends_the_run_with_the_cause(tmp_path):
    never = {"extensions": Extensions(auction=lambda bids: None), "runtime": "local"}
    result = run("ho1", out=tmp_path / "planners", **never)
    assert (
        "may never finish" in result.shortfall and "your own agents and rules" in result.shortfall
    )
    with pytest.raises(EhqError, match="refused every bid at the start of"):
        run("ho1", algorithm="ehq", out=tmp_path / "learners", **never)


@pytest.mark.slow
def test_keeping_all_bids_changes_nothing_else():
    def traded(**settings):
        offers, economy = (
            [],
            economy_for(
                builtin("ho1"), agents=200, runtime="local", worlds=512, **settings, kind="ehq"
            ),
        )
        outcome = trade(economy, 60_000, lambda progress: offers.append(progress.entries.offers))
        return outcome.transfers, np.concatenate(offers)

    (transfers, sample), (same, every) = traded(), traded(all_bids=True)
    assert transfers.tolist() == same.tolist()
    assert len(every) == transfers["bidders"][transfers["kind"] == BID].sum(dtype=int)
    assert len(every) > 10 * max(len(sample), turns.MOST_BIDS)
