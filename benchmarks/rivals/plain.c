// The int8 network as anyone would first write it, with its sizes known to the compiler.
#include "tables.h"

int8_t input[INPUTS], output[CLASSES];

static int32_t clamp(int32_t x, int32_t low, int32_t high) { return x < low ? low : x > high ? high : x; }

void setup(void) {}

void step(void) {
    uint8_t hidden[HIDDEN];
    for (int row = 0; row < HIDDEN; row++) {
        int32_t sum = b1[row] + 1 + (1 << (SHIFT1 - 1));
        for (int i = 0; i < INPUTS; i++) sum += w1[row * INPUTS + i] * input[i];
        hidden[row] = (uint8_t)clamp(sum >> SHIFT1, 0, 255);
    }
    for (int row = 0; row < CLASSES; row++) {
        int32_t sum = b2[row] + 1 + (1 << (SHIFT2 - 1));
        for (int i = 0; i < HIDDEN; i++) sum += w2[row * HIDDEN + i] * hidden[i];
        output[row] = (int8_t)clamp(sum >> SHIFT2, -128, 127);
    }
}
