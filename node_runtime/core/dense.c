// The network: two dense int8 layers, rescaled by shifts.
#include "arith.h"
#include "kernels.h"

static int32_t neuron(const uint32_t *weights, const int16_t *inputs, int count, int row) {
    weights += row / 4 * ((count + 1) & ~1) + (row >> 1 & 1);
    int32_t sum = 0;
    for (int i = 0; i < count; i++)
        sum += inputs[i] * ((int32_t)(weights[i & ~1] >> (16 * (i & 1) + 8 * (row & 1)) & 255) - 128);
    return sum;
}

uint32_t pondear_infer(const pondear_network *n, const int8_t *inputs, uint32_t *work, int8_t *logits) {
    int16_t *hidden = (int16_t *)work, *wide = hidden + 80;
    uint32_t total = 0;
    for (int i = 0; i < n->inputs; i++) wide[i] = inputs[i];
    for (int i = 0; i < 80; i++) {
        int32_t x = (n->biases[i] + neuron(n->weights, wide, n->inputs, i)) >> n->shift1;
        hidden[i] = (int16_t)(x < 0 ? 0 : x > 255 ? 255 : x);
        total += (uint32_t)hidden[i];
    }
    for (int i = 0; i < n->classes; i++) {
        int32_t x = (n->biases[80 + i] + neuron(n->weights + 20 * ((n->inputs + 1) & ~1), hidden, 80, i)) >> n->shift2;
        logits[i] = (int8_t)(x < -128 ? -128 : x > 127 ? 127 : x);
    }
    return total;
}
