"""The link gives the host's bytes on each chip, within its share of memory."""

import ctypes
import shutil
import subprocess
from pathlib import Path

import pytest

from pondear.export.toolchain import CORE, INCLUDES, WARNINGS
from pondear.firmware_sim.chips import CHIPS
from pondear.firmware_sim.image import build_image
from pondear.firmware_sim.link import Link
from pondear.firmware_sim.machine import Machine
from pondear.firmware_sim.simulate import simulate
from pondear.node_runtime.link import radio, structs
from pondear.node_runtime.link.config import link_config
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.wire.packets import Flag
from pondear.node_runtime.wire.sender import DetectedEvent, HeartbeatState, SenderState

from ..modems import Rak3172, WioE5

SOURCES = sorted((CORE / "link").glob("*.c"))
STEP, RECEIVE, HEAR, EVENT, RESUME, FAULT, SET_TIME, INIT = range(8)  # as in replay.c
DUSK = 1_777_660_000
UPLINKS = {"wio-e5://?region=EU868": WioE5, "rak3172://?region=AS923-2&sf=10": Rak3172, "serial://": WioE5}


def core_stack_bytes(chip):
    """The link never runs within the signal path, so they share this much."""
    return simulate(Path(__file__).parents[2] / "stored/model-1.pondear", chip=chip)["stack_bytes"]


def record(model, uplink):
    """Plays three hours of a chorus, with a reset. Returns the link's settings, the calls to it, and its answers."""
    hours = {"hours": "sunset to sunrise, 19:00 to 19:30", "latitude": 52, "longitude": -1, "duty": "4/5"}
    config = link_config(NodeSettings(uplink=uplink, timezone="Europe/London", name="pond", **hours), DUSK)
    link, modem, calls, answers = Link(config, model, 0x1234), UPLINKS[uplink](DUSK), [], []
    now, next_call = 0, 0
    while now < 3 * 3600_000:
        link.receive(said := modem.read(now / 1000), now)
        calls += [(RECEIVE, now, byte) for byte in said]
        if now >= next_call:
            next_call, label = next_call + 30_000, len(calls) ** 2 % 11
            answers += link.event(DetectedEvent(0, 1, label, 0.8), now, now)
            link.hear(480_000)
            calls += [(EVENT, now, label), (HEAR, now, 480_000)]
        if now == 300_000:
            link.resume(7, now)
            link.fault(Flag.STALLED)
            link.set_time(DUSK + 300, now)
            calls += [(RESUME, now, 7), (FAULT, now, int(Flag.STALLED)), (SET_TIME, now, DUSK + 300)]
        written, wait_ms = link.step(now)
        modem.feed(written * bool(config.radio.modem), now / 1000)
        calls.append((STEP, now, 0))
        answers += [*written, wait_ms]
        now = min(now + wait_ms, next_call, int(1000 * min(modem.next_at, 1e6)) + 1)
    assert len(modem.uplinks) > 10 or not config.radio.modem
    return config, calls, answers


@pytest.fixture(scope="module")
def replay(node_model, tmp_path_factory):
    """A program that replays those hours with each uplink in turn, and its checksum on the host."""
    folder, configs, calls, checksum = tmp_path_factory.mktemp("replay"), [], [], 0
    for number, uplink in enumerate(UPLINKS):
        config, made, answers = record(node_model, uplink)
        configs.append("{" + ",".join(f"{word}u" for word in memoryview(bytes(config)).cast("I")) + "}")
        calls += [(INIT, 0, number), *made]
        for answer in answers:
            checksum = (31 * checksum + answer) % 2**32
    rows = ",".join(f"{{{call},{time},{value}u}}" for call, time, value in calls)
    (folder / "recording.h").write_text(
        f"#define MODEL_ID 0x{node_model.id[:8]}u\n#define CHECKSUM {checksum}u\n"
        f"static const uint32_t CONFIGS[][sizeof(pondear_link_config) / 4] = {{{','.join(configs)}}};\n"
        f"static const uint32_t CALLS[][3] = {{{rows}}};\n"
    )
    return Path(shutil.copy(Path(__file__).with_name("replay.c"), folder)), checksum


@pytest.mark.parametrize("chip", CHIPS)
def test_a_chip_gives_the_hosts_bytes_within_the_links_share_of_memory(replay, chip):
    program, checksum = replay
    stages = {"link": " ".join(source.stem for source in SOURCES)}
    image = build_image(CHIPS[chip], [program, *SOURCES], stages)
    machine = Machine(image)
    machine.run()
    assert machine.word(image.symbols["checksum"].start) == checksum
    assert not [name for name in image.symbols if name.startswith(("__aeabi", "__u", "__mul", "mem"))]

    if CHIPS[chip].is_arm:
        state_bytes = len(image.symbols["link"]) + len(image.symbols["calls"])
        added_bytes = state_bytes + max(0, machine.stack_bytes - core_stack_bytes(chip))
        flash_bytes = len(image.stages["link"])
        print(f"{chip}: {flash_bytes=} {state_bytes=} {machine.stack_bytes=} {added_bytes=}")
        assert flash_bytes <= 12 * 1024
        assert added_bytes <= 1536


def test_the_link_has_no_undefined_behaviour(replay, tmp_path):
    checks = "-O0", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"
    program = tmp_path / "replay"
    subprocess.run(["gcc", *WARNINGS, *checks, *INCLUDES, replay[0], *SOURCES, "-o", program], check=True)
    subprocess.run(program, check=True, env={"ASAN_OPTIONS": "detect_leaks=0"})


MIRRORS = {
    "hours": structs.HoursConfig,
    "radio": structs.RadioConfig,
    "link_config": structs.LinkConfig,
    "block": structs.BlockFigures,
    "monitor": structs.MonitorState,
    "calls": structs.Calls,
    "backlog": structs.BacklogState,
    "allowance": structs.AllowanceState,
    "modem": structs.ModemState,
    "lorawan": structs.LoRaWANState,
    "link": structs.LinkState,
    "heartbeat": HeartbeatState,
    "sender": SenderState,
}


def test_python_and_c_agree_on_every_struct_and_constant():
    facts = [f"sizeof(pondear_{name}) == {ctypes.sizeof(mirror)}" for name, mirror in MIRRORS.items()]
    for name, mirror in MIRRORS.items():
        offsets = ((member, getattr(mirror, member).offset) for member, _ in mirror._fields_)
        facts += [f"offsetof(pondear_{name}, {member}) == {offset}" for member, offset in offsets]
    constants = {
        name: value for name, value in vars(structs).items() if name.isupper() and type(value) is int
    }
    for prefix, names in ("", structs.Turn), ("JOB_", structs.Job), ("MODEM_", structs.Outcome):
        constants |= {prefix + member.name: member.value for member in names}
    constants |= {name: number for number, name in enumerate(radio.REGIONS)}
    constants |= {name.upper(): number for number, name in enumerate(radio.MODEM_BAUDS, 1)}
    facts += [f"PONDEAR_{name.replace('-', '_')} == {value}" for name, value in constants.items()]
    source = '#include "link.h"\n' + "".join(f'_Static_assert({fact}, "{fact}");\n' for fact in facts)
    subprocess.run(["gcc", *INCLUDES, "-fsyntax-only", "-xc", "-"], input=source, text=True, check=True)
