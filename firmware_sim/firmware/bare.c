// The smallest node: blocks of samples at the model's rate, and a packet on the UART for each accepted event.
#include "board.h"
#include "packet.h"
#include "pondear_model.h"

static uint32_t arena[PONDEAR_ARENA_WORDS];
static pondear_node node;

#ifdef PONDEAR_RATE

static uint32_t audio[2][BLOCK_SAMPLES / 2];  // one fills while the other is heard
static pondear_sender sender;

static void uart_put(uint8_t byte) { BOARD->uart = byte; }

static void report(const pondear_event *event) {
    if (event->accepted) pondear_send_detection(&sender, event, node.clock + node.filled, "", uart_put);
    BOARD->probe = (uintptr_t)event;
}

int main(void) {
    const pondear_event *event;
    size_t count;
    pondear_init(&node, &pondear_trained_model, arena);
    pondear_sender_init(&sender, &pondear_trained_model, BOARD->random);
    DMA = (uintptr_t)audio[0];
    for (int side = 0; (count = DMA); side ^= 1) {
        const int16_t *samples = (const int16_t *)audio[side];
        DMA = (uintptr_t)audio[side ^ 1];
        while ((event = pondear_push(&node, &samples, &count))) report(event);
    }
    while ((event = pondear_flush(&node))) report(event);
    return 0;
}

#else  // A model with no front end: each block is a row of inputs.

int main(void) {
    pondear_init(&node, &pondear_trained_model, arena);
    DMA = (uintptr_t)node.event.inputs;
    while (DMA) {
        pondear_judge_inputs(&node);
        BOARD->probe = (uintptr_t)&node.event;
    }
    return 0;
}

#endif
