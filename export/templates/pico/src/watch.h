// The watchdog, and a copy of the link in RAM that outlasts a reset, be it the watchdog's or a weak battery's. So the
// airtime that was spent stays spent, and what waits is still sent.
#ifndef WATCH_H
#define WATCH_H

#include <stdbool.h>

#include "listener.h"

enum { WATCH_FEED_MS = 4000 };  // feed it at least this often

typedef struct {
    pondear_link link;
    pondear_calls calls[PONDEAR_RECORDS_FOR(UINT8_MAX)];  // the link uses as many as its model needs
} link_state;

// Starts the watchdog. If there is a whole copy that was made with these settings and this model, fills `state`,
// gives the milliseconds since then, or -1 if they are unknown, and returns true.
bool watch_start(const pondear_settings *settings, uint32_t model_id, link_state *state, int64_t *off_ms);

void watch_feed(int64_t now_ms);
void watch_keep(const link_state *state);

#endif
