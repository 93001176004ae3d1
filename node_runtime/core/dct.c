// The DCT-II. Even rows are symmetric and odd rows antisymmetric, so folding the bands halves the work.
#include "arith.h"
#include "kernels.h"

#define MOST_BANDS 64

void pondear_dct(const pondear_dct_config *config, const int16_t *bands, int count, int16_t *out) {
    word folded[MOST_BANDS / 2], *end = folded;  // two sums, then the two differences
    const int16_t *mirror = bands + config->bands;
    do {
        mirror -= 2;
        pair near = unpack(*(const word *)bands), far = make_pair(mirror[1], mirror[0]);
        store(end++, add(near, far));
        store(end++, subtract(near, far));
        bands += 2;
    } while (bands < mirror);

    const uint32_t *cosines = config->cosines;
    for (;;) {
        int32_t a = 0x8000, b = 0x8000, c = 0x8000, d = 0x8000;
        const word *next = folded;
        do {
            pair sums = unpack(next[0]);
            a = dot(sums, unpack(cosines[0]), a);
            c = dot(sums, unpack(cosines[2]), c);
            pair differences = unpack(next[1]);
            b = dot(differences, unpack(cosines[1]), b);
            d = dot(differences, unpack(cosines[3]), d);
            cosines += 4;
            HOLD(cosines);
        } while ((next += 2) != end);
        *out++ = (int16_t)(a >> 16);
        if (count > 1) *out++ = (int16_t)(b >> 16);
        if (count > 2) *out++ = (int16_t)(c >> 16);
        if (count > 3) *out++ = (int16_t)(d >> 16);
        if ((count -= 4) <= 0) return;
    }
}
