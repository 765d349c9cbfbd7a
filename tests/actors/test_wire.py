"""What crosses between actors arrives whole and writable, whatever its size."""

import numpy as np
import pytest

from actors import wire
from actors.cluster import connect, disconnect, ray
from actors.payload import Payload, pack
from domains.errors import EhqError
from economy.protocol.messages import PRICE, REPORT, Notice


@pytest.fixture(scope="module")
def sent():
    connect()
    yield lambda message: ray.get(ray.put(message))
    disconnect()


def numbered(kind, count):
    records = np.zeros(2 * count, kind)
    records["line"] = np.arange(2 * count)
    return records[::2]


@pytest.mark.parametrize("counts", [(0, 3), (3, 50_000), (40_000, 0), (40_000, 50_000)])
def test_notices_and_payloads(sent, counts):
    reports, prices = numbered(REPORT, counts[0]), numbered(PRICE, counts[1])
    notices = {seat: Notice(7, 1.0, reports[seat:], schedule=prices.copy()) for seat in range(2)}
    [payload] = pack([notices], with_code=False)
    for arrived in (wire.unpack_notices(sent(wire.pack(notices))), sent(payload).unpack()):
        for seat, notice in arrived.items():
            assert np.array_equal(notice.reports, reports[seat:])
            assert np.array_equal(notice.schedule, prices)
            assert notice.reports.flags.writeable and notice.schedule.flags.writeable


def test_a_package_that_a_node_lacks_is_named():
    with pytest.raises(EhqError, match=r"on the Ray node .* \(No module named 'absent'\): install"):
        Payload(b"cabsent\nthing\n.", [], []).unpack()
