// emlearn's float network, up to its logits.
#include "eml_net.h"
#include "tables.h"

float input[INPUTS], output[HIDDEN];
static float activations[HIDDEN];
static const EmlNetLayer layers[] = {
    {HIDDEN, INPUTS, w1, b1, EmlNetActivationRelu},
    {CLASSES, HIDDEN, w2, b2, EmlNetActivationIdentity},
};
static EmlNet network = {2, layers, activations, output, HIDDEN};

void setup(void) {}
void step(void) { eml_net_infer(&network, input, INPUTS); }
