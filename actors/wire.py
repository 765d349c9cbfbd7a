"""Market messages as msgpack. Only the kinds of record listed here can cross between actors.

Large arrays travel beside the message, since Ray then copies them once, into its object store.
"""

from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

from actors.payload import LARGE_BYTES
from domains.arrays import Records
from domains.effectors.situation import SITUATION
from domains.strategy import FORECAST
from economy.protocol.messages import (
    EXPECTATION,
    MOVE,
    ORDER,
    PLAN,
    PRICE,
    QUESTION,
    REPORT,
    RESULT,
    STEP,
    TAKINGS,
    Answers,
    Notice,
    Offers,
    Outlook,
    Posting,
    Stance,
)

NUMBERS = tuple(map(np.dtype, (np.int64, np.float64, MOVE, PLAN)))
RECORDS = (REPORT, PRICE, ORDER, STEP, TAKINGS, RESULT, QUESTION, *NUMBERS)
RECORDS += (EXPECTATION, FORECAST, SITUATION)
BESIDE = 64  # is added to the code of such an array

type Packed = list[Any]  # the message, and then the bytes of each large array


def pack(messages: Mapping[int, Notice] | Mapping[int, Posting]) -> Packed:
    large = []

    def pack_records(records: Records) -> Any:
        code = RECORDS.index(records.dtype)
        if records.nbytes < LARGE_BYTES:
            return msgpack.ExtType(code, records.tobytes())
        large.append(records.ravel().view(np.uint8))
        return msgpack.ExtType(code + BESIDE, b"")

    return [msgpack.packb(messages, default=pack_records), *large]


def unpack_notices(packed: Packed) -> dict[int, Notice]:
    notices = {agent: Notice(*fields) for agent, fields in _unpack(packed).items()}
    return {
        agent: notice._replace(
            outlook=notice.outlook and Outlook(*notice.outlook), stance=Stance(*notice.stance)
        )
        for agent, notice in notices.items()
    }


def unpack_postings(packed: Packed) -> dict[int, Posting]:
    postings = {agent: Posting(*fields) for agent, fields in _unpack(packed).items()}
    return {
        agent: posting._replace(
            offers=posting.offers and Offers(*posting.offers),
            answers=posting.answers and Answers(*posting.answers),
        )
        for agent, posting in postings.items()
    }


def _unpack(packed: Packed) -> dict[int, list[Any]]:
    parts = iter(packed)

    def unpack_records(code: int, data: bytes) -> Records:
        # A read-only array would be a new type to numba, and so a second compilation.
        own = next(parts).copy() if code >= BESIDE else bytearray(data)
        return np.frombuffer(own, RECORDS[code % BESIDE])

    return dict(msgpack.unpackb(next(parts), ext_hook=unpack_records, strict_map_key=False))
