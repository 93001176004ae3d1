// From the microphone's rate to the model's. `pondear export --microphone-rate` sets the former.
#ifndef PONDEAR_RESAMPLER_H
#define PONDEAR_RESAMPLER_H

#include "pondear/input.h"
#include "pondear/pondear_model.h"

#define PONDEAR_MICROPHONE_RATE @MICROPHONE@

class PondearResampler {
  public:
    // Every INPUTS samples give OUTPUTS, through a filter of LENGTH taps.
    enum { INPUTS = @INPUTS@, OUTPUTS = @OUTPUTS@, LENGTH = @LENGTH@, BLOCK = 64 };

    PondearResampler();

    // Calls take(samples, count) with samples at PONDEAR_RATE.
    template <typename Callback>
    void convert(const int16_t *samples, size_t count, Callback take) {
        if (INPUTS == OUTPUTS) return take(samples, count);
        int16_t converted[BLOCK * OUTPUTS / INPUTS + 2];
        for (size_t at = 0; at < count; at += BLOCK) {
            size_t length = count - at < BLOCK ? count - at : (size_t)BLOCK;
            take(converted, pondear_input_convert(&input_, (const uint8_t *)(samples + at), length, converted));
        }
    }

  private:
    pondear_input input_ = {};
    int16_t history_[INPUTS == OUTPUTS ? 1 : (int)LENGTH + PONDEAR_INPUT_CHUNK] = {};
};

#endif
