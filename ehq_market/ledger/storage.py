"""How records become Parquet columns and back, and the DuckDB connection that does it.

In the files, accounts, kinds, awards and endings are text, so that any Parquet reader can make
sense of them. In memory they are numbers, and SQL enums translate. Likewise, the files have nulls
where a transfer has OUTSIDE or NO_AWARD in memory.
"""

import glob
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import numpy as np

from domains.arrays import Records
from domains.errors import EhqError
from economy.learning.episodes import ENDINGS, EPISODE
from economy.protocol.accounting import (
    AWARDS,
    ENDOWMENT,
    ESTATE,
    KINDS,
    NO_AWARD,
    OFFER,
    OUTSIDE,
    OUTSIDE_KINDS,
    REWARD,
    TRANSFER,
)
from ehq_market.ledger.index import Segment, Table

# Delta encoding beats dictionaries in both time and size, but for columns of a few values.
PARQUET = """
    FORMAT parquet, PARQUET_VERSION v2, COMPRESSION snappy,
    DICTIONARY_SIZE_LIMIT 64, WRITE_BLOOM_FILTER false, USE_TMP_FILE false
"""
NULL_AWARDS = ", NULL::SMALLINT AS bidders, NULL::VARCHAR AS award"


def _name(column: str, enum: str) -> str:
    return f"(enum_range(NULL::{enum})::{enum}[])[records.{column} + 1]"


def _named(column: str, enum: str) -> str:
    return f"{_name(column, enum)} AS {column}"


def _numbered(column: str, enum: str) -> str:
    return f"enum_code({column}::{enum}) AS {column}"


def _nulled(column: str) -> str:
    return (
        f"if(records.kind BETWEEN {ENDOWMENT} AND {ESTATE}, nullif({column}, {OUTSIDE}), {column})"
    )


def _filled(column: str) -> str:
    return f"coalesce({column}, if(kind IN {OUTSIDE_KINDS}, {OUTSIDE}, NULL))"


class Codec(NamedTuple):
    """How the records of one table become a file, and back."""

    dtype: np.dtype[Any]
    columns: str  # SQL for those of the file, from `records`
    fields: str  # SQL for those of the records, from the file


CODECS: dict[Table, Codec] = {
    "ledger": Codec(
        TRANSFER,
        f"""seq, {_nulled("episode")} AS episode, {_nulled("contract")} AS contract,
            {_named("kind", "kind")}, {_named("payer", "account")}, {_named("payee", "account")},
            amount, {_nulled("state")} AS state,
            CASE WHEN records.kind = {REWARD} THEN detail END AS action,
            CASE WHEN records.kind != {REWARD} THEN {_nulled("detail")} END AS job,
            CASE WHEN records.award != {NO_AWARD} OR bidders != 0 THEN bidders END AS bidders,
            CASE WHEN records.award != {NO_AWARD} THEN {_name("award", "award")} END AS award""",
        f"""{_filled("episode")} AS episode, {_filled("contract")} AS contract,
            {_numbered("kind", "kind")}, {_numbered("payer", "account")},
            {_numbered("payee", "account")}, amount, {_filled("state")} AS state,
            CASE WHEN kind = 'reward' AND job IS NULL THEN action
                 WHEN kind != 'reward' AND action IS NULL THEN {_filled("job")} END AS detail,
            coalesce(bidders, 0) AS bidders,
            coalesce(enum_code(award::award), {NO_AWARD}) AS award""",
    ),
    "episodes": Codec(
        EPISODE,
        f"episode, steps, reward, {_named('ending', 'ending')}",
        f"episode, steps, reward, {_numbered('ending', 'ending')}",
    ),
    "offers": Codec(
        OFFER,
        f"episode, contract, {_named('bidder', 'account')}, amount",
        f"episode, contract, {_numbered('bidder', 'account')}, amount",
    ),
}


def open_database(accounts: Sequence[str], **settings: Any) -> duckdb.DuckDBPyConnection:
    """A database in memory that knows the enums, and never fetches or loads an extension."""
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    database = duckdb.connect(config=offline | {"python_enable_replacements": False} | settings)
    database.execute("SET enable_progress_bar = false")
    enums = {"account": accounts, "kind": KINDS, "award": AWARDS, "ending": ENDINGS}
    for enum, names in enums.items():
        define_enum(database, enum, names)
    return database


def define_enum(database: duckdb.DuckDBPyConnection, enum: str, names: Sequence[str]) -> None:
    database.execute(f"CREATE OR REPLACE TYPE {enum} AS ENUM ({', '.join(map(literal, names))})")


def literal(text: object) -> str:
    """Quote text for the statements that take no parameters."""
    return "'" + str(text).replace("'", "''") + "'"


def path_text(path: str | Path) -> str:
    """A path for DuckDB, which takes its bytes to be UTF-8 whatever the locale."""
    return os.fsencode(path).decode()


def scan(paths: Iterable[Path]) -> str:
    """SQL for the rows of exactly these files, even in a folder such as `seed=1[a]`."""
    patterns = ", ".join(literal(glob.escape(path_text(path))) for path in paths)
    return f"read_parquet([{patterns}], hive_partitioning = false)"


def rows_of(folder: Path, segments: Iterable[Segment]) -> str:
    """A query for the rows of one table's segments, with nulls for the columns that some lack."""
    return " UNION ALL ".join(
        f"SELECT *{NULL_AWARDS * lacks} FROM {scan(folder / each.name for each in alike)}"
        for lacks, alike in groupby(segments, lambda each: each.lacks_awards)
    )


def register(database: duckdb.DuckDBPyConnection, records: Records, first: int) -> None:
    """As the table `records`, numbered from `first` in its column `seq`."""
    columns = {name: records[name] for name in records.dtype.names or ()}
    database.register("records", columns | {"seq": first + np.arange(len(records))})


def write_segment(
    database: duckdb.DuckDBPyConnection, folder: Path, segment: Segment, records: Records
) -> int:
    """Put a segment on disk for good, and return its checksum. No reader sees a part of it."""
    codec, path = CODECS[segment.table], folder / segment.name
    draft = path.with_suffix(".tmp")
    register(database, records, segment.start)
    target = literal(path_text(draft))
    database.execute(f"COPY (SELECT {codec.columns} FROM records) TO {target} ({PARQUET})")
    database.unregister("records")
    sync(draft)
    draft.replace(path)
    sync(path.parent)
    return checksum(path)


def checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def explained(task: str) -> Iterator[None]:
    """Report a failure of the disk or of DuckDB in one line, as in "cannot <task>: <cause>"."""
    try:
        yield
    except (OSError, OverflowError, UnicodeError, duckdb.Error) as error:
        cause = str(error).partition("\n")[0]
        raise EhqError(f"cannot {task}: {cause}") from error
