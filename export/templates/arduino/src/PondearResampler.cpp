#include "PondearResampler.h"

static const int16_t taps_q14[] = {
    @TAPS@
};

PondearResampler::PondearResampler() {
    input_.format = {2, 0, 2};  // mono int16
    input_.resampler = {taps_q14, LENGTH, OUTPUTS, INPUTS / OUTPUTS, INPUTS % OUTPUTS};
    input_.gain_q7 = 128;
    input_.history = history_;
}
