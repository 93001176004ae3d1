// From an event's features to its label, its confidence, and whether to transmit it.
#include "stages.h"

#define HALF_LIFE_S 2  // of the last event's hold on the next

// An animal that has just called is likely to call again, so the last beliefs raise the odds. They can raise them
// only so far, and a clear call of another class still wins.
static void recall_bout(pondear_node *node, int16_t *scores_q8) {
    const pondear_model *model = node->model;
    uint64_t gap = node->event.start > node->last_end ? node->event.start - node->last_end : 0;
    uint32_t half_life = HALF_LIFE_S * model->front_end.rate;
    node->last_end = node->event.end;
    if (!model->decision.stickiness || gap >= 8 * half_life) return;

    uint32_t hold_q8 = model->decision.stickiness * (uint32_t)pondear_falloff_q15((int32_t)((uint32_t)gap * 256 / half_life)) >> 7;
    for (int c = 0; c < model->decision.classes; c++)
        scores_q8[c] = (int16_t)(scores_q8[c] + pondear_log2_q8(256 + (hold_q8 * node->event.beliefs[c] >> 15)));
}

void pondear_judge_scores(pondear_node *node, int16_t *scores_q8) {
    const pondear_decision *decision = &node->model->decision;
    pondear_event *event = &node->event;
    uint32_t total = 0;
    int best = 0;

    recall_bout(node, scores_q8);
    for (int c = 1; c < decision->classes; c++)
        if (scores_q8[c] > scores_q8[best]) best = c;
    for (int c = 0; c < decision->classes; c++)
        total += event->beliefs[c] = (uint16_t)pondear_falloff_q15(scores_q8[best] - scores_q8[c]);
    uint32_t share_q15 = (1u << 30) / total;
    for (int c = 0; c < decision->classes; c++) event->beliefs[c] = (uint16_t)((event->beliefs[c] * share_q15 + 32767) >> 15);
    event->label = (uint8_t)best;
    event->confidence = (uint8_t)((255 * share_q15 + 16384) >> 15);
    event->accepted = event->confidence >= decision->threshold[best];
}

void pondear_judge_inputs(pondear_node *node) {
    const pondear_decision *decision = &node->model->decision;
    int8_t *logits = node->event.logits;
    int16_t *scores_q8 = (int16_t *)node->pool;
    int32_t highest = -128;

    uint32_t activity = pondear_infer(&node->model->network, node->event.inputs, (uint32_t *)node->pool, logits);
    // A strange sound drives all the neurons hard, and so the logits far apart. This stands in for the division
    // by their deviation that the network was trained with, and keeps that from passing for confidence.
    int32_t sharpness = decision->sharpness;
    if (decision->activity) sharpness = pondear_min(sharpness * decision->activity / (int32_t)(activity + 1), 1 << 20);
    for (int c = 0; c < decision->classes; c++) highest = pondear_max(highest, logits[c]);
    for (int c = 0; c < decision->classes; c++)
        scores_q8[c] = (int16_t)-pondear_min((highest - logits[c]) * sharpness >> 4, 16384);
    pondear_judge_scores(node, scores_q8);
}

void pondear_judge(pondear_node *node) {
    const pondear_decision *decision = &node->model->decision;
    for (int i = 0; i < decision->features; i++) {
        int32_t offset = pondear_clamp(node->event.features[i] - decision->centre[i], 32767);
        node->event.inputs[i] = (int8_t)pondear_max(-128, pondear_min((offset * decision->gain[i] + 512) >> 10, 127));
    }
    pondear_judge_inputs(node);
}
