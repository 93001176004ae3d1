// The spectrum of 2n real samples, as one n-point complex transform in place.
//
// Read the samples as a polynomial. Modulo x^n - j it is the n complex points that window.c makes. Each pass splits
// every block into its remainders modulo four factors of its modulus, until each point is the polynomial's value
// at one root. Those roots and their conjugates are the frequencies (k + 1/2) / 2n, so unlike the usual real FFT
// this one needs no pass to untangle its output. A block needs three twiddles however long it is. The bins end
// in a scrambled order, which the filter bank's table follows.
#include "transform.h"

// Halves a, with a bias upwards that offsets the halving additions after it.
INLINE pair halved(uint32_t a) { return half_sum(unpack(a), unpack(0x10001)); }

// Splits each of the blocks, of 4 * step points, in four.
INLINE void split(word *restrict p, const word *end, const uint32_t *restrict turns, int step) {
    do {
        const uint32_t copies[] = {turns[0], turns[1], turns[2]};
        word *last = p + step;
        do {
            if (HAS_DSP && step != 1) HOLD(turns);  // there, reloading is cheaper than spilling
            const uint32_t *turn = HAS_DSP ? turns : copies;
            pair b = half_product(unpack(p[step]), unpack(turn[0]));
            pair d = half_product(unpack(p[3 * step]), unpack(turn[2]));
            pair odd = add(b, d), odd_j = subtract(b, d);
            pair c = half_product(unpack(p[2 * step]), unpack(turn[1]));
            pair a = halved(*p), even = add(a, c), even_j = subtract(a, c);
            pair second = half_sum_j(even_j, odd_j);
            store(p + step, second);
            store(p + 3 * step, subtract_j(second, odd_j));
            pair first = half_sum(even, odd);
            store(p + 2 * step, subtract(first, odd));
            if (step == 1) store(p++, first);
            else p = store_and_advance(p, first);
        } while (p != last);
        p += 3 * step, turns += 3;
    } while (p != end);
}

#if THUMB1_ASSEMBLY
#include "fft_thumb1.h"
#elif THUMB2_ASSEMBLY
#include "fft_thumb2.h"
#elif HAS_INTRINSICS
#include "fft_simd.h"
#else

INLINE void split_in_two(word *restrict lower, word *restrict upper, uint32_t turn) {
    for (int i = 0, count = (int)(upper - lower); i < count; i++) {
        pair a = halved(lower[i]), b = half_product(unpack(upper[i]), unpack(turn));
        store(lower + i, add(a, b));
        store(upper + i, subtract(a, b));
    }
}

OUT_OF_LINE void split_long(word *points, const word *end, const uint32_t *turns, int step) {
    ASSUME(step > 1);
    if (HAS_VECTORS && step == 4) split(points, end, turns, 4);
    else if (HAS_VECTORS && step == 16) split(points, end, turns, 16);
    else split(points, end, turns, step);
}

INLINE void split_last(word *points, const word *end, const uint32_t *turns) { split(points, end, turns, 1); }

#endif

void pondear_fft(word *points, int count, const uint32_t *twiddles) {
    int blocks = 1, step = count / 4;
    if (count & 0xAAAA) {  // not a power of four
        split_in_two(points, points + count / 2, *twiddles++);
        blocks = 2, step /= 2;
    }
    for (; step > 1; twiddles += 3 * blocks, blocks *= 4, step >>= 2)
        split_long(points, points + count, twiddles, step);
    split_last(points, points + count, twiddles);
}
