"""Keep each trial as it finishes, so that work which was stopped can be carried on.

`trials.jsonl` has a line for each trial, under a key made of its settings and our source.
"""

import hashlib
import json
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, suppress
from pathlib import Path

from pydantic import TypeAdapter

from domains.source import SOURCE_DIGEST
from ehq_market.ledger.storage import explained
from ehq_market.store.folder import RunFolder

TRIALS = "trials.jsonl"


def require_journal_or_vacant(folder: Path) -> None:
    with explained(f"use {folder}"):
        if not (folder / TRIALS).exists():
            RunFolder(folder).require_vacant()


def key_of(*parts: object) -> str:
    return hashlib.sha256(repr((SOURCE_DIGEST, *parts)).encode()).hexdigest()[:32]


def complete[Item, Result](
    folder: Path,
    wanted: Mapping[str, Item],
    kind: type[Result],
    run_all: Callable[[list[Item]], Generator[tuple[int, Result]]],
    on_progress: Callable[[Path, int, int], None],
) -> dict[str, Result]:
    """Run the wanted trials that the folder lacks, and return all that it then holds."""
    path, adapter = folder / TRIALS, TypeAdapter(kind)
    done = _read(path, adapter)
    missing = [key for key in wanted if key not in done]
    found = len(wanted) - len(missing)
    on_progress(folder, found, len(wanted))
    with closing(run_all([wanted[key] for key in missing])) as results:
        for count, (place, trial) in enumerate(results, found + 1):
            done[missing[place]] = trial
            _keep(path, {"key": missing[place], "trial": adapter.dump_python(trial)})
            on_progress(folder, count, len(wanted))
    return done


def _read[Result](path: Path, adapter: TypeAdapter[Result]) -> dict[str, Result]:
    trials = {}
    with explained(f"read {path}"):
        path.touch()
        for line in path.read_bytes().splitlines():
            with suppress(ValueError, KeyError, TypeError):  # a torn line: that trial runs again
                record = json.loads(line)
                trials[record["key"]] = adapter.validate_python(record["trial"])
    return trials


def _keep(path: Path, record: object) -> None:
    # The line break comes first, so that a torn line cannot spoil the next.
    with explained(f"write {path}"), path.open("a", encoding="utf-8") as file:
        file.write("\n" + json.dumps(record))
