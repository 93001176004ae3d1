"""The emulated processors, and what their instructions cost in cycles at zero wait states."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from unicorn import UC_ARCH_ARM, UC_ARCH_RISCV, UC_MODE_RISCV32, UC_MODE_THUMB, arm_const, riscv_const

from pondear.export.linking import CORTEX_M4
from pondear.export.toolchain import NO_HELPERS
from pondear.node_runtime.errors import PondearError

Instruction = tuple[str, str]  # a mnemonic and its operands


@dataclass(frozen=True)
class Chip:
    name: str
    flags: tuple[str, ...]  # for the compiler
    architecture: int
    mode: int
    stack_pointer: int
    model: int
    cycles: Callable[[Sequence[Instruction]], int]  # of a straight run of code, with no branch taken
    taken_cycles: int  # what a taken branch adds
    lacks: tuple[str, ...] = ()  # how the mnemonics begin that the emulator would run but the chip would not

    @property
    def is_arm(self) -> bool:
        return self.architecture == UC_ARCH_ARM


def _moved(mnemonic: str, operands: str) -> int:
    """Counts the registers that an Arm instruction loads or stores."""
    if "{" in operands:
        return operands[operands.index("{") :].count(",") + 1
    return 2 if mnemonic.startswith(("ldrd", "strd")) else int(mnemonic.startswith(("ldr", "str")))


def _cortex_m0plus(code: Sequence[Instruction]) -> int:
    """Counts cycles by Arm DDI 0484C, table 3.1, with the single-cycle multiplier."""
    return sum(
        1 + _moved(mnemonic, operands) + (mnemonic == "bl" or (mnemonic == "pop" and "pc" in operands))
        for mnemonic, operands in code
    )


def _cortex_m4(code: Sequence[Instruction]) -> int:
    """Counts cycles by Arm 100166, section 3.3. A single store, or a load after a load, overlaps its neighbour."""
    total, after_load = 0, False
    for mnemonic, operands in code:
        moved = _moved(mnemonic, operands)
        load = moved == 1 and mnemonic.startswith("ldr")
        if mnemonic.startswith(("sdiv", "udiv")):
            total += 7  # from 2 to 12
        else:
            total += 1 + moved if moved > 1 or (load and not after_load) else 1
        after_load = load
    return total


def _ibex(code: Sequence[Instruction]) -> int:
    """Counts cycles for lowRISC's Ibex in its small configuration, from the stalls in its pipeline's manual."""
    stalls = dict.fromkeys(("lb", "lbu", "lh", "lhu", "lw", "lwsp", "sb", "sh", "sw", "swsp"), 1)
    stalls |= {"mul": 2, "mulh": 3, "mulhu": 3, "mulhsu": 3, "div": 37, "divu": 37, "rem": 37, "remu": 37}
    return sum(1 + stalls.get(mnemonic.removeprefix("c."), 0) for mnemonic, _ in code)


_ARM = (UC_ARCH_ARM, UC_MODE_THUMB, arm_const.UC_ARM_REG_SP)
_RISCV = (UC_ARCH_RISCV, UC_MODE_RISCV32, riscv_const.UC_RISCV_REG_SP)
_CORTEX_M0PLUS = ("-target", "thumb-freestanding-eabi", "-mcpu=cortex_m0plus")
_RV32 = ("-target", "riscv32-freestanding-none", "-mcpu=generic_rv32+m+c", NO_HELPERS)
_ATOMICS = ("amo", "lr.", "sc.")
CHIPS = {
    chip.name: chip
    for chip in (
        Chip("cortex-m4", CORTEX_M4, *_ARM, arm_const.UC_CPU_ARM_CORTEX_M4, _cortex_m4, 2),
        Chip("cortex-m0plus", _CORTEX_M0PLUS, *_ARM, arm_const.UC_CPU_ARM_CORTEX_M0, _cortex_m0plus, 1),
        Chip("rv32", _RV32, *_RISCV, riscv_const.UC_CPU_RISCV32_SIFIVE_E31, _ibex, 2, lacks=_ATOMICS),
    )
}


def find_chip(name: str) -> Chip:
    if name.lower() not in CHIPS:
        raise PondearError(f"There is no chip {name!r}. Choose from {', '.join(CHIPS)}.")
    return CHIPS[name.lower()]
