"""Market messages as msgpack. Only the kinds of record listed here can cross between actors."""

from collections.abc import Mapping
from typing import Any

import msgpack
import numpy as np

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


def pack(messages: Mapping[int, Notice] | Mapping[int, Posting]) -> bytes:
    packed: bytes = msgpack.packb(messages, default=_pack_records)
    return packed


def unpack_notices(packed: bytes) -> dict[int, Notice]:
    notices = {agent: Notice(*fields) for agent, fields in _unpack(packed).items()}
    return {
        agent: notice._replace(
            outlook=notice.outlook and Outlook(*notice.outlook), stance=Stance(*notice.stance)
        )
        for agent, notice in notices.items()
    }


def unpack_postings(packed: bytes) -> dict[int, Posting]:
    postings = {agent: Posting(*fields) for agent, fields in _unpack(packed).items()}
    return {
        agent: posting._replace(
            offers=posting.offers and Offers(*posting.offers),
            answers=posting.answers and Answers(*posting.answers),
        )
        for agent, posting in postings.items()
    }


def _unpack(packed: bytes) -> dict[int, list[Any]]:
    return dict(msgpack.unpackb(packed, ext_hook=_unpack_records, strict_map_key=False))


def _pack_records(records: Records) -> Any:
    return msgpack.ExtType(RECORDS.index(records.dtype), records.tobytes())


def _unpack_records(code: int, data: bytes) -> Records:
    # A read-only array would be a new type to numba, and so a second compilation.
    return np.frombuffer(bytearray(data), RECORDS[code])
