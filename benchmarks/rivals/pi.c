// A node that hears audio which the emulator has put in memory. It returns a checksum of the events' features.
#include "pondear_model.h"

static uint32_t arena[PONDEAR_ARENA_WORDS];
static pondear_node node;

uint32_t hear(const int16_t *samples, size_t count) {
    const pondear_event *event;
    uint32_t sum = 0;
    pondear_init(&node, &pondear_trained_model, arena);
    while ((event = pondear_push(&node, &samples, &count)))
        for (int i = 0; i < PONDEAR_INPUTS; i++) sum += (uint16_t)event->features[i];
    return sum;
}
