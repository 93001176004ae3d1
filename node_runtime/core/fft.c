// The spectrum of 2n real samples as one n-point complex transform, in place.
#include "arith.h"

void pondear_fft(uint32_t *points, int count, const uint32_t *twiddles) {
    const pair one = unpack(0x10001);
    int size = count;
    if (count & 0xAAAA) {
        size /= 2;
        pair turn = unpack(*twiddles++);
        for (int i = 0; i < size; i++) {
            pair a = half_sum(unpack(points[i]), one), b = half_product(unpack(points[i + size]), turn);
            points[i] = pack(add(a, b));
            points[i + size] = pack(subtract(a, b));
        }
    }
    for (int step = size / 4; step; step /= 4)
        for (uint32_t *block = points; block < points + count; block += 4 * step, twiddles += 3)
            for (uint32_t *p = block; p < block + step; p++) {
                pair a = half_sum(unpack(p[0]), one), b = half_product(unpack(p[step]), unpack(twiddles[0]));
                pair c = half_product(unpack(p[2 * step]), unpack(twiddles[1]));
                pair d = half_product(unpack(p[3 * step]), unpack(twiddles[2]));
                pair even = add(a, c), odd = add(b, d), even_j = subtract(a, c), odd_j = subtract(b, d);
                p[0] = pack(half_sum(even, odd));
                p[step] = pack(half_sum_j(even_j, odd_j));
                p[2 * step] = pack(half_difference(even, odd));
                p[3 * step] = pack(half_difference_j(even_j, odd_j));
            }
}
