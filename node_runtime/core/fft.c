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

// Splits every block of 4 * step points in four.
INLINE const uint32_t *split(word *restrict p, word *end, int step, const uint32_t *restrict turns) {
    do {
        word *last = p + step;
        do {
            if (HAS_DSP && step != 1) HOLD(turns);  // reloading these is cheaper than spilling others
            pair turn_b = unpack(turns[0]), turn_c = unpack(turns[1]), turn_d = unpack(turns[2]);
            pair b = half_product(unpack(p[step]), turn_b), d = half_product(unpack(p[3 * step]), turn_d);
            pair odd = add(b, d), odd_j = subtract(b, d);
            pair c = half_product(unpack(p[2 * step]), turn_c);
            pair a = halved(*p), even = add(a, c), even_j = subtract(a, c);
            store(p + step, half_sum_j(even_j, odd_j));
            store(p + 3 * step, half_difference_j(even_j, odd_j));
            store(p + 2 * step, half_difference(even, odd));
            if (step == 1) store(p++, half_sum(even, odd));
            else p = store_and_advance(p, half_sum(even, odd));
        } while (p != last);
        turns += 3;
    } while ((p += 3 * step) != end);
    return turns;
}

OUT_OF_LINE const uint32_t *split_long_blocks(word *points, word *end, int step, const uint32_t *turns) {
    ASSUME(step > 1);
    return split(points, end, step, turns);
}

void pondear_fft(word *points, int count, const uint32_t *twiddles) {
    word *end = points + count;
    int size = count;
    if (count & 0xAAAA) {  // not a power of four, so first split in two
        pair turn = unpack(*twiddles++);
        size /= 2;
        for (word *p = points; p != points + size; p++) {
            pair a = halved(p[0]), b = half_product(unpack(p[size]), turn);
            store(p, add(a, b));
            store(p + size, subtract(a, b));
        }
    }
    for (int step = size / 4; step > 1; step /= 4) twiddles = split_long_blocks(points, end, step, twiddles);
    split(points, end, 1, twiddles);
}
