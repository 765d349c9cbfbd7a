"""The ledger's commands and their Python twins, against plain sums over the Parquet files."""

import csv
import io
import json
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from decimal import Decimal
from itertools import accumulate
from pathlib import Path

import numpy as np
import pytest

from ehq_market import EhqError, Watcher, load, resume, run
from ehq_market.cli.app import main
from ehq_market.ledger.episode import Event, Offer
from ehq_market.ledger.statements import ABOUT_GRANTS, OPTIONAL_COLUMNS
from tests import awkward_domain as awkward
from tests.plain_sums import closed_profits, read

UNIT = Decimal(1_000_000)


@pytest.fixture(scope="module")
def taxi(tmp_path_factory):
    """Three levels, several segments, and episodes still under way."""
    folder = tmp_path_factory.mktemp("taxi")
    run("taxi", runtime="local", agents=3, worlds=8, steps=2000, algorithm="ehq", out=folder)
    return resume(folder, steps=6000)


@pytest.fixture(scope="module")
def transfers(taxi):
    return read(taxi.folder)


@pytest.fixture(scope="module")
def rooms(tmp_path_factory):
    return run("ho1", runtime="local", out=tmp_path_factory.mktemp("rooms"))


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A run with awkward names, whose domain file fails if it is imported again."""
    home = tmp_path_factory.mktemp("odd")
    source = Path(shutil.copy(awkward.__file__, home / "task.py"))
    result = run(f"{source}:domain", runtime="local", steps=1500, out=home / "it's a [run]")
    source.write_text("raise SystemExit('the domain was imported')")
    return result


@pytest.fixture
def ehq(capsys):
    def printed(*words):
        assert main(["ledger", *map(str, words)]) == 0
        return capsys.readouterr().out

    return printed


@pytest.fixture
def refusal(capsys):
    def message(*words):
        assert main(list(map(str, words))) == 2
        [line] = capsys.readouterr().err.splitlines()
        return line

    return message


def from_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


@pytest.mark.parametrize("by", ["agent", "subtask"])
def test_balances_equal_plain_sums(taxi, transfers, ehq, by):
    expected = defaultdict(Counter)
    for row in transfers:
        payer, payee = (
            expected[name if by == "agent" else name.split("/")[0]]
            for name in (row.payer, row.payee)
        )
        plural = {"reward": "rewards", "bid": "bids", "subsidy": "subsidies"}[row.kind]
        amount = row.amount / UNIT
        payer.update({f"{plural}_paid": amount, "balance": -amount, "contracts": row.kind == "bid"})
        payee.update({plural + "_received" * (row.kind != "reward"): amount, "balance": amount})
    printed, frame = from_csv(ehq("balance", taxi.folder, "--by", by, "--csv")), taxi.balances(by)
    assert [row[by] for row in printed] == list(frame[by])
    assert len(printed) == {"agent": 10, "subtask": 4}[by]
    for column in frame.keys() - {by, "agents", *OPTIONAL_COLUMNS}:
        sums = [expected[name][column] for name in frame[by]]
        assert any(sums)
        assert [Decimal(row[column]) for row in printed] == sums
        assert frame[column] == pytest.approx(list(map(float, sums)))


def test_a_summary_shows_each_agents_balance_and_grants(tmp_path, capsys, ehq):
    assert main(["run", "ho1", "--runtime=local", "--steps=3000", f"--out={tmp_path}"]) == 0
    printed, granted = capsys.readouterr().out, Counter()
    for row in read(tmp_path):
        granted[row.payee] += row.amount * (row.kind == "grant")
    assert granted["Root/0"] == 0 != granted["LeaveLeftRoom/0"]
    for agent in load(tmp_path).summary()["agents"]:
        name, balance, grants = agent["name"], agent["balance"], agent["grants"]
        assert grants == granted[name] / 1e6
        assert f"{name} {balance:z,.2f} {grants:z,.2f}" in " ".join(printed.split())
    table = ehq("balance", tmp_path)
    assert table.splitlines()[0].split()[-3:] == ["subsidies_received", "grants", "balance"]
    assert all(ABOUT_GRANTS in each for each in (printed, table, load(tmp_path)._repr_html_()))


@pytest.mark.parametrize(
    ("filters", "passes"),
    [
        ({}, lambda row: True),
        ({"kind": "subsidy"}, lambda row: row.kind == "subsidy"),
        ({"counterparty": "world"}, lambda row: row.kind == "reward"),
        ({"counterparty": "Navigate"}, lambda row: "Navigate" in row.payer + row.payee),
        (
            {"counterparty": "Root/0", "kind": "bid"},
            lambda row: row.payee == "Root/0",
        ),
    ],
)
def test_a_register_runs_over_the_rows_that_pass_its_filters(taxi, transfers, filters, passes):
    own = [row for row in transfers if "Get/1" in (row.payer, row.payee) and passes(row)]
    gains = [(row.amount if row.payee == "Get/1" else -row.amount) / 1e6 for row in own]
    whole, last = taxi.register("Get/1", **filters), taxi.register("Get/1", last=2, **filters)
    assert len(own) > 2
    assert list(whole["seq"]) == [row.seq for row in own]
    assert whole["balance"] == pytest.approx(list(accumulate(gains)))
    assert last.records() == whole.records()[-2:]


def test_a_register_can_show_one_episode_and_its_table_is_short(rooms, ehq):
    episode = rooms.episode()
    flags = ("--episode", episode.number, "--json")
    rows = json.loads(ehq("register", rooms.folder, "Root/0", *flags))
    assert [row["kind"] for row in rows] == ["bid", "subsidy", "bid", "subsidy"]
    assert rows[-1]["balance"] == pytest.approx(rooms.optimum, abs=1e-3)
    assert len(ehq("register", rooms.folder, "Root/0").splitlines()) == 2 + 40


def test_exits_show_what_was_paid_for_each(taxi, transfers):
    hierarchy, paid = taxi.domain.hierarchy, defaultdict(list)
    for row in transfers:
        if row.kind == "subsidy" and row.payee.startswith("Get"):
            paid[hierarchy.space.describe(row.state)].append(row.amount / 1e6)
    rows = taxi.exits("Get").records()
    assert {row["exit"] for row in rows} == paid.keys() != set()
    for row in rows:
        amounts = paid[row["exit"]]
        expected = [len(amounts), amounts[-1], min(amounts), max(amounts), sum(amounts)]
        assert list(row.values())[2:] == pytest.approx(expected)


def test_the_default_episode_is_a_tree_with_losing_bids(rooms, ehq):
    lines = ehq("episode", rooms.folder).splitlines()
    assert lines[0].endswith("6 steps, return 3, ended")
    assert lines[1] == "┌ Root/0 tenders LeaveLeftRoom at row=3, col=0"
    assert lines[3].startswith("│  losing: LeaveLeftRoom/")
    assert lines[8] == "│  east at row=0, col=1: reward -1"
    assert lines[9].startswith("└ exit at row=0, col=2: Root/0 pays a subsidy of ")
    assert lines[-1].startswith("└ exit at END")


def test_an_episode_holds_its_transfers_offers_and_profits(taxi, transfers, ehq):
    number = taxi.episode().number
    own = [row for row in transfers if row.episode == number]
    events = json.loads(ehq("episode", taxi.folder, number, "--json"))["events"]
    assert [each["seq"] for each in events if each["seq"] is not None] == [row.seq for row in own]
    assert max(each["depth"] for each in events) == 2
    bids = [(e["contract"], e["agent"]) for e in events if e["kind"] in ("bid", "losing bid")]
    offers = [row for row in read(taxi.folder, "offers") if row.episode == number]
    assert sorted(bids) == sorted((row.contract, row.bidder) for row in offers)
    for agent, profits in closed_profits(own).items():
        shown = [e["profit"] for e in events if e["kind"] == "subsidy" and e["agent"] == agent]
        assert shown == pytest.approx(np.array(profits) / 1e6)
    assert len(from_csv(ehq("episode", taxi.folder, number, "--csv"))) == len(events)


@pytest.mark.parametrize(
    ("bidders", "award", "offers", "told"),
    [
        (None, None, {"A": 5}, "A wins at 5"),
        (1, "best bid", {}, "A wins at 5, by the only bid"),
        (2, "best bid", {"A": 6, "B": 5}, "A wins at 6, by the best of 2 bids, and pays 5"),
        (3, "tie", {}, "A wins at 5, by a tie (3 bids)"),
        (0, "lot", {}, "A wins at 5, by lot (0 bids)"),
        (1, "exploring", {"B": 5}, "A wins at 5, to explore (1 bid)"),
        (2, "exploring", {"B": 5, "A": 4}, "A wins at 5, to explore (2 bids), though it bid 4"),
    ],
)
def test_a_bid_says_why_it_won(rooms, bidders, award, offers, told):
    made = [Offer(agent, Decimal(bid)) for agent, bid in offers.items()]
    event = Event(0, 1, 1, "bid", "A", "Root", 1, "Job", 0, Decimal(5), bidders, award, made)
    assert rooms.episode(0).tell(event)[1] == told


def test_the_default_episode_is_not_one_of_exploring(rooms):
    def awards(episode):
        return {event.award for event in episode.events if event.kind == "bid"}

    assert awards(rooms.episode(0)) == {"exploring"}
    assert awards(rooms.episode()) <= {"best bid", "tie"}
    assert set(rooms.register("Root/0", episode=0, kind="bid")["award"]) == {"exploring"}


def test_sql_names_states_jobs_and_actions(taxi):
    hierarchy = taxi.domain.hierarchy
    found = taxi.sql("SELECT *, state_name(state) AS name FROM states ORDER BY state")
    assert list(found["name"]) == [hierarchy.space.describe(state) for state in found["state"]]
    assert list(found["col"]) == [state.col for state in hierarchy.space.states]
    [names] = taxi.sql("SELECT job_name(?) AS job, action_name(1) AS action", [4]).records()
    assert names == {"job": hierarchy.job_name(4), "action": hierarchy.actions[1]}


def test_sql_as_json_is_valid_whatever_the_types(rooms, ehq):
    query = "SELECT 1 AS a, 2 AS a, 'nan'::DOUBLE AS b, [money(1)] AS c, DATE '2007-04-03' AS d"
    rows = json.loads(ehq("sql", rooms.folder, query, "--json"))
    assert rows == [{"a": 1, "a_": 2, "b": None, "c": [1e-6], "d": "2007-04-03"}]
    assert json.loads(ehq("sql", rooms.folder, "FROM ledger LIMIT 0", "--json")) == []


def test_sql_writes_nothing_and_reads_only_the_ledger(rooms, refusal, tmp_path):
    (tmp_path / "own.csv").write_text("a\n1\n")
    for query in ("DROP VIEW ledger", f"COPY ledger TO '{tmp_path}/x.csv'", "SELECT 1; SELECT 2"):
        assert "read-only" in refusal("ledger", "sql", rooms.folder, query)
    assert "Permission" in refusal("ledger", "sql", rooms.folder, f"FROM '{tmp_path}/own.csv'")
    assert not (tmp_path / "x.csv").exists()


@pytest.mark.parametrize(
    "query",
    [
        "CREATE TABLE kinds AS PIVOT ledger ON kind",
        "COPY (PIVOT ledger ON kind) TO '{}/ledger/x.csv'",
        "PIVOT ledger ON kind; DROP VIEW ledger",
        "WITH x AS (COPY ledger TO '{}/ledger/x.csv') FROM x",
        "WITH x AS (COPY ledger TO '{}/ledger/x.csv') PIVOT x ON Count",
        "WITH x AS (INSERT INTO open_episodes VALUES (0, 0, 0) RETURNING *) FROM x",
        "PIVOT read_text('{}/run.json') ON size",
    ],
)
def test_no_write_passes_for_a_query(rooms, refusal, query):
    message = refusal("ledger", "sql", rooms.folder, query.format(rooms.folder))
    assert any(cause in message for cause in ("read-only", "at the top level", "Permission"))
    assert not (rooms.folder / "ledger/x.csv").exists()


def test_sql_pivots_and_unpivots(rooms):
    query = "SELECT kind, count(*) AS n FROM ledger GROUP BY ALL ORDER BY ALL"
    counts = rooms.sql(query).records()
    pivot = "PIVOT (SELECT kind FROM ledger WHERE payer != 'é;') ON kind USING count(*)"
    assert rooms.sql(f"{pivot}; -- all").records() == [{row["kind"]: row["n"] for row in counts}]
    unpivot = f"UNPIVOT ({pivot}) ON COLUMNS(*) INTO NAME kind VALUE n"
    assert rooms.sql(unpivot).records() == counts


def test_python_gives_the_curve_subsidies_and_tables(rooms):
    curve, subsidies = rooms.curve(), rooms.subsidies()
    assert (curve["steps"][-1], curve["value"][-1]) == (rooms.steps, pytest.approx(3))
    last = subsidies.where(subsidies["steps"] == rooms.steps)
    last = last.where(last["job"] == "LeaveLeftRoom")
    prices = dict(zip(last["exit"], last["subsidy"], strict=True))
    assert prices["row=0, col=2"] - prices["row=5, col=2"] == pytest.approx(10, abs=1e-2)
    tables = rooms.tables("ReachGoal/0")
    [door] = np.flatnonzero((tables.states["row"] == 0) & (tables.states["col"] == 2))
    values = (tables.q_v + tables.q_c)[0, door]
    assert tables.slots[np.nanargmax(values)] == "east"
    assert np.nanmax(values) == pytest.approx(8, abs=1e-2)
    assert tables.tenders.records() == [{"job": "ReachGoal", "caller": "Root", "context": ""}]


def test_awkward_names_stay_text(odd, ehq):
    agent = f"{awkward.WALK}/0"
    assert from_csv(ehq("balance", odd.folder, "--csv"))[1]["agent"] == f"'{agent}"
    rows = json.loads(ehq("register", odd.folder, agent, "--counterparty", "world", "--json"))
    rows = [row for row in rows if row["kind"] != "grant"]
    assert {row["for"] for row in rows} == {awkward.LEFT, awkward.RIGHT}
    assert {row["state"].partition("state=")[2] for row in rows} == set(awkward.LABELS)
    cells = from_csv(ehq("register", odd.folder, agent, "--kind", "reward", "--csv"))
    assert {row["for"] for row in cells} == {f"'{awkward.LEFT}", f"'{awkward.RIGHT}"}
    assert {row["amount"] for row in cells} == {"-1.000000"}
    table = ehq("register", odd.folder, agent, "--all")
    assert "\x1b" not in table and r"\x1b" in table
    assert r"+ring,\n'" in ehq("episode", odd.folder)
    assert set(odd.sql("FROM states")["state_1"]) == set(awkward.LABELS)
    assert set(odd.exits(awkward.WALK)["job"]) == {awkward.WALK}
    for html in (odd._repr_html_(), odd.register(agent)._repr_html_()):
        assert "&lt;img" in html and "<img" not in html and "<i>" not in html


@pytest.mark.slow
def test_no_command_imports_ray_numba_or_the_domain(odd, tmp_path):
    script = """if True:
        import sys
        from ehq_market.cli.app import main
        folder, agent, page = sys.argv[1:]
        for words in (["balance"], ["register", agent], ["episode"], ["exits"], ["check"]):
            assert main(["ledger", words[0], folder, *words[1:]]) == 0
        assert main(["ledger", "sql", folder, "FROM episodes"]) == 0
        assert "altair" not in sys.modules
        assert main(["report", folder, "--out", page]) == 0
        assert not {"ray", "numba", "scipy", "task"} & sys.modules.keys()
    """
    words = [odd.folder, f"{awkward.ROOT}/0", tmp_path / "page.html"]
    subprocess.run([sys.executable, "-c", script, *words], check=True, stdout=subprocess.DEVNULL)


@pytest.mark.slow
def test_a_run_can_be_read_while_it_commits(tmp_path, monkeypatch):
    monkeypatch.setattr("ehq_market.running.driver.MIN_COMMIT_INTERVAL", 0)
    monkeypatch.setattr("ehq_market.running.driver.COMMIT_SHARE", float("inf"))
    seen = []

    class Reader(Watcher):
        def update(self, manifest):
            if manifest.steps > 50 and not seen:
                seen.append(load(tmp_path))

    finished = run("ho1", runtime="local", steps=100, out=tmp_path, watcher=Reader())
    [early] = seen
    assert early.manifest.commit < finished.manifest.commit
    rewards = [row.amount for row in read(tmp_path) if row.kind == "reward"]
    books = early.balances()
    assert (books["balance"] - books["grants"]).sum() == pytest.approx(
        sum(rewards[: early.steps]) / 1e6
    )
    assert set(early.subsidies()["steps"]) == set(early.curve()["steps"])
    assert "not finished" in early.report().read_text()


def test_uncommitted_segments_are_a_fault_only_once_a_run_has_stopped(rooms, tmp_path):
    copy = shutil.copytree(rooms.folder, tmp_path / "copy")
    shutil.copy(copy / "ledger/000000.parquet", copy / "ledger/000099.parquet")
    assert main(["ledger", "check", str(copy)]) == 1
    manifest = json.loads((copy / "run.json").read_text())
    (copy / "run.json").write_text(json.dumps(manifest | {"status": "running"}))
    assert main(["ledger", "check", str(copy)]) == 0


def test_a_central_learner_has_episodes_and_no_money(tmp_path, ehq):
    central = run("ho1", algorithm="q", steps=2000, out=tmp_path)
    assert json.loads(ehq("balance", tmp_path, "--json")) == []
    assert central.exits().height == central.subsidies().height == 0
    assert len(ehq("episode", tmp_path).splitlines()) == 1
    assert "Hierarchical optimum" in central._repr_html_()
    page = central.report().read_text()
    assert "Value against steps" in page and "no agents" in page
    with pytest.raises(EhqError, match="no agent 'Root/0'"):
        central.tables("Root/0")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["register", "Rot/0"], "no agent 'Rot/0'; try world, Root/0"),
        (["register", "Root/0", "--counterparty", "Bank"], "no account, subtask or firm 'Bank'"),
        (["register", "Root/0", "--last", "0"], "from 1 up"),
        (["episode", "99999999"], "no episode 99999999"),
        (["exits", "Fly"], "no subtask 'Fly'"),
        (["balance", "--csv", "--json"], "not both"),
        (["sql", "SELECT price FROM ledger"], "price"),
        (["sql", "SELECT INTERVAL 100000000 YEAR"], "too large"),
    ],
)
def test_a_bad_question_gets_one_line(rooms, refusal, words, cause):
    assert cause in refusal("ledger", words[0], rooms.folder, *words[1:])


def truncate(path):
    path.write_bytes(path.read_bytes()[:200])


def from_the_future(path):
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))


@pytest.mark.parametrize(
    ("file", "harm", "cause"),
    [
        ("run.json", Path.unlink, "is not a run"),
        ("run.json", truncate, "run.json is damaged"),
        ("run.json", from_the_future, "has format 99: upgrade"),
        ("domain.npz", truncate, "domain.npz is damaged"),
        ("domain.npz", lambda path: np.savez(path, header="{}"), "is damaged"),
        ("results-*.npz", Path.unlink, ".npz is missing"),
        ("ledger/000000.parquet", Path.unlink, "000000.parquet is missing"),
        ("ledger/000000.parquet", truncate, "000000.parquet"),
    ],
)
def test_a_damaged_run_gets_one_line(rooms, refusal, tmp_path, file, harm, cause):
    copy = shutil.copytree(rooms.folder, tmp_path / "copy")
    harm(next(copy.glob(file)))
    for command in (["ledger", "balance"], ["ledger", "episode"], ["report"]):
        assert cause in refusal(*command, copy)
