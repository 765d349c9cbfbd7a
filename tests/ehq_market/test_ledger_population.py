"""An open economy in the ledger's commands and the report, by hand and in real runs."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest

from economy.learning.episodes import EPISODE, FINISHED, OPEN
from economy.protocol.accounting import BEST_BID, KINDS, OFFER, RECKONING, TRANSFER, UNIT, Entries
from ehq_market import EhqError, load, resume, run
from ehq_market.cli.app import main
from ehq_market.ledger.agents import AgentRecord
from ehq_market.ledger.index import TABLES
from ehq_market.ledger.writer import LedgerWriter
from ehq_market.report import history
from ehq_market.report.agents import agent_table
from ehq_market.report.flows import flows_of
from ehq_market.store.folder import numbered
from tests.plain_sums import read

AGENTS = {
    "Root/0": {},
    "Root/1": {},
    "LeaveLeftRoom/0": {"firm": "A", "margin": -3, "left": 1, "fate": "bankrupt"},
    "ReachGoal/0": {"firm": "A", "kind": "ehq"},
    "LeaveLeftRoom/1": {"sees": ["row"], "origin": "LeaveLeftRoom/0", "entered": 1},
}
ACCOUNTS = ["world", *AGENTS]

# episode, contract, kind, payer, payee, amount, action or job
TRANSFERS = """
    -1 -1 endowment world           LeaveLeftRoom/0  2  -1
     0  0 bid       Root/1          world            4   0
     0  1 bid       LeaveLeftRoom/0 Root/1           8   1
     0  1 reward    world           LeaveLeftRoom/0 -1   0
     0  1 subsidy   Root/1          LeaveLeftRoom/0  3   1
    -1 -1 grant     world           LeaveLeftRoom/0  1  -1
    -1 -1 rent      LeaveLeftRoom/0 world            2  -1
    -1 -1 estate    LeaveLeftRoom/0 world           -5  -1
    -1 -1 endowment world           LeaveLeftRoom/1  2  -1
     1  2 bid       Root/1          world            7   0
     1  3 bid       ReachGoal/0     Root/1           6   2
     1  3 reward    world           ReachGoal/0     -1   0
"""
OFFERS = [(0, 0, 5 * UNIT, 2), (0, 0, 4 * UNIT, 1), (0, 1, 8 * UNIT, 3)]
# steps, tenders, won, profit, margin, funds, agent, leads
RECKONINGS = [
    (1, 1, 1, -6, -3, -5, 2, False),
    (1, 1, 1, 1, 0.5, np.nan, 1, True),
    (2, 1, 1, 0, 0.25, np.nan, 1, True),
    (9, 1, 1, 0, 0, 2, 7, True),  # of a later commit, whose results have replaced this one's
]


def transfer(line):
    episode, contract, kind, *parties, amount, detail = line.split()
    place = episode, contract, int(amount) * UNIT, min(int(episode), 0), detail
    auction = (BEST_BID, 2 if detail == "0" else 1) if kind == "bid" else (0, 0)
    return *place, *map(ACCOUNTS.index, parties), KINDS.index(kind), *auction


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A run of ho1, with its agents, ledger and reckonings replaced by those above."""
    real = run("ho1", runtime="local", steps=2, out=tmp_path_factory.mktemp("written"))
    for table in TABLES:
        shutil.rmtree(real.folder / table)
    transfers = np.array([transfer(line) for line in TRANSFERS.strip().splitlines()], TRANSFER)
    episodes = np.array([(0, 1, -1, FINISHED), (1, 1, -1, OPEN)], EPISODE)
    with LedgerWriter(real.folder, ACCOUNTS) as writer:
        writer.append(Entries(transfers, episodes[:1], np.array(OFFERS, OFFER)))
        index = writer.commit(episodes[1:])
    results = real.results("") | {"reckonings/rows": np.array(RECKONINGS, RECKONING)}
    real.files.write_arrays(numbered("results", real.manifest.commit), results)
    agents = [AgentRecord(name=name, subtask=name[:-2], **rest) for name, rest in AGENTS.items()]
    real.files.commit(real.manifest.model_copy(update={"agents": agents, "ledger": index}))
    return load(real.folder)


@pytest.fixture
def ehq(capsys):
    def printed(*words):
        assert main(["ledger", *map(str, words)]) == 0
        return capsys.readouterr().out

    return printed


def test_the_ledger_is_sound(written, ehq):
    assert ehq("check", written.folder) == "The ledger is sound: 12 transfers.\n"


def test_a_firms_account_is_the_sum_of_its_members(written, ehq):
    rows = json.loads(ehq("balance", written.folder, "--by", "firm", "--json"))
    assert [row["firm"] for row in rows] == ["Root/0", "Root/1", "A", "LeaveLeftRoom/1"]
    assert rows[2] == {
        **{"firm": "A", "agents": 2, "contracts": 2, "rewards": -2, "bids_paid": 14},
        **{"bids_received": 0, "subsidies_paid": 0, "subsidies_received": 3},
        **{"indirect": 0, "hire": 0, "compensation": 0},
        **{"endowment": 2, "grants": 1, "rent": 2, "estate": -5, "balance": -7},
    }


def test_a_register_runs_from_the_endowment_to_the_estate(written, ehq):
    rows = written.register("LeaveLeftRoom/0").records()
    assert [row["balance"] for row in rows] == [2, -6, -7, -4, -3, -5, 0]
    [rent] = json.loads(ehq("register", written.folder, "LeaveLeftRoom/0", "--kind=rent", "--json"))
    assert list(rent.values()) == [6, None, None, "rent", "world", None, None, -2, -2, None, None]
    assert list(written.register("Root/1", counterparty="A")["amount"]) == [8, -3, 6]


def test_an_episode_tells_the_roots_bid_and_its_second_price(written):
    assert list(written.episode(0).lines()) == [
        "Episode 0: 1 step, return -1, ended; Root/1 nets 1",
        "world tenders Root at row=0, col=0",
        "   Root/1 wins at 5, by the best of 2 bids, and pays 4",
        "   losing: Root/0 at 4",
        "┌ Root/1 tenders LeaveLeftRoom at row=0, col=0",
        "│  LeaveLeftRoom/0 wins at 8, by the only bid",
        "│  north at row=0, col=0: reward -1",
        "└ exit at row=0, col=0: Root/1 pays a subsidy of 3; LeaveLeftRoom/0 nets -6",
    ]
    events = written.episode(0).as_json()["events"][:3]
    auction = [(each["kind"], each["amount"]) for each in events]
    assert auction == [("bid", 4), ("winning bid", 5), ("losing bid", 4)]
    assert written.episode(1).heading.endswith("still under way")


def test_agents_are_listed_with_their_lives_and_their_trade(written):
    _, root, bankrupt, _, entrant = (list(row.values()) for row in written.agents().records())
    plain = ["planner", "row, col", "truthful"]
    assert root == ["Root/1", *plain, None, None, 0, None, None, 2, 1, 0.25, None]
    assert bankrupt == ["LeaveLeftRoom/0", *plain, "A", None, 0, 1, "bankrupt", 1, -6, -3, -5]
    assert entrant[2:7] == ["row", "truthful", None, "LeaveLeftRoom/0", 1]
    assert list(written.sql("FROM agents WHERE sees = ['row']")["id"]) == [4]
    with pytest.raises(EhqError, match="has no tables: it left at step 1, bankrupt"):
        written.tables("LeaveLeftRoom/0")


def test_reckonings_stop_at_the_commit_that_is_read(written, ehq):
    assert list(written.reckonings()["steps"]) == [1, 1, 2]
    header, _, *rows = ehq("reckonings", written.folder, "Root").splitlines()
    assert header.split() == ["steps", "agent", "tenders", "won", "profit", "margin", "leads"]
    assert [row.split()[5] for row in rows] == ["0.50", "0.25"]


def test_profits_and_flows_leave_out_the_money_outside_contracts(written):
    clock = history.clock_of(written.ledger, written.steps)
    made = history.profits(written.ledger, clock)
    table = agent_table(written.manifest.agents, history.takings(written.ledger, clock), made)
    assert [row["balance"] for row in table] == [0, 0, 0, -7, 2]
    assert [row["profit"] for row in table] == [None, 1, -6, None, None]
    assert made.contracts.sum() == 2
    flows = flows_of(written)
    assert flows.to_world == {"Root": 11}
    assert [flows.net(name) for name in ("Root", "LeaveLeftRoom", "ReachGoal")] == [0, -6, -7]


@pytest.mark.parametrize(
    ("domain", "settings"),
    [
        ("ho1", {"auction": "second", "agents": [2, "Root=3"], "bidding": "learned"}),
        ("ho1", {"algorithm": "ehq", "population": {"LeaveLeftRoom": [{}, {"margin": -3}]}}),
        ("taxi", {"firms": True, "competing_views": ["Navigate"], "worlds": 8}),
    ],
    ids=["roots", "learners", "firms and views"],
)
def test_a_real_economy_accounts_for_all_its_money(tmp_path, ehq, domain, settings):
    run(domain, runtime="local", endowment=100, steps=15_000, out=tmp_path, **settings)
    result, expected = resume(tmp_path, steps=30_000), Counter()
    assert ehq("check", tmp_path).startswith("The ledger is sound")
    for row in read(tmp_path):
        expected.update({row.payer: -row.amount / UNIT, row.payee: row.amount / UNIT})
    for agent, written in zip(result.agents().records(), result.balances().records(), strict=True):
        assert written["balance"] == pytest.approx(expected[agent["agent"]], abs=1e-4)
        if agent["fate"]:
            assert written["balance"] == 0
            assert written["estate"] == pytest.approx(agent["funds"] or 0, abs=1e-5)
    assert result.balances()["endowment"].max() == 100


def test_a_plain_run_shows_nothing_of_an_open_economy(tmp_path, ehq):
    run("ho1", runtime="local", steps=3000, out=tmp_path)
    assert ehq("agents", tmp_path).split()[:7] == [
        *("agent", "kind", "sees", "bidding", "won", "profit"),
        "-" * len("LeaveLeftRoom/0"),
    ]
    assert "endowment" not in ehq("balance", tmp_path)
