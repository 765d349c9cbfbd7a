"""Entries that are in no file yet, as the tables that a run gives of those that are."""

from collections.abc import Sequence

from domains.arrays import Records
from domains.hierarchy import Hierarchy
from ehq_market.ledger.frame import Frame
from ehq_market.ledger.index import Table
from ehq_market.ledger.names import define_functions
from ehq_market.ledger.statements import OFFERS, transfers_sql
from ehq_market.ledger.storage import CODECS, open_database, register


def named(
    table: Table, records: Records, first: int, hierarchy: Hierarchy, accounts: Sequence[str]
) -> Frame:
    """Transfers or offers. `first` is the number of those before them."""
    with open_database(accounts, threads=1) as database:
        define_functions(database, hierarchy)
        register(database, records, first)
        database.execute(f"CREATE VIEW {table} AS SELECT {CODECS[table].columns} FROM records")
        effectors = hierarchy.effectors and len(hierarchy.effectors.starts)
        query = transfers_sql(effectors) if table == "ledger" else OFFERS
        return Frame(database.execute(query).fetchnumpy())
