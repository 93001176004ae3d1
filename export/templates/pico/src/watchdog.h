// The watchdog, and a copy of the link in RAM that outlasts a reset, be it the watchdog's or a weak battery's. So the
// airtime that was spent stays spent, and what waits is still sent.
#ifndef WATCHDOG_H
#define WATCHDOG_H

#include <stdbool.h>

#include "listener.h"

enum { WATCHDOG_FEED_MS = 4000 };  // feed it at least this often

typedef struct {
    pondear_link link;
    pondear_calls calls[PONDEAR_RECORDS_FOR(UINT8_MAX)];  // the link uses as many as its model needs
} retained_state;

// Starts the watchdog. If there is a whole copy that was made with these settings and this model, fills `state`,
// gives the milliseconds since then, or -1 if they are unknown, and returns true.
bool watchdog_start(const pondear_settings *settings, uint32_t model_id, retained_state *state, int64_t *off_ms);

void watchdog_feed(int64_t now_ms);
void save_state(const retained_state *state);

#endif
