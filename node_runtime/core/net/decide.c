// From an event's features to its labels, their confidences, and whether to transmit them.
// A score is 256 log2 of a class's odds, and a belief is a probability in Q15.
#include "stages.h"

#define MAX_SCORE_Q8 16384
#define MAX_SHARPNESS (1 << 20)
#define HALF_LIVES 8  // after which a bout is forgotten

static uint8_t confidence_of(int32_t belief_q15) { return (uint8_t)multiply_round(255, belief_q15, 15); }

static int32_t reciprocal_q15(uint32_t x_q15) { return (int32_t)((1u << 30) / x_q15); }

// The samples between the event that was judged last and this one.
static uint64_t gap_before(const pondear_node *node) {
    return node->event.start > node->last_end ? node->event.start - node->last_end : 0;
}

static int highest_scoring(const int16_t *scores_q8, int classes) {
    int best = 0;
    for (int c = 1; c < classes; c++)
        if (scores_q8[c] > scores_q8[best]) best = c;
    return best;
}

static int passes(const pondear_node *node, int label) {
    return confidence_of(node->event.beliefs[label]) >= node->model->decision.threshold[label];
}

static void set_label(pondear_node *node, int label) {
    node->event.label = (uint8_t)label;
    node->event.confidence = confidence_of(node->event.beliefs[label]);
    node->event.accepted = (uint8_t)passes(node, label);
}

// Classes that exclude each other.

// An animal that has just called is likely to call again, so the last beliefs raise the odds. They can raise them
// only so far, and a clear call of another class still wins.
static void recall_bout(const pondear_node *node, int16_t *scores_q8) {
    const pondear_decision *decision = &node->model->decision;
    uint64_t gap = gap_before(node);
    if (!decision->stickiness || gap >= HALF_LIVES * decision->half_life) return;

    int32_t half_lives_q8 = (int32_t)((uint32_t)gap * 256 / decision->half_life);
    int32_t hold_q8 = multiply_floor(decision->stickiness, pondear_exp2_neg_q15(half_lives_q8), 7);
    for (int c = 0; c < decision->classes; c++) {
        int32_t factor_q8 = 256 + multiply_floor(hold_q8, node->event.beliefs[c], 15);
        scores_q8[c] = (int16_t)(scores_q8[c] + pondear_log2_q8((uint32_t)factor_q8));
    }
}

static void judge_by_softmax(pondear_node *node, int16_t *scores_q8) {
    uint16_t *beliefs = node->event.beliefs;
    int classes = node->model->decision.classes;
    uint32_t total_q15 = 0;

    recall_bout(node, scores_q8);
    int best = highest_scoring(scores_q8, classes);
    for (int c = 0; c < classes; c++) {
        beliefs[c] = (uint16_t)pondear_exp2_neg_q15(scores_q8[best] - scores_q8[c]);
        total_q15 += beliefs[c];
    }
    int32_t share_q15 = reciprocal_q15(total_q15);
    for (int c = 0; c < classes; c++) beliefs[c] = (uint16_t)multiply_ceil(beliefs[c], share_q15, 15);
    set_label(node, best);
}

// `activity` is the sum of the hidden layer.
static void softmax_scores(const pondear_decision *decision, const int8_t *logits, uint32_t activity,
                           int16_t *scores_q8) {
    int32_t sharpness = decision->sharpness, highest = INT8_MIN;
    // A strange sound drives all the neurons hard, and so the logits far apart. This stands in for the division
    // by their deviation that the network was trained with, and keeps that from passing for confidence.
    if (decision->activity)
        sharpness = pondear_min(sharpness * decision->activity / (int32_t)(activity + 1), MAX_SHARPNESS);
    for (int c = 0; c < decision->classes; c++) highest = pondear_max(highest, logits[c]);
    for (int c = 0; c < decision->classes; c++) {
        int32_t below_q8 = multiply_floor(highest - logits[c], sharpness, 4);
        scores_q8[c] = (int16_t)-pondear_min(below_q8, MAX_SCORE_Q8);
    }
}

// Classes that can sound together.

static int32_t sigmoid_q15(int32_t score_q8) {
    int32_t likelier_q15 = reciprocal_q15((uint32_t)(Q15_ONE + pondear_exp2_neg_q15(pondear_abs(score_q8))));
    return score_q8 < 0 ? Q15_ONE - likelier_q15 : likelier_q15;
}

// A chorus outlasts an event, so each score moves towards its last value. The cap keeps a caller that has
// stopped from being reported for another event.
static void carry_evidence(pondear_node *node, const int16_t *scores_q8) {
    const pondear_decision *decision = &node->model->decision;
    int follows = node->last_end && gap_before(node) < decision->carry_gap;
    int32_t carry_q8 = follows ? decision->carry_q8 : 0;
    for (int c = 0; c < decision->classes; c++) {
        int32_t pull_q8 = pondear_min(node->scores_q8[c] - scores_q8[c], decision->carry_cap_q8);
        node->scores_q8[c] = (int16_t)(scores_q8[c] + multiply_floor(pull_q8, carry_q8, 8));
    }
}

// Orders the classes by score, and equal scores by their place in the model.
static int32_t rank_of(const pondear_node *node, int label) { return node->scores_q8[label] * 256 + (255 - label); }

// Sets the label to the accepted class of the highest rank under a limit, and counts the others under it.
static void choose_under(pondear_node *node, int32_t limit) {
    int best = 0, count = 0;
    for (int c = 0; c < node->model->decision.classes; c++) {
        if (rank_of(node, c) >= limit || !passes(node, c)) continue;
        if (!count++ || rank_of(node, c) > rank_of(node, best)) best = c;
    }
    set_label(node, count ? best : highest_scoring(node->scores_q8, node->model->decision.classes));
    node->further_labels = (uint8_t)(count ? count - 1 : 0);
}

static void judge_each_class(pondear_node *node, const int16_t *scores_q8) {
    carry_evidence(node, scores_q8);
    for (int c = 0; c < node->model->decision.classes; c++)
        node->event.beliefs[c] = (uint16_t)sigmoid_q15(node->scores_q8[c]);
    choose_under(node, INT32_MAX);
}

static void independent_scores(const pondear_decision *decision, const int8_t *logits, int16_t *scores_q8) {
    for (int c = 0; c < decision->classes; c++) {
        int32_t score_q8 = multiply_floor(logits[c], decision->sharpness, 4) + decision->offsets_q8[c];
        scores_q8[c] = (int16_t)pondear_clamp(score_q8, MAX_SCORE_Q8);
    }
}

// The steps of a judgement, from the last to the first.

const pondear_event *pondear_next_label(pondear_node *node) {
    if (!node->further_labels) return NULL;
    choose_under(node, rank_of(node, node->event.label));
    return &node->event;
}

void pondear_judge_scores(pondear_node *node, int16_t *scores_q8) {
    if (node->model->decision.independent) judge_each_class(node, scores_q8);
    else judge_by_softmax(node, scores_q8);
    node->last_end = node->event.end;
}

void pondear_judge_inputs(pondear_node *node) {
    const pondear_decision *decision = &node->model->decision;
    int8_t *logits = node->event.logits;
    int16_t *scores_q8 = (int16_t *)node->pool;

    uint32_t activity = pondear_infer(&node->model->network, node->event.inputs, (uint32_t *)node->pool, logits);
    if (decision->independent) independent_scores(decision, logits, scores_q8);
    else softmax_scores(decision, logits, activity, scores_q8);
    pondear_judge_scores(node, scores_q8);
}

void pondear_judge(pondear_node *node) {
    const pondear_decision *decision = &node->model->decision;
    for (int i = 0; i < decision->features; i++) {
        int32_t centred = pondear_clamp(node->event.features[i] - decision->centre[i], INT16_MAX);
        node->event.inputs[i] = saturate_int8(multiply_round(centred, decision->gain[i], 10));
    }
    pondear_judge_inputs(node);
}
