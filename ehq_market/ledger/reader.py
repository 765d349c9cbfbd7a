"""Read a ledger as of one commit, through SQL, even while its run goes on."""

import glob
import re
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import duckdb
import numpy as np

from domains.errors import EhqError
from ehq_market.ledger.index import TABLES, LedgerIndex
from ehq_market.ledger.storage import explained, literal, open_database, path_text, rows_of

MEMORY_LIMIT = "640MB"  # larger queries spill to a temporary folder
THREADS = 4  # each takes its share of that memory
WRITING = re.compile(rb"(COPY|DELETE|INSERT|MERGE|TRUNCATE|UPDATE)\b", re.IGNORECASE)


class Ledger:
    """The views `ledger`, `episodes` and `offers`, over the segments that `index` lists."""

    def __init__(
        self,
        folder: Path,
        index: LedgerIndex,
        accounts: Sequence[str],
        effectors: int | None = None,
    ) -> None:
        self.folder = folder.absolute()
        self.index = index
        self.accounts = tuple(accounts)
        # A contract's number, modulo `stacks`, is its effector's. Each step has one of `step_kind`.
        self.effectors, self.stacks = effectors, effectors or 1
        self.step_kind = "tick" if effectors else "reward"
        self._task = f"read the ledger in {folder}"

    @cached_property
    def connection(self) -> duckdb.DuckDBPyConnection:
        """A connection that can reach no file but the segments. Give users' SQL to `sql`."""
        if missing := self.index.missing(self.folder):
            raise EhqError(f"cannot {self._task}: {missing[0].name} is missing")
        self._spill = tempfile.TemporaryDirectory(prefix="ehq-")
        with explained(self._task):
            database = open_database(
                self.accounts,
                memory_limit=MEMORY_LIMIT,
                threads=THREADS,
                temp_directory=path_text(self._spill.name),
            )
            self._create_views(database)
            # DuckDB vets both the pattern that names a file and the file itself.
            spellings = (path_text(self.folder), glob.escape(path_text(self.folder)))
            folders = ", ".join(literal(Path(run, table)) for run in spellings for table in TABLES)
            database.execute(f"SET allowed_directories = [{folders}]")
            database.execute("SET enable_external_access = false; SET lock_configuration = true")
        return database

    def sql(self, query: str, parameters: object = None) -> duckdb.DuckDBPyConnection:
        """Run one query that only reads, and return the cursor to fetch its rows from."""
        with explained("run the query"):
            self._require_reading(query, parameters)
            return self.connection.execute(query, parameters)

    def rows(self, query: str, parameters: object = None) -> list[tuple[Any, ...]]:
        with explained(self._task):
            return self.sql(query, parameters).fetchall()

    def balances(self) -> dict[str, int]:
        """What each account received less what it paid, in millionths, summed from the files."""
        balances = dict.fromkeys(self.accounts, 0)
        flows = self.rows("SELECT payer, payee, coalesce(sum(amount), 0) FROM ledger GROUP BY ALL")
        for payer, payee, amount in flows:
            balances[payer] = balances.get(payer, 0) - amount
            balances[payee] = balances.get(payee, 0) + amount
        return balances

    def close(self) -> None:
        if database := vars(self).pop("connection", None):
            database.close()
            self._spill.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_reading(self, query: str, parameters: object) -> None:
        """Only what reads can be a subquery, so have DuckDB plan the query as one.

        A statement's type does not tell: a PIVOT has the type of a table made from one, and a
        SELECT may have an INSERT or a COPY in its WITH clause.
        """
        refusal = EhqError("the ledger is read-only: give one SELECT, PIVOT or UNPIVOT statement")
        text, tokens = query.encode(), [at for at, _ in duckdb.tokenize(query)]  # by bytes
        kinds = [statement.type for statement in self.connection.extract_statements(query)]
        # Even to be planned, a PIVOT runs its WITH clause, which finds its columns.
        is_pivot = kinds == [duckdb.StatementType.MULTI]
        if len(kinds) != 1 or (is_pivot and any(WRITING.match(text, at) for at in tokens)):
            raise refusal
        ends = [at for at in tokens if text.startswith(b";", at)]
        subquery = text[: min(ends, default=None)].decode()
        try:
            self.connection.execute(f"DESCRIBE FROM ({subquery}\n)", parameters)
        except duckdb.ParserException:
            raise refusal from None

    def _create_views(self, database: duckdb.DuckDBPyConnection) -> None:
        fields = [("episode", np.int64), ("steps", np.int64), ("reward", np.float64)]
        under_way = np.array(list(self.index.open_episodes), fields)
        database.register("under_way", {name: under_way[name] for name, _ in fields})
        database.execute("CREATE TABLE open_episodes AS FROM under_way")  # which cursors share
        for table in TABLES:
            stored = rows_of(self.folder, self.index.segments_of(table))
            rest = "UNION ALL SELECT *, 'open' FROM open_episodes" if table == "episodes" else ""
            database.execute(f"CREATE VIEW {table} AS {stored} {rest}")
