// The watchdog, and a copy of the link that outlasts its reset: the airtime that was spent, and what waits to be sent.
#ifndef WATCH_H
#define WATCH_H

#include <stdbool.h>

#include "listener.h"

enum { WATCH_FEED_MS = 4000 };  // feed it at least this often

typedef struct {
    pondear_link link;
    pondear_calls calls[PONDEAR_RECORDS_FOR(UINT8_MAX)];  // the link uses as many as its model needs
} link_state;

// Starts the watchdog. If it caused this start and the copy is whole, fills `state`, gives the milliseconds since
// the copy was made, and returns true.
bool watch_start(link_state *state, int64_t *off_ms);

void watch_feed(int64_t now_ms);
void watch_keep(const link_state *state);

#endif
