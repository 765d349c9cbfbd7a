"""What a ledger holds as of one commit.

The index is the truth. Readers use only the segments that it lists, and recovery deletes the rest,
so storing an index atomically commits every row under it.
"""

from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, Field, NonNegativeInt

FORMAT = 4  # of a run folder

# Each is a folder of the run, and a view in SQL.
Table = Literal["ledger", "episodes", "offers"]
TABLES: tuple[Table, ...] = get_args(Table)

Digest = Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
EMPTY_DIGEST = "0" * 32


class Segment(BaseModel, frozen=True):
    """One Parquet file, which holds the rows of its table from `start` up to `stop`."""

    table: Table
    number: NonNegativeInt
    start: NonNegativeInt
    stop: NonNegativeInt
    digest: Digest  # of its rows
    checksum: int | None = None  # the CRC-32 of its file, which is far quicker to check
    format: int = 1  # a resumed run keeps the segments of earlier formats

    @property
    def lacks_awards(self) -> bool:
        """Whether these are transfers without the columns `bidders` and `award`."""
        return self.table == "ledger" and self.format == 1

    @property
    def name(self) -> str:
        """The path inside the run. It is derived, so that no index can point outside the run."""
        return f"{self.table}/{self.number:06d}.parquet"


class LedgerIndex(BaseModel, frozen=True):
    """The segments of a ledger and their totals. The default is the index of no rows."""

    segments: tuple[Segment, ...] = ()
    transfers: NonNegativeInt = 0
    episodes: NonNegativeInt = 0  # those that ended or were cut
    offers: NonNegativeInt = 0
    digest: Digest = EMPTY_DIGEST  # of the transfers
    balances: dict[str, int] = Field(default_factory=dict)  # in millionths
    # (episode, steps, reward) of those under way, which get their row only when they finish.
    open_episodes: tuple[tuple[int, int, float], ...] = ()

    def segments_of(self, table: Table) -> list[Segment]:
        return [segment for segment in self.segments if segment.table == table]

    def rows(self, table: Table) -> int:
        return {"ledger": self.transfers, "episodes": self.episodes, "offers": self.offers}[table]

    def missing(self, folder: Path) -> list[Segment]:
        return [segment for segment in self.segments if not (folder / segment.name).is_file()]

    def unlisted(self, folder: Path, pattern: str = "*.parquet") -> list[Path]:
        listed = {folder / segment.name for segment in self.segments}
        return sorted(
            {path for table in TABLES for path in (folder / table).glob(pattern)} - listed
        )
