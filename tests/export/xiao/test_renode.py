"""The exported bytes in Renode."""

import subprocess
import zlib
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pytest

from pondear import api
from pondear.export.flash_records import XIAO
from pondear.export.xiao.options import xiao_settings
from pondear.export.xiao.project import firmware
from pondear.firmware_sim.xiao.simulate import host_events
from pondear.node_runtime.wire.frames import FrameReader
from pondear.node_runtime.wire.packets import decode
from pondear.recordings.audio import reader
from pondear.recordings.flash_log import uf2
from pondear.recordings.flash_log.reader import read_flash_log

from ...node_runtime.modems import DEV_EUI, Rak3172, WioE5
from .renode import Renode
from .sounds import FROGS, RATE, chime, hiss, two_frogs

EVENING = round(datetime(2027, 4, 30, 22, tzinfo=UTC).timestamp())
MICROPHONE_SUPPLY, SENSOR_SUPPLY, PORT_TX = 10, 8, 11  # on port 1
HFCLKSTAT, PDM_ENABLE, PDM_GAINL, UARTE_ENABLE = 0x4000_040C, 0x4001_D500, 0x4001_D518, 0x4000_2500
PDM_GAIN = 10
NO_MODEL = 64


@pytest.fixture(scope="module")
def renode(tmp_path_factory):
    prefix = subprocess.check_output(Path(__file__).parents[3] / ".ci/renode", text=True).strip()
    emulator = Renode(Path(prefix), tmp_path_factory.mktemp("renode"))
    yield emulator
    emulator.close()


def is_asleep(renode):
    switched_on = [renode.word(register) for register in (HFCLKSTAT, PDM_ENABLE, UARTE_ENABLE)]
    return not any([*switched_on, renode.port_1(MICROPHONE_SUPPLY), renode.port_1(SENSOR_SUPPLY)])


def test_two_frogs_come_back_as_presences_with_clips_to_hear(renode, us_frogs, data, tmp_path):
    frogs = (PDM_GAIN * two_frogs(data, 4.1)).round().astype("<i2")
    node = api.export("us-frogs", "xiao", tmp_path / "node") / "node.uf2"
    renode.switch_on(node.read_bytes(), np.concatenate([frogs, chime(EVENING), np.zeros(RATE)]))
    renode.run_for(13.5)
    assert 10 ** ((renode.word(PDM_GAINL) - 40) / 40) == PDM_GAIN
    (tmp_path / "cards/mill pond").mkdir(parents=True)
    (run,) = read_flash_log(renode.save(tmp_path / "cards/mill pond/CURRENT.UF2")).runs

    expected = host_events(us_frogs, xiao_settings(None), [frogs[RATE // 10 :]])
    assert [each[-2:] for each in run.detections] == [(event.label, event.confidence) for event in expected]
    assert run.clock.unix(12.2) == pytest.approx(EVENING, abs=1)

    api.survey("us-frogs", tmp_path / "cards", tmp_path / "spring", timezone="UTC", report=print)
    with api.open_survey(tmp_path / "spring") as survey:
        found = [row for row in survey.presences() if row.detections]
        assert {(row.site, row.evening, row.label) for row in found} == {
            ("mill pond", date(2027, 4, 30), frog) for frog in FROGS
        }
        for row in found:
            clip = reader.read(survey.audio(survey.evidence(row)[0]), RATE)
            stream = api.Stream(us_frogs)
            assert us_frogs.labels[(stream.push(clip) + stream.flush())[0].label] == row.label
            assert len(clip) == 3 * RATE and row.minutes_listened > 0


def test_it_sleeps_and_wakes_on_time_as_its_counters_wrap(renode, exported, tmp_path):
    """The RTC wraps at 512 s. With the ticks that are added, the milliseconds pass 2^32 at about the same time."""
    renode.switch_on(exported(0, duty="1s/520s", uplink="serial://uart", heartbeat="515"), hiss(0, 2 * RATE))
    renode.run_for(0.5)
    assert not is_asleep(renode)
    renode.run_for(1.5)
    assert is_asleep(renode) and renode.port_1(PORT_TX)
    added_s, at = 2**32 // 1000 // 520 * 520 + 2, firmware().symbols["ticks"].start
    ticks = added_s * 32768 + renode.word(at)
    renode.do(
        f"sysbus WriteDoubleWord {at} {ticks % 2**32}", f"sysbus WriteDoubleWord {at + 4} {ticks >> 32}"
    )
    renode.reset_pdm()
    renode.run_for(515, quantum_s=1)
    states = []
    for seconds in (0.7, 0.8, 8):
        renode.run_for(seconds)
        states.append(is_asleep(renode))
    assert states == [True, False, True]
    beats = [decode(frame.payload) for frame in FrameReader().feed(renode.uart.read_bytes())]
    assert [round(beat.uptime) - added_s for beat in beats] == [10, 525]
    assert round(read_flash_log(renode.save(tmp_path / "CURRENT.UF2")).runs[0].seconds) >= added_s + 10


@pytest.mark.parametrize("kind", [WioE5, Rak3172])
def test_a_modem_joins_sends_and_gives_the_time(renode, exported, us_frogs, data, tmp_path, kind):
    modem = kind(date=EVENING)
    node = exported(2, duty="1s/1h", clips="off", uplink=f"{kind.scheme}://uart?region=US915")
    renode.switch_on(node, PDM_GAIN * two_frogs(data, 2))
    renode.run_with(modem, 30)
    (run,) = read_flash_log(renode.save(tmp_path / "CURRENT.UF2")).runs
    sent = [record for _, payload in modem.uplinks for record in decode(payload).records]
    labels = [record.label for record in sent if hasattr(record, "label")]
    assert labels == [each.label for each in run.detections] == [us_frogs.labels.index(FROGS[0])]
    assert [crc for crc, _ in run.frames] == [zlib.crc32(payload) for _, payload in modem.uplinks]
    assert (run.dev_eui, run.radio_boot, run.clips) == (DEV_EUI, modem.uplinks[0][1][5], [])
    assert run.clock.source == "network" and run.clock.unix(0) == pytest.approx(EVENING, abs=2)
    assert modem.asleep and is_asleep(renode) and renode.port_1(PORT_TX)


@pytest.mark.parametrize("address", [XIAO.settings_address + 600, XIAO.model_address + 2000])
def test_with_a_damaged_record_it_does_not_listen(renode, exported, tmp_path, address):
    blocks = uf2.decode(exported(120, uplink="serial://uart"))
    flash = bytearray(uf2.image(blocks, XIAO.firmware_address, max(blocks) + 256))
    flash[address - XIAO.firmware_address] ^= 4
    renode.switch_on(uf2.encode({XIAO.firmware_address: bytes(flash)}, XIAO.family), hiss(0, RATE))
    renode.run_for(12)
    assert is_asleep(renode)
    frames, saved = list(FrameReader().feed(renode.uart.read_bytes())), renode.save(tmp_path / "CURRENT.UF2")
    if address < XIAO.model_address:
        assert not frames and b"PNDL" not in saved.read_bytes()
    else:
        assert decode(frames[0].payload).records[0].flags & NO_MODEL
        assert read_flash_log(saved).runs[0].heartbeats[0].flags & NO_MODEL
