// What the link would otherwise take from the compiler's library: wide arithmetic, division and copying.
#ifndef PONDEAR_SCALE_H
#define PONDEAR_SCALE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Keeps a function out of its callers, where a copy would cost flash, or its variables would deepen their stack.
#ifdef __GNUC__
#define PONDEAR_APART static __attribute__((noinline, unused))
#else
#define PONDEAR_APART static
#endif

// value * times / over, rounded down. The product must fit 64 bits, and `over` 31. It is defined in packet.c,
// which builds alone.
uint64_t pondear_scale(uint64_t value, uint32_t times, uint32_t over);

PONDEAR_APART uint32_t pondear_divide(uint32_t value, uint32_t over) { return (uint32_t)pondear_scale(value, 1, over); }

PONDEAR_APART uint32_t pondear_remainder(uint32_t value, uint32_t over) {
    return value - over * pondear_divide(value, over);
}

static inline uint32_t pondear_add_saturated(uint32_t a, uint32_t b) { return a + b < a ? UINT32_MAX : a + b; }

static inline int64_t pondear_later(int64_t a, int64_t b) { return a > b ? a : b; }

static inline int64_t pondear_earlier(int64_t a, int64_t b) { return a < b ? a : b; }

// These stand in for memset and for the assignment of a struct, which can call memcpy.
PONDEAR_APART void pondear_clear_bytes(void *bytes, size_t size) {
    while (size--) ((uint8_t *)bytes)[size] = 0;
}

PONDEAR_APART void pondear_copy_bytes(void *to, const void *from, size_t size) {
    while (size--) ((uint8_t *)to)[size] = ((const uint8_t *)from)[size];
}

#ifdef __cplusplus
}
#endif
#endif
