"""The real arecord, on ALSA's file device."""

import csv
import io
import os
import threading
import time
from contextlib import closing
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from pondear.node_runtime.clock import Clock
from pondear.node_runtime.daemon.check import check
from pondear.node_runtime.daemon.delivery import Dispatcher
from pondear.node_runtime.model.binding import Stream
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.sources import alsa, microphone
from pondear.node_runtime.sources.input_stage import Format, InputStage
from pondear.node_runtime.storage.table import write_csv

I2S = {"device_format": "S32_LE", "device_rate": 48000, "device_channels": 2}
SPEED = 10


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    """Makes the ALSA device `pond`, which plays these bytes from the start each time it is opened."""
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(tmp_path / "alsa.conf"))
    (tmp_path / "alsa.conf").write_text("")

    def plug(data):
        sound = tmp_path / "sound.raw"
        os.mkfifo(sound) if data is None else sound.write_bytes(data)
        device = (
            f'pcm.pond {{ type file slave.pcm {{ type null }} file "/dev/null" infile "{sound}" format raw }}'
        )
        (tmp_path / "next.conf").write_text(device)
        (tmp_path / "next.conf").replace(tmp_path / "alsa.conf")

    return plug


@pytest.fixture
def short_waits(monkeypatch):
    """The microphone's waits take a tenth of their time, and the node's clock skips the rest.

    All else takes its real time, so a busy machine is no likelier to look like a stalled device.
    """
    skipped, steady = [0.0], Clock.steady

    class Event(threading.Event):
        def wait(self, seconds):
            is_set = super().wait(seconds / SPEED)
            skipped[0] += seconds - seconds / SPEED
            return is_set

    class Condition(threading.Condition):
        def wait(self, seconds):
            return super().wait(seconds / SPEED)

    monkeypatch.setattr(microphone, "threading", SimpleNamespace(Event=Event, Condition=Condition))
    monkeypatch.setattr(Clock, "steady", lambda clock: steady(clock) + skipped[0])


@pytest.fixture(scope="module")
def calls(chirps):
    return as_i2s(chirps(30, 48000))


@pytest.fixture
def listen(short_waits, start_node, tmp_path):
    def start(clock=None, **settings):
        node = start_node(
            clock, **{"source": "pond", "state": tmp_path / "state", "heartbeat": 0.25} | settings
        )

        def logged(heartbeats=False):
            time.sleep(0.01)  # tests read the log again and again while they wait
            text = io.StringIO()
            write_csv(tmp_path / "state", text, Clock(1), heartbeats)
            return list(csv.DictReader(io.StringIO(text.getvalue())))

        node.detections, node.heartbeats = logged, lambda: logged(True)
        node.latest = lambda: (logged(True) or [{"flags": "", "noise_floor": ""}])[-1]
        return node

    return start


def as_i2s(signal):
    """24 bits at the top of 32, with an offset, on the left channel alone."""
    words = np.rint((signal - 0.05) * 2**23).astype("<i4") << 8
    return np.stack([words, 0 * words], 1).tobytes()


@pytest.mark.parametrize(
    ("device", "level_db"),
    [(I2S, -20), (I2S, -60), ({"device_format": "S16_LE", "device_rate": 44100}, -40), ({}, -40)],
    ids=["I2S", "quiet I2S", "USB", "as offered"],
)
def test_a_device_is_heard_through_the_input_stage(
    plug_in, listen, until, chirps, node_model, device, level_db
):
    format = Format(
        *({"device_format": "S32_LE", "device_rate": 48000, "device_channels": 1} | device).values()
    )
    signal, width = chirps(6, format.rate, 10 ** (level_db / 20)), format.stride // format.channels
    data = (
        as_i2s(signal)
        if device == I2S
        else np.rint(signal * 2 ** (8 * width - 1)).astype(f"<i{width}").tobytes()
    )
    plug_in(data)
    node = listen(**device)
    until(lambda: len(node.detections()) >= 2)
    node.finish(stop=True)
    stage, step = InputStage(format, 16000), format.rate // 4 * format.stride
    samples = b"".join(stage.convert(data[at : at + step])[0] for at in range(0, len(data), step))
    accepted = [event for event in Stream(node_model).push(samples) if event.accepted]
    for heard, event in zip(node.detections()[:2], accepted[:2], strict=True):
        assert (heard["label"], float(heard["confidence"])) == (
            node_model.labels[event.label],
            round(event.confidence, 4),
        )
        assert float(heard["end"]) - float(heard["start"]) == pytest.approx(
            (event.end - event.start) / 16000, abs=0.001
        )
    floor = next(int(beat["noise_floor"]) for beat in node.heartbeats() if beat["noise_floor"])
    assert floor == pytest.approx(level_db - 50.5, abs=1)


def test_a_microphone_that_is_absent_then_lost_is_reported_and_reopened(
    plug_in, listen, until, calls, caplog, monkeypatch
):
    captures, open_capture = [], alsa.Capture
    monkeypatch.setattr(microphone, "_HOURS_CHECK_S", 0)
    monkeypatch.setattr(alsa, "Capture", lambda *how: captures.append(open_capture(*how)) or captures[-1])
    node = listen(**I2S)
    until(lambda: "no_microphone" in node.latest()["flags"])
    assert "The microphone pond gives no audio" in caplog.text
    plug_in(calls)
    until(lambda: "no_microphone" not in node.latest()["flags"])
    seen = len(node.heartbeats())
    captures[-1].interrupt()
    until(lambda: any("no_microphone" in beat["flags"] for beat in node.heartbeats()[seen:]))
    until(lambda: "no_microphone" not in node.latest()["flags"])
    node.finish(stop=True)
    assert all(capture._process.poll() is not None for capture in captures)


@pytest.mark.parametrize(
    ("sound", "flag"), [(bytes(4_000_000), "silent"), (None, "stalled")], ids=["zeros", "blocks"]
)
def test_a_deaf_node_says_so_and_reopens_its_source(plug_in, listen, until, monkeypatch, sound, flag):
    opened, open_capture = [], alsa.Capture
    monkeypatch.setattr(alsa, "Capture", lambda *how: opened.append(how) or open_capture(*how))
    monkeypatch.setattr(microphone, "SILENCE_S", 0.2)
    if sound is None:
        monkeypatch.setattr(alsa, "PATIENCE_S", 0.2)
    plug_in(sound)
    node = listen(**I2S)
    until(lambda: len(opened) >= 2 and flag in node.latest()["flags"])
    assert node.latest()["noise_floor"] == ""
    assert node.detections() == []


def test_slow_analysis_keeps_the_times_of_capture_and_reports_lag_and_loss(
    plug_in, listen, until, calls, monkeypatch
):
    push = Stream.push
    monkeypatch.setattr(
        Stream,
        "push",
        lambda stream, samples: time.sleep(len(samples) / 16000 / SPEED) or push(stream, samples),
    )
    monkeypatch.setattr(microphone, "BACKLOG_S", 1.5)
    monkeypatch.setattr(microphone, "_SLACK_S", 0.1)
    monkeypatch.setattr(
        microphone, "time_block", lambda end, seconds, *_: microphone.Timing(end + seconds, 0)
    )
    plug_in(calls)
    node = listen(**I2S)
    until(
        lambda: sum(int(beat["dropped_s"]) for beat in node.heartbeats()) >= 3 and len(node.detections()) > 3
    )
    node.finish(stop=True)
    assert max(int(beat["lag_ms"]) for beat in node.heartbeats()) > 400
    starts = [float(row["start"]) for row in node.detections()]
    assert max(later - earlier for earlier, later in pairwise(starts)) > 1.5
    # An event opens at a call, at 0.5 s past each second, or where a block begins after a break.
    assert all(abs((start - starts[0] + 0.125) % 0.25 - 0.125) < 0.06 for start in starts)
    assert starts[-1] - starts[0] >= 3


@pytest.mark.parametrize("parts_per_million", [-300, 300])
def test_a_devices_drift_and_jitter_do_not_build_up(parts_per_million):
    rng, end = np.random.default_rng(0), 0.0
    for block, delay in enumerate(rng.exponential(0.02, 100_000), 1):
        captured = block * 0.25 * (1 + parts_per_million / 1e6)
        end, dropped = microphone.time_block(end, 0.25, captured + delay, True, False)
        assert not dropped
        assert abs(end - captured) < 0.05


def test_audio_lost_by_alsa_is_counted_and_audio_that_only_waited_is_not():
    assert microphone.time_block(10, 0.25, 13.25, drained=False, overran=True) == pytest.approx(
        (10.25, 0), abs=0.001
    )
    assert microphone.time_block(10, 0.25, 13.25, drained=True, overran=False) == (13.25, 3)
    assert microphone.time_block(10, 0.25, 10.75, drained=True, overran=True) == (10.75, 0.5)


def test_a_capture_knows_when_it_has_caught_up(plug_in, until, tmp_path):
    """A device's periods need not end where blocks do."""
    plug_in(None)
    device = os.fdopen(os.open(tmp_path / "sound.raw", os.O_RDWR), "wb", buffering=0)
    with device, closing(alsa.Capture("pond", Format("S16_LE", 8000, 1))) as capture:
        device.write(bytes(8000))
        assert len(capture.read()) == 4000
        until(lambda: not capture.drained())
        os.read(capture._audio, 1000)
        assert capture.drained()


def test_hours_are_kept_only_once_the_clock_is_set(plug_in, listen, until, calls, monkeypatch):
    class Dated(Clock):
        date, is_set = 0, False

        def wall(self):
            return self.date

        def _disciplined(self):
            return self.is_set

    monkeypatch.setattr(microphone, "_HOURS_CHECK_S", 0.5)
    plug_in(calls)
    clock, noon = Dated(16000), 1_746_014_400
    clock.date = noon
    node = listen(clock, hours="sunset to sunrise", latitude=51, longitude=0, **I2S)
    until(lambda: node.latest()["flags"] == "clock_unset" and node.latest()["noise_floor"])
    clock.is_set = True
    until(lambda: node.latest()["flags"] == "resting" and not node.latest()["noise_floor"])
    clock.date = noon + 12 * 3600
    until(lambda: node.latest()["flags"] == "" and node.latest()["noise_floor"])


def test_a_duty_cycle_closes_the_device_and_counts_only_what_was_heard(
    plug_in, listen, until, calls, monkeypatch
):
    opened, open_capture = [], alsa.Capture
    monkeypatch.setattr(alsa, "Capture", lambda *how: opened.append(open_capture(*how)) or opened[-1])
    monkeypatch.setattr(microphone, "_SLACK_S", 0.1)
    monkeypatch.setattr(microphone, "PATIENCE_S", 1)
    plug_in(calls)
    node = listen(duty="1s/3s", **I2S)
    until(lambda: sum(int(beat["listened_s"]) for beat in node.heartbeats()) >= 3)
    node.finish(stop=True)
    beats = node.heartbeats()
    assert len(opened) >= 2 and all(capture._process.poll() is not None for capture in opened)
    assert float(beats[-1]["start"]) > 4
    assert {beat["flags"] for beat in beats} <= {"", "clock_unset"}


def test_a_model_with_another_rate_reopens_the_device(plug_in, listen, until, calls, make_model, monkeypatch):
    plug_in(calls)
    model, node = make_model(rate=24000, seed=1), listen(**I2S)
    offers = [model]
    monkeypatch.setattr(Dispatcher, "use", lambda delivery, model: delivery._outbox.use(offers.pop()))
    until(node.detections)
    monkeypatch.setattr(Dispatcher, "offered", property(lambda _: offers[0] if offers else None))
    until(
        lambda: sum(int(beat["listened_s"]) for beat in node.heartbeats() if beat["model"] == model.id) >= 2
    )
    node.finish(stop=True)
    beats = node.heartbeats()
    starts = [float(beat["start"]) for beat in beats]
    assert all(0 <= later - earlier + 0.001 < 5 for earlier, later in pairwise(starts))
    assert [beat["model"] for beat in beats] == sorted((beat["model"] for beat in beats), key=model.id.__eq__)


@pytest.mark.parametrize(
    ("formats", "channels", "rates", "expected"),
    [
        ("S32_LE", "2", "48000", ("S32_LE", 48000, 2)),
        ("S16_LE", "1", "[44100 48000]", ("S16_LE", 48000, 1)),
        ("S16_LE S24_3LE", "[1 2]", "[8000 44100]", ("S24_3LE", 44100, 1)),
        ("S16_LE", "1", "384000", ("S16_LE", 384000, 1)),
    ],
)
def test_a_cards_own_format_is_chosen(monkeypatch, formats, channels, rates, expected):
    dump = f"SUBFORMAT:  STD\nFORMAT:  {formats}\nCHANNELS: {channels}\nRATE: {rates}\n"
    listing = "card 2: Device [USB PnP Sound Device], device 0: USB Audio [USB Audio]\n"
    monkeypatch.setattr(alsa, "_ask", lambda *arguments: dump if len(arguments) > 1 else listing)
    assert alsa.find_device("auto") == "hw:CARD=Device,DEV=0"
    assert alsa.choose_format("hw:2", NodeSettings(), 16000) == Format(*expected)


@pytest.mark.parametrize(
    ("settings", "verdict"),
    [
        ({}, "True: pond (S32_LE, 48000 Hz, 2 channels; channel 1, gain 4 dB); level -70 dBFS"),
        ({"channel": 2}, "False: The microphone pond gives samples that never change"),
        ({"gain": 40}, "clips. Lower the gain"),
        ({"device_rate": 8000}, "False: pond gives 8000 Hz"),
        ({"source": "other"}, "False: The microphone other gives no audio"),
    ],
)
def test_check_says_what_is_wrong_with_a_microphone(plug_in, calls, model_file, settings, verdict):
    plug_in(calls[: 4 * 48000 * 8])
    findings = list(check(NodeSettings(**{"model": model_file, "source": "pond"} | I2S | settings)))
    assert verdict in f"{findings[1].passed}: {findings[1].text}"
    assert [finding.passed for finding in findings].count(False) <= 1
