// The node that a board runs: the microphone's own samples go through the input stage, the core and the link.
#include "board.h"
#include "pondear_board.h"

enum { RECORDS = PONDEAR_RECORDS_FOR(PONDEAR_CLASSES) };

static uint32_t arena[PONDEAR_ARENA_WORDS];
static int16_t history[PONDEAR_HISTORY_LENGTH];
static uint32_t audio[2][BLOCK_SAMPLES * SAMPLE_BYTES / 4];  // one fills while the other is heard
static pondear_listener listener;
static pondear_link link;
static pondear_calls calls[RECORDS];

static void uart_write(void *context, uint8_t byte) {
    (void)context;
    BOARD->uart = byte;
}

static void probe(void *context, const pondear_event *event) {
    (void)context;
    BOARD->probe = (uintptr_t)event;
}

int main(void) {
    int64_t now_ms = 0;
    size_t count, part_ms = 0;  // the board's clock is its microphone's
    listener.model = &pondear_trained_model;
    listener.microphone = &pondear_board_microphone;
    listener.settings = pondear_board_settings;
    listener.arena = arena;
    listener.history = history;
    listener.link = &link;
    listener.output.write = uart_write;
    listener.on_event = probe;
    pondear_link_init(&link, &listener.settings->link, listener.model, BOARD->random, calls, RECORDS, 0);
    pondear_listener_init(&listener, now_ms);

    DMA = (uintptr_t)audio[0];
    for (int side = 0; (count = DMA); side ^= 1) {
        DMA = (uintptr_t)audio[side ^ 1];
        for (part_ms += 1000 * count; part_ms >= PONDEAR_MICROPHONE_RATE; part_ms -= PONDEAR_MICROPHONE_RATE) now_ms++;
        pondear_listener_hear(&listener, audio[side], SAMPLE_BYTES, count, 0, now_ms);
        pondear_listener_step(&listener, now_ms);
    }
    pondear_listener_flush(&listener, now_ms);
    return 0;
}
