"""Runs a model's firmware on an emulated chip, and reports what it cost."""

import math
import random
from collections import Counter
from ctypes import c_void_p
from itertools import pairwise
from pathlib import Path
from typing import Any

from pondear.export.board import board_settings, design_microphone, i2s_rate, pdm_rate
from pondear.firmware_sim import results
from pondear.firmware_sim.boards import (
    BATTERY_MAH,
    BLOCK_SAMPLES,
    BOARDS,
    MAX_BLOCK,
    XIAO,
    Board,
    Load,
    find_board,
)
from pondear.firmware_sim.budget import audio_budget, day_budget, fit
from pondear.firmware_sim.chips import find_chip
from pondear.firmware_sim.feed import Wiring, feed, read_audio
from pondear.firmware_sim.image import SHARED
from pondear.firmware_sim.node import EventTiming, NodeRun
from pondear.firmware_sim.season import SeasonPlan, make_plan, simulate_day
from pondear.node_runtime.errors import PondearError
from pondear.node_runtime.model.binding import Event, Stream, arena_words
from pondear.node_runtime.model.file import Model, load_model
from pondear.node_runtime.model.front_end import FrontEnd
from pondear.node_runtime.settings import NodeSettings
from pondear.node_runtime.wire.frames import FrameReader
from pondear.node_runtime.wire.packets import Detection, decode

ASSUMED_MHZ = 64  # without a board, unless the node needs more
TEST_ROWS = 16
EVERY_HOP = ("framing", "gate")
EVERY_FRAME = ("window", "fft", "filter bank", "denoising", "dct")
# The stage to which each of the node's arrays is charged. Short-lived arrays reuse the FFT's memory.
BUFFERS = {
    "frame": "framing",
    "work": "fft",
    "bands": "filter bank",
    "denoiser": "denoising",
    "pool": "pooling",
}
STATICS = {"link": "link", "calls": "link", "history": "input"}  # of firmware/whole.c


def simulate(
    model: Model | Path | str,
    audio: Any = None,
    *,
    chip: str | None = None,
    board: str | None = None,
    hours: str | float | None = None,
    duty: str | None = None,
    region: str | None = None,
    sf: int | None = None,
    microphone_rate: int | None = None,
    battery_mah: float = BATTERY_MAH,
    block: int = BLOCK_SAMPLES,
    config: Path | str | None = None,
) -> dict[str, Any]:
    """Measures a node on a recording, on int16 samples at the model's rate, or on a built-in test sound.

    The chip is the board's, or else a Cortex-M4. A board runs the whole node, and its season is estimated for
    listening `hours`, a `duty` cycle, and LoRaWAN in a `region` at the spreading factor `sf`.
    The board "xiao" runs its exported firmware, with the settings in `config`.
    docs/export.md lists the keys of the result.
    """
    if not 0 < battery_mah < 1e9:
        raise PondearError(
            f"A battery of {battery_mah} mAh holds no charge. Give its capacity, such as 2500."
        )
    if not 2 <= block <= MAX_BLOCK or block % 2:
        raise PondearError(
            f"A block of {block} samples will not do. Choose an even number up to {MAX_BLOCK}."
        )
    if board and board.lower() == XIAO:
        from pondear.firmware_sim.xiao.simulate import simulate_xiao

        if microphone_rate or block != BLOCK_SAMPLES or (chip and chip.lower() != "cortex-m4"):
            raise PondearError(
                "A XIAO's firmware fixes its chip, microphone rate and block. Leave those out."
            )
        options = {"hours": hours, "duty": duty, "region": region, "sf": sf}
        return simulate_xiao(load_model(model), audio, battery_mah, config, **options)
    if config:
        raise PondearError("--config is only for --board xiao. Leave it out.")
    model, part = load_model(model), find_board(board) if board else None
    core = find_chip(chip or (part.chip if part else "cortex-m4"))
    if part and part.chip != core.name:
        raise PondearError(f"The {part.name} is a {part.chip}, not a {core.name}. Leave out the chip.")
    if any(option is not None for option in (hours, duty, region, sf, microphone_rate)):
        model.require_front_end()
        if not part:
            raise PondearError(f"A plan or a microphone needs a --board. Choose from {', '.join(BOARDS)}.")
    plan = make_plan(hours, duty, region, sf)
    host, expected, notes = Stream(model), list[Event](), list[str]()
    if model.front_end or audio is not None:
        front_end = model.require_front_end()
        wiring = _wiring(part, front_end, microphone_rate) if part else None
        microphone_rate = wiring.microphone.rate if wiring else front_end.rate
        pieces = read_audio(audio, front_end, microphone_rate, notes)
        run = NodeRun(model, core, block, feed(pieces, wiring, host, front_end.rate, expected), wiring)
    else:
        rows = [random.Random(seed).randbytes(model.network.inputs) for seed in range(TEST_ROWS)]
        run, expected = NodeRun(model, core, block, rows), [host.judge_inputs(row) for row in rows]

    machine = run.machine
    inferences = machine.calls("pondear_infer")
    result: dict[str, Any] = {
        "model": model.id,
        "chip": core.name,
        "matches_host": run.events == expected and (not model.front_end or _sent(run, expected)),
        "instructions_per_frame": None,
        "instructions_per_inference": _mean(machine.instructions["network"], inferences),
        "instructions_per_second": None,
        "cycles_per_inference": _mean(machine.cycles["network"], inferences),
        "ram_bytes": machine.image.static_bytes + machine.stack_bytes,
        "stack_bytes": machine.stack_bytes,
        "flash_bytes": len(machine.image.flash),
        "events": len({event.start for event in run.events}) if model.front_end else len(run.events),
        "stages": _stages(run, model, host),
        "notes": notes,
    }
    load = None
    if model.front_end and microphone_rate:
        result |= _listening(run, model, microphone_rate)
        load = Load(microphone_rate, result["cycles_per_second"], result["lowest_clock_mhz"])
    mhz = part.clock_mhz(load) if part else max(ASSUMED_MHZ, math.ceil(result.get("lowest_clock_mhz", 0)))
    result |= {"clock_mhz": mhz, **_latency(run, model, microphone_rate, mhz)}
    if part:
        result["board"] = fit(part, result["ram_bytes"], result["flash_bytes"], load, block)
    if part and load:
        problems = result["board"]["problems"]
        result["board"] |= _season(model, run, part, load, plan, battery_mah, problems)
    return result


def _season(
    model: Model,
    run: NodeRun,
    part: Board,
    load: Load,
    plan: SeasonPlan,
    battery_mah: float,
    problems: list[str],
) -> dict[str, Any]:
    """Estimates a day of the plan, and for comparison a day of listening throughout."""
    rate, seconds = model.require_front_end().rate, run.dma.samples / load.microphone_rate
    heard = [(event.start / rate, event.label, event.confidence) for event in run.events if event.accepted]
    lawful, always = plan.lawful(), plan.lawful()._replace(hours="always", duty="always")
    days = {each: simulate_day(model, heard, seconds, each) for each in {lawful, always}}
    problems = [*problems, *plan.problems(), *days[lawful].problems]
    return {
        "fits": not problems,
        "problems": problems,
        "battery_mah": battery_mah,
        "season": day_budget(part, load, lawful, days[lawful], battery_mah),
        "sending_labels": day_budget(part, load, always, days[always], battery_mah),
        "sending_audio": audio_budget(part, load, plan, battery_mah),
    }


def _wiring(part: Board, front_end: FrontEnd, rate: int | None) -> Wiring:
    """Wires a board as its export would, but with a serial link, whose packets can be checked."""
    if rate is None:
        rate = pdm_rate(front_end) if part.pdm else i2s_rate(front_end)
    return Wiring(design_microphone(front_end, rate), 2 if part.pdm else 4, board_settings(NodeSettings()))


def _sent(run: NodeRun, expected: list[Event]) -> bool:
    """Checks that the UART's bytes decode to the detections that the host would send."""
    records = [
        record for frame in FrameReader().feed(bytes(run.uart)) for record in decode(frame.payload).records
    ]
    sent = [(record.label, record.confidence) for record in records if isinstance(record, Detection)]
    return sent == [(event.label, event.confidence) for event in expected if event.accepted]


def _mean(total: float, count: float) -> int | None:
    return round(total / count) if count else None


def _listening(run: NodeRun, model: Model, microphone_rate: int) -> dict[str, Any]:
    """Returns the figures that only a run on audio has."""
    machine, seconds = run.machine, run.dma.samples / microphone_rate
    hops, frames = machine.calls("pondear_gate_hear"), machine.calls("pondear_measured_spectrum")

    def per_frame(cost: dict[str, int]) -> int | None:
        hop, frame = (sum(cost.get(stage, 0) for stage in stages) for stages in (EVERY_HOP, EVERY_FRAME))
        return round(hop / hops + frame / frames) if frames else None

    return {
        "seconds": seconds,
        "microphone_rate": microphone_rate,
        "hops": hops,
        "frames": frames,
        "instructions_per_frame": per_frame(machine.instructions),
        "cycles_per_frame": per_frame(machine.cycles),
        "instructions_per_second": _mean(sum(machine.instructions.values()), seconds),
        "cycles_per_second": _mean(machine.clock, seconds),
        "block_ms": 1000 * run.block / microphone_rate,
        "worst_block_cycles": run.dma.worst_block_cycles,
        "lowest_clock_mhz": run.dma.worst_block_cycles * microphone_rate / run.block / 1e6,
        "uart_bytes": len(run.uart),
        "detections": results.detections(model, run.events),
    }


def _latency(run: NodeRun, model: Model, microphone_rate: int | None, mhz: float) -> dict[str, float | None]:
    """Measures the time from an event's last loud sample to its packet. Most of it is the gate's hangover."""

    def delay_ms(event: Event, timing: EventTiming) -> float:
        waited_s = 0.0
        if model.front_end and microphone_rate:
            waited_s = timing.samples / microphone_rate - event.end / model.front_end.rate
        return 1000 * waited_s + timing.cycles / mhz / 1000

    closed = list(zip(run.events, run.timings, strict=True))
    natural = [(event, timing) for event, timing in closed if not timing.flushed]
    return results.latencies([delay_ms(event, timing) for event, timing in natural or closed])


def _first_address(member: Any) -> int:
    """Returns a pointer's address, or the lowest of the arrays that a structure points to."""
    if isinstance(member, int):
        return member
    return int(min(getattr(member, name) for name, kind in member._fields_ if kind is c_void_p))


def _stages(run: NodeRun, model: Model, host: Stream) -> dict[str, dict[str, int]]:
    machine, image = run.machine, run.machine.image
    flash = {stage: len(span) for stage, span in image.stages.items()}
    flash[SHARED] = len(image.flash) - sum(flash.values())

    # The arena is laid out alike on every chip, so the host's pointers give its arrays' sizes.
    starts = [(_first_address(getattr(host.node, name)), stage) for name, stage in BUFFERS.items()]
    starts = sorted([*starts, (host.node.event.beliefs, "decision")])
    ram: Counter[str] = Counter()
    for (start, stage), (end, _) in pairwise([*starts, (starts[0][0] + 4 * arena_words(model), "")]):
        ram[stage if model.front_end else "network"] += end - start
    for symbol, stage in STATICS.items():
        ram[stage] += len(image.symbols.get(symbol, ()))
    ram["firmware"] = image.static_bytes - ram.total()
    ram[SHARED] = machine.stack_bytes
    return {
        stage: {
            "instructions": machine.instructions[stage],
            "cycles": machine.cycles[stage],
            "ram_bytes": ram[stage],
            "flash_bytes": size,
        }
        for stage, size in flash.items()
    }
