// emlearn's float network, up to its logits.
#include "eml_net.h"
#include "tables.h"

#define WIDEST (INPUTS > HIDDEN ? INPUTS : HIDDEN)

float input[INPUTS], output[WIDEST];
static float activations[WIDEST];
static const EmlNetLayer layers[] = {
    {HIDDEN, INPUTS, w1, b1, EmlNetActivationRelu},
    {CLASSES, HIDDEN, w2, b2, EmlNetActivationIdentity},
};
static EmlNet network = {2, layers, activations, output, WIDEST};

void setup(void) {}
void step(void) { eml_net_infer(&network, input, INPUTS); }
