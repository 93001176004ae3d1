// The network: two dense int8 layers, rescaled by shifts.
//
// Inputs and weights are stored plus 128, since unsigned bytes load faster. The biases undo the inputs' share of
// that, and `excess` undoes the weights'.
#include "arith.h"
#include "kernels.h"

typedef struct {
    const uint32_t *weights;
    const int32_t *biases;
    const uint16_t *inputs, *end;
    int32_t excess, shift, lift;
} layer;

INLINE uint16_t activate(const layer *at, int32_t sum) {
    return (uint16_t)clamp((sum >> at->shift) + at->lift, 0, 255);
}

// Works out the layer's next neurons, four at a time so that each input is loaded once for all four.
OUT_OF_LINE void run(layer *at, uint16_t *restrict outputs, int count) {
    const uint32_t *weights = at->weights;
    for (uint16_t *last = outputs + count; outputs != last; outputs += 4) {
        const int32_t *biases = at->biases, excess = at->excess;
        int32_t a = biases[0] - excess, b = biases[1] - excess, c = biases[2] - excess, d = biases[3] - excess;
        const uint16_t *inputs = at->inputs, *end = at->end;
        at->biases += 4;
        do {
            weights = add_tile(inputs, weights, &a, &b, &c, &d);
            inputs += 4;
            HOLD(inputs);
        } while (inputs != end);
        outputs[0] = activate(at, a), outputs[1] = activate(at, b);
        outputs[2] = activate(at, c), outputs[3] = activate(at, d);
    }
    at->weights = weights;
}

uint32_t pondear_infer(const pondear_network *network, const int8_t *inputs, uint32_t *work, int8_t *logits) {
    uint16_t *hidden = (uint16_t *)work, *wide = hidden + PONDEAR_HIDDEN, *end = wide;
    int32_t total = 0;
    for (const int8_t *last = inputs + network->inputs; inputs != last;) total += *end++ = (uint16_t)(*inputs++ + 128);
    // The last tile may reach past the inputs, where zeros cancel it.
    for (int i = network->inputs; i & 3; i++) *end++ = 0;
    layer at = {network->weights, network->biases, wide, end, 128 * total, network->shift1, 0};
    run(&at, hidden, PONDEAR_HIDDEN);

    uint32_t both = 0;
    for (const word *next = work; next != work + PONDEAR_HIDDEN / 2; next += 4) {
        HOLD(next);
        both += next[0] + next[1] + next[2] + next[3];
    }
    total = low_half(both) + high_half(both);
    at.inputs = hidden, at.end = wide, at.excess = 128 * total, at.shift = network->shift2, at.lift = 128;
    for (int i = 0; i < network->classes; i++) {
        if (!(i & 3)) run(&at, wide, 4);
        logits[i] = (int8_t)(wide[i & 3] - 128);
    }
    return (uint32_t)total;
}
