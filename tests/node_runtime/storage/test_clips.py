import os
import time
from datetime import datetime

import numpy as np
import pytest
import soundfile

from pondear.node_runtime.clip_tag import clip_tag
from pondear.node_runtime.clock import Clock
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.sources.blocks import Block
from pondear.node_runtime.storage.clips import ClipKeeper
from pondear.node_runtime.wire.sender import DetectedEvent

RATE, DAY = 16000, 86_400
DUSK = datetime.fromisoformat("2026-04-30T19:00Z").timestamp()
SOUND = np.random.default_rng(0).integers(-9000, 9000, 8 * RATE).astype("<i2")
CLIP_MB = 3 * RATE * 2 / 1e6


class StoppedClock(Clock):
    """It stands at the node's start, so a detection's time follows from its position."""

    is_set = True

    def wall(self):
        return DUSK

    def now(self):
        return 0

    def synchronised(self):
        return self.is_set


@pytest.fixture(autouse=True)
def in_utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.fixture
def start(tmp_path, make_model):
    """Starts a node's keeper, and returns a function that plays it a call of 1 s at some second after dusk."""
    model = make_model(["peeper", "a/b"])

    def start(limit_mb=10, clock_is_set=True, queue_mb=1):
        clock = StoppedClock(RATE)
        clock.is_set = clock_is_set
        keeper = ClipKeeper(
            NodeSettings(state=tmp_path, name="north-pond", queue_mb=queue_mb, clips_mb=limit_mb), clock
        )

        def call(second, confidence, label=0, lead_s=6):
            first = (second - lead_s) * RATE
            for at in range(0, (lead_s + 2) * RATE, RATE // 4):
                keeper.hear(
                    Block(SOUND[at : at + RATE // 4].tobytes(), first + at, None, follows_on=at > 0), model
                )
            keeper.offer(DetectedEvent(second * RATE, (second + 1) * RATE, label, confidence), model)

        return call

    return start


def kept(folder, label="peeper"):
    return sorted(file.name.replace("_north-pond_2026", " ") for file in (folder / "clips" / label).iterdir())


def test_a_clip_holds_the_call_with_its_site_and_nothing_from_before_a_break(start, tmp_path):
    call = start()
    call(10, 0.9)
    call(100, 0.8, label=1, lead_s=1)
    with soundfile.SoundFile(tmp_path / "clips/peeper/0.90_north-pond_20260430T190010Z.wav") as clip:
        assert np.array_equal(clip.read(dtype="int16"), SOUND[72_000:120_000]) and clip.samplerate == RATE
        first = clip_tag(clip.comment)
    with soundfile.SoundFile(next(tmp_path.glob("clips/a%2Fb/*.wav"))) as clip:
        assert np.array_equal(clip.read(dtype="int16"), SOUND[:40_000])
        assert clip_tag(clip.comment) == (first.source, 1, 2, "north-pond")
    assert first[1:] == (1.5, 2.5, "north-pond")


def test_each_night_keeps_its_best_three_minutes_across_a_restart(start, tmp_path):
    call = start()
    for second, confidence in ((10, 0.7), (20, 0.9), (30, 0.8), (600, 0.6), (1200, 0.65)):
        call(second, confidence)
    call = start()
    for second, confidence in ((1800, 0.5), (16 * 3600, 0.75), (18 * 3600, 0.1)):
        call(second, confidence)
    assert kept(tmp_path) == [
        "0.10 0501T130000Z.wav",  # the next night
        "0.65 0430T192000Z.wav",
        "0.75 0501T110000Z.wav",
        "0.90 0430T190020Z.wav",
    ]


def test_within_its_limit_every_night_keeps_its_best_and_other_files_stay(start, tmp_path):
    (tmp_path / "clips/peeper").mkdir(parents=True)
    (tmp_path / "clips/peeper/mine.wav").write_bytes(bytes(1_000_000))
    call = start(limit_mb=8 * CLIP_MB)
    for night in range(5):
        for minute, confidence in enumerate((0.7, 0.9, 0.8)):
            call(night * DAY + 60 * minute + 10, confidence)
            assert sum(file.stat().st_size for file in tmp_path.glob("clips/*/0*")) <= 8e6 * CLIP_MB
    assert sum(name.startswith("0.90") for name in kept(tmp_path)) == 5 and "mine.wav" in kept(tmp_path)


def test_a_time_from_an_unset_clock_says_so(start, tmp_path):
    start(clock_is_set=False)(10, 0.9)
    assert kept(tmp_path) == ["0.90 0430T190010_clock-unset.wav"]


def test_clips_leave_room_for_the_queue_and_a_failing_card_costs_only_clips(start, tmp_path, caplog):
    disk = os.statvfs(tmp_path)
    start(queue_mb=disk.f_blocks * disk.f_frsize / 1e6)(10, 0.9)
    assert not list(tmp_path.rglob("*.wav")) and "nearly full" in caplog.text

    (tmp_path / "clips/peeper").touch()
    call = start()
    call(10, 0.9)
    call(100, 0.9)
    assert caplog.text.count("No clip can be kept in") == 1
    (tmp_path / "clips/peeper").unlink()
    call(200, 0.9)
    assert kept(tmp_path) == ["0.90 0430T190320Z.wav"]
