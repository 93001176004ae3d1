#include "microphone.h"

#include "hardware/dma.h"
#include "hardware/irq.h"
#include "hardware/pio.h"
#include "hardware/timer.h"
#include "pins.h"
#include "power.h"

#define RING_BITS 15  // of its size in bytes: the largest that the DMA wraps
#define RING_BLOCKS ((1 << RING_BITS) / 4 / MICROPHONE_BLOCK)
#define SETTLING_BLOCKS (4096 / MICROPHONE_BLOCK)  // the slowest to start, the INMP441, takes 2^18 bit clocks
#define STEPS_PER_SAMPLE 128                       // of the PIO: two for each of 64 bit clocks
#define LEAST_DIVIDER 4  // with less, a fractional divider makes the bit clock's halves too unequal
#define MACHINE 0

static int32_t ring[RING_BLOCKS][MICROPHONE_BLOCK] __attribute__((aligned(1 << RING_BITS)));
static volatile uint32_t written;  // blocks since the start
static uint32_t taken, sample_rate;
static uint channel, program_offset;
static int speed;

// Each instruction is half a bit clock, and sets both clocks as it runs. A word begins one clock after the word
// clock falls. The program is encoded here, so that the build needs no assembler for it.
static uint load_program(void) {
    const uint left_low = pio_encode_sideset(2, 0), left_high = pio_encode_sideset(2, 1);
    const uint right_low = pio_encode_sideset(2, 2), right_high = pio_encode_sideset(2, 3);
    const uint16_t instructions[] = {
        pio_encode_set(pio_x, 23) | left_low,
        pio_encode_nop() | left_high,
        pio_encode_nop() | left_low,
        // Clocks 1 to 24 bring the sample.
        pio_encode_in(pio_pins, 1) | left_high,
        pio_encode_jmp_x_dec(3) | left_low,
        pio_encode_in(pio_null, 8) | left_high,
        // Clocks 26 to 31 bring nothing,
        pio_encode_set(pio_x, 4) | left_low,
        pio_encode_nop() | left_high,
        pio_encode_jmp_x_dec(7) | left_low,
        pio_encode_set(pio_x, 31) | left_high,
        // and nor do the right channel's 32.
        pio_encode_nop() | right_low,
        pio_encode_jmp_x_dec(10) | right_high,
    };
    const pio_program_t program = {.instructions = instructions, .length = count_of(instructions), .origin = -1};
    uint offset = (uint)pio_add_program(pio0, &program);

    pio_sm_config config = pio_get_default_sm_config();
    sm_config_set_wrap(&config, offset, offset + program.length - 1);
    sm_config_set_sideset(&config, 2, false, false);
    sm_config_set_sideset_pins(&config, MICROPHONE_CLOCK_PIN);
    sm_config_set_in_pins(&config, MICROPHONE_DATA_PIN);
    sm_config_set_in_shift(&config, false, true, 32);
    sm_config_set_fifo_join(&config, PIO_FIFO_JOIN_RX);
    pio_sm_init(pio0, MACHINE, offset, &config);
    return offset;
}

// The FIFO holds the samples that come until the DMA runs again.
static void on_block(void) {
    dma_channel_acknowledge_irq0(channel);
    dma_channel_set_trans_count(channel, MICROPHONE_BLOCK, true);
    written++;
    power_wake();
}

// The divider comes first, so that a running microphone is never clocked too fast.
static void apply_speed(void) {
    uint32_t step_hz = STEPS_PER_SAMPLE * sample_rate;
    uint32_t divider_q8 = (uint32_t)((((uint64_t)power_speed_hz(speed) << 8) + step_hz / 2) / step_hz);
    pio_sm_set_clkdiv_int_frac(pio0, MACHINE, (uint16_t)(divider_q8 >> 8), (uint8_t)divider_q8);
    power_set_speed(speed);
}

void microphone_init(uint32_t rate) {
    sample_rate = rate;
    while (speed < POWER_SPEEDS - 1 && power_speed_hz(speed) < LEAST_DIVIDER * STEPS_PER_SAMPLE * rate) speed++;

    gpio_init(MICROPHONE_POWER_PIN);
    gpio_set_drive_strength(MICROPHONE_POWER_PIN, GPIO_DRIVE_STRENGTH_12MA);
    gpio_set_dir(MICROPHONE_POWER_PIN, GPIO_OUT);
    gpio_init(MICROPHONE_DATA_PIN);
    gpio_pull_down(MICROPHONE_DATA_PIN);  // a missing microphone gives zeros, which the heartbeat reports

    pio_sm_claim(pio0, MACHINE);
    program_offset = load_program();
    pio_sm_set_consecutive_pindirs(pio0, MACHINE, MICROPHONE_CLOCK_PIN, 2, true);
    pio_gpio_init(pio0, MICROPHONE_CLOCK_PIN);
    pio_gpio_init(pio0, MICROPHONE_CLOCK_PIN + 1);

    channel = (uint)dma_claim_unused_channel(true);
    irq_set_exclusive_handler(DMA_IRQ_0, on_block);
    irq_set_enabled(DMA_IRQ_0, true);
}

void microphone_start(void) {
    gpio_put(MICROPHONE_POWER_PIN, true);
    busy_wait_ms(1);  // a clock must not reach it before its supply
    apply_speed();
    written = 0;
    taken = SETTLING_BLOCKS;

    dma_channel_config config = dma_channel_get_default_config(channel);
    channel_config_set_read_increment(&config, false);
    channel_config_set_write_increment(&config, true);
    channel_config_set_ring(&config, true, RING_BITS);
    channel_config_set_dreq(&config, pio_get_dreq(pio0, MACHINE, false));
    dma_channel_set_irq0_enabled(channel, true);
    dma_channel_configure(channel, &config, ring, &pio0->rxf[MACHINE], MICROPHONE_BLOCK, true);
    pio_sm_set_enabled(pio0, MACHINE, true);
}

void microphone_stop(void) {
    pio_sm_set_enabled(pio0, MACHINE, false);
    dma_channel_set_irq0_enabled(channel, false);  // an abort can raise it (erratum RP2040-E13)
    dma_channel_abort(channel);
    dma_channel_acknowledge_irq0(channel);
    while (!pio_sm_is_rx_fifo_empty(pio0, MACHINE)) pio_sm_get(pio0, MACHINE);
    pio_sm_restart(pio0, MACHINE);
    pio_sm_exec(pio0, MACHINE, pio_encode_jmp(program_offset) | pio_encode_sideset(2, 0));  // both clocks low
    gpio_put(MICROPHONE_POWER_PIN, false);
    power_set_speed(0);
}

uint32_t microphone_catch_up(void) {
    int32_t ready = (int32_t)(written - taken);
    if (ready > RING_BLOCKS / 2 + 2 * speed && speed < POWER_SPEEDS - 1) {  // each step takes a longer backlog
        speed++;
        apply_speed();
    }
    if (ready <= RING_BLOCKS - 2) return 0;
    taken += (uint32_t)ready - 1;
    return (uint32_t)(ready - 1) * MICROPHONE_BLOCK;
}

microphone_block microphone_take(void) {
    int32_t ready = (int32_t)(written - taken);
    if (ready <= 0) return (microphone_block){NULL, 0};
    return (microphone_block){ring[taken++ % RING_BLOCKS], (uint32_t)(ready - 1) * MICROPHONE_BLOCK};
}
