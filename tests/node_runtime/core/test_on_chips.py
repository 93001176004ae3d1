"""Each kernel gives the host's integers on each chip, whose helpers differ."""

import ctypes
import struct
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pondear.export.toolchain import core_file
from pondear.firmware_sim.chips import CHIPS
from pondear.firmware_sim.image import build_image
from pondear.firmware_sim.machine import Machine
from pondear.node_runtime.model import tables
from pondear.node_runtime.sources.input_stage import Format, InputStage, design_resampler

from . import kernel_cases as cases
from .float_reference import chirp

CALL = 0x2000_0100  # as in probe.c
FIRST_ARRAY = CALL + 20
each_chip = pytest.mark.parametrize("chip", CHIPS)


@cache
def probe(chip):
    kernels = [
        core_file(f"{name}.c")
        for name in ("log2", "copy", "change", "window", "fft", "spectrum", "dct", "dense", "input")
    ]
    return build_image(CHIPS[chip], [Path(__file__).with_name("probe.c"), *kernels], {})


class OnChip:
    """Stands in for `on_host`."""

    def __init__(self, chip):
        self.image = probe(chip)

    def place(self, value):
        """Appends an array or a configuration to the chip's RAM, and gives its address."""
        if isinstance(value, int):
            return value
        if isinstance(value, ctypes.Structure):
            kept = {ctypes.addressof(held[1]): held[1] for held in value._objects.values()}
            members = [getattr(value, name) for name, _ in value._fields_]
            numbers = [
                m if isinstance(m, int) else self.place(kept[ctypes.addressof(m.contents)]) for m in members
            ]
            value = struct.pack("".join("H" if isinstance(m, int) else "I" for m in members), *numbers)
        self.memory += bytes(-len(self.memory) % 4)
        address = CALL + len(self.memory)
        self.memory += memoryview(value).tobytes()
        return address

    def __call__(self, name, *arguments):
        self.memory = bytearray(FIRST_ARRAY - CALL)
        numbers = [self.place(argument) for argument in arguments]
        function = self.image.symbols[f"pondear_{name}"].start | self.image.chip.is_arm
        struct.pack_into(f"{1 + len(numbers)}I", self.memory, 0, function, *numbers)
        self.machine = Machine(self.image)
        self.machine.write(CALL, bytes(self.memory))
        self.machine.run()
        for argument, address in zip(arguments, numbers, strict=True):
            if isinstance(argument, np.ndarray):
                argument[:] = np.frombuffer(self.machine.read(address, argument.nbytes), argument.dtype)
        return self.machine.word(CALL)


@each_chip
@given(cases.spectrum_cases())
def test_spectrum(chip, case):
    assert cases.spectrum(*case, OnChip(chip)).tolist() == cases.spectrum(*case).tolist()


@each_chip
@given(cases.dct_cases())
def test_dct(chip, case):
    assert cases.dct(*case, OnChip(chip)).tolist() == cases.dct(*case).tolist()


@each_chip
@given(cases.network_cases())
def test_network(chip, case):
    assert cases.infer(*case, OnChip(chip)) == cases.infer(*case)


@each_chip
@given(cases.FRAMES.flatmap(cases.sounds), st.sampled_from([1, 2, 4, 8]))
def test_change_energy(chip, samples, lag):
    arguments = ("change_energy", samples, len(samples), lag)
    assert OnChip(chip)(*arguments) == cases.on_host(*arguments)


def input_stage_on(chip, samples, source, target):
    """The output, and the instructions a second."""
    run, design = OnChip(chip), design_resampler(source, target, for_chip=True)
    # One array holds a pondear_input, then its taps, then its history.
    taps_at, width = FIRST_ARRAY + 160, samples.itemsize
    history_at = taps_at + 2 * len(design.taps_q14)
    stage = struct.pack("3HI4H2hI", width, 0, width, taps_at, *design[1:], 0, 128, history_at).ljust(
        160, b"\0"
    )
    memory = np.frombuffer(
        stage + design.taps_q14.tobytes() + bytes(2 * design.history_length), np.uint8
    ).copy()
    output = np.zeros(len(samples), np.int16)
    written = run("input_convert", memory, samples, len(samples), output)
    return output[:written].tobytes(), sum(run.machine.instructions.values()) * source / len(samples)


@each_chip
@given(cases.sounds(601), st.sampled_from([48000, 24000, 16000, 12000]), st.booleans())
def test_the_input_stage(chip, samples, target, wide):
    stage = InputStage(Format("S16_LE", 48000, 1), target, for_chip=True)
    given_samples = samples.astype(np.int32) << 16 if wide else samples
    assert input_stage_on(chip, given_samples, 48000, target)[0] == stage.convert(samples.tobytes())[0]


@pytest.mark.parametrize(
    ("chip", "source", "target", "most"),
    [("cortex-m4", 16000, 8000, 480_000), ("cortex-m0plus", 48000, 16000, 1_500_000)],
)
def test_what_the_input_stage_may_cost(chip, source, target, most):
    assert input_stage_on(chip, chirp(-30)[:3000].copy(), source, target)[1] <= most


@each_chip
def test_log2(chip):
    for x in (0, 2**32 - 1, *(3**power for power in range(21))):
        assert OnChip(chip)("log2_q8", x) == cases.on_host("log2_q8", x)


@pytest.mark.parametrize("chip", ["cortex-m4", "cortex-m0plus"])
def test_qemu_counts_the_same_instructions(chip, tmp_path):
    run = OnChip(chip)
    cases.spectrum(tables.spectrum_config(16000, 400, 44, 20, 8000, 700), chirp(-30)[:400].copy(), run)
    (tmp_path / "flash").write_bytes(run.image.flash)
    (tmp_path / "ram").write_bytes(run.memory)
    usage = subprocess.check_output(["qemu-system-arm", "-h"], text=True)
    stepping = ["-singlestep"] if "-singlestep" in usage else ["-accel", "tcg,one-insn-per-tb=on"]
    board = ["qemu-system-arm", "-M", "mps2-an386", "-nodefaults", "-display", "none", "-kernel", "flash"]
    command = [*board, "-device", f"loader,file=ram,addr={CALL}", *stepping, "-d", "exec,nochain"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as qemu:
        try:
            addresses = (int(line.split("/")[1], 16) for line in qemu.stderr if line.startswith("Trace"))
            count = next(
                i for i, address in enumerate(addresses) if address == run.image.symbols["halt"].start
            )
        finally:
            qemu.kill()
    assert count == sum(run.machine.instructions.values()) > 10_000


@each_chip
@given(st.integers(0, 3), st.integers(1, 40), st.integers(0, 200))
def test_copying_samples(chip, start, gap, count):
    run, samples = OnChip(chip), np.arange(start + gap + count + 9, dtype=np.int16)
    expected = samples.copy()
    expected[start : start + count] = samples[start + gap :][:count]
    to = FIRST_ARRAY + 2 * start
    run("copy_samples", to, to + 2 * gap, count, samples)  # the last argument only puts the samples in RAM
    assert samples.tolist() == expected.tolist()
