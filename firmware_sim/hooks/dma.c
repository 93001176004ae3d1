// The emulated board's DMA, which hands the firmware its audio block by block. It runs on the host, hundreds of
// times for each second of audio. dma.py mirrors the structure.
#include <stdint.h>

typedef struct {
    const uint8_t *bytes;  // what is left of the current piece of audio
    uint64_t left;
    void (*refill)(void);  // sets those two; an empty piece is the end
    int (*write_memory)(void *emulator, uint64_t address, const void *bytes, uint64_t size);
    const uint64_t *clock;
    uint64_t began;  // the clock when the last block came
    uint64_t worst_cycles, samples;
    uint32_t block_bytes, sample_bytes, address;
} dma;

// The firmware says where the next block is to go.
void dma_write(void *emulator, uint64_t offset, unsigned size, uint64_t value, dma *port) {
    (void)emulator, (void)offset, (void)size;
    port->address = (uint32_t)value;
}

// The firmware waits for that block, and gets its number of samples.
uint64_t dma_read(void *emulator, uint64_t offset, unsigned size, dma *port) {
    (void)offset, (void)size;
    uint64_t cycles = *port->clock - port->began;
    if (port->samples && cycles > port->worst_cycles) port->worst_cycles = cycles;
    port->began = *port->clock;

    if (!port->left) port->refill();
    uint64_t bytes = port->left < port->block_bytes ? port->left : port->block_bytes;
    port->write_memory(emulator, port->address, port->bytes, bytes);
    port->bytes += bytes;
    port->left -= bytes;
    port->samples += bytes / port->sample_bytes;
    return bytes / port->sample_bytes;
}
