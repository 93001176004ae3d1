// From a frame of samples to the logarithm of each band's power.
#include "transform.h"

INLINE uint32_t add_power(uint32_t bin, uint32_t sum) { return (uint32_t)dot(unpack(bin), unpack(bin), (int32_t)sum); }

INLINE uint32_t add_bin(const word *bins, size_t place, uint32_t sum) {
    uint32_t bin = *(const word *)((const char *)bins + place);
    return HAS_VECTORS ? sum + bin : add_power(bin, sum);
}

#if THUMB2_ASSEMBLY
#include "spectrum_thumb2.h"
#else

// Returns the power of the next `count` bins, gives the ramp each sum on the way there, and advances *places.
INLINE uint32_t sum_slope(const word *bins, const uint16_t **places, int count, ramp *weighted) {
    const uint16_t *place = *places, *end = place + count;
    uint32_t total = add_bin(bins, *place++, 0);
    if (count % 2 == 0) {
        add_to_ramp(weighted, total);
        total = add_bin(bins, *place++, total);
    }
    while (place != end) {
        UNROLLED for (int i = 0; i < 2; i++) {
            add_to_ramp(weighted, total);
            total = add_bin(bins, place[i], total);
        }
        place += 2;
        KEEP_SCALAR(place);
    }
    *places = place;
    return total;
}

#endif

// The bins between two band centres lie under one band's rising slope and another's falling one. A slope is a
// straight line, so a running sum of the running sum weights the bins. By Parseval's theorem, the power of all
// bins together fits 30 bits.
OUT_OF_LINE void filter(const pondear_spectrum_config *config, const word *bins, int32_t gain_q8, int16_t *band) {
    const uint16_t *place = config->places, *slope = config->slopes;
    const int16_t *end = band + config->bands;
    uint32_t below = 0;  // what the previous slope gave to this band, plus 1 so that it has a logarithm
#if HAS_VECTORS          // the powers come cheaper all at once, and there is stack to spare
    word powers[PONDEAR_MOST_POINTS];
    for (int i = 0, count = config->points; i < count; i++) powers[i] = add_power(bins[i], 0);
    bins = powers;
#endif
    do {
        ramp weighted = start_ramp(slope[2]);
        uint32_t total = sum_slope(bins, &place, slope[0], &weighted);
        uint32_t rising = finish_ramp(weighted, total, slope[1]);
        if (below) {
            uint32_t power = below + total - rising;
            int32_t level_q8 = IS_THUMB1 ? pondear_log2_q8(power) : log2_q8(power);  // a call there saves flash
            *band++ = (int16_t)clamp(level_q8 + (int16_t)slope[3] - gain_q8, 0, 16383);
        }
        below = rising + 1;
        slope += 4;
    } while (band != end);
}

uint32_t pondear_spectrum(const pondear_spectrum_config *config, const int16_t *frame, uint32_t *work,
                          int16_t *bands_q8) {
    uint32_t gain = pondear_window(config, frame, work);
    pondear_fft(work, config->points, config->twiddles);
    filter(config, work, gain ? pondear_log2_q8(gain * gain) : INT16_MAX, bands_q8);
    return gain;
}
