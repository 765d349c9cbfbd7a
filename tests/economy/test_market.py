import dataclasses

import numpy as np
import pytest

from economy.learning.episodes import CUT, FINISHED
from economy.protocol.accounting import BID, REWARD, SUBSIDY, UNIT
from economy.protocol.messages import ORDER, PRICE, REPORT
from ehq_market import END, Child, Domain, DomainError, EhqError, Sampler, Subtask
from scripts.benchmarks.random_domains import random_domain
from tests.builtin_domains import builtin
from tests.markets import economy_for, trade

FIGURE_5_4 = {(0, 2): 10, (1, 2): 8, (1, 3): 10, (2, 2): 6, (2, 3): 8, (3, 2): 4, (3, 3): 6}
FIGURE_5_4 |= {(4, 2): 2, (4, 3): 4, (5, 2): 0, (5, 3): 2}


def test_the_settled_subsidies_on_ho1_are_those_of_the_thesis():
    domain = builtin("ho1")
    outcome = trade(economy_for(domain))
    offered = {
        domain.space.state(exit_["state"]): exit_["subsidy"]
        for exit_ in outcome.economy.subsidies()
        if domain.hierarchy.job_name(exit_["job"]) == "LeaveLeftRoom"
    }
    assert {cell: offered[cell] for cell in FIGURE_5_4} == pytest.approx(FIGURE_5_4)
    last = outcome.transfers[outcome.transfers["episode"] == outcome.episodes["episode"][-1]]
    moves = [(kind, amount / UNIT) for kind, amount in last[["kind", "amount"]].tolist()]
    assert moves == [
        *[(BID, 5), *[(REWARD, -1)] * 5, (SUBSIDY, 10)],
        *[(BID, 8), (REWARD, 8), (SUBSIDY, 0)],
    ]


@pytest.mark.parametrize("name", ["ho-fuel", "taxi-fuel", "hanoi"])
def test_once_settled_each_contract_breaks_even_and_the_root_keeps_the_return(name):
    outcome = trade(economy_for(builtin(name), worlds=2))
    latest = np.sort(outcome.episodes, order="episode")[-3:]
    assert (latest["ending"] == FINISHED).all()
    for episode in latest:
        rows = outcome.transfers[outcome.transfers["episode"] == episode["episode"]]
        profits, stack = {}, [rows["contract"].min()]
        for kind, contract, amount in rows[["kind", "contract", "amount"]].tolist():
            if kind == BID:
                stack.append(contract)
            sign = -1 if kind == BID else 1
            profits[contract] = profits.get(contract, 0) + sign * amount
            if kind != REWARD:
                profits[stack[-2]] = profits.get(stack[-2], 0) - sign * amount
            if kind == SUBSIDY:
                stack.pop()
        assert profits.pop(stack[0]) == pytest.approx(episode["reward"] * UNIT, abs=2)
        assert profits == pytest.approx(dict.fromkeys(profits, 0), abs=2)


@pytest.mark.parametrize("kind", ["planner", "ehq"])
def test_messages_carry_one_value_for_a_line_and_agents_hear_only_of_themselves(kind):
    economy = economy_for(builtin("taxi"), kind)
    deliver, sent = economy.market.exchange, []

    def eavesdrop(notices):
        postings = deliver(notices)
        for agent, notice in notices.items():
            assert (notice.reports["agent"] == agent).all()
            assert len(set(postings[agent].orders["line"])) == len(postings[agent].orders)
            outlook = notice.outlook and notice.outlook._replace(contexts=None)  # its own contracts
            sent.extend([*notice, *(outlook or ()), *postings[agent]])
        return postings

    economy.market.exchange = eavesdrop
    trade(economy, 5000)
    arrays = [each for each in sent if isinstance(each, np.ndarray) and len(each)]
    assert {REPORT, ORDER} <= {array.dtype for array in arrays} <= {REPORT, PRICE, ORDER}
    assert {array.ndim for array in arrays} == {1}
    assert all(field[0].shape == () for kind in (PRICE, ORDER) for field in kind.fields.values())
    others = {type(each).__name__ for each in sent} - {"ndarray"}
    assert others <= {"int", "float", "bool", "NoneType", "Outlook", "Stance"}


def as_simulator(domain):
    table, space, actions = domain.table, domain.space, list(domain.actions)

    def step(s, action, rng):
        chances, outcomes = zip(*[(p, rest) for p, *rest in domain.step(s, action)], strict=True)
        return outcomes[rng.choice(len(chances), p=chances)]

    def start(rng):
        return space.state(rng.choice(table.starts.states, p=table.starts.probability))

    return dataclasses.replace(domain, actions=actions, simulator=Sampler(start, step))


CASES = {
    "planner": lambda: economy_for(builtin("taxi-fuel"), worlds=16),
    "stochastic": lambda: economy_for(
        random_domain(3, stochastic=True, discounted=False), worlds=3
    ),
    "ehq": lambda: economy_for(builtin("ho-fuel"), "ehq", worlds=5),
    "views": lambda: economy_for(builtin("taxi"), worlds=16, competing_views="Navigate"),
    "open": lambda: economy_for(
        builtin("ho-fuel"),
        worlds=16,
        agents=[2, "Root=2"],
        bidding="learned",
        auction="second",
        endowment=20,
        firms=True,
        population={"ReachGoal": [{}, {"kind": "ehq", "margin": -30, "enters": 9000}]},
    ),
    "open ehq": lambda: economy_for(builtin("ho1"), "ehq", worlds=8, endowment=50, rent=1e-5),
    "simulator": lambda: economy_for(as_simulator(builtin("taxi", slip=0.1)), worlds=3),
}


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, marks=[pytest.mark.slow] * (case not in ("planner", "ehq", "open")))
        for case in CASES
    ],
)
def test_measuring_and_restoring_at_every_pause_leave_the_ledger_unchanged(case):
    steps = {"simulator": 3000, "stochastic": 12_000}.get(case, 80_000)
    expected = trade(CASES[case](), steps)
    economy, transfers = CASES[case](), []
    while True:
        progress = economy.advance(steps, False)
        transfers.append(progress.entries.transfers)
        if progress.steps == steps:
            break
        economy.strategy()
        if len(transfers) % 7 == 0:
            snapshot, economy = economy.snapshot(), CASES[case]()
            economy.restore(snapshot)
    assert np.array_equal(np.concatenate(transfers), expected.transfers)
    assert progress.calls == expected.calls


def test_the_seed_decides_the_ledger():
    first, again, other = (
        trade(economy_for(builtin("taxi"), seed=seed), 2000).transfers for seed in (1, 1, 2)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def line(root, reward=-1.0, **fields):
    def step(s, action):
        return [(1.0, END if s.cell == 2 else (s.cell + (action == "on"),), reward)]

    start = fields.pop("start", lambda s: s.cell == 0)
    return Domain(
        variables={"cell": 3}, actions=["on", "wait"], step=step, start=start, root=root, **fields
    )


@pytest.mark.parametrize("kind", ["planner", "ehq"])
def test_a_step_limit_cuts_open_contracts_with_no_subsidy(kind):
    idle = Subtask("Idle", ["wait"], until=lambda s: s.cell == 1)
    outcome = trade(economy_for(line(Subtask("Root", [idle]), step_limit=5), kind), 100)
    assert (outcome.episodes["ending"] == CUT).all()
    assert outcome.episodes["steps"].max() <= 5
    assert SUBSIDY not in outcome.transfers["kind"]


@pytest.mark.parametrize("kind", ["planner", "ehq"])
def test_a_state_with_no_child_cuts_the_episode(kind):
    domain = line(Subtask("Root", [Child("on", when=lambda s: s.cell == 0)]))
    episodes = trade(economy_for(domain, kind), 50).episodes
    assert set(episodes[["steps", "ending"]].tolist()) == {(1, CUT)}


@pytest.mark.parametrize(
    ("root", "message"),
    [
        (Subtask("Root", [Child("on", when=lambda s: s.cell > 0)]), r"start with at \(cell=0\)"),
        (Subtask("Root", ["on"], until=lambda s: s.cell == 0), "over before its first step"),
    ],
)
def test_a_market_that_cannot_take_a_step_says_so(root, message):
    with pytest.raises(DomainError, match=message):
        trade(economy_for(line(root), "ehq", worlds=64), 10)


def test_money_that_does_not_fit_in_64_bits_is_an_error():
    with pytest.raises(EhqError, match="overflows"):
        trade(economy_for(line(None, reward=1e13)), 10)
