"""Writing a ledger and reading it back."""

import resource
from contextlib import contextmanager

import duckdb
import numpy as np
import pytest

from domains.errors import EhqError
from economy.learning.episodes import EPISODE, FINISHED, OPEN
from economy.protocol.accounting import BID, BY_LOT, OFFER, REWARD, TRANSFER, Entries
from ehq_market.ledger import writer as writer_module
from ehq_market.ledger.digest import digest_rows
from ehq_market.ledger.index import LedgerIndex
from ehq_market.ledger.reader import Ledger
from ehq_market.ledger.writer import LedgerWriter

ACCOUNTS = ["world", "Root/0", "Walk/0"]
NONE_OPEN = np.zeros(0, EPISODE)


def entries(transfers=(), episodes=(), offers=()):
    tables = zip((transfers, episodes, offers), (TRANSFER, EPISODE, OFFER), strict=True)
    return Entries(*(np.array(list(rows), dtype) for rows, dtype in tables))


def random_transfers(count):
    random = np.random.default_rng(0)
    transfers = np.zeros(count, TRANSFER)
    for name in TRANSFER.names:
        low, high = (0, 3) if name in ("payer", "payee", "kind", "award") else (-1000, 1000)
        transfers[name] = random.integers(low, high, count)
    return transfers


def write(folder, *batches, accounts=ACCOUNTS, committed=None):
    with LedgerWriter(folder, accounts, committed) as writer:
        for batch in batches:
            writer.append(entries()._replace(transfers=batch))
        return writer.commit(NONE_OPEN)


@contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_records_become_named_columns(tmp_path):
    with LedgerWriter(tmp_path, ACCOUNTS) as writer:
        transfers = [(0, 1, -3, 7, 4, 2, 1, BID, BY_LOT, 0), (0, 1, -5, -1, 2, 0, 2, REWARD, 0, 0)]
        writer.append(entries(transfers, [(0, 1, -0.5, FINISHED)], [(0, 1, -3, 2)]))
        index = writer.commit(np.array([(1, 9, 2.5, OPEN)], EPISODE))
    files = duckdb.read_parquet(f"{tmp_path}/ledger/*.parquet")
    columns = "seq episode contract kind payer payee amount state action job bidders award"
    assert files.columns == columns.split()
    assert files.fetchall() == [
        (0, 0, 1, "bid", "Walk/0", "Root/0", -3, 7, None, 4, 0, "lot"),
        (1, 0, 1, "reward", "world", "Walk/0", -5, -1, 2, None, None, None),
    ]
    assert LedgerIndex.model_validate_json(index.model_dump_json()) == index
    with Ledger(tmp_path, index, ACCOUNTS) as ledger:
        assert ledger.rows("FROM episodes") == [(0, 1, -0.5, "ended"), (1, 9, 2.5, "open")]
        assert ledger.rows("FROM offers") == [(0, 1, "Walk/0", -3)]
        assert ledger.balances() == index.balances == {"world": 5, "Root/0": -3, "Walk/0": -2}


def test_a_run_with_no_transfers_has_empty_views(tmp_path):
    with Ledger(tmp_path, write(tmp_path), ACCOUNTS) as ledger:
        assert ledger.rows("SELECT seq FROM ledger") == ledger.rows("FROM episodes") == []
        assert ledger.balances() == dict.fromkeys(ACCOUNTS, 0)


def test_the_digest_ignores_batches_and_segments(tmp_path, monkeypatch):
    transfers = random_transfers(100)
    whole = write(tmp_path / "whole", transfers)
    monkeypatch.setattr(writer_module, "SEGMENT_ROWS", 16)
    split = write(tmp_path / "split", *np.split(transfers, [1, 2, 16, 70]))
    assert len(split.segments_of("ledger")) == 7
    assert split.digest == whole.digest == digest_rows(transfers, TRANSFER, 0)
    with Ledger(tmp_path / "split", split, ACCOUNTS) as ledger:
        assert ledger.balances() == split.balances == whole.balances


def test_the_digest_covers_order_and_every_field():
    transfers = random_transfers(2)
    variants = [transfers, transfers[::-1]]
    for name in TRANSFER.names:
        variants.append(transfers.copy())
        variants[-1][name][1] += 1
    assert len({digest_rows(rows, TRANSFER, 0) for rows in variants}) == len(variants)


def test_reopening_rolls_back_to_the_commit(tmp_path):
    transfers = random_transfers(30)
    committed = write(tmp_path / "run", transfers[:10])
    lost = write(tmp_path / "run", transfers[::-1], committed=committed)
    write(tmp_path / "run", transfers, committed=lost)
    (tmp_path / "run/ledger/000003.tmp").write_text("half a segment")
    resumed = write(tmp_path / "run", transfers[10:], committed=committed)
    undisturbed = write(tmp_path / "undisturbed", transfers)
    assert (resumed.digest, resumed.balances) == (undisturbed.digest, undisturbed.balances)
    assert len(list((tmp_path / "run/ledger").iterdir())) == 2


def test_readers_see_only_their_commit(tmp_path):
    committed = write(tmp_path, random_transfers(10))
    write(tmp_path, random_transfers(5), committed=committed)
    with Ledger(tmp_path, committed, ACCOUNTS) as ledger:
        assert ledger.rows("SELECT count(*) FROM ledger") == [(10,)]


def test_balances_are_exact_past_64_bits(tmp_path):
    most, least = 2**63 - 1, -(2**63)
    rows = [(0, 0, most, 0, 0, 0, 1, REWARD, 0, 0), (0, 0, least, 0, 0, 0, 2, REWARD, 0, 0)] * 3
    index = write(tmp_path, entries(rows).transfers)
    index = LedgerIndex.model_validate_json(index.model_dump_json())
    with Ledger(tmp_path, index, ACCOUNTS) as ledger:
        expected = {"world": 3, "Root/0": 3 * most, "Walk/0": 3 * least}
        assert ledger.balances() == index.balances == expected


def test_odd_names_of_accounts_and_folders_stay_text(tmp_path):
    accounts = ["world", "'); DROP TYPE kind; --/0", '="<b>é\\\n$1/0']
    folder = tmp_path / "kind=it's [a]*"
    index = write(folder, random_transfers(20), accounts=accounts)
    with Ledger(folder, index, accounts) as ledger:
        assert ledger.balances() == index.balances
        assert len(ledger.rows("SELECT DISTINCT kind FROM ledger")) == 3


def test_an_unknown_account_is_refused(tmp_path):
    with pytest.raises(EhqError, match="transfer 0 has an unknown account"):
        write(tmp_path, entries([(0, 0, 1, 0, 0, 0, 3, REWARD, 0, 0)]).transfers)


def test_accounts_open_while_segments_are_being_written(tmp_path, monkeypatch):
    monkeypatch.setattr(writer_module, "SEGMENT_ROWS", 16)
    accounts = [*ACCOUNTS, *(f"Walk/{number}" for number in range(1, 298))]
    with LedgerWriter(tmp_path, ACCOUNTS) as writer:
        for account in range(1, len(accounts)):
            writer.admit(accounts[: max(account + 1, len(ACCOUNTS))])
            writer.append(entries([(0, 0, account, 0, 0, 0, account, REWARD, 0, 0)]))
        index = writer.commit(NONE_OPEN)
    with Ledger(tmp_path, index, accounts) as ledger:
        assert ledger.rows("SELECT amount, payee FROM ledger") == list(enumerate(accounts))[1:]
        assert ledger.balances() == index.balances


@pytest.mark.parametrize("accounts", [ACCOUNTS[:2], ACCOUNTS[::-1], [*ACCOUNTS, "Walk/0"]])
def test_an_account_keeps_its_number_and_name(tmp_path, accounts):
    with LedgerWriter(tmp_path, ACCOUNTS) as writer, pytest.raises(EhqError, match="its number"):
        writer.admit(accounts)


def test_a_failed_write_fails_every_later_commit_and_loses_nothing_committed(tmp_path):
    committed = write(tmp_path, random_transfers(10))
    with LedgerWriter(tmp_path, ACCOUNTS, committed) as writer:
        writer.append(entries()._replace(transfers=random_transfers(400_000)))
        with files_limited_to(1_000_000), pytest.raises(EhqError, match="cannot write the ledger"):
            writer.commit(NONE_OPEN)
        with pytest.raises(EhqError, match="File too large"):
            writer.commit(NONE_OPEN)
    assert write(tmp_path, committed=committed) == committed


@pytest.mark.parametrize(
    "query",
    [
        "COPY (SELECT 1) TO '{folder}/ledger/000000.parquet'",
        "SELECT 1; DROP VIEW ledger",
        "FROM read_text('{folder}/notes.txt')",
        "SELECT nonsense FROM ledger",
    ],
)
def test_sql_only_reads_and_only_the_ledger(tmp_path, query):
    (tmp_path / "notes.txt").write_text("private")
    with Ledger(tmp_path, write(tmp_path, random_transfers(3)), ACCOUNTS) as ledger:
        with pytest.raises(EhqError):
            ledger.sql(query.format(folder=tmp_path))
        assert ledger.rows("SELECT count(*) FROM ledger") == [(3,)]
