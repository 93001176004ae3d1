// Lays out a node's memory, cuts the samples into frames, and passes each frame through the stages.
#include "stages.h"

// Hands out the next `bytes` of the arena, or only counts them if there is no arena.
static void *take(uint32_t *arena, size_t *used, size_t bytes) {
    void *start = arena ? arena + *used : NULL;
    *used += (bytes + 3) / 4;
    return start;
}

static size_t lay_out(pondear_node *node, const pondear_model *model, uint32_t *arena) {
    const pondear_front_end *front_end = &model->front_end;
    size_t used = 0;
    node->frame = take(arena, &used, 2u * front_end->frame);
    node->bands = take(arena, &used, 2u * front_end->bands);
    node->coefficients = take(arena, &used, 2u * front_end->coefficients);
    node->pool = take(arena, &used, 4u * pondear_pool_words(front_end));
    node->event.features = take(arena, &used, 2u * model->decision.features);
    node->event.inputs = take(arena, &used, model->decision.features);
    node->event.logits = take(arena, &used, model->decision.classes);
    node->work = take(arena, &used, 4u * front_end->work_words);
    return used;
}

size_t pondear_arena_words(const pondear_model *model) {
    pondear_node node;
    return lay_out(&node, model, NULL);
}

void pondear_init(pondear_node *node, const pondear_model *model, uint32_t *arena) {
    for (size_t i = lay_out(node, model, arena); i--;) arena[i] = 0;
    node->model = model;
    node->clock = node->event.start = node->event.end = 0;
    node->event.label = node->event.confidence = node->event.accepted = 0;
    node->gate.floor_q16 = 0;
    node->gate.quiet = model->front_end.gate.patience;  // the audio may begin in the middle of a call
    node->gate.length = 0;
    node->frames = 0;
    node->filled = 0;
}

static const pondear_event *close_event(pondear_node *node) {
    pondear_pool_finish(node);
    node->gate.length = 0;
    if (node->model->decision.classes) pondear_judge(node);
    return &node->event;
}

// Hears the full frame, of which `heard` samples are real.
static void hear_frame(pondear_node *node, int heard) {
    const pondear_front_end *front_end = &node->model->front_end;
    if (!pondear_gate_hear(&node->gate, front_end, node->frame)) return;
    if (node->gate.length == 1) node->event.start = node->clock;
    if (!node->gate.quiet) node->event.end = node->clock + (unsigned)heard;
    pondear_spectrum(&front_end->spectrum, node->frame, node->work, node->bands);
    pondear_dct(&front_end->dct, node->bands, front_end->coefficients, node->coefficients);
    node->frames++;
    pondear_pool_add(node);
}

static void copy_samples(int16_t *to, const int16_t *from, size_t count) {
    while (count--) *to++ = *from++;
}

const pondear_event *pondear_push(pondear_node *node, const int16_t **samples, size_t *count) {
    const pondear_front_end *front_end = &node->model->front_end;
    while (*count) {
        size_t room = (size_t)(front_end->frame - node->filled), taken = *count < room ? *count : room;
        copy_samples(node->frame + node->filled, *samples, taken);
        *samples += taken;
        *count -= taken;
        node->filled = (uint16_t)(node->filled + taken);
        if (taken < room) break;

        hear_frame(node, front_end->frame);
        node->filled = (uint16_t)(front_end->frame - front_end->hop);
        copy_samples(node->frame, node->frame + front_end->hop, node->filled);
        node->clock += front_end->hop;
        if (node->gate.length && pondear_gate_closes(&node->gate, &front_end->gate)) return close_event(node);
    }
    return NULL;
}

const pondear_event *pondear_flush(pondear_node *node) {
    if (!node->clock && node->filled) {  // audio shorter than a frame: hold its last sample, which makes no click
        for (int i = node->filled; i < node->model->front_end.frame; i++) node->frame[i] = node->frame[i - 1];
        hear_frame(node, node->filled);
    }
    node->filled = 0;
    return node->gate.length ? close_event(node) : NULL;
}
