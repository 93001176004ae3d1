"""The library and its sketches, compiled as the IDE does and run on a stand-in for the board."""

import json
import shutil
import subprocess
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pondear.api import PondearError, Stream, export
from pondear.node_runtime.sources.input_stage import Format, InputStage
from pondear.node_runtime.wire.frames import FrameReader
from pondear.node_runtime.wire.packets import Count, Detection, Flag, Heartbeat, decode

from ..node_runtime.modems import Rak3172

BOARD = Path(__file__).with_name("board")
RELEASED_SKETCH = Path(__file__).parents[1] / "stored/Listen-1.ino"
NEVER_MS = 2**32 - 1


class Library:
    """An export, compiled once for all its sketches."""

    def __init__(self, run, folder, model, settings="", core=None):
        """`core` is another library, whose objects of the unchanging C sources serve this one too."""
        (folder / "node.conf").write_text(settings)
        self.path = export(model, "arduino", folder / "library", config=folder / "node.conf")
        self._run, self._build = run, folder
        flags = ("-Wall", "-Wextra", "-Werror", "-I", self.path / "src", "-I", BOARD)
        self.cpp = ("g++", "-std=gnu++11", "-fno-exceptions", "-fno-rtti", "-fsanitize=address", *flags)
        for built in core._build.glob("*.o") if core else ():
            shutil.copy(built, folder)
        sources = self.path.glob("src/**/pondear_*.c" if core else "src/**/*.c")
        run("gcc", "-std=gnu11", *flags, "-c", *sources, cwd=folder)

    def _board_objects(self, defines):
        """The library's C++ and the stand-in board, compiled once for each kind of board."""
        folder = self._build / "-".join(["board", *sorted(defines)])
        if not folder.exists():
            folder.mkdir()
            sources = *self.path.glob("src/*.cpp"), BOARD / "board.cpp"
            self._run(*self.cpp, *(f"-D{name}" for name in defines), "-c", *sources, cwd=folder)
        return folder.glob("*.o")

    def play(self, sketch, samples, *defines, seconds=None, modem=None):
        """What the sketch writes to Serial and to Serial1."""
        source = sketch if isinstance(sketch, Path) else self.path / f"examples/{sketch}/{sketch}.ino"
        program = self._build / "".join([source.stem, *defines])
        if not program.exists():
            objects = [*self._build.glob("*.o"), *self._board_objects(set(defines) - {"TO_GATEWAY"})]
            flags = [f"-D{name}" for name in defines]
            self._run(
                *self.cpp, *flags, *objects, "-x", "c++", "-include", "Arduino.h", source, "-o", program
            )
        samples.tofile(self._build / "microphone")
        command = [program, self._build / "microphone", str(seconds or len(samples) // 16000 + 1)]
        written, pipes = b"", {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with (
            (self._build / "serial").open("wb") as serial,
            subprocess.Popen(command, stdout=serial, **pipes) as board,
        ):
            for line in board.stderr:
                now_ms, _, digits = line.partition(" ")
                written += (data := bytes.fromhex(digits))
                reply, next_ms = b"", NEVER_MS
                if modem:
                    modem.feed(data, int(now_ms) / 1000)
                    reply = modem.read(int(now_ms) / 1000)
                    next_ms = min(1000 * modem.next_at + 1, NEVER_MS)
                print(int(next_ms), reply.hex(), file=board.stdin, flush=True)
        assert board.returncode == 0
        return (self._build / "serial").read_bytes(), written


@pytest.fixture(scope="module")
def library(several, run, tmp_path_factory):
    return Library(run, tmp_path_factory.mktemp("arduino"), several)


def accepted(model, samples):
    heard = [event for event in Stream(model).push(samples) if event.accepted]
    assert len(heard) > 20
    return heard


def printed(model, events):
    rate = model.front_end.rate
    lines = (f"{e.start / rate:.3f}\t{e.confidence:.3f}\t{model.labels[e.label]}\r\n" for e in events)
    return "".join(lines).encode()


def packets(written, name="pond-1"):
    frames = FrameReader().feed(written)
    assert {frame.node for frame in frames} == {name}
    return [decode(frame.payload) for frame in frames]


@pytest.mark.parametrize(
    ("sketch", "defines"), [("Listen", ()), ("Listen", ("ARDUINO_ARCH_RP2040",)), (RELEASED_SKETCH, ())]
)
def test_a_sketch_prints_every_label_that_the_host_finds(library, several, chorus, sketch, defines):
    heard = accepted(several, chorus)
    assert len({event.start for event in heard}) < len(heard)
    assert library.play(sketch, chorus, *defines)[0] == printed(several, heard)


@pytest.mark.parametrize("rate", [8000, 24000])
def test_a_16_khz_microphone_serves_a_model_of_another_rate(library, model, chorus, run, tmp_path, rate):
    model = replace(model, front_end=replace(model.front_end, rate=rate, high_hz=4000))
    converted = InputStage(Format("S16_LE", 16000, 1), rate, for_chip=True).convert(chorus.tobytes())[0]
    assert Library(run, tmp_path, model, core=library).play("Listen", chorus)[0] == printed(
        model, accepted(model, converted)
    )
    with pytest.raises(PondearError, match="up to 4000 Hz"):
        export(model, "arduino", tmp_path / "library", microphone_rate=6000)


@pytest.mark.parametrize("sketch", ["Listen", RELEASED_SKETCH])
def test_a_sketch_sends_packets(library, several, chorus, sketch):
    sent, heard = packets(library.play(sketch, chorus, "TO_GATEWAY")[0]), accepted(several, chorus)
    assert [packet.sequence for packet in sent] == list(range(len(sent)))
    assert {packet.model for packet in sent} == {several.id[:8]}
    found = [(packet, r) for packet in sent for r in packet.records if isinstance(r, Detection)]
    assert [(r.label, r.confidence) for _, r in found] == [(event.label, event.confidence) for event in heard]
    starts = [event.start / 16000 for event in heard]
    assert [packet.uptime - record.age for packet, record in found] == pytest.approx(starts, abs=0.02)
    assert packets(library.play(sketch, chorus[5000:], "TO_GATEWAY")[0])[0].boot != sent[0].boot


@pytest.mark.parametrize("sketch", ["Listen", RELEASED_SKETCH])
@pytest.mark.parametrize(
    ("level", "seconds", "flags", "floor"),
    [(0, 11, Flag.SILENT, None), (34, 11, 0, -60), (34, 0, Flag.STALLED, None)],
)
def test_the_heartbeat_tells_deaf_from_quiet(library, sketch, level, seconds, flags, floor):
    samples = np.random.default_rng(0).normal(900, level, seconds * 16000).round().astype(np.int16)
    records = [
        packet.records[0] for packet in packets(library.play(sketch, samples, "TO_GATEWAY", seconds=12)[0])
    ]
    beats = [(r.flags & ~Flag.CLOCK_UNSET, r.noise_floor) for r in records if isinstance(r, Heartbeat)]
    assert beats == [(flags, floor)]


def test_an_nrf52_hears_at_full_gain_and_keeps_time_when_its_millis_wraps(library, several, chorus):
    sent = packets(library.play("Listen", chorus, "TO_GATEWAY", "ARDUINO_NRF52_ADAFRUIT")[0])
    found = [(packet, r) for packet in sent for r in packet.records if isinstance(r, Detection)]
    heard = accepted(several, chorus)
    assert [(r.label, r.confidence) for _, r in found] == [(event.label, event.confidence) for event in heard]
    lags = [packet.uptime - event.end / 16000 for (packet, _), event in zip(found, heard, strict=True)]
    assert max(lags) - min(lags) < 2 and heard[0].end < 20 * 16000 < heard[-1].end


def test_an_old_esp32_core_is_told_what_it_needs(library):
    defines = "-DARDUINO_ARCH_ESP32", "-DESP_ARDUINO_VERSION_MAJOR=2"
    command = [*library.cpp, *defines, "-E", "-x", "c++", library.path / "examples/Esp32I2s/Esp32I2s.ino"]
    assert "pioarduino" in subprocess.run(command, capture_output=True, text=True).stderr


def test_there_is_one_example_for_each_microphone_and_no_battery_life(library):
    assert sorted(path.name for path in (library.path / "examples").iterdir()) == ["Esp32I2s", "Listen"]
    assert "never put the board to sleep" in (library.path / "README.md").read_text()


def test_the_esp32_hears_the_left_slot_of_an_i2s_microphone(library, several, chorus):
    words = chorus.astype("<i4") << 12
    settling, right = np.zeros(4096, "<i4"), np.full(4096 + len(words), -1, "<i4")
    frames = np.stack([np.concatenate([settling, words]), right], axis=1)
    text, written = library.play("Esp32I2s", frames, "ARDUINO_ARCH_ESP32")
    stage = InputStage(Format("S32_LE", 16000, 1), 16000, gain_db=24, for_chip=True)
    heard = accepted(several, stage.convert(words.tobytes())[0])
    assert text == printed(several, heard)
    records = [record for packet in packets(written, "") for record in packet.records]
    assert [r.label for r in records if isinstance(r, Detection)] == [event.label for event in heard]


def test_with_a_modem_a_sketch_keeps_its_duty_and_sends_every_label(library, several, chorus, run, tmp_path):
    modem = Rak3172(date=None)
    library = Library(run, tmp_path, several, "uplink = rak3172://uart?region=US915\nduty = 20s/12h", library)
    text, _ = library.play("Listen", chorus, seconds=3 * 3600, modem=modem)
    assert text.startswith(printed(several, accepted(several, chorus[: 19 * 16000])))
    lines = [line.split("\t") for line in text.decode().splitlines()]
    assert float(lines[-1][0]) < 20
    sent = Counter()
    for record in (record for _, payload in modem.uplinks for record in decode(payload).records):
        if not isinstance(record, Heartbeat):
            sent[several.labels[record.label]] += record.detections if isinstance(record, Count) else 1
    assert sent == Counter(label for *_, label in lines)


def test_a_sketch_with_a_lorawan_stack_of_its_own_gets_short_packets(library, several, chorus, tmp_path):
    packing = "uint8_t p[11]; node.packForLoRaWan(event, p); for (uint8_t each : p) Serial.write(each);"
    (tmp_path / "Pack.ino").write_text(
        RELEASED_SKETCH.read_text().replace("node.print(Serial, event);", f"{{{packing}}}")
    )
    written = library.play(tmp_path / "Pack.ino", chorus)[0]
    sent = [decode(written[at : at + 11]) for at in range(0, len(written), 11)]
    assert [packet.records[0].label for packet in sent] == [
        event.label for event in accepted(several, chorus)
    ]
    assert [packet.sequence for packet in sent] == list(range(len(sent)))


@pytest.mark.parametrize("target", ["arduino", "c"])
def test_a_key_never_becomes_source_code(model, tmp_path, target):
    (tmp_path / "appkey").touch(0o600)
    (tmp_path / "appkey").write_text("5A" * 16)
    (tmp_path / "node.conf").write_text("uplink = wio-e5://uart?region=EU868&key_file=appkey")
    with pytest.raises(PondearError, match="must not hold a key"):
        export(model, target, tmp_path / "out", config=tmp_path / "node.conf")
    assert not (tmp_path / "out").exists()


def test_the_manifests_have_what_the_tools_require(library, several):
    library, model = library.path, several
    properties = dict(
        line.split("=", 1) for line in (library / "library.properties").read_text().splitlines()
    )
    manifest = json.loads((library / "library.json").read_text())
    assert {"name", "version", "author", "maintainer", "sentence", "paragraph", "url"} <= set(properties)
    assert (manifest["name"], manifest["version"]) == (properties["name"], properties["version"])
    assert model.id in manifest["description"] and (library / "src" / properties["includes"]).is_file()
