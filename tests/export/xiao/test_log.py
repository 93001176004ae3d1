"""The firmware's log on a model of NOR flash, read back as a user's CURRENT.UF2 is."""

import random
import struct
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pytest

from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.binary import pack_model
from pondear.recordings.audio import reader
from pondear.recordings.flash_log import uf2
from pondear.recordings.flash_log.reader import read_flash_log
from pondear.recordings.flash_log.records import CLIPS_ADDRESS, LOG_ADDRESS

from .log_node import EXPORTED, FLASH_BYTES, PowerCut

HOUR, DAY = 3600, 86400
NOON = EXPORTED + 100 * DAY + 12 * HOUR
BLIP = [0, 3000, 0, -3000] * 8


@pytest.fixture(scope="module")
def model(make_model):
    return make_model(("peeper", "toad", "rã-verde"))


@pytest.fixture(scope="module")
def packed(model):
    return pack_model(model)


@pytest.fixture
def read(tmp_path):
    return lambda node: read_flash_log(node.save(tmp_path / "CURRENT.UF2"))


def test_a_run_comes_back_as_it_was_logged(xiao_log, model, read):
    node = xiao_log().start(model, "pond", boot=0x1234, uplink="lorawan")
    node.modem("2CF7F12024900363")
    node.listen(30)
    node.set_clock(NOON, "network")
    node.listen(2 * HOUR, share=0.25)
    node.detect(2, 0.8, 1.5)
    node.frame(b"payload")
    node.sleep(5 * HOUR)
    node.plug_in()
    log = read(node)
    (run,) = log.runs
    assert (log.board, log.name, log.notes) == ("1122334455667788", "pond", [])
    assert (run.boot, run.radio_boot, run.uplink, run.dev_eui) == (
        0x1234,
        0x34,
        "lorawan",
        "2CF7F12024900363",
    )
    assert (run.model, run.labels) == (model.id, list(model.labels))
    assert [each[1:] for each in run.detections] == [(7228.5, 1.5, 2, 0.8)]
    assert run.frames == [(0x422C6A15, 7230)]
    assert (run.clock.source, run.clock.unix(7228.5)) == ("network", NOON + 7198.5)
    assert sum(beat.listened_s for beat in run.heartbeats) == 30 + HOUR / 2
    assert sum(beat.duration for beat in run.heartbeats) == run.seconds == 30 + 7 * HOUR
    assert {run.clock.unix(beat.time) for beat in run.heartbeats} >= {NOON + HOUR, NOON + 2 * HOUR}
    assert run.heartbeats[0][5:7] == (70, 3000)


def test_a_new_model_keeps_the_log_and_each_run_its_own_labels(xiao_log, model, make_model, read):
    node, other = xiao_log(), make_model(("newt", "x" * 300), seed=1)
    for each in (model, other, None, model):
        node.start(each).listen(20)
        if each:
            node.detect(0, audio=BLIP)
    log = read(node)
    assert [run.labels[:1] for run in log.runs] == [["peeper"], ["newt"], [], ["peeper"]]
    assert [len(run.clips) for run in log.runs] == [1, 1, 0, 1]
    assert log.runs[1].labels[1] == "x" * 248 and log.runs[2].heartbeats[0].flags & 64
    assert log.name == "xiao-667788" and bytes(node.nor.flash).count(b"peeper") == 1


def test_a_battery_that_keeps_failing_writes_nothing(xiao_log, packed):
    node = xiao_log()
    for _ in range(20):
        node.start(packed).listen(9)
    assert node.nor.operations == 0


def live_through(node, packed, done):
    """Adds each detection to `done` once it is written."""
    for number in range(5):
        if number in (0, 3):
            node.start(packed)
        node.listen(10)
        node.detect(number % 2, (200 + number) / 255, 2)
        done.append(200 + number)
        node.detect(2, (100 + number) / 255, 2, BLIP)
        done.append(100 + number)


@pytest.mark.parametrize("filled", [0, 440], ids=["from new", "over a page's end"])
def test_a_power_cut_at_any_write_loses_at_most_that_record(xiao_log, packed, tmp_path, filled):
    before = xiao_log().start(packed, boot=100)
    for _ in range(filled):
        before.detect(0, 0, 0)
    flash, path = bytes(before.nor.flash), tmp_path / "CURRENT.UF2"
    live_through(whole := xiao_log(flash=flash), packed, [])
    assert whole.nor.operations > 150
    for power in range(whole.nor.operations):
        node, done = xiao_log(flash=flash), []
        node.nor.power, node.nor.random = power, 1 + power
        with pytest.raises(PowerCut):
            live_through(node, packed, done)
        node.start(packed).listen(10)
        node.detect(1, 1.0, 2, BLIP)
        after = bytes(node.nor.flash)  # only the parts in use, which is quicker
        parts = {LOG_ADDRESS: after[:8192], CLIPS_ADDRESS: after[CLIPS_ADDRESS - LOG_ADDRESS :][: 4 * 12288]}
        path.write_bytes(uf2.encode(parts, 0))
        runs = read_flash_log(path).runs
        found = [round(255 * each.confidence) for run in runs for each in run.detections]
        assert found[:filled] == [0] * filled and found[-1] == 255
        assert found[filled:][: len(done)] == done and len(found) - filled - 1 - len(done) in (0, 1)
        assert runs[-1].labels == ["peeper", "toad", "rã-verde"] and len(runs[-1].clips) == 1
        kept = [round(255 * clip.confidence) for run in runs for clip in run.clips if clip.label == 2]
        assert max(kept, default=0) >= max((each for each in done if each < 200), default=0)
        assert node.nor.broken_rules == 0


@pytest.mark.parametrize(("species", "hourly"), [(2, 0.5), (5, 20), (40, 2)], ids=["quiet", "chorus", "many"])
def test_a_year_fits_with_exact_totals(xiao_log, make_model, read, species, hourly):
    node = xiao_log().start(make_model([f"frog {n}" for n in range(species)]))
    node.set_clock(NOON)
    heard = Counter()
    for _ in range(365):
        node.sleep(6 * HOUR)
        for _ in range(3):
            node.listen(4 * HOUR - 1, share=0.125)
            for label in list(range(species)) * round(4 * hourly):
                node.detect(label)
                heard[label] += 1
            node.listen(1, share=0.125)
        node.sleep(6 * HOUR)
    node.plug_in()
    log = read(node)
    (run,) = log.runs
    logged = Counter(each.label for each in run.detections)
    for count in run.counts:
        logged[count.label] += count.detections
        assert (count.time // DAY) == (count.time + count.duration - 2 * bool(count.duration)) // DAY
    assert logged == heard and log.notes == [] and run.seconds == 365 * DAY
    assert sum(beat.listened_s for beat in run.heartbeats) == 365 * 1.5 * HOUR
    assert bool(run.counts) == (species > 2)
    assert {each.time // (30 * DAY) for each in run.detections} >= set(range(12 if species < 40 else 1))
    assert node.nor.erases <= 90 and node.nor.broken_rules == 0


def test_a_full_log_keeps_what_it_has_and_says_so(xiao_log, packed, read):
    node = xiao_log().start(packed)
    node.detect(1, duration=0)
    node.listen(90 * 365 * DAY // 3)
    for _ in range(200):
        node.start(packed).listen(10 * DAY)
    log = read(node)
    assert log.runs[0].detections[0].label == 1 and "full" in log.notes[0]


def test_flash_that_other_firmware_has_used_is_erased_first(xiao_log, packed, read):
    node = xiao_log(flash=random.Random(0).randbytes(FLASH_BYTES)).start(packed)
    node.set_clock(NOON)
    node.listen(20)
    node.detect(1, audio=BLIP)
    log = read(node)
    assert len(log.runs[0].detections) == len(log.runs[0].clips) == 1 and log.notes == []


def test_any_damaged_word_costs_at_most_its_record(xiao_log, packed, read):
    node = xiao_log()
    live_through(node, packed, [])
    whole = [(run.boot, each) for run in read(node).runs for each in run.detections]
    for at in range(0, 4 * whole[-1][1].sequence + 8, 12):
        node.nor.flash[at] ^= 0x10
        found = [(run.boot, each) for run in read(node).runs for each in run.detections]
        assert set(found) <= set(whole) and len(found) >= len(whole) - 1
        node.nor.flash[at] ^= 0x10


def test_a_second_chime_corrects_the_drift_and_dates_a_run_after_a_watchdog_reset(xiao_log, packed, read):
    node = xiao_log().start(packed)
    node.set_clock(NOON)
    node.listen(50 * DAY)
    node.start(packed, watchdog=True).listen(50 * DAY)
    assert read(node).runs[1].clock.error_s(0) == pytest.approx(2 + 50 * 6.912)
    node.set_clock(NOON + 100 * DAY + 200)
    first, second = read(node).runs
    assert first.clock.unix(25 * DAY) == pytest.approx(NOON + 25 * DAY + 50, abs=0.1)
    assert second.clock.unix(0) == pytest.approx(NOON + 50 * DAY + 100, abs=0.1)
    assert second.clock.error_s(50 * DAY) == 2


def test_a_chime_that_corrects_a_wrong_one_holds_for_the_whole_run(xiao_log, packed, read):
    node = xiao_log().start(packed)
    node.set_clock(NOON + HOUR)
    node.listen(DAY)
    node.set_clock(NOON + DAY)
    log = read(node)
    assert log.runs[0].clock.unix(0) == NOON and "disagree" in log.notes[0]


def test_a_run_with_no_chime_has_bounds_and_no_date(xiao_log, packed, read):
    node = xiao_log()
    for unix_s in (None, NOON, None):
        node.start(packed)
        if unix_s:
            node.set_clock(unix_s)
        node.listen(DAY)
        node.detect(0)
        node.plug_in()
    log = read(node)
    first = log.runs[0].clock
    assert (first.source, first.unix(0), first.error_s(0)) == (None, None, None)
    assert f"on or after {datetime.fromtimestamp(EXPORTED, UTC):%Y-%m-%d %H:%M} UTC" in log.notes[0]
    assert "2 run(s) have no date" in log.notes[0]


def test_species_share_the_clips_equally_each_with_its_best_nights(xiao_log, make_model, read):
    node = xiao_log().start(make_model(list("abc")))
    for night in range(40):
        node.listen(DAY)
        node.detect(0, (100 + night) / 255, audio=BLIP)
        node.detect(0, (150 + night) / 255, audio=BLIP)
        node.detect(0, 0.1, audio=BLIP)
        if night >= 25:
            node.detect(1, 0.5, audio=BLIP)
    node.detect(2, 0.2, audio=BLIP)
    clips = read(node).runs[0].clips
    assert Counter(clip.label for clip in clips) == {0: 11, 1: 11, 2: 1}
    assert {round(255 * clip.confidence) for clip in clips if clip.label == 0} == set(range(179, 190))


def test_with_more_species_than_slots_the_surest_stay_and_a_new_model_gets_room(
    xiao_log, make_model, model, read
):
    node = xiao_log().start(make_model([str(label) for label in range(30)]))
    node.listen(10)
    for label in range(30):
        node.detect(label, 0.5 + label / 100, audio=BLIP)
    node.start(model).listen(10)
    node.detect(1, 0.1, audio=BLIP)
    assert [sorted(clip.label for clip in run.clips) for run in read(node).runs] == [list(range(8, 30)), [1]]


def test_a_real_call_comes_back_to_be_heard(xiao_log, packed, read, data):
    call = reader.read(min((data / "frogs" / "spring-peeper").iterdir()), 16000, end=6)[-48000:]
    loudest = np.tile(np.int16([32767, -32768, -32768, 32767, 0]), 320)
    node = xiao_log().start(packed)
    node.listen(10)
    node.detect(0, audio=call)
    node.detect(1, audio=loudest)
    for clip, sound in zip(read(node).runs[0].clips, (call, loudest), strict=True):
        heard = np.array(clip.samples(), float)
        assert clip.duration == len(sound) / 16000
        assert np.square(heard - sound).sum() < np.square(sound.astype(float)).sum() / 20


def test_files_that_hold_no_log_are_refused_with_the_cause(xiao_log, packed, tmp_path):
    node, path = xiao_log(), tmp_path / "CURRENT.UF2"
    empty = node.save(path).read_bytes()
    node.start(packed).listen(20)
    node.detect(0, audio=BLIP)
    whole = node.save(path).read_bytes()
    struct.pack_into("<I", node.nor.flash, 4, 2)
    newer = node.save(path).read_bytes()
    for content, cause in (
        (b"", "not a board's"),
        (b"RIFF" * 999, "not a"),
        (empty, "no log"),
        (newer, "newer"),
    ):
        path.write_bytes(content)
        with pytest.raises(PondearError, match=cause):
            read_flash_log(path)
    path.write_bytes(whole[:700_001])
    log = read_flash_log(path)
    assert len(log.runs[0].detections) == 1 and "missing" in log.notes[0]
