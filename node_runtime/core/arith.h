// Arithmetic on pairs of 16-bit numbers: the only code in the core that differs between chips.
//
// With Arm's DSP instructions a pair is one register. Elsewhere it is two, which gives the same integers because
// no caller lets a half overflow. Right shifts of negative numbers are taken to be arithmetic.
#ifndef PONDEAR_ARITH_H
#define PONDEAR_ARITH_H

#include <stdint.h>

static inline int32_t low_half(uint32_t word) { return (int16_t)word; }
static inline int32_t high_half(uint32_t word) { return (int32_t)word >> 16; }
static inline uint32_t join_halves(int32_t low, int32_t high) { return (uint16_t)low | (uint32_t)high << 16; }

typedef struct {
    int32_t re, im;
} pair;

static inline pair make_pair(int32_t re, int32_t im) {
    pair made = {re, im};
    return made;
}
static inline pair unpack(uint32_t word) { return make_pair(low_half(word), high_half(word)); }
static inline uint32_t pack(pair a) { return join_halves(a.re, a.im); }
static inline pair add(pair a, pair b) { return make_pair(a.re + b.re, a.im + b.im); }
static inline pair subtract(pair a, pair b) { return make_pair(a.re - b.re, a.im - b.im); }
static inline pair half_sum(pair a, pair b) { return make_pair((a.re + b.re) >> 1, (a.im + b.im) >> 1); }
static inline pair half_difference(pair a, pair b) { return make_pair((a.re - b.re) >> 1, (a.im - b.im) >> 1); }
static inline pair half_sum_j(pair a, pair b) { return make_pair((a.re - b.im) >> 1, (a.im + b.re) >> 1); }
static inline pair half_difference_j(pair a, pair b) { return make_pair((a.re + b.im) >> 1, (a.im - b.re) >> 1); }
static inline pair half_product(pair a, pair b) {
    return make_pair((a.re * b.re - a.im * b.im + 0x8000) >> 16, (a.re * b.im + a.im * b.re + 0x8000) >> 16);
}
static inline int32_t dot(pair a, pair b, int32_t sum) { return sum + a.re * b.re + a.im * b.im; }

void pondear_fft(uint32_t *points, int count, const uint32_t *twiddles);

#endif
