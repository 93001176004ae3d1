// A copy of the link in RAM that outlasts a reset, be it the watchdog's or a weak battery's. So the airtime that was
// spent stays spent, and what waits is still sent.
#ifndef RETAINED_H
#define RETAINED_H

#include <stdbool.h>

#include "listener.h"

typedef struct {
    uint32_t first_boot;   // for a log: the first of the runs on this clock
    uint8_t clock_source;  // for a log
    pondear_link link;
    pondear_calls calls[PONDEAR_RECORDS_FOR(UINT8_MAX)];  // the link uses as many as its model needs
} retained_state;

// Fills `state` and returns true, if there is a whole copy that was saved with these settings and this `version`.
// That is any number that changes with the model and the firmware.
bool retained_recover(const pondear_settings *settings, uint32_t version, retained_state *state);
void retained_save(const retained_state *state);

// The first notes when the watchdog is fed. After a recovery, the second gives the last such time before the reset.
void retained_note_feeding(int64_t now_ms);
int64_t retained_fed_ms(void);

#endif
