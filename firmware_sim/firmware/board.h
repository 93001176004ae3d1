// The emulated board's peripherals, which belong to no real part. node.py and dma.py are their other side.
#include <stdint.h>

#define BOARD ((volatile struct board *)0x40000000)
struct board {
    uint32_t uart;
    uintptr_t probe;  // write: shows an event to the debugger
    uint32_t random;
};

// Write: where the next block is to go. Read: sleeps until that block is in, and gives its length; 0 at the end.
#define DMA (*(volatile uintptr_t *)0x40001000)
