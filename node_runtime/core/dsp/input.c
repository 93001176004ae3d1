// Channel choice, DC removal, gain and resampling, in 32-bit arithmetic.
#include "input.h"

#include "arith.h"

enum { DC_BITS = 10 };  // the high-pass corner is at rate / 6,434: 7.5 Hz at 48 kHz

// A sample of any width, in the top bits of an int32.
static inline int32_t sample_at(const uint8_t *at, int width) {
    uint32_t value = (uint32_t)at[width - 1] << 24;
    if (width > 1) value |= (uint32_t)at[width - 2] << 16;
    if (width > 2) value |= (uint32_t)at[width - 3] << 8;
    if (width > 3) value |= at[0];
    return (int32_t)value;
}

// Mono samples of 16 or 32 bits can be loaded whole. Other formats take the general way.
typedef enum { ANY_FORMAT, INT16, INT32 } layout;

static layout layout_of(pondear_format format, const uint8_t *at) {
    if (format.stride != format.width || (uintptr_t)at & (format.width - 1u)) return ANY_FORMAT;
    return format.width == 2 ? INT16 : format.width == 4 ? INT32 : ANY_FORMAT;
}

// Sample i, with full scale at 2^bits.
INLINE int32_t load(layout kind, pondear_format format, const uint8_t *at, int i, int bits) {
    if (kind == INT16) return ((const half *)at)[i] * (1 << (bits - 15));
    if (kind == INT32) return (int32_t)((const word *)at)[i] >> (31 - bits);
    return sample_at(at + i * format.stride, format.width) >> (31 - bits);
}

INLINE size_t stride_of(layout kind, pondear_format format) {
    return kind == INT16 ? 2 : kind == INT32 ? 4 : format.stride;
}

static inline int32_t within(int32_t value, int32_t limit) { return clamp(value, -limit, limit - 1); }

INLINE int32_t amplify(int32_t sample_q4, int32_t gain_q7) { return (sample_q4 * gain_q7 + 1024) >> 11; }

INLINE int16_t clip(pondear_input *input, int32_t sample) {
    int32_t narrowed = (int16_t)sample;
    HOLD(narrowed);
    if (LIKELY(narrowed == sample)) return (int16_t)sample;
    input->clipped++;
    return sample < 0 ? INT16_MIN : INT16_MAX;
}

// Writes one or more samples without their DC and at their new level.
INLINE void condition_as(layout kind, pondear_input *input, const uint8_t *at, size_t count, int16_t *to) {
    const pondear_format format = input->format;
    const int32_t shift = 10 - input->gain_bits, gain_q7 = input->gain_q7;
    const int16_t *end = to + count;
    int32_t dc = input->dc, rest = input->dc_rest;
    do {
        int32_t centred = load(kind, format, at, 0, 29) - dc, sample_q4 = centred >> shift;
        rest += centred;  // what the shift drops is carried, so that no offset remains
        dc += rest >> DC_BITS;
        rest &= (1 << DC_BITS) - 1;
        int cannot_clip = sample_q4 >> 17 == sample_q4 >> 31;
        if (!HAS_VECTORS && LIKELY(cannot_clip)) *to++ = (int16_t)amplify(sample_q4, gain_q7);
        else *to++ = clip(input, amplify(within(sample_q4, 1 << 21), gain_q7));
        at += stride_of(kind, format);
        HOLD(to);
    } while (to != end);
    input->dc = dc;
    input->dc_rest = rest;
}

OUT_OF_LINE void condition(pondear_input *input, const uint8_t *at, size_t count, int16_t *to) {
    switch (layout_of(input->format, at)) {
        case INT16: condition_as(INT16, input, at, count, to); break;
        case INT32: condition_as(INT32, input, at, count, to); break;
        default: condition_as(ANY_FORMAT, input, at, count, to);
    }
}

// The recursive filters are polyphase: each of N inputs in a row passes through its own chain of all-pass sections,
// which run at the output's rate. The chains agree in phase below half that rate, and cancel above it. The
// coefficients minimise the worst alias in the band, and no input in Q18 can make their products overflow.

static const int16_t HALVING_Q10[] = {72, 470, 827, 253, 667, 960};
static const int16_t THIRDING_Q10[] = {56, 563, 973, 179, 732, 369, 881};

// Sections of (c + 1/z) / (1 + c/z). Each delay holds one section's last input, and so the last output of the one
// before.
INLINE int32_t all_pass_chain(int32_t x, int sections, const int32_t *c_q10, int32_t *delays) {
    int32_t last_input = delays[0];
    delays[0] = x;
    UNROLLED for (int i = 0; i < sections; i++) {
        int32_t last_output = delays[i + 1];
        delays[i + 1] = x = last_input + ((x - last_output) * c_q10[i] >> 10);
        last_input = last_output;
    }
    return x;
}

// Makes one or more outputs from `factor` samples each.
INLINE void decimate_as(layout kind, int factor, pondear_input *input, const uint8_t *at, size_t count, int16_t *to) {
    const pondear_format format = input->format;
    const int16_t *end = to + count;
    pondear_decimator *state = &input->decimator;
    HOLD(state);
    do {
        int32_t sum = all_pass_chain(load(kind, format, at, factor - 1, 18), 3, state->c_q10, state->delays);
        sum += all_pass_chain(load(kind, format, at, factor - 2, 18), factor == 2 ? 3 : 2, state->c_q10 + 3,
                              state->delays + 4);
        if (factor == 3) sum += all_pass_chain(load(kind, format, at, 0, 18), 2, state->c_q10 + 5, state->delays + 7);
        int32_t centred = sum - (state->dc_q10 >> DC_BITS);
        state->dc_q10 += centred;
        *to++ = clip(input, centred * state->gain >> state->shift);
        at += (size_t)factor * stride_of(kind, format);
        HOLD(to);
        if (IS_THUMB1) FORGET_MEMORY();  // or it copies the state to the stack, for want of registers
    } while (to != end);
}

OUT_OF_LINE void decimate(pondear_input *input, layout kind, const uint8_t *at, size_t count, int16_t *to) {
    int halves = input->resampler.whole == 2;
    if (kind == INT16 && halves) decimate_as(INT16, 2, input, at, count, to);
    else if (kind == INT16) decimate_as(INT16, 3, input, at, count, to);
    else if (halves) decimate_as(INT32, 2, input, at, count, to);
    else decimate_as(INT32, 3, input, at, count, to);
}

static size_t convert_recursively(pondear_input *input, const uint8_t *at, size_t count, int16_t *output) {
    const size_t factor = input->resampler.whole, stride = input->format.stride;
    const layout kind = layout_of(input->format, at);
    pondear_decimator *state = &input->decimator;
    size_t done = 0, written = 0;

    // From a sum of `factor` chains in Q18 to Q15.
    state->gain = (int32_t)((4u * (uint32_t)input->gain_q7 + 1) / factor);
    state->shift = 12 - input->gain_bits;
    while (done < count) {
        if (kind != ANY_FORMAT && !input->filled && count - done >= factor) {
            size_t made = (count - done) / factor;
            decimate(input, kind, at + done * stride, made, output + written);
            written += made;
            done += made * factor;
        } else {
            state->held[input->filled++] = sample_at(at + done++ * stride, input->format.width);
            if (input->filled < factor) continue;
            decimate(input, INT32, (const uint8_t *)state->held, 1, output + written++);
            input->filled = 0;
        }
    }
    return written;
}

// The sum of the products, rounded.
static int32_t convolve(const int16_t *window, const int16_t *taps_q14, size_t length) {
    const int16_t *end = window + length;
    int32_t sum = 1 << 13;
    if (!HAS_VECTORS)
        for (const int16_t *last = window + (length & ~7u); window != last; window += 8, taps_q14 += 8) {
            HOLD(window);
            HOLD(taps_q14);
            UNROLLED for (int i = 0; i < 8; i += 2) {
                sum = dot(unpack_unaligned(window + i), unpack_unaligned(taps_q14 + i), sum);
            }
        }
    while (window != end) sum += *window++ * *taps_q14++;
    return sum >> 14;
}

// Writes every output whose window the history holds, and keeps what the next one needs.
static size_t resample(pondear_input *input, int16_t *output) {
    const pondear_resampler resampler = input->resampler;
    int16_t *history = input->history;
    size_t written = 0, start = 0, phase = input->phase, filled = input->filled;
    while (start + resampler.length <= filled) {
        const int16_t *taps_q14 = resampler.taps_q14 + phase * resampler.length;
        output[written++] = (int16_t)within(convolve(history + start, taps_q14, resampler.length), 32768);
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

// Sets the filters as if the first sample had always been there, so that an offset gives no thump.
static void settle(pondear_input *input, int32_t first) {
    pondear_decimator *state = &input->decimator;
    int factor = input->resampler.whole;
    input->started = 1;
    if (input->resampler.length) {
        input->dc = first >> 2;
        input->filled = (uint16_t)((input->resampler.length - 1) / 2);  // so that the taps add no delay
        return;
    }
    for (int i = 0; i < 4 + factor; i++) state->c_q10[i] = factor == 2 ? HALVING_Q10[i] : THIRDING_Q10[i];
    for (size_t i = 0; i < sizeof state->delays / sizeof *state->delays; i++) state->delays[i] = first >> 13;
    state->dc_q10 = (first >> 13) * factor * (1 << DC_BITS);
}

size_t pondear_input_convert(pondear_input *input, const uint8_t *bytes, size_t count, int16_t *output) {
    size_t written = 0;
    if (!count) return 0;
    if (!input->started) settle(input, sample_at(bytes + input->format.offset, input->format.width));
    if (!input->resampler.length) return convert_recursively(input, bytes + input->format.offset, count, output);
    if (input->resampler.length == 1) {
        condition(input, bytes + input->format.offset, count, output);
        return count;
    }
    while (count) {
        size_t taken = count < PONDEAR_INPUT_CHUNK ? count : PONDEAR_INPUT_CHUNK;
        condition(input, bytes + input->format.offset, taken, input->history + input->filled);
        input->filled = (uint16_t)(input->filled + taken);
        written += resample(input, output + written);
        bytes += taken * input->format.stride;
        count -= taken;
    }
    return written;
}

INLINE void measure(const uint8_t *at, size_t count, size_t stride, int width, pondear_level *level) {
    const int32_t full = width > 1 ? 0x7FFF0000 : 0x7F000000;
    int32_t lowest = INT32_MAX, highest = INT32_MIN;
    uint32_t shift = 0, clipped = 0, changed = 0;
    int32_t first = sample_at(at, width);
    uint64_t sum = 0, squares = 0;
    for (size_t i = 0; i < count; i++) {
        int32_t sample = sample_at(at + i * stride, width);
        lowest = sample < lowest ? sample : lowest;
        highest = sample > highest ? sample : highest;
        clipped += sample >= full || sample <= -full;
        changed |= (uint32_t)(sample ^ first);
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
    level->changed = changed;
}

void pondear_input_measure(const pondear_format *format, const uint8_t *bytes, size_t count, pondear_level *level) {
    bytes += format->offset;
    if (format->stride == 2 && format->width == 2) measure(bytes, count, 2, 2, level);  // this one vectorises
    else measure(bytes, count, format->stride, format->width, level);
}
