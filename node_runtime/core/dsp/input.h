// The optional input stage: from a microphone's own samples to mono int16 at the model's rate.
// It picks a channel, removes DC, applies gain, and resamples through a low-pass filter, in that order,
// so that a quiet microphone with a large offset loses no bits. The output is the same for every block size.
//
// To divide the rate by 2 or 3, a microcontroller can use the built-in recursive filters instead, at a tenth of the
// cost or less. They come first, at 19 bits. They are as flat in level, but they delay high tones slightly more.
#ifndef PONDEAR_INPUT_H
#define PONDEAR_INPUT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { PONDEAR_INPUT_CHUNK = 256 };

// Interleaved, signed, little-endian samples.
typedef struct {
    uint16_t stride;  // bytes from one sample of a channel to its next
    uint16_t offset;  // bytes before the chosen channel's first sample
    uint16_t width;   // bytes that hold a sample: 1 to 4
} pondear_format;

// Output n lies at input n * (whole + part / phases). With no taps and a length of 0, `whole` is 2 or 3, and
// chooses a recursive filter.
typedef struct {
    const int16_t *taps_q14;  // [phases][length]; the magnitudes in a row sum to less than 4
    uint16_t length;          // at least whole + 1, or 1 if the rates are equal
    uint16_t phases, whole, part;
} pondear_resampler;

// The state of a recursive filter.
typedef struct {
    int32_t c_q10[7], delays[10], dc_q10, gain, shift;
    int32_t held[3];  // inputs that wait for the rest of their output's
} pondear_decimator;

// Set the members down to `history` and zero the rest. Channel and gain may change between blocks.
typedef struct {
    pondear_format format;
    pondear_resampler resampler;
    int16_t gain_bits;  // the gain is gain_q7 / 128 * 2^gain_bits; -10 to 10
    int16_t gain_q7;    // 128 to 256
    int16_t *history;   // length + PONDEAR_INPUT_CHUNK zeros; none is needed if the length is under 2
    uint32_t clipped;   // samples that the gain took beyond int16; it wraps
    int32_t dc, dc_rest;
    uint16_t started, filled, phase;
    pondear_decimator decimator;
} pondear_input;

// Converts `count` samples, and returns how many it wrote: at most count / (whole + part / phases) + 1.
size_t pondear_input_convert(pondear_input *input, const uint8_t *bytes, size_t count, int16_t *output);

// Full scale is 2^31.
typedef struct {
    uint64_t sum, squares;  // of (sample - lowest) >> shift
    int32_t lowest, highest;
    uint32_t shift;
    uint32_t clipped;  // samples at full scale
    uint32_t changed;  // the bits in which any sample differs from the first
} pondear_level;

// Measures one channel of a block of at least one sample.
void pondear_input_measure(const pondear_format *format, const uint8_t *bytes, size_t count, pondear_level *level);

#ifdef __cplusplus
}
#endif
#endif
