// pondear's input stage alone, on blocks of mono samples.
#include "input.h"
#include "tables.h"

SAMPLE input[BLOCK];
int16_t output[BLOCK];
static int16_t history[HISTORY + 1];
static pondear_input stage;

void setup(void) {
    stage.format = (pondear_format){sizeof *input, 0, sizeof *input};
    stage.resampler = (pondear_resampler){taps, LENGTH, PHASES, WHOLE, PART};
    stage.gain_q7 = 128;
    stage.history = history;
}

void step(void) { pondear_input_convert(&stage, (const uint8_t *)input, BLOCK, output); }
