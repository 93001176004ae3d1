"""The queue and the LoRaWAN uplink together, across a restart."""

import errno
import os
from unittest.mock import Mock

import pytest

from pondear.node_runtime.link.radio import parse_radio
from pondear.node_runtime.storage import marks
from pondear.node_runtime.uplinks.lorawan import Session
from pondear.node_runtime.uplinks.lorawan_note import make_note
from pondear.node_runtime.wire.packets import decode
from pondear.node_runtime.wire.sender import DetectedEvent

from ..modems import DEV_EUI, Line, WioE5


@pytest.mark.parametrize("fault", ["full disk", "one mark emptied", "both marks emptied"])
def test_ten_detections_go_on_the_air_once(open_outbox, set_clock, until, monkeypatch, fault):
    def run(outbox):
        session = Session(radio, outbox, lambda: Line(modem, clock))
        end = clock.uptime + 20_000
        while clock.uptime < end:
            clock.uptime += max(0.01, min(session.step(), modem.next_at - clock.uptime, 1000))
        return sorted(record.confidence for _, frame in modem.uplinks for record in decode(frame).records)

    radio, modem, clock = parse_radio("wio-e5", "wio-e5:///none?region=EU868"), WioE5(), set_clock()
    outbox, confidences = open_outbox(clock), [n / 255 for n in range(200, 210)]
    outbox.commit(make_note(Session(radio, outbox, None).transmitter, (), clock) | {"device": DEV_EUI})
    outbox.send_as(DEV_EUI)  # its modem has answered before
    for confidence in confidences:
        outbox.add(DetectedEvent(0, 800, 1, confidence))
    until(lambda: not outbox.unwritten)
    with monkeypatch.context() as patch:
        for name in ("fdopen", "fsync") if fault == "full disk" else ():
            patch.setattr(os, name, Mock(side_effect=OSError(errno.ENOSPC, "No space left on device")))
        assert run(outbox) == ([] if fault == "full disk" else confidences)
        outbox.close()
    for name in {"one mark emptied": ["sent"], "both marks emptied": marks.FILES}.get(fault, ()):
        (outbox.store.folder / name).write_bytes(b"")
    assert run(open_outbox(clock)) == confidences
