// The base-2 exponential, by a parabola within each octave.
#include "fixed.h"

int32_t pondear_exp2_neg_q15(int32_t x_q8) {
    int32_t octaves = x_q8 >> 8, fraction_q8 = x_q8 & 255;
    if (octaves >= 16) return 0;
    int32_t slope_q15 = 22016 - 22 * fraction_q8;
    return (Q15_ONE - multiply_floor(fraction_q8, slope_q15, 8)) >> octaves;
}
