// The watchdog, and a copy of the link and the time in RAM that outlasts a reset.
#ifndef WATCHDOG_H
#define WATCHDOG_H

#include <stdbool.h>

#include "listener.h"

enum { WATCHDOG_FEED_MS = 16000 };  // feed it at least this often

typedef struct {
    uint32_t first_boot;  // of the runs on this clock
    uint8_t clock_source;
    pondear_link link;
    pondear_calls calls[PONDEAR_RECORDS_FOR(UINT8_MAX)];  // the link uses as many as its model needs
} retained_state;

// If there is a whole copy of this `owner`, a checksum of what it is good for, fills `state` and returns true.
bool recover_state(uint32_t owner, retained_state *state);

// The time at which the watchdog reset the node, if it did.
int64_t watchdog_reset_ms(void);

void watchdog_start(void);
void watchdog_feed(int64_t now_ms);
void save_state(const retained_state *state);

#endif
