// The DCT-II. Even rows are symmetric and odd rows antisymmetric, so folding the bands halves the work.
#include "arith.h"
#include "kernels.h"

void pondear_dct(const pondear_dct_config *config, const int16_t *bands, int count, int16_t *out) {
    int32_t folded[2][32];
    int pairs = (config->bands + 3) / 4;
    for (int i = 0; i < 2 * pairs; i++) {
        folded[0][i] = bands[i] + bands[config->bands - 1 - i];
        folded[1][i] = bands[i] - bands[config->bands - 1 - i];
    }
    const uint32_t *cosines = config->cosines;
    for (int row = 0; row < count; row++) {
        int32_t sum = 0x8000;
        for (int i = 0; i < pairs; i++)
            sum = dot(make_pair(folded[row & 1][2 * i], folded[row & 1][2 * i + 1]), unpack(*cosines++), sum);
        out[row] = (int16_t)(sum >> 16);
    }
}
