"""A 128-bit digest of rows in order, however they are split into batches and segments.

Each row is hashed with its position, and the hashes are added up in two lanes of 64 bits. So the
digests of two stretches add up to that of both, and a resumed run rereads nothing. It detects
damage and divergence. It is not a signature: whoever can edit a segment can edit the index.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from domains.arrays import Records

# Odd, so that each step below is a bijection and a change to one field always changes the hash.
LOW_FACTOR = np.uint64(0x9E3779B97F4A7C15)
HIGH_FACTOR = np.uint64(0xD1342543DE82EF95)
BYTE, HALF = np.uint64(8), np.uint64(32)
LANE = 2**64
ROWS_IN_CACHE = 8192


def row_hash(words: tuple[Any, ...]) -> tuple[Any, Any]:
    """Mix unsigned 64-bit words: scalars when compiled by the writer, columns under NumPy."""
    low, high = HIGH_FACTOR, LOW_FACTOR
    for word in words:
        low = (low ^ word) * LOW_FACTOR
        low ^= low >> HALF
        high = (high ^ word ^ low) * HIGH_FACTOR
        high ^= high >> HALF
    low = (low ^ high) * LOW_FACTOR
    return low ^ (low >> HALF), high


def kind_word(kind: Any, award: Any, bidders: Any) -> Any:
    """Three fields in one word, so that a transfer with no award hashes as in format 1."""
    return kind ^ (award << BYTE) ^ (bidders << BYTE << BYTE)


def digest_rows(
    rows: Records | Mapping[str, NDArray[Any]], dtype: np.dtype[Any], start: int
) -> str:
    """The digest of rows with the fields of `dtype`, the first of which has position `start`."""
    names = dtype.names or ()
    low = high = 0
    for first in range(0, len(rows[names[0]]), ROWS_IN_CACHE):
        words = {name: _words(rows[name][first : first + ROWS_IN_CACHE]) for name in names}
        if "award" in words:
            words["kind"] = kind_word(words["kind"], words.pop("award"), words.pop("bidders"))
        positions = np.arange(len(words[names[0]]), dtype=np.uint64) + np.uint64(start + first)
        lows, highs = row_hash((positions, *words.values()))
        low += int(lows.sum())
        high += int(highs.sum())
    return as_digest(low, high)


def as_digest(low: int, high: int) -> str:
    return f"{high % LANE:016x}{low % LANE:016x}"


def add_digests(digests: Iterable[str]) -> str:
    lanes = [divmod(int(digest, 16), LANE) for digest in digests]
    return as_digest(sum(low for _, low in lanes), sum(high for high, _ in lanes))


def _words(column: NDArray[Any]) -> NDArray[np.uint64]:
    return column.view(np.uint64) if column.dtype.kind == "f" else column.astype(np.uint64)
