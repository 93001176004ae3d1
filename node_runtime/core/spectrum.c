// From a frame of samples to the logarithm of each band's power.
#include "transform.h"

// The bins between two band centres lie under one band's rising slope and another's falling one. A slope is a
// straight line, so a running sum of the running sum weights the bins with no multiplication. By Parseval's
// theorem, the power of all bins together fits 30 bits.
OUT_OF_LINE void filter(const pondear_spectrum_config *config, const word *bins, int32_t gain_q8, int16_t *band) {
    const uint16_t *place = config->places, *slope = config->slopes;
    const int16_t *gains_q8 = config->gains_q8, *end = band + config->bands;
    uint32_t below = 0;
    do {
        uint32_t total = 0;
        uint64_t moment = 0;
        int left = *slope++;
        do {
            pair bin = unpack(*(const word *)((const char *)bins + *place++));
            moment = add_wide(moment, total);
            total = (uint32_t)dot(bin, bin, (int32_t)total);
        } while (--left);
        uint32_t rising = blend(total, slope[0], moment, slope[1]);
        slope += 2;
        if (below) *band++ = (int16_t)clamp(log2_q8(below + total - rising) + *gains_q8++ - gain_q8, 0, 16383);
        below = rising + 1;
    } while (band != end);
}

void pondear_spectrum(const pondear_spectrum_config *config, const int16_t *frame, uint32_t *work,
                      int16_t *bands_q8) {
    uint32_t gain = pondear_window(config, frame, work);
    pondear_fft(work, config->points, config->twiddles);
    filter(config, work, gain ? pondear_log2_q8(gain * gain) : INT16_MAX, bands_q8);
}
