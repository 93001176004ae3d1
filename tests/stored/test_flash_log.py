"""Version 1 of a XIAO's flash log, as 0.3.0 wrote it."""

import lzma
import zlib
from pathlib import Path

from pondear.recordings.flash_log import uf2
from pondear.recordings.flash_log.reader import read_flash_log
from pondear.recordings.flash_log.records import END_ADDRESS, LOG_ADDRESS

STORED = lzma.decompress(Path(__file__).with_name("xiao-log-1.uf2.xz").read_bytes())


def test_version_1_is_read_whole_and_a_new_firmware_adds_to_it(tmp_path, xiao_log, make_model):
    (tmp_path / "CURRENT.UF2").write_bytes(STORED)
    log = read_flash_log(tmp_path / "CURRENT.UF2")
    run, (clip,) = log.runs[0], log.runs[0].clips
    assert (log.board, log.notes) == ("1122334455667788", [])
    assert [(each.boot, each.seconds, each.clock.unix(0)) for each in log.runs] == [
        (0xC0FFEE, 7040, 1_809_122_370),
        (0xBEEF, 20, 1_809_129_410),
        (5, 10, None),
    ]
    assert (run.name, run.model, run.labels) == (
        "mill-pond",
        "0e23e6c0c8701d08",
        ["peeper", "toad", "bullfrog"],
    )
    assert (run.uplink, run.radio_boot, run.dev_eui) == ("lorawan", 0xEE, "2CF7F12024900363")
    assert run.frames == [(zlib.crc32(b"payload"), 30)]
    assert (len(run.detections), run.detections[0]) == (2972, (73, 38.5, 1.5, 1, 0.8))
    assert run.counts == [(6167, 5983, 1056, 0, 529, 0.6)]
    assert run.heartbeats[-1] == (6170, 7040, 3410, 3410, 0, 70, 3000, 0, 0)
    assert (clip.time, clip.label, clip.confidence, zlib.crc32(clip.samples())) == (
        38.5,
        1,
        0.8,
        4_054_293_626,
    )

    node = xiao_log(flash=uf2.image(uf2.decode(STORED), LOG_ADDRESS, END_ADDRESS)).start(make_model())
    node.listen(10)
    node.detect(1, audio=[1] * 16)
    *earlier, added = read_flash_log(node.save(tmp_path / "CURRENT.UF2")).runs
    assert earlier == log.runs and len(added.detections) == len(added.clips) == 1
