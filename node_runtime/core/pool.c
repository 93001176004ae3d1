// Turns an event's frames into one vector, in one pass and fixed memory.
#include "stages.h"

size_t pondear_feature_count(const pondear_front_end *front_end) { return front_end->coefficients - 1u; }

size_t pondear_pool_words(const pondear_front_end *front_end) { return front_end->coefficients; }

void pondear_pool_add(pondear_node *node) {
    if (node->gate.quiet) return;
    node->pool[0]++;
    for (int k = 1; k < node->model->front_end.coefficients; k++) node->pool[k] += node->coefficients[k];
}

void pondear_pool_finish(pondear_node *node) {
    for (int k = 1; k < node->model->front_end.coefficients; k++) {
        node->event.features[k - 1] = (int16_t)(node->pool[k] / node->pool[0]);
        node->pool[k] = 0;
    }
    node->pool[0] = 0;
}
