"""The library and its sketch, compiled as the IDE does and run on a stand-in for the board."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pondear.api import PondearError, Stream, export
from pondear.node_runtime.sources.input_stage import Format, InputStage
from pondear.node_runtime.wire.frames import FrameReader
from pondear.node_runtime.wire.packets import Detection, Flag, Heartbeat, decode

BOARD = Path(__file__).with_name("board")


@pytest.fixture(scope="module")
def library(model, tmp_path_factory):
    return export(model, "arduino", tmp_path_factory.mktemp("arduino"))


def compiled(library, run, build):
    """The sketch as it prints, and as it sends."""
    flags = ("-Wall", "-Wextra", "-Werror", "-I", library / "src", "-I", BOARD)
    run("gcc", "-std=gnu11", *flags, "-c", *library.glob("src/**/*.c"), cwd=build)
    cpp = ("g++", "-std=gnu++11", "-fno-exceptions", "-fno-rtti", "-fsanitize=address", *flags)
    run(*cpp, "-c", *library.glob("src/**/*.cpp"), BOARD / "board.cpp", cwd=build)
    for sends in (0, 1):
        sketch = ("-x", "c++", "-include", "Arduino.h", library / "examples/Listen/Listen.ino")
        run(*cpp, f"-DTO_GATEWAY={sends}", *build.glob("*.o"), *sketch, "-o", build / f"sketch{sends}")
    return build / "sketch0", build / "sketch1"


@pytest.fixture(scope="module")
def sketches(library, run, tmp_path_factory):
    return compiled(library, run, tmp_path_factory.mktemp("build"))


def printed(model, events):
    rate = model.front_end.rate
    return [
        f"{event.start / rate:.3f}\t{event.confidence:.3f}\t{model.labels[event.label]}" for event in events
    ]


def test_the_sketch_prints_the_hosts_detections(sketches, model, chorus, run):
    heard = Stream(model).push(chorus)
    assert len(heard) > 20
    assert run(sketches[0], input=chorus.tobytes()).decode().splitlines() == printed(model, heard)


@pytest.mark.parametrize("rate", [12000, 24000])
def test_a_16_khz_microphone_serves_a_model_of_another_rate(model, chorus, run, tmp_path, rate):
    model = replace(model, front_end=replace(model.front_end, rate=rate, high_hz=6000))
    sketch, _ = compiled(export(model, "arduino", tmp_path / "library"), run, tmp_path)
    as_on_a_pi = InputStage(Format("S16_LE", 16000, 1), rate).convert(chorus.tobytes())[0]
    heard = Stream(model).push(as_on_a_pi)
    assert len(heard) > 20
    assert run(sketch, input=chorus.tobytes()).decode().splitlines() == printed(model, heard)
    with pytest.raises(PondearError, match="up to 6000 Hz"):
        export(model, "arduino", tmp_path / "library", microphone_rate=8000)


def packets(sketch, run, samples):
    frames = FrameReader().feed(run(sketch, input=samples.tobytes()))
    assert {frame.node for frame in frames} == {"pond-1"}
    return [decode(frame.payload) for frame in frames]


def test_the_sketch_sends_packets(sketches, model, chorus, run):
    sent = packets(sketches[1], run, chorus)
    assert [packet.sequence for packet in sent] == list(range(len(sent)))
    assert {packet.model for packet in sent} == {model.id[:8]}
    assert [
        (round((packet.uptime - record.age) * 16000), record.label, record.confidence)
        for packet in sent
        for record in packet.records
        if isinstance(record, Detection)
    ] == [(event.start, event.label, event.confidence) for event in Stream(model).push(chorus)]
    assert packets(sketches[1], run, chorus[5000:])[0].boot != sent[0].boot


@pytest.mark.parametrize(("level", "flags", "floor"), [(0, Flag.SILENT, None), (34, Flag(0), -60)])
def test_the_heartbeat_tells_deaf_from_quiet(sketches, run, level, flags, floor):
    samples = np.random.default_rng(0).normal(900, level, 11 * 16000).round().astype(np.int16)
    records = [packet.records[0] for packet in packets(sketches[1], run, samples)]
    assert [(r.flags, r.noise_floor) for r in records if isinstance(r, Heartbeat)] == [(flags, floor)]


def test_the_manifests_have_what_the_tools_require(library, model):
    properties = dict(
        line.split("=", 1) for line in (library / "library.properties").read_text().splitlines()
    )
    manifest = json.loads((library / "library.json").read_text())
    assert {"name", "version", "author", "maintainer", "sentence", "paragraph", "url"} <= set(properties)
    assert (manifest["name"], manifest["version"]) == (properties["name"], properties["version"])
    assert model.id in manifest["description"] and (library / "src" / properties["includes"]).is_file()
