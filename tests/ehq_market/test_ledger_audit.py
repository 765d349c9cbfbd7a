"""Each test shows a miniature ledger, then the verdict."""

import shutil

import duckdb
import numpy as np
import pytest

from domains.errors import EhqError
from economy.learning.episodes import CUT, EPISODE, FINISHED, OPEN
from economy.protocol.accounting import AWARDS, KINDS, OFFER, OUTSIDE, TRANSFER, UNIT, Entries
from ehq_market.ledger import audit as audit_module
from ehq_market.ledger import writer as writer_module
from ehq_market.ledger.audit import audit
from ehq_market.ledger.reader import Ledger
from ehq_market.ledger.writer import LedgerWriter

ACCOUNTS = ["world", "Root", "Get", "Walk"]

# episode, contract, kind, payer, payee, amount; and perhaps award, bidders
SOUND = """
    0 1 bid     Get   Root  -1
    0 2 bid     Walk  Get   -2
    1 3 reward  world Root  -1
    0 2 reward  world Walk  -4
    1 4 bid     Walk  Root  -2
    0 2 subsidy Get   Walk   2
    1 4 reward  world Walk  -3
    0 1 subsidy Root  Get    3
    0 0 reward  world Root  10
"""
EPISODES = [(0, 2, 6.0, FINISHED), (1, 2, -4.0, CUT)]

# Root buys each episode, and Get comes and goes.
OPEN_ECONOMY = """
    - - endowment world Get   10
    0 0 bid       Root  world  5
    0 1 bid       Get   Root  -1
    0 1 reward    world Get   -4
    0 1 subsidy   Root  Get    0
    0 0 reward    world Root  10
    - - grant     world Get   -2
    - - rent      Get   world  6
    - - estate    Get   world -1
    1 2 bid       Root  world  6
    1 3 bid       Walk  Root  -2
    1 3 reward    world Walk  -1
    1 3 reward    world Walk  -3
"""


@pytest.fixture(autouse=True)
def small_segments_and_windows(monkeypatch):
    monkeypatch.setattr(writer_module, "SEGMENT_ROWS", 5)
    monkeypatch.setattr(audit_module, "WINDOW_BITS", 2)


def transfer(line):
    terms, _, auction = line.partition(";")
    episode, contract, kind, *names, amount = terms.split()
    award, bidders = auction.split() or (("tie", 2) if kind == "bid" else ("none", 0))
    last = KINDS.index(kind), AWARDS.index(award), bidders
    money, (payer, payee) = round(float(amount) * UNIT), map(ACCOUNTS.index, names)
    if episode == "-":
        return OUTSIDE, OUTSIDE, money, OUTSIDE, OUTSIDE, payer, payee, *last
    job = max((payer if kind == "bid" else payee) - 1, 0)  # that of the contract's holder
    return episode, contract, money, 0, job, payer, payee, *last


def write(folder, text=SOUND, episodes=EPISODES):
    transfers = np.array([transfer(line) for line in text.splitlines() if line.strip()], TRANSFER)
    records = np.array(episodes, EPISODE)
    under_way = records["ending"] == OPEN
    with LedgerWriter(folder, ACCOUNTS) as writer:
        writer.append(Entries(transfers, records[~under_way], np.array([(0, 1, -5, 2)], OFFER)))
        return Ledger(folder, writer.commit(records[under_way]), ACCOUNTS)


def findings(ledger):
    with ledger:
        return [violation.message for violation in audit(ledger)]


def broken_rules(ledger):
    with ledger:
        return {violation.rule for violation in audit(ledger)}


def rewrite(path, select):
    duckdb.execute(f"COPY (SELECT {select} FROM '{path}') TO '{path}'")


@pytest.mark.parametrize("ending", [CUT, OPEN])
def test_a_sound_ledger_passes(tmp_path, ending):
    assert findings(write(tmp_path, episodes=[EPISODES[0], (1, 2, -4.0, ending)])) == []


def test_an_empty_ledger_passes(tmp_path):
    assert findings(write(tmp_path, "", [(0, 0, 0.0, OPEN)])) == []


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("0 2 bid     Walk  Get   -2", "", "contract 2 has a subsidy but no bid"),
        ("1 4 bid     Walk  Root  -2", "", "contract 4 has no bid"),
        ("Get   -2", "Get -2 \n 0 2 bid Walk Get -2", "contract 2 has more than one bid"),
        ("Get    3", "Get 3 \n 0 1 subsidy Root Get 3", "contract 1 has more than one subsidy"),
        ("world Walk  -4", "world Get -4", "contract 2 pays an agent that does not hold it"),
        ("Get   Walk", "Root Walk", "contract 2 has a subsidy from an agent that did not receive"),
        ("0 2 subsidy", "1 2 subsidy", "contract 2 is in more than one episode"),
        ("0 0 reward  world Root", "0 1 reward world Get", "contract 1 has a transfer after"),
        ("1 3 reward  world Root", "1 4 reward world Walk", "contract 4 has a transfer before"),
        ("world Root  10", "Get Root 10", "transfer 8 has the wrong parties for its kind"),
        ("Get   -2", "Get -2; none 2", "transfer 1, of kind bid, lacks its award"),
        ("Get   -2", "Get -2; lot -1", "transfer 1, of kind bid, lacks its award or its bidders"),
        ("Root  10", "Root 10; lot 0", "transfer 8, of kind reward, has an award"),
        ("Get    3", "Get 3; none 1", "transfer 7, of kind subsidy, has an award or bidders"),
        ("Root  10", "Root 10.000002", "episode 0 returned 6.0 but was paid 6.000002"),
        ("Root  10", "Root 10 \n 0 0 reward world Root 0", "episode 0 took 2 steps but has 3"),
    ],
)
def test_a_faulty_transfer_is_named(tmp_path, old, new, verdict):
    assert findings(write(tmp_path, SOUND.replace(old, new)))[0].startswith(verdict)


@pytest.mark.parametrize(
    ("last", "verdict"),
    [
        ([(1, 2, -4.0, FINISHED)], "contract 4 has no subsidy, though its episode ended"),
        ([], "episode 1 has transfers but no record"),
        ([(1, 2, -4.0, CUT), (1, 2, -4.0, OPEN)], "episode 1 is recorded more than once"),
        ([(1, 2, np.nan, OPEN)], "episode 1 lacks its steps or its return"),
        ([(1, 2, -4.0, CUT), (9, 1, 0.0, CUT)], "episode 9 took 1 steps but has 0 rewards"),
    ],
)
def test_a_faulty_episode_is_named(tmp_path, last, verdict):
    assert findings(write(tmp_path, episodes=[EPISODES[0], *last])) == [verdict]


def test_an_open_economy_passes_and_its_outside_money_has_nulls(tmp_path):
    with write(tmp_path, OPEN_ECONOMY) as ledger:
        outside = "SELECT kind FROM ledger WHERE coalesce(episode, contract, state, job) IS NULL"
        assert ledger.rows(outside) == [("endowment",), ("grant",), ("rent",), ("estate",)]
        assert audit(ledger) == []


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("endowment world Get", "endowment Root Get", "transfer 0 has the wrong parties"),
        ("grant     world Get", "grant Get world", "transfer 6 has the wrong parties"),
        ("rent      Get   world", "rent Get Root", "transfer 7 has the wrong parties"),
        ("estate    Get   world", "estate world Get", "transfer 8 has the wrong parties"),
        ("Root  world  5", "Root Walk 5", "transfer 1 has the wrong parties"),
        ("Walk  Root  -2", "Walk world -2", "transfer 10 has the wrong parties"),
        ("- - grant ", "- - endowment ", "'Get' has more than one endowment"),
        ("world -1", "world -1 \n - - estate Get world 0", "'Get' has more than one estate"),
        ("world -1", "world -1.000001", "'Get' has 1 millionths left after its estate"),
        ("world -1", "world -1 \n - - grant world Get 0", "'Get' has transfer 9 after its estate"),
        ("- - rent", "0 1 rent", "'Get' has its rent, transfer 7, inside a contract"),
        ("Root  10", "Root 10 \n 0 0 subsidy Walk Root 0", "contract 0 is a whole episode, but"),
        ("world Root  10", "world Walk 10", "contract 0 pays an agent that does not hold it"),
    ],
)
def test_a_fault_in_an_open_economy_is_named(tmp_path, old, new, verdict):
    assert findings(write(tmp_path, OPEN_ECONOMY.replace(old, new)))[0].startswith(verdict)


def test_a_contract_that_closed_before_the_cut_needs_its_subsidy(tmp_path):
    text = """
        0 1 bid    Walk  Root -1
        0 1 reward world Walk -1
        0 0 reward world Root -1
    """
    ledger = write(tmp_path, text, [(0, 2, -2.0, CUT)])
    assert findings(ledger) == ["contract 1 has no subsidy, though it closed"]


def test_rounding_is_not_a_fault(tmp_path):
    text = "0 0 reward world Root 0.333333 \n" * 9
    assert findings(write(tmp_path, text, [(0, 9, 3.0, FINISHED)])) == []


@pytest.mark.parametrize("name", ["ledger/000000", "ledger/000001", "episodes/000000"])
def test_a_missing_segment_is_found(tmp_path, name):
    ledger = write(tmp_path)
    (tmp_path / f"{name}.parquet").unlink()
    assert findings(ledger) == [f"{name}.parquet is missing"]
    with pytest.raises(EhqError, match="is missing"):
        ledger.balances()


def test_an_unlisted_segment_is_found(tmp_path):
    ledger = write(tmp_path)
    shutil.copy(tmp_path / "ledger/000001.parquet", tmp_path / "ledger/000002.parquet")
    assert broken_rules(ledger) == {"segments_listed"}


def test_a_last_segment_dropped_from_the_index_too_is_found(tmp_path):
    index = write(tmp_path).index
    last = index.segments_of("ledger")[-1]
    (tmp_path / last.name).unlink()
    index = index.model_copy(update={"segments": [s for s in index.segments if s != last]})
    assert "index_adds_up" in broken_rules(Ledger(tmp_path, index, ACCOUNTS))


@pytest.mark.parametrize(
    ("name", "change", "rules"),
    [
        ("ledger/000001", "amount + (seq = 7)::INT AS amount", "unaltered balances_match_index"),
        ("ledger/000000", "state + 1 AS state", "unaltered"),
        ("ledger/000000", "nullif(state, 0) AS state", "unaltered"),
        ("ledger/000000", "'here' AS state", "unaltered"),
        ("ledger/000000", "bidders + 1 AS bidders", "unaltered"),
        ("ledger/000000", "replace(award, 'tie', 'lot') AS award", "unaltered"),
        ("ledger/000000", "coalesce(award, 'none') AS award", "awards_fit_kind"),
        ("ledger/000001", "seq + 1 AS seq", "unaltered sequence_unbroken"),
        ("episodes/000000", "'cut' AS ending", "unaltered"),
        ("offers/000000", "'Nobody' AS bidder", "unaltered"),
    ],
)
def test_an_altered_segment_is_found_without_its_checksum(tmp_path, name, change, rules):
    index = write(tmp_path).index
    unsummed = [segment.model_copy(update={"checksum": None}) for segment in index.segments]
    ledger = Ledger(tmp_path, index.model_copy(update={"segments": unsummed}), ACCOUNTS)
    rewrite(tmp_path / f"{name}.parquet", f"* REPLACE ({change})")
    assert {rule.removeprefix("segments_") for rule in broken_rules(ledger)} == set(rules.split())


@pytest.mark.parametrize("kept", [0, 100])
def test_a_truncated_segment_is_a_finding_and_not_a_crash(tmp_path, kept):
    ledger = write(tmp_path)
    path = tmp_path / "ledger/000001.parquet"
    path.write_bytes(path.read_bytes()[:kept])
    assert findings(ledger)[0].startswith("ledger/000001.parquet has been altered")
    with ledger, pytest.raises(EhqError, match=r"000001\.parquet"):
        ledger.balances()
