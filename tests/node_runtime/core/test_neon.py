"""The FFT on a Pi's NEON gives the host's integers."""

import numpy as np
import pytest
import unicorn
from elftools.elf.elffile import ELFFile
from hypothesis import given
from unicorn import arm64_const, arm_const

from pondear.export.toolchain import INCLUDES, NO_HELPERS, compile_c, core_file
from pondear.node_runtime.model import tables

from . import kernel_cases as cases

POINTS, TWIDDLES, STACK = 0x300_0000, 0x301_0000, 0x400_0000
PIS = {
    "64-bit": (
        ("-target", "aarch64-freestanding", "-mcpu=cortex_a53"),
        unicorn.UC_ARCH_ARM64,
        [getattr(arm64_const, f"UC_ARM64_REG_{name}") for name in ("X0", "X1", "X2", "SP")],
    ),
    "32-bit": (
        ("-target", "arm-freestanding-eabihf", "-mcpu=cortex_a7"),
        unicorn.UC_ARCH_ARM,
        [getattr(arm_const, f"UC_ARM_REG_{name}") for name in ("R0", "R1", "R2", "SP", "FPEXC")],
    ),
}
FPU_ON = 1 << 30


@pytest.fixture(scope="module", params=PIS)
def fft_on_pi(request, tmp_path_factory):
    (flags, architecture, registers), program = PIS[request.param], tmp_path_factory.mktemp("neon") / "fft"
    linking = NO_HELPERS, "-Wl,--entry=pondear_fft"
    compile_c([*flags, *INCLUDES, "-O2", "-fno-unwind-tables", *linking, core_file("fft.c"), "-o", program])

    def run(points, twiddles):
        emulator = unicorn.Uc(architecture, unicorn.UC_MODE_ARM)
        emulator.mem_map(0, STACK)
        with program.open("rb") as file:
            elf = ELFFile(file)
            for segment in elf.iter_segments("PT_LOAD"):
                emulator.mem_write(segment["p_vaddr"], segment.data())
        emulator.mem_write(POINTS, points.tobytes())
        emulator.mem_write(TWIDDLES, twiddles.tobytes())
        for register, value in zip(registers, (POINTS, len(points), TWIDDLES, STACK, FPU_ON), strict=False):
            emulator.reg_write(register, value)
        emulator.emu_start(elf["e_entry"], 0)
        return emulator.mem_read(POINTS, points.nbytes)

    return run


@given(cases.FRAMES.flatmap(cases.sounds))
def test_the_fft(fft_on_pi, frame):
    config = tables.spectrum_config(16000, len(frame), 8, 0, 8000, 700)
    points, twiddles = (
        np.zeros(config.points, np.uint32),
        np.array(config.twiddles[: config.points - 1], np.uint32),
    )
    extent = np.zeros(2, np.int32)
    cases.on_host("measure", frame, len(frame), extent)
    cases.on_host("window", config, frame, extent, points)
    on_pi = fft_on_pi(points, twiddles)
    cases.on_host("fft", points, len(points), twiddles)
    assert on_pi == points.tobytes()
