"""A folder is verified before it is resumed."""

import re
import shutil
from pathlib import Path

import pytest

from ehq_market import EhqError, Watcher, resume, run
from ehq_market.store.folder import RunFolder

RELEASED = Path(__file__).parents[1] / "formats/1"  # whose segments have no checksums
FILES = ["domain.npz", "checkpoint-*.npz", "results-*.npz"]
FILES += [f"{table}/000000.parquet" for table in ("ledger", "episodes", "offers")]


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    return run("ho1", runtime="local", steps=2000, out=tmp_path_factory.mktemp("run")).folder


@pytest.fixture(params=["fresh", "released"])
def folder(request, fresh, tmp_path):
    return shutil.copytree(fresh if request.param == "fresh" else RELEASED, tmp_path / "run")


def contents(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in folder.rglob("*")}


def flipped(data, place):
    return data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :]


def test_a_file_that_is_missing_cut_or_altered_is_named_and_nothing_changes(folder):
    for path in (next(folder.glob(pattern)) for pattern in FILES):
        whole = path.read_bytes()
        path.unlink()
        for harmed in (None, b"", whole[:-30], flipped(whole, 90)):
            if harmed is not None:
                path.write_bytes(harmed)
            before = contents(folder)
            with pytest.raises(EhqError, match=re.escape(str(path.relative_to(folder)))):
                resume(folder, steps=10_000)
            assert contents(folder) == before
        path.write_bytes(whole)
    RunFolder(folder).verify()


def test_damage_to_an_archives_directory_is_found(folder):
    whole = (path := folder / "domain.npz").read_bytes()
    first = whole.index(b"PK\x01\x02")
    for field in (8, 10, 33):  # the flags, the method, and the length of the comment
        path.write_bytes(flipped(whole, first + field))
        with pytest.raises(EhqError, match=r"domain\.npz is damaged"):
            RunFolder(folder).verify()


def test_segments_with_checksums_are_not_decoded(fresh, monkeypatch):
    monkeypatch.delattr("ehq_market.ledger.audit._has_its_rows")
    RunFolder(fresh).verify()


def test_a_run_that_was_stopped_before_its_first_commit_is_sound(tmp_path):
    class Impatient(Watcher):
        def opened(self, folder):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("ho1", runtime="local", out=tmp_path, watcher=Impatient())
    RunFolder(tmp_path).verify()
    (tmp_path / "domain.npz").unlink()
    RunFolder(tmp_path).verify()
