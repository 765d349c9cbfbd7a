"""What a user's own agent is charged, told and asked."""

import dataclasses
import pickle
from collections import defaultdict, deque

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from economy.agents.checkpointing import from_bytes
from economy.learning.episodes import FINISHED
from economy.protocol.accounting import BID, BY_LOT, BY_RULE, REWARD, SUBSIDY, UNIT
from ehq_market import EhqError, Trader, resume, run
from tests.builtin_domains import builtin
from tests.markets import economy_for, trade, value_of
from tests.traders import Gambler, Learner, joined_by, variant

GUEST = 4  # the account of LeaveLeftRoom/2


def trader_of(economy):
    return economy.host.hosted[GUEST - 1].agent.trader


def gain(transfers, account):
    amounts = transfers["amount"]
    return (
        amounts[transfers["payee"] == account].sum() - amounts[transfers["payer"] == account].sum()
    )


@settings(max_examples=6, deadline=None, derandomize=True)
@given(
    bid=st.floats(-2000, 2000) | st.floats(-10, 30),
    task=st.sampled_from([("ho1", "LeaveLeftRoom"), ("taxi", "Navigate"), ("taxi", "Get")]),
    auction=st.sampled_from(["first", "second"]),
    step_limit=st.sampled_from([None, 12]),
    seed=st.integers(0, 99),
)
@example(-1000, ("taxi", "Navigate"), "first", None, 0)
@example(-1000, ("ho1", "LeaveLeftRoom"), "second", None, 0)
@example(1000, ("taxi", "Navigate"), "second", 12, 0)
@pytest.mark.slow
def test_no_fixed_bid_profits_against_optimal_truthful_rivals(bid, task, auction, step_limit, seed):
    domain, guest = builtin(task[0]), variant(bid=lambda self, line: bid)
    if step_limit:
        domain = dataclasses.replace(domain, step_limit=step_limit)
    economy = economy_for(domain, extensions=joined_by(guest, task[1]), auction=auction, seed=seed)
    [account] = [
        n + 1 for n, each in enumerate(economy.market.seats.members) if each.traits.guest == 0
    ]
    trade(economy, 8000)
    economy.market.reckoner.reckon()
    later = trade(economy, 16_000)
    economy.market.reckoner.reckon()
    reckonings = np.concatenate([later.reckonings, economy.market.reckoner.collect()])
    own = reckonings[reckonings["agent"] == account - 1][1:]
    assert own["tenders"].sum() > 0 and own["profit"].max() <= 1e-6
    # A contract's own payments show the same, apart from any grant.
    transfers = later.transfers
    closed = transfers["contract"][(transfers["kind"] == SUBSIDY) & (transfers["payee"] == account)]
    opened = transfers["contract"][(transfers["kind"] == BID) & (transfers["payer"] == account)]
    ended = later.episodes["episode"][later.episodes["ending"] == FINISHED]
    whole = np.isin(transfers["episode"], ended[ended > transfers["episode"][0]])
    assert len(np.intersect1d(opened, closed)) > 0
    assert gain(transfers[whole], account) <= len(opened)  # millionths, for rounding


@pytest.mark.parametrize("kind", ["planner", "ehq"])
@pytest.mark.parametrize("auction", ["first", "second"])
def test_a_contract_that_goes_by_lot_costs_the_highest_bid(kind, auction):
    lowball = joined_by(variant(bid=lambda self, line: -1000))
    economy = economy_for(builtin("ho1"), kind, lowball, auction=auction, all_bids=True)
    offers = []
    transfers = trade(
        economy, 5000, lambda progress: offers.append(progress.entries.offers)
    ).transfers
    lots, offers = transfers[transfers["award"] == BY_LOT], np.concatenate(offers)
    assert GUEST in lots["payer"]
    for lot in lots[lots["bidders"] > 1]:  # at first, no planner has a price
        assert lot["amount"] == offers["amount"][offers["contract"] == lot["contract"]].max()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "subtask", "discount", "settings"),
    [
        ("planner", "Navigate", 1, {}),
        ("planner", "Navigate", 1, {"auction": "second"}),
        ("ehq", "Navigate", 1, {"endowment": 50}),
        ("ehq", "Get", 0.95, {}),
    ],
)
def test_a_low_bid_is_never_paid_even_while_its_rivals_learn(kind, subtask, discount, settings):
    domain = dataclasses.replace(builtin("taxi"), discount=discount)
    lowball = joined_by(variant(bid=lambda self, line: -10_000), subtask)
    outcome = trade(economy_for(domain, kind, lowball, **settings), 6000)
    members, transfers = outcome.economy.market.seats.members, outcome.transfers
    [account] = [n + 1 for n, each in enumerate(members) if each.traits.guest == 0]
    paid = transfers["amount"][(transfers["payer"] == account) & (transfers["kind"] <= SUBSIDY)]
    assert len(paid) and paid.min() > -5000 * UNIT


def test_a_rule_is_given_only_the_bids_that_were_made():
    absent = variant(bid=lambda self, line: -np.inf)
    own = joined_by(absent, auction=lambda bids: (len(bids) - 1, bids.mean()))
    transfers = trade(economy_for(builtin("ho1"), extensions=own), 3000).transfers
    awarded = transfers[(transfers["award"] == BY_RULE) & (transfers["detail"] == 1)]
    assert GUEST not in awarded["payer"] and awarded["amount"][-1] == 5 * UNIT


@pytest.mark.parametrize("kind", ["planner", "ehq"])
def test_lots_can_be_turned_off(kind):
    lowball = joined_by(variant(bid=lambda self, line: -1000))
    transfers = trade(economy_for(builtin("ho1"), kind, lowball, no_lots=True), 5000).transfers
    assert BY_LOT not in transfers["award"] and GUEST not in transfers["payer"][-3000:]


def test_an_agent_that_makes_no_bid_gets_no_contract_and_hears_nothing():
    absent = variant(bid=lambda self, line: -np.inf, hear=lambda self, auction: 1 / 0)
    transfers = trade(economy_for(builtin("ho1"), "ehq", joined_by(absent)), 3000).transfers
    assert GUEST not in transfers["payer"]


@pytest.mark.parametrize(("kind", "upper", "lower"), [("planner", 8, -2), ("ehq", 10, 0)])
def test_an_agent_sees_its_view_and_its_schedule(kind, upper, lower):
    trade(economy := economy_for(builtin("ho1"), kind, joined_by(Learner)), 30_000)
    trader = trader_of(economy)
    assert trader.view(3 * 4) == {"row": 3, "col": 0} and trader.argument(0) is None
    assert trader.children == ("north", "east", "south", "west")
    subsidies = {
        tuple(trader.view(line).values()): each for line, each in trader.schedule(0).items()
    }
    assert (subsidies[0, 2], subsidies[5, 2]) == pytest.approx((upper, lower), abs=0.01)


def test_an_agent_sees_its_argument_on_many_lines_at_once():
    economy = economy_for(builtin("taxi"), "ehq", joined_by(Learner, "Navigate"))
    trader = economy.host.hosted[max(economy.host.hosted)].agent.trader
    lines = np.array([7, 26 + 24, 4 * 26 - 1])
    assert trader.argument(lines).tolist() == ["R", "G", "B"]
    assert [each.tolist() for each in trader.view(lines).values()] == [[1, 4, -1], [2, 4, -1]]


def test_a_bid_that_rests_on_the_schedule_follows_it():
    """The upper door is 5 steps away, and it never wins, so it never learns."""

    def bid(self, line):
        return max(self.schedule(line).values()) - 6

    economy = economy_for(
        builtin("ho1"), extensions=joined_by(variant(bid=bid)), no_lots=True, all_bids=True
    )
    offers = []
    trade(economy, 3000, lambda progress: offers.extend(progress.entries.offers))
    assert [each["amount"] for each in offers if each["bidder"] == GUEST][-1] == 4 * UNIT


@pytest.mark.parametrize("live", [False, True])
def test_an_agent_hears_of_every_auction_that_it_entered(live):
    heard = []
    listener = variant(hear=lambda self, auction: heard.append(auction), live=live)
    transfers = trade(
        economy_for(builtin("ho1"), "ehq", joined_by(listener), worlds=4), 3000
    ).transfers
    sales = transfers[(transfers["kind"] == BID) & (transfers["detail"] == 1)]
    assert [each.won for each in heard] == (sales["payer"] == GUEST).tolist()
    assert [each.price for each in heard] == pytest.approx(sales["amount"] / UNIT, abs=1e-6)


@pytest.mark.parametrize("kind", ["planner", "ehq"])
def test_a_live_agent_is_asked_for_each_bid_and_choice_in_batches(kind):
    batches, bids = [], set()

    class Counter(Trader):
        live, asked = True, 0

        def bid_all(self, lines):
            self.asked += len(lines)
            return 100.0 + np.arange(self.asked - len(lines), self.asked)

        def choose_all(self, lines):
            batches.append(len(lines))
            return [self.random.choice(np.flatnonzero(self.allowed[each])) for each in lines]

        def learn_all(self, experiences):
            bids.update(each.child for each in experiences)

    economy = economy_for(builtin("ho1"), kind, joined_by(Counter), worlds=16, no_lots=True)
    transfers = trade(economy, 5000).transfers
    paid = transfers["amount"][(transfers["kind"] == BID) & (transfers["payer"] == GUEST)]
    assert len(set(paid)) == len(paid) > 10
    at_start = (
        (transfers["kind"] == REWARD) & (transfers["payee"] == GUEST) & (transfers["state"] == 12)
    )
    assert set(transfers["detail"][at_start]) == bids == {0, 1, 2, 3}
    assert np.mean(batches) > 4


@pytest.mark.parametrize("kind", ["planner", "ehq"])
def test_built_in_agents_reach_the_optimum_live(kind):
    domain = builtin("ho-fuel")
    outcome = trade(economy_for(domain, kind, live=True, worlds=4), 12_000)
    assert value_of(outcome.economy, domain) == 3
    assert outcome.calls > outcome.steps / 8


def test_live_planners_trade_just_as_their_standing_orders_do():
    live, posted = (trade(economy_for(builtin("taxi"), live=each), 2000) for each in (True, False))
    assert live.transfers.tolist() == posted.transfers.tolist()


def test_measuring_changes_nothing_for_a_random_agent(tmp_path):
    fixed = {"runtime": "local", "steps": 1500, "extensions": joined_by(Gambler), "worlds": 4}
    often, seldom = (
        run("ho1", out=tmp_path / str(n), measure_every=n, **fixed) for n in (1, 10**6)
    )
    assert often.ledger_digest == seldom.ledger_digest


class Hoarder(Gambler):
    def __init__(self, allowed):
        super().__init__(allowed)
        self.counts, self.recent, self.name = defaultdict(int), deque(maxlen=5), "hoarder"

    def bid(self, line):
        return super().bid(line) + len(self.counts) % 3 + sum(each.reward for each in self.recent)

    def learn(self, experience):
        super().learn(experience)
        self.counts[experience.line, experience.child] += 1
        self.recent.append(experience)


class Model:
    weight = 0.0


class Opaque(Gambler):
    def __init__(self, allowed):
        super().__init__(allowed)
        self.model = Model()

    def bid(self, line):
        return super().bid(line) + self.model.weight

    def learn(self, experience):
        self.model.weight += 0.001
        super().learn(experience)


class Hooked(Opaque):
    def __getstate__(self):
        return self.q, self.model.weight

    def __setstate__(self, state):
        self.q, self.model.weight = state


@pytest.mark.parametrize("kind", [Hoarder, Hooked])
def test_plain_data_or_a_hook_is_checkpointed(tmp_path, kind, caplog):
    fixed = {"algorithm": "ehq", "runtime": "local", "worlds": 1, "extensions": joined_by(kind)}
    whole = run("ho1", steps=1500, out=tmp_path / "whole", **fixed)
    run("ho1", steps=1069, out=tmp_path / "parts", **fixed)  # a milestone
    parts = resume(tmp_path / "parts", steps=1500, extensions=fixed["extensions"])
    assert parts.ledger_digest == whole.ledger_digest and not caplog.text


def test_an_agent_that_cannot_be_checkpointed_is_told_before_its_first_step(tmp_path, caplog):
    def learn(self, experience):
        assert "LeaveLeftRoom/2 cannot be checkpointed" in caplog.text
        assert "its model, a Model" in caplog.text

    extensions = joined_by(variant(Opaque, learn=learn))
    result = run(
        "ho1", algorithm="ehq", runtime="local", steps=500, out=tmp_path, extensions=extensions
    )
    assert result.register("LeaveLeftRoom/2").height > 0 and len(caplog.records) == 1
    with pytest.raises(EhqError, match="cannot be restored, as its model"):
        resume(tmp_path, steps=600, extensions=extensions)


def test_a_checkpoint_can_hold_nothing_that_runs():
    with pytest.raises(pickle.UnpicklingError, match="print is not plain data"):
        from_bytes(pickle.dumps(print))


@pytest.mark.slow
def test_a_market_waits_for_a_slow_learner_but_not_for_noise():
    def settled(kind):
        outcome = trade(economy_for(builtin("ho1"), extensions=joined_by(kind), worlds=32))
        return outcome.steps, trader_of(outcome.economy).q[12].max()

    (quick, _), (slow, value), (noisy, _) = map(settled, (Learner, variant(rate=0.02), Gambler))
    assert value == pytest.approx(3, abs=0.1)
    assert slow > 2 * quick and noisy < slow
