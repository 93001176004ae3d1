// An I2S microphone. The PIO clocks it, and the DMA fills a ring of blocks with its left channel.
#ifndef MICROPHONE_H
#define MICROPHONE_H

#include <stdint.h>

enum { MICROPHONE_BLOCK = 512 };

void microphone_init(uint32_t rate);

// These also switch its supply. The processor runs at the lowest speed that has kept up so far.
void microphone_start(void);
void microphone_stop(void);

// Passes over blocks that the DMA has overwritten, or soon would, and returns how many samples they held.
uint32_t microphone_catch_up(void);

typedef struct {
    const int32_t *samples;  // MICROPHONE_BLOCK of them, with 24 bits at the top of each; NULL if none is ready
    uint32_t waiting;        // samples that have come since
} microphone_block;

microphone_block microphone_take(void);

#endif
