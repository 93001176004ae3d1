import pytest

from pondear.firmware_sim.chips import CHIPS
from pondear.firmware_sim.image import build_image
from pondear.firmware_sim.machine import ChipFault, Machine


def run(tmp_path, chip, body):
    source = tmp_path / "main.c"
    source.write_text(f"int main(void) {{ {body} return 0; }}\n")
    machine = Machine(build_image(CHIPS[chip], [source], {"main": "main"}))
    machine.run()
    return machine


def assembly(text):
    return f'__asm__ volatile("{text}");'


SMLAD = assembly(".inst.w 0xfb200000")
UNALIGNED_LOAD = "volatile unsigned address = 0x20000001; (void)*(volatile unsigned *)address;"


@pytest.mark.parametrize(
    ("chip", "body"),
    [
        ("cortex-m0plus", SMLAD),
        ("cortex-m0plus", assembly(".inst.w 0xfbb0f0f0")),  # udiv
        ("cortex-m0plus", UNALIGNED_LOAD),
        ("cortex-m4", assembly(".inst.w 0xe8d00faf")),  # lda, from Armv8-M
        ("cortex-m4", "*(volatile unsigned *)64 = 1;"),  # a write to flash
        ("rv32", assembly(".word 0x00000053")),  # fadd.s
        ("rv32", assembly("addi a0, sp, -4; .word 0x0005202f")),  # amoadd.w
    ],
)
def test_a_chip_faults_where_the_real_one_would(tmp_path, chip, body):
    with pytest.raises(ChipFault, match=chip):
        run(tmp_path, chip, body)


def test_the_m4_runs_what_the_m0plus_cannot(tmp_path):
    assert run(tmp_path, "cortex-m4", UNALIGNED_LOAD + SMLAD).calls("main") == 1


@pytest.mark.parametrize(("chip", "cycles"), [("cortex-m0plus", 2 + 1 + 2), ("cortex-m4", 2 + 1 + 3)])
def test_a_loop_costs_what_the_manual_says(tmp_path, chip, cycles):
    short, long = (
        run(tmp_path, chip, assembly(f"movs r1, #{turns}; 1: ldr r2, [pc, #0]; subs r1, #1; bne 1b"))
        for turns in (100, 200)
    )
    assert long.instructions["main"] - short.instructions["main"] == 300
    assert long.clock - short.clock == 100 * cycles


@pytest.mark.parametrize("chip", CHIPS)
def test_stack_that_is_reserved_counts_even_if_it_is_never_written(tmp_path, chip):
    body = "volatile char room[1000]; for (volatile int i = 990; i < 999; i++) room[i] = 1; (void)room[995];"
    assert 1000 <= run(tmp_path, chip, body).stack_bytes <= 1050
