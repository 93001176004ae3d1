// Wide arithmetic for chips with no divider, and with no help from the compiler's library.
#ifndef PONDEAR_SCALE_H
#define PONDEAR_SCALE_H

#include <stdint.h>

// value * times / over, rounded down. The product must fit 64 bits, and `over` 31. It is defined in packet.c,
// which builds alone.
uint64_t pondear_scale(uint64_t value, uint32_t times, uint32_t over);

static inline uint32_t pondear_divide(uint32_t value, uint32_t over) { return (uint32_t)pondear_scale(value, 1, over); }

static inline uint32_t pondear_remainder(uint32_t value, uint32_t over) {
    return value - over * pondear_divide(value, over);
}

static inline uint32_t pondear_add_saturated(uint32_t a, uint32_t b) { return a + b < a ? UINT32_MAX : a + b; }

#endif
