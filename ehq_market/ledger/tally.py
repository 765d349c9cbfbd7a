"""The digest and the balances of a stretch of transfers, in one compiled pass."""

import numpy as np
from numpy.typing import NDArray

from domains.arrays import Records, kernel
from domains.errors import EhqError
from economy.protocol.accounting import AWARDS, KINDS
from ehq_market.ledger.digest import as_digest, kind_word, row_hash

_row_hash, _kind_word = kernel(row_hash), kernel(kind_word)


def tally(transfers: Records, start: int, accounts: int) -> tuple[str, list[int]]:
    """The digest of transfers numbered from `start`, and what each account gains by them."""
    lanes = np.zeros(2, np.uint64)
    halves = np.zeros((accounts, 2), np.int64)
    sound = _tally(transfers, start, lanes, halves)
    if sound < len(transfers):
        raise EhqError(f"transfer {start + sound} has an unknown account, kind or award")
    return as_digest(*lanes.tolist()), [(high << 32) + low for high, low in halves.tolist()]


@kernel
def _tally(
    transfers: Records, start: int, lanes: NDArray[np.uint64], halves: NDArray[np.int64]
) -> int:
    """Amounts are summed in halves of 32 bits, which cannot overflow. Returns the rows done."""
    word = np.uint64
    for position in range(len(transfers)):
        row = transfers[position]
        known = 0 <= row.payer < len(halves) and 0 <= row.payee < len(halves)
        if not (known and 0 <= row.kind < len(KINDS) and 0 <= row.award < len(AWARDS)):
            return position
        low, high = _row_hash(
            (
                word(start + position),
                word(row.episode),
                word(row.contract),
                word(row.amount),
                word(row.state),
                word(row.detail),
                word(row.payer),
                word(row.payee),
                _kind_word(word(row.kind), word(row.award), word(row.bidders)),
            )
        )
        lanes[0] += low
        lanes[1] += high
        for half, part in enumerate((row.amount >> 32, row.amount & 0xFFFFFFFF)):
            halves[row.payer, half] -= part
            halves[row.payee, half] += part
    return len(transfers)
