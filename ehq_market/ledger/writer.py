"""Append to a run's ledger while the market goes on trading.

Rows gather in one buffer for each table. A full buffer is sealed: it gets its digest at once, and
a background thread writes it as a segment. The market waits only if that thread falls behind.
"""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Self

import numpy as np

from domains.arrays import Records
from domains.errors import EhqError
from economy.protocol.accounting import Entries
from ehq_market.ledger.digest import add_digests, digest_rows
from ehq_market.ledger.index import FORMAT, TABLES, LedgerIndex, Segment, Table
from ehq_market.ledger.storage import (
    CODECS,
    define_enum,
    explained,
    open_database,
    sync,
    write_segment,
)
from ehq_market.ledger.tally import tally

SEGMENT_ROWS = 983_040  # eight of DuckDB's row groups; 39 MB of transfers in memory
SIDE_SEGMENT_ROWS = 122_880  # for episodes and offers, which are fewer
QUEUED_SEGMENTS = 3


class _Buffer:
    """The rows of one table that are in no segment yet, and the segments before them."""

    def __init__(self, table: Table, segments: list[Segment]) -> None:
        self.table = table
        self.segments = segments
        self.spare: list[Records] = []  # since fresh memory is slow to fill
        self.clear()

    @property
    def sealed(self) -> int:
        return self.segments[-1].stop if self.segments else 0

    def clear(self) -> None:
        size = SEGMENT_ROWS if self.table == "ledger" else SIDE_SEGMENT_ROWS
        self.rows = self.spare.pop() if self.spare else np.empty(size, CODECS[self.table].dtype)
        self.filled = 0

    def fill(self, records: Records) -> Records:
        """Copy in as many records as fit, and return the rest."""
        count = min(len(records), len(self.rows) - self.filled)
        # Copying whole rows as bytes is several times quicker than NumPy's field by field.
        whole = f"V{self.rows.itemsize}"
        self.rows[self.filled : self.filled + count].view(whole)[:] = records[:count].view(whole)
        self.filled += count
        return records[count:]


class LedgerWriter:
    """Writes the ledger of the run in `folder`. `accounts[n]` is the name of account n.

    It deletes whatever the index `committed` does not list, and carries on from there.
    """

    def __init__(
        self, folder: Path, accounts: Sequence[str], committed: LedgerIndex | None = None
    ) -> None:
        self._folder = folder.absolute()
        self._task = f"write the ledger in {folder}"
        index = committed or LedgerIndex()
        if strangers := index.balances.keys() - set(accounts):
            raise EhqError(f"the ledger in {folder} has an unknown account, {min(strangers)!r}")
        if missing := index.missing(folder):
            raise EhqError(f"the ledger in {folder} has lost {missing[0].name}")
        with explained(self._task):
            self._database = open_database(accounts, threads=1)
            self._roll_back(index)
        self._balances = {account: index.balances.get(account, 0) for account in accounts}
        self._buffers = [_Buffer(table, index.segments_of(table)) for table in TABLES]
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="ledger")
        self._writes: deque[Future[None]] = deque()

    def admit(self, accounts: Sequence[str]) -> None:
        """Open accounts before any entry uses them. Give all the names, the old ones first."""
        known = len(self._balances)
        if list(accounts[:known]) != list(self._balances) or len(set(accounts)) < len(accounts):
            raise EhqError(f"cannot {self._task}: an account keeps its number and its own name")
        self._balances |= dict.fromkeys(accounts[known:], 0)

    def append(self, entries: Entries) -> None:
        """Add a copy of the entries. They are safe once `commit` has returned."""
        for buffer, records in zip(self._buffers, entries, strict=True):
            while len(records):
                records = buffer.fill(records)
                if buffer.filled == len(buffer.rows):
                    self._seal(buffer)

    def commit(self, open_episodes: Records) -> LedgerIndex:
        """Put every row on disk, and return the index for the caller to store."""
        for buffer in self._buffers:
            # Even an empty table gets a segment, so that readers find its columns.
            if buffer.filled or not buffer.segments:
                self._seal(buffer)
        self._await_writes(leaving=0)
        transfers, episodes, offers = self._buffers
        return LedgerIndex(
            segments=(*transfers.segments, *episodes.segments, *offers.segments),
            transfers=transfers.sealed,
            episodes=episodes.sealed,
            offers=offers.sealed,
            digest=add_digests(segment.digest for segment in transfers.segments),
            balances=self._balances,
            open_episodes=open_episodes[["episode", "steps", "reward"]].tolist(),
        )

    def close(self) -> None:
        """Stop writing. Rows added since the last commit are not part of the ledger."""
        self._thread.shutdown(cancel_futures=True)
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _roll_back(self, index: LedgerIndex) -> None:
        for table in TABLES:
            (self._folder / table).mkdir(parents=True, exist_ok=True)
        sync(self._folder)
        for path in index.unlisted(self._folder) + index.unlisted(self._folder, "*.tmp"):
            path.unlink()

    def _seal(self, buffer: _Buffer) -> None:
        self._await_writes(leaving=QUEUED_SEGMENTS - 1)
        records, start = buffer.rows[: buffer.filled], buffer.sealed
        if buffer.table == "ledger":
            digest, gains = tally(records, start, len(self._balances))
            for account, gain in zip(self._balances, gains, strict=True):
                self._balances[account] += gain
        else:
            digest = digest_rows(records, records.dtype, start)
        segment = Segment(
            table=buffer.table,
            number=len(buffer.segments),
            start=start,
            stop=start + len(records),
            digest=digest,
            format=FORMAT,
        )
        buffer.segments.append(segment)
        write = self._thread.submit(self._write, buffer, segment, buffer.rows, [*self._balances])
        self._writes.append(write)
        buffer.clear()

    def _write(self, buffer: _Buffer, segment: Segment, rows: Records, accounts: list[str]) -> None:
        """Only the background thread uses the database, so it is told of new accounts here."""
        define_enum(self._database, "account", accounts)
        records = rows[: segment.stop - segment.start]
        checksum = write_segment(self._database, self._folder, segment, records)
        buffer.spare.append(rows)
        buffer.segments[segment.number] = segment.model_copy(update={"checksum": checksum})

    def _await_writes(self, leaving: int) -> None:
        while len(self._writes) > leaving:
            # A failed write stays in the queue, so no later commit can list its segment.
            with explained(self._task):
                self._writes[0].result()
            self._writes.popleft()
