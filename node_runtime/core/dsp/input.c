// Channel choice, DC removal, gain and resampling, in 32-bit arithmetic.
#include "input.h"

enum { DC_BITS = 10 };  // the high-pass corner is at rate / 6,434: 7.5 Hz at 48 kHz

// A sample of any width, in the top bits of an int32.
static inline int32_t sample_at(const uint8_t *at, int width) {
    uint32_t value = (uint32_t)at[width - 1] << 24;
    if (width > 1) value |= (uint32_t)at[width - 2] << 16;
    if (width > 2) value |= (uint32_t)at[width - 3] << 8;
    if (width > 3) value |= at[0];
    return (int32_t)value;
}

static inline int32_t within(int32_t value, int32_t limit) {
    return value < -limit ? -limit : value >= limit ? limit - 1 : value;
}

// Appends samples to the history, without their DC and at their new level.
static void condition(pondear_input *input, const uint8_t *at, size_t count) {
    const pondear_format format = input->format;
    const int32_t shift = 10 - input->gain_bits, gain_q7 = input->gain_q7;
    int32_t dc = input->dc, rest = input->dc_rest;
    uint32_t clipped = 0;
    int16_t *to = input->history + input->filled;
    for (size_t i = 0; i < count; i++) {
        int32_t centred = (sample_at(at + i * format.stride, format.width) >> 2) - dc;
        int32_t scaled = (within(centred >> shift, 1 << 21) * gain_q7 + 1024) >> 11;
        rest += centred;  // what the shift drops is carried, so that no offset remains
        dc += rest >> DC_BITS;
        rest &= (1 << DC_BITS) - 1;
        to[i] = (int16_t)within(scaled, 32768);
        clipped += to[i] != scaled;
    }
    input->dc = dc;
    input->dc_rest = rest;
    input->clipped += clipped;
    input->filled = (uint16_t)(input->filled + count);
}

// Writes every output whose window the history holds, and keeps what the next one needs.
static size_t resample(pondear_input *input, int16_t *output) {
    const pondear_resampler resampler = input->resampler;
    int16_t *history = input->history;
    size_t written = 0, start = 0, phase = input->phase, filled = input->filled;
    while (start + resampler.length <= filled) {
        const int16_t *taps_q14 = resampler.taps_q14 + phase * resampler.length, *window = history + start;
        int32_t sum = 1 << 13;
        for (size_t i = 0; i < resampler.length; i++) sum += window[i] * taps_q14[i];
        output[written++] = (int16_t)within(sum >> 14, 32768);
        start += resampler.whole;
        phase += resampler.part;
        if (phase >= resampler.phases) {
            phase -= resampler.phases;
            start++;
        }
    }
    for (size_t i = start; i < filled; i++) history[i - start] = history[i];
    input->filled = (uint16_t)(filled - start);
    input->phase = (uint16_t)phase;
    return written;
}

size_t pondear_input_convert(pondear_input *input, const uint8_t *bytes, size_t count, int16_t *output) {
    size_t written = 0;
    if (count && !input->started) {  // no thump from the offset, and no delay from the filter
        input->dc = sample_at(bytes + input->format.offset, input->format.width) >> 2;
        input->filled = (uint16_t)((input->resampler.length - 1) / 2);
        input->started = 1;
    }
    while (count) {
        size_t taken = count < PONDEAR_INPUT_CHUNK ? count : PONDEAR_INPUT_CHUNK;
        condition(input, bytes + input->format.offset, taken);
        written += resample(input, output + written);
        bytes += taken * input->format.stride;
        count -= taken;
    }
    return written;
}

static inline void measure(const uint8_t *at, size_t count, size_t stride, int width, pondear_level *level) {
    const int32_t full = width > 1 ? 0x7FFF0000 : 0x7F000000;
    int32_t lowest = INT32_MAX, highest = INT32_MIN;
    uint32_t shift = 0, clipped = 0;
    uint64_t sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t sample = sample_at(at + i * stride, width);
        lowest = sample < lowest ? sample : lowest;
        highest = sample > highest ? sample : highest;
        clipped += sample >= full || sample <= -full;
    }
    while (((uint32_t)highest - (uint32_t)lowest) >> shift > 0xFFFF) shift++;
    for (size_t i = 0; i < count; i++) {
        uint32_t above = ((uint32_t)sample_at(at + i * stride, width) - (uint32_t)lowest) >> shift;
        sum += above;
        squares += above * above;
    }
    level->sum = sum;
    level->squares = squares;
    level->lowest = lowest;
    level->highest = highest;
    level->shift = shift;
    level->clipped = clipped;
}

void pondear_input_measure(const pondear_format *format, const uint8_t *bytes, size_t count, pondear_level *level) {
    bytes += format->offset;
    if (format->stride == 2 && format->width == 2) measure(bytes, count, 2, 2, level);  // this one vectorises
    else measure(bytes, count, format->stride, format->width, level);
}
