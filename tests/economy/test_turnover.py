from collections import Counter, defaultdict

import numpy as np
import pytest

from economy.population.mutation import neighbours
from economy.protocol.accounting import BID, BY_LOT, ENDOWMENT, ESTATE, RENT, REWARD, SUBSIDY, UNIT
from ehq_market import END, Domain, Subtask
from scripts.benchmarks.random_domains import random_domain
from tests.builtin_domains import builtin
from tests.markets import economy_for, learned, trade, value_of


def balances(transfers):
    totals = np.zeros(1 + max(transfers["payer"].max(), transfers["payee"].max()), np.int64)
    np.add.at(totals, transfers["payee"], transfers["amount"])
    np.add.at(totals, transfers["payer"], -transfers["amount"])
    return totals[1:]


def members(economy):
    return {member.name: member for member in economy.market.seats.members}


def test_an_overbidder_goes_broke_and_a_copy_of_its_rival_takes_the_seat():
    domain, population = builtin("ho1"), {"ReachGoal": [{}, {"margin": -2}]}
    outcome = trade(economy_for(domain, endowment=100, population=population))
    everyone = members(outcome.economy)
    gone, heir = everyone["ReachGoal/1"], everyone["ReachGoal/2"]
    assert (gone.fate, heir.seat, heir.traits.enters) == ("bankrupt", gone.seat, gone.left)
    assert (heir.traits.origin, abs(heir.traits.margin)) == ("ReachGoal/0", pytest.approx(0.1))
    its = outcome.reckonings[outcome.reckonings["agent"] == gone.seat]
    assert its["funds"][-1] == pytest.approx(100 - 2 * its["won"].sum())
    estate = outcome.transfers[outcome.transfers["kind"] == ESTATE][0]
    assert (estate["payer"], estate["amount"]) == (gone.seat + 1, round(its["funds"][-1] * UNIT))
    assert value_of(outcome.economy, domain) == 3


def accounts_at_reckonings(transfers):
    """At each reckoning, which shows as a run of rents and grants: the net cash of each contract
    that each agent has won by bidding since the one before, and who holds an open contract."""
    cash, won, stacks, is_trading = Counter(), defaultdict(list), defaultdict(list), True
    for row in transfers[["episode", "contract", "kind", "payer", "amount", "award"]].tolist():
        episode, contract, kind, payer, amount, award = row
        stack = stacks[episode]
        if kind == RENT and is_trading:
            holders = {agent for each in stacks.values() for _, agent in each}
            yield {agent: [cash[each] for each in own] for agent, own in won.items()}, holders
            won, is_trading = defaultdict(list), False
        if kind not in (BID, REWARD, SUBSIDY):
            continue
        is_trading, gain = True, -amount if kind == BID else amount
        cash[contract] += gain
        if kind == SUBSIDY:
            stack.pop()
        if kind != REWARD and stack:  # the caller's side; the root's is not followed
            cash[stack[-1][0]] -= gain
        if kind == BID:
            stack.append((contract, payer - 1))
            won[payer - 1] += [contract] * (award != BY_LOT)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["planner", "ehq"])
def test_the_profit_at_a_reckoning_is_what_the_ledger_shows_for_the_contracts_won(kind, seed):
    """An open contract counts at its holder's quote, which no transfer shows, so it is left out."""
    population = {name: {"count": 3, "margin": 1} for name in ("Get", "Put", "Navigate")}
    settings = {"population": population, "endowment": 1e6, "rent": 1e-6, "seed": seed}
    outcome = trade(economy_for(builtin("taxi"), kind, **settings), 45_000)
    rows, held_before, checked = outcome.reckonings, set(), Counter()
    reckonings = accounts_at_reckonings(outcome.transfers)
    for steps, (cash, holders) in zip(np.unique(rows["steps"]), reckonings, strict=True):
        for agent, won, profit in rows[rows["steps"] == steps][["agent", "won", "profit"]].tolist():
            if agent in cash.keys() - holders - held_before:
                # Those before the last `won` were won while exploring, when no score is kept.
                scored = cash[agent][len(cash[agent]) - won :]
                assert len(scored) == won
                assert profit == pytest.approx(sum(scored) / UNIT, abs=1e-3)
                checked[outcome.economy.market.seats.members[agent].trade] += abs(profit) > 1
        held_before = holders
    assert min(checked[name] for name in population) > 0


@pytest.mark.parametrize("kind", ["planner", "ehq"])
def test_grants_bring_each_balance_to_the_endowment_and_reckoned_profit_less_rent(kind):
    settings = {"endowment": 300, "rent": 1e-3, "population": {"ReachGoal": [{}, {"margin": 1}]}}
    economy = economy_for(builtin("ho-fuel"), kind, worlds=4, **settings)
    outcome = trade(economy, 40_000)
    rows, transfers = outcome.reckonings, outcome.transfers
    last_rent = np.flatnonzero(transfers["kind"] == RENT)[-1]
    trading = np.flatnonzero(transfers["kind"] < ENDOWMENT)
    upto = trading[trading > last_rent].min(initial=len(transfers))
    hierarchy, everyone = economy.hierarchy, economy.market.seats.members
    assert len(everyone) > 5  # some have left, and their balances must be 0
    for agent, balance in list(enumerate(balances(transfers[:upto])))[1:]:
        own, member = rows[rows["agent"] == agent], everyone[agent]
        entries = len(hierarchy.space) * len(hierarchy.subtasks[member.subtask].slots)
        funds = 300 + own["profit"].sum() - 1e-3 * entries * own["tenders"].sum()
        if member.left is not None or own["steps"].max(initial=0) == rows["steps"][-1]:
            assert balance / UNIT == pytest.approx(funds if member.left is None else 0, abs=1e-5)


@pytest.mark.parametrize("kind", ["planner", "ehq"])
def test_a_subtask_whose_only_agent_goes_broke_gets_a_warier_copy(kind):
    domain, population = builtin("ho1"), {"ReachGoal": {"margin": -50}}
    economy = economy_for(domain, kind, endowment=2000, population=population)
    trade(economy, 30_000)
    heir = members(economy)["ReachGoal/1"]
    assert (heir.traits.origin, heir.traits.margin) == ("ReachGoal/0", pytest.approx(0.1))
    assert value_of(economy, domain) == 3


def test_a_firm_goes_broke_as_one():
    population = {
        "LeaveLeftRoom": [{}, {"firm": "Acme"}],
        "ReachGoal": [{}, {"firm": "Acme", "margin": -0.5}],
    }
    outcome = trade(economy_for(builtin("ho1"), endowment=100, population=population))
    sound, reckless = (members(outcome.economy)[f"{name}/1"] for name in population)
    assert (sound.fate, sound.left) == ("bankrupt", reckless.left)
    funds = outcome.reckonings["funds"][outcome.reckonings["agent"] == reckless.seat]
    assert funds[-1] < -100 <= funds[-2] < 0  # its partner's 100 kept it going


def toll_road():
    """The short way has a toll on some days. The hat matters to nothing."""

    def step(s, action):
        if s.place == 2:
            return [(1.0, END, 10.0)]
        if action == "short" and s.place == 0:
            return [(1.0, s._replace(place=2), -8.0 if s.toll else -1.0)]
        return [(1.0, s._replace(place=s.place + 1), -2.0)]

    drive = Subtask("Drive", ["short", "long"], until=lambda s: s.place == 2)
    return Domain(
        variables={"place": 3, "toll": 2, "hat": 3},
        actions=["short", "long"],
        step=step,
        start=lambda s: s.place == 0,
        root=Subtask("Root", [drive, Subtask("Park", ["long"], until=lambda s: s.place < 2)]),
    )


@pytest.mark.parametrize("seed", range(6))
def test_competing_views_end_with_just_the_variables_that_matter(seed):
    domain = toll_road()
    economy = trade(economy_for(domain, competing_views="Drive", seed=seed)).economy
    left = [each for each in members(economy).values() if each.trade == "Drive" and not each.fate]
    assert [each.traits.view for each in left] == [(0, 1)]
    assert value_of(economy, domain) == pytest.approx(7.5)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_a_view_that_was_judged_on_wrong_guesses_is_tried_again(seed):
    domain = builtin("taxi-fuel", distractions=True)
    economy = economy_for(domain, competing_views="Navigate", seed=seed, worlds=None)
    trade(economy, 600_000)
    seats = economy.market.seats
    leads = {seats.member(seat).trade: seats.traits(seat).view for seat in seats.incumbents}
    assert leads["Navigate"] == domain.space.view(["row", "col", "fuel"], "")


def test_the_default_endowment_follows_the_scale_of_rewards_that_are_met_later():
    economy = economy_for(builtin("taxi"), competing_views="Navigate")
    trade(economy, 20_000)
    seats, treasury = economy.market.seats, economy.market.reckoner.treasury
    assert economy.market.world.scale == 99
    founders = [seats[seat] for seat in seats.incumbents[1:] if not seats.traits(seat).enters]
    assert founders
    assert all(each.funds == pytest.approx(treasury.endowment, rel=0.5) for each in founders)


def test_a_blind_incumbent_that_seldom_pays_for_it_gives_way_all_the_same():
    domain = random_domain(4, stochastic=False, discounted=False)
    assert learned(domain, competing_views="Level1A", worlds=2) == pytest.approx(140)


def test_a_lone_root_that_loses_by_nature_keeps_no_market_from_settling():
    assert trade(economy_for(builtin("two-room"), endowment=50)).steps < 50_000


def test_views_are_narrowed_first_unless_the_parent_has_failed_or_seen_chance():
    narrower, wider, whole = [(1,), (0,)], [(0, 1, 2), (0, 1, 3)], (0, 1, 2, 3)
    assert neighbours((0, 1), whole, thrives=True, doubts=False) == [narrower, wider, [whole]]
    assert neighbours((0, 1), whole, thrives=True, doubts=True) == [[whole], wider, narrower]
    assert neighbours((0, 1), whole, thrives=False, doubts=False) == [[whole], wider, []]


@pytest.mark.parametrize("worse", [{"sees": ["place"]}, {"count": 7, "margin": 1}])
def test_a_better_agent_that_enters_late_comes_to_win_most_contracts(worse):
    domain, population = toll_road(), {"Drive": [worse, {"enters": 20_000}]}
    outcome = trade(
        economy_for(domain, population=population, worlds=4, allow_unsafe=True), 120_000
    )
    account = members(outcome.economy)[f"Drive/{worse.get('count', 1)}"].seat + 1
    bids = outcome.transfers[outcome.transfers["kind"] == BID]
    winners = bids["payer"][bids["detail"] == 1]
    assert account not in winners[: len(winners) // 10]
    assert (winners[len(winners) // 2 :] == account).mean() > 0.9
    assert value_of(outcome.economy, domain) == pytest.approx(7.5)


@pytest.mark.parametrize("kind", ["planner", "ehq"])
@pytest.mark.slow
def test_an_agent_cannot_act_on_a_variable_that_it_does_not_see(kind):
    """The short way costs 4.5 on average, so without the toll in view the long one is best."""

    def value(sees):
        economy = economy_for(toll_road(), kind, population={"Drive": {"sees": sees}}, worlds=4)
        return value_of(trade(economy, 100_000).economy, toll_road())

    assert value(["place", "toll"]) == pytest.approx(7.5)
    assert 5.5 - 1e-9 <= value(["place", "hat"]) <= 6 + 1e-9


def test_a_learner_among_planners_comes_to_share_the_open_market():
    population = {"ReachGoal": [{}, {"kind": "ehq"}]}
    outcome = trade(economy_for(builtin("ho1"), population=population, worlds=4), 400_000)
    its = outcome.reckonings[outcome.reckonings["agent"] == 4][-1]
    assert its["won"] > 0.2 * its["tenders"]
    assert value_of(outcome.economy, builtin("ho1")) == 3


def test_a_learner_that_arrives_in_a_settled_market_gets_to_bid():
    population = {"ReachGoal": [{}, {"kind": "ehq", "enters": 60_000}]}
    rows = trade(economy_for(builtin("ho1"), population=population, worlds=4)).reckonings
    assert rows["tenders"][rows["agent"] == 4].sum() > 0


@pytest.mark.slow
def test_a_safe_view_that_misses_a_moving_variable_is_not_sent_chasing_it():
    domain = builtin("taxi-fuel", distractions=True)
    population = {"Navigate": {"sees": ["row", "col", "fuel", "weather"]}}
    assert learned(domain, population=population, agents=1, worlds=256) == pytest.approx(85.432083)
