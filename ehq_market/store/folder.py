"""The files of a run. They hold JSON, TOML, plain arrays and Parquet, so opening one runs no code.

A commit writes new files first and `run.json` last, by renaming. Whatever happens, the folder
holds one whole commit.
"""

import dataclasses
import json
import os
import re
import sys
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import IO, Any

import filelock
import numpy as np
import tomli_w
from pydantic import ValidationError

from domains.errors import EhqError
from ehq_market.ledger.audit import damage
from ehq_market.ledger.index import LedgerIndex
from ehq_market.ledger.reader import Ledger
from ehq_market.ledger.storage import explained, sync
from ehq_market.store.manifest import FORMAT, Manifest

Arrays = dict[str, np.ndarray[Any, Any]]

MANIFEST, SETTINGS, DOMAIN = "run.json", "settings.toml", "domain.npz"
NUMBERED = ("checkpoint", "results")


@dataclasses.dataclass(frozen=True)
class RunFolder:
    path: Path

    @classmethod
    def named_after(cls, name: str) -> RunFolder:
        """A new folder under `runs`."""
        word = file_word(name, "-")[:40]
        stem = f"{word}-{datetime.now():%Y%m%d-%H%M%S}"
        paths = (Path("runs", stem + (f"-{copy}" if copy > 1 else "")) for copy in count(1))
        with explained("create a folder under runs"):
            Path("runs").mkdir(exist_ok=True)
            while True:
                try:
                    (path := next(paths)).mkdir()
                except FileExistsError:
                    continue
                return cls(path)

    def require_vacant(self) -> None:
        if (self.path / MANIFEST).exists():
            raise EhqError(f"{self.path} already holds a run: choose another folder, or resume it")
        with explained(f"use {self.path}"):
            if self.path.exists() and any(each.name != "lock" for each in self.path.iterdir()):
                raise EhqError(f"{self.path} is not empty: choose a new folder for the run")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only writer. The system releases the lock however this process ends."""
        lock = filelock.FileLock(self.path / "lock", blocking=False)
        with explained(f"write in {self.path}"):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire()
            except filelock.Timeout:
                raise EhqError(f"another process is writing {self.path}") from None
        try:
            yield
        finally:
            lock.release()

    def read_manifest(self) -> Manifest:
        path = self.path / MANIFEST
        if not path.is_file():
            raise EhqError(f"{self.path} is not a run: it has no {MANIFEST}")
        try:
            with explained(f"read {path}"):
                fields = json.loads(path.read_bytes())
            if fields["format"] > FORMAT:
                raise EhqError(f"{self.path} has format {fields['format']}: upgrade ehq-market")
            return Manifest.model_validate(fields)
        except json.JSONDecodeError, UnicodeError, KeyError, TypeError, ValidationError:
            raise EhqError(f"{path} is damaged") from None

    def verify(self) -> None:
        """Refuse a run that has lost or damaged a file of its last commit. This writes nothing."""
        manifest = self.read_manifest()
        try:
            self._verify(manifest)
        except EhqError:
            # A run that is still going deletes the files of one commit as it makes the next.
            if self.read_manifest().commit == manifest.commit:
                raise

    def _verify(self, manifest: Manifest) -> None:
        names = [numbered(kind, manifest.commit) for kind in NUMBERED] if manifest.commit else []
        if manifest.commit or (self.path / DOMAIN).exists():
            names.append(DOMAIN)
        for name in names:
            with self._reading(name) as file:
                _test_archive(file)
        ledger = Ledger(self.path, manifest.ledger or LedgerIndex(), manifest.accounts)
        if fault := next(damage(ledger), None):
            raise EhqError(f"{self.path}: {fault}")

    def commit(self, manifest: Manifest) -> None:
        with self._replacing(MANIFEST) as file:
            file.write(manifest.model_dump_json(indent=1).encode())
        for kind in NUMBERED:
            for path in self.path.glob(f"{kind}-*.npz"):
                if path.name != numbered(kind, manifest.commit):
                    path.unlink()

    def write_settings(self, values: Mapping[str, Any]) -> None:
        with self._replacing(SETTINGS) as file:
            tomli_w.dump({key: each for key, each in values.items() if each is not None}, file)

    def write_arrays(self, name: str, arrays: Arrays, *, compress: bool = False) -> None:
        save = np.savez_compressed if compress else np.savez
        with self._replacing(name) as file:
            save(file, allow_pickle=False, **arrays)

    def read_arrays(self, name: str, prefix: str = "") -> Arrays:
        """The arrays whose names start with the prefix, without it."""
        with self._reading(name) as file, np.load(file, allow_pickle=False) as saved:
            return {key[len(prefix) :]: saved[key] for key in saved if key.startswith(prefix)}

    @contextmanager
    def _reading(self, name: str) -> Iterator[IO[bytes]]:
        try:
            with (self.path / name).open("rb") as file:
                yield file
        except FileNotFoundError:
            raise EhqError(f"{self.path / name} is missing") from None
        except MemoryError:
            raise
        except Exception as error:  # a wrong byte can name any decompressor, each with its own
            raise EhqError(f"{self.path / name} is damaged") from error

    @contextmanager
    def _replacing(self, name: str) -> Iterator[IO[bytes]]:
        draft = self.path / f"{name}.tmp"
        with explained(f"write {self.path / name}"):
            try:
                with draft.open("wb") as file:
                    yield file
                sync(draft)
                draft.replace(self.path / name)
            finally:
                draft.unlink(missing_ok=True)
            sync(self.path)


def _test_archive(file: IO[bytes]) -> None:
    """Each array has a CRC. The directory has none, and a wrong byte in it can hide arrays."""
    file.seek(-12, os.SEEK_END)  # where a zip file counts its members
    stated = int.from_bytes(file.read(2), "little")
    with zipfile.ZipFile(file) as archive:
        if archive.testzip() is not None or stated != min(len(set(archive.namelist())), 0xFFFF):
            raise zipfile.BadZipFile


def file_word(name: str, filler: str) -> str:
    """A name with nothing but the letters and digits that this locale allows in a file's."""
    encoding = sys.getfilesystemencoding()
    return re.sub(r"\W", filler, name.encode(encoding, "replace").decode(encoding))


def numbered(kind: str, commit: int) -> str:
    return f"{kind}-{commit:06d}.npz"
