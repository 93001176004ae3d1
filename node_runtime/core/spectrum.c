// From a frame of samples to the logarithm of each band's power.
#include "arith.h"
#include "kernels.h"

int32_t pondear_log2_q8(uint32_t x) {
    if (!x) return 0;
    int zeros = __builtin_clz(x);
    int32_t f = (int32_t)(x << zeros << 1 >> 17);
    int32_t bend = (f * (32768 - f) >> 15) * (13857 - (f * 5217 >> 15));
    return (31 - zeros) * 256 + ((f + (bend >> 15) + 64) >> 7);
}

uint32_t pondear_change_energy(const int16_t *samples, int count, int lag) {
    uint32_t sum = 0;
    for (int i = lag; i < count; i++) {
        int32_t change = samples[i] - samples[i - lag];
        sum += (uint32_t)(change < 0 ? -change : change);
    }
    return sum;
}

void pondear_spectrum(const pondear_spectrum_config *config, const int16_t *frame, uint32_t *work,
                      int16_t *bands_q8) {
    int32_t sum = 0, lowest = frame[0], highest = lowest, length = config->frame;
    for (int i = 0; i < length; i++) {
        sum += frame[i];
        lowest = frame[i] < lowest ? frame[i] : lowest;
        highest = frame[i] > highest ? frame[i] : highest;
    }
    int32_t mean = (sum - lowest * length) / length, rest = (sum - lowest * length) % length;
    int32_t peak = highest - lowest - mean > mean ? highest - lowest - mean : mean + 1;
    int32_t gain = 65535 / peak, offset = (lowest + mean) * gain + rest * gain / length;
    int half = length / 2, pad = config->points - half;
    for (int i = 0; i < config->points; i++) {
        int32_t re = i < pad ? 0 : (frame[i - pad] * gain - offset) * config->window[i - pad] >> 16;
        int32_t im = i >= half ? 0 : (frame[half + i] * gain - offset) * config->window[half - 1 - i] >> 16;
        work[i] = join_halves(re, im);
    }
    pondear_fft(work, config->points, config->twiddles);
    int32_t gain_q8 = pondear_log2_q8((uint32_t)gain * (uint32_t)gain);
    uint64_t below = 0;
    for (int band = -1, tap = 0; band < config->bands; band++) {
        uint64_t rising = 0, total = 0;
        for (int end = tap + config->runs[band + 1]; tap < end; tap++) {
            pair bin = unpack(work[config->places[tap] / 4]);
            uint32_t power = (uint32_t)dot(bin, bin, 0);
            total += power;
            rising += (uint64_t)power * config->rises[tap];
        }
        uint64_t power = below + 256 * total - rising;
        below = rising;
        if (band < 0) continue;
        int32_t level = power >> 32 ? pondear_log2_q8((uint32_t)(power >> 12)) + 12 * 256
                                    : pondear_log2_q8((uint32_t)power | 1);
        level += config->gains_q8[band] - gain_q8;
        bands_q8[band] = (int16_t)(level < 0 ? 0 : level);
    }
}
