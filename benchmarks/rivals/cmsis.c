// CMSIS-DSP's MFCC. The frame arrives ready in its own number format, so no framing or conversion is charged.
#include "dsp/transform_functions.h"
#include "tables.h"

SAMPLE input[POINTS], output[COEFFICIENTS];
static SCRATCH scratch[SCRATCH_LENGTH];
static INSTANCE mfcc;

void setup(void) { INIT(&mfcc, BANDS, COEFFICIENTS, dct, starts, lengths, weights, window); }
void step(void) { MFCC(&mfcc, input, output, scratch); }
