// From an event's features to its label, its confidence, and whether to transmit it.
#include "stages.h"

void pondear_judge_inputs(pondear_node *node) {
    const pondear_decision *decision = &node->model->decision;
    pondear_event *event = &node->event;
    int best = 0;
    int32_t total = 0;

    pondear_infer(&node->model->network, event->inputs, (uint32_t *)node->pool, event->logits);
    for (int c = 1; c < decision->classes; c++)
        if (event->logits[c] > event->logits[best]) best = c;
    for (int c = 0; c < decision->classes; c++)
        total += pondear_falloff_q15(((event->logits[best] - event->logits[c]) * decision->sharpness) >> 4);
    event->label = (uint8_t)best;
    event->confidence = (uint8_t)(255 * 32768 / total);
    event->accepted = event->confidence >= decision->threshold[best];
}

void pondear_judge(pondear_node *node) {
    const pondear_decision *decision = &node->model->decision;
    for (int i = 0; i < decision->features; i++) {
        int32_t offset = pondear_clamp(node->event.features[i] - decision->centre[i], 32767);
        node->event.inputs[i] = (int8_t)pondear_max(-128, pondear_min((offset * decision->gain[i] + 512) >> 10, 127));
    }
    pondear_judge_inputs(node);
}
