// pondear's kernels alone, doing the same job as the rivals.
#include "tables.h"

static uint32_t work[WORK_WORDS];

void setup(void) {}

#ifdef FRAME
int16_t input[FRAME] __attribute__((aligned(4))), output[COEFFICIENTS];
static int16_t bands[BANDS] __attribute__((aligned(4)));

void step(void) {
    pondear_spectrum(&spectrum, input, work, bands);
    pondear_dct(&dct, bands, COEFFICIENTS, output);
}
#else
int8_t input[INPUTS], output[CLASSES];

void step(void) { pondear_infer(&network, input, work, output); }
#endif
