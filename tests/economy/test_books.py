from functools import cache

import pytest

import ehq_market

both = pytest.mark.parametrize("name", ["ho1", "taxi-fuel"])
# Rivals explore once the incumbents have learned.
RIVALS_TURN = "(SELECT min(seq) FROM ledger WHERE award = 'exploring' AND payer LIKE '%/1')"


@pytest.fixture(scope="module")
def run_of(tmp_path_factory):
    @cache
    def run_of(name):
        return ehq_market.run(name, runtime="local", out=tmp_path_factory.mktemp(name))

    return run_of


def accounts(run):
    """Root's, and then the others'."""
    root, *others = run.balances().records()
    assert root["agent"] == "Root/0"
    return root, others


@both
def test_honest_agents_break_even_and_root_keeps_the_surplus(run_of, name):
    root, others = accounts(run_of(name))
    assert root["balance"] > 0
    assert max(abs(agent["balance"]) for agent in others) <= 0.01 * root["balance"]


@both
def test_grants_pay_for_exploring_and_balance_the_books(run_of, name):
    run = run_of(name)
    root, others = accounts(run)
    granted = sum(agent["grants"] for agent in others)
    ((earned,),) = run.ledger.rows("SELECT sum(reward) FROM episodes")
    assert root["grants"] == 0
    assert all(agent["grants"] != 0 for agent in others)
    assert granted > 0.01 * root["balance"]  # so without them, agents would not break even
    assert sum(agent["balance"] for agent in (root, *others)) == pytest.approx(earned + granted)
    assert run.ledger.rows("SELECT DISTINCT payer FROM ledger WHERE kind = 'grant'") == [("world",)]


def test_once_learned_the_upper_door_fetches_10_even_from_an_explorer(run_of):
    run = run_of("ho1")
    (door,) = [each for each in run.exits().records() if each["exit"] == "row=0, col=2"]
    paid = run.sql(
        f"""SELECT DISTINCT bid.award = 'exploring' AS explores, money(subsidy.amount) AS amount
        FROM ledger subsidy JOIN ledger bid USING (contract)
        WHERE subsidy.kind = 'subsidy' AND bid.kind = 'bid' AND subsidy.state = ?
            AND bid.seq >= {RIVALS_TURN}""",
        [run.domain.hierarchy.space.index((0, 2))],
    )
    assert set(zip(paid["explores"], paid["amount"], strict=True)) == {(True, 10), (False, 10)}
    assert door["highest"] == 10  # and optimism never raised it, even before


@both
def test_once_rivals_have_explored_most_contracts_have_two_bidders(run_of, name):
    ((contracts, contested),) = run_of(name).ledger.rows(
        f"""SELECT count(*), count(*) FILTER (bidders = 2) FROM ledger
        WHERE kind = 'bid' AND seq >= {RIVALS_TURN}"""
    )
    assert contested > contracts / 2 > 1000


@both
def test_every_bid_says_why_it_won(run_of, name):
    awards = run_of(name).ledger.rows(
        "SELECT award, min(bidders) FROM ledger WHERE kind = 'bid' GROUP BY award"
    )
    assert dict(awards) == {"best bid": 1, "tie": 2, "exploring": 0}
