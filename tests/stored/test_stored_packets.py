"""Packets as each release wrote them. A gateway reads them for good. Never regenerate these bytes."""

import pytest

from pondear.node_runtime.wire.packets import Count, Detection, Flag, Heartbeat, decode

FULL = "a1b2c3d4 00c0ffee 00000007 003e80 000000027100 000000000000"
BEAT = "00000001f400 22 3f 00000001 0000012c 00000000 000186a0 00000010 00000258"
FLAGS = Flag.SILENT | Flag.DISK_FULL


@pytest.mark.parametrize(
    ("digits", "record"),
    [
        (f"10 {FULL} 00000001f400 001f40 02 cc", Detection(2, 2, 0.8, 0.5)),
        (f"11 {FULL} {BEAT}", Heartbeat(2, FLAGS, -63, 1, 300, 0, 100_000, 16, 600, None, None)),
        (
            f"21 {FULL} {BEAT} 0b3b 00001388",
            Heartbeat(2, FLAGS, -63, 1, 300, 0, 100_000, 16, 600, 2875, 5000),
        ),
        ("14 a1b2c007 ee 000002 02 cc", Detection(2, 2, 0.8, None)),
        ("16 a1b2c007 ee 09 02800e02", Count(112, 9, 40, 80)),
        ("15 a1b2c007 ee 22 3f 190f5a", Heartbeat(0, FLAGS, -63, 1, 511, 0, 32767, 31, 1023, None, None)),
        ("25 a1b2c007 ee 8a0c6a 5e 93", Heartbeat(0, FLAGS, -63, 1, 100, 0, 10_000, 1, 1023, 2880, 4864)),
    ],
)
def test_a_stored_packet_means_the_same(digits, record):
    packet = decode(bytes.fromhex(digits))
    assert (packet.model[:5], packet.boot % 256, packet.sequence, packet.records) == (
        "a1b2c",
        0xEE,
        7,
        (record,),
    )
