// The passes of fft.c, eight butterflies at a time.
#ifdef __AVX2__
#include "simd_avx2.h"
#else
#include "simd_neon.h"
#endif

INLINE void butterflies(octet *x, const octet *turns) {
    octet a = halved8(x[0]), b = half_product8(x[1], turns[0]);
    octet c = half_product8(x[2], turns[1]), d = half_product8(x[3], turns[2]);
    octet odd = add8(b, d), turned_odd = times_j8(subtract8(b, d));
    x[0] = half_sum8(add8(a, c), odd);
    x[1] = half_sum8(subtract8(a, c), turned_odd);
    x[2] = subtract8(x[0], odd);
    x[3] = subtract8(x[1], turned_odd);
}

INLINE void split_in_two(word *lower, word *upper, uint32_t turn) {
    for (const word *end = upper; lower != end; lower += 8, upper += 8) {
        octet a = halved8(load8(lower)), b = half_product8(load8(upper), repeat8(turn));
        store8(lower, add8(a, b));
        store8(upper, subtract8(a, b));
    }
}

// Blocks of 16 points hold only four butterflies, so two are taken together.
INLINE void split_by_4(word *p, const word *end, const uint32_t *turns) {
    for (; p != end; p += 32, turns += 6) {
        octet x[4], turn[3];
        UNROLLED for (int i = 0; i < 3; i++) turn[i] = repeat4x2(turns[i], turns[3 + i]);
        UNROLLED for (int i = 0; i < 4; i++) x[i] = load4x2(p + 4 * i, p + 16 + 4 * i);
        butterflies(x, turn);
        UNROLLED for (int i = 0; i < 4; i++) store4x2(p + 4 * i, p + 16 + 4 * i, x[i]);
    }
}

INLINE void split_long(word *p, const word *end, const uint32_t *turns, int step) {
    if (step == 4) {
        split_by_4(p, end, turns);
        return;
    }
    for (; p != end; p += 3 * step, turns += 3) {
        octet x[4], turn[] = {repeat8(turns[0]), repeat8(turns[1]), repeat8(turns[2])};
        for (const word *last = p + step; p != last; p += 8) {
            UNROLLED for (int i = 0; i < 4; i++) x[i] = load8(p + i * step);
            butterflies(x, turn);
            UNROLLED for (int i = 0; i < 4; i++) store8(p + i * step, x[i]);
        }
    }
}

INLINE void split_last(word *p, const word *end, const uint32_t *turns) {
    for (; p != end; p += 32, turns += 24) {
        octet x[4], turn[3];
        load_threes(turns, turn);
        load_fours(p, x);
        butterflies(x, turn);
        store_fours(p, x);
    }
}
