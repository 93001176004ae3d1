// Gathers the figures of a heartbeat, which tell a deaf node from a quiet night, and says when one is due.
#ifndef PONDEAR_HEARTBEAT_H
#define PONDEAR_HEARTBEAT_H

#include "packet.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { PONDEAR_LEVELS = 128, PONDEAR_DEAF = PONDEAR_NO_MICROPHONE | PONDEAR_SILENT | PONDEAR_STALLED };

// The figures of a block of audio. A tenth of a second to a second is best.
typedef struct {
    uint32_t samples;  // at the model's rate
    uint32_t clipped;
    uint32_t lag_ms;      // how long it waited to be analysed
    uint32_t dropped_ms;  // audio that is missing just before it
    uint8_t level_db;     // RMS, in decibels below full scale
    uint8_t silent;       // its samples never changed
} pondear_block;

typedef struct {
    uint8_t state;     // why no audio comes now, as flags
    uint8_t flags;     // every state since the previous heartbeat
    uint8_t reported;  // the previous heartbeat's deafness, and whether the node was resting as it was made
    uint8_t began;     // whether there was one
    uint8_t shift;
    int64_t last_ms;  // of the previous heartbeat
    uint32_t rate, interval_ms;
    uint32_t clipped, lag_ms, dropped_ms, listened_s;
    uint32_t part_second;             // samples listened beyond listened_s
    uint32_t unchanged;               // samples since the last signal
    uint32_t unweighed;               // samples that are not yet in `levels`
    uint16_t levels[PONDEAR_LEVELS];  // the samples at each level, shifted right by `shift`
} pondear_monitor;

void pondear_monitor_init(pondear_monitor *monitor, uint32_t rate, uint32_t interval_ms, int64_t now_ms);

void pondear_monitor_hear(pondear_monitor *monitor, const pondear_block *block);

// Says why no audio comes: one of PONDEAR_DEAF, or PONDEAR_RESTING. A block with a signal ends any state.
// A state of 0, for a duty cycle's pause, ends only rest.
void pondear_monitor_note(pondear_monitor *monitor, uint8_t state);

// Until the next heartbeat. It comes early when the node goes deaf or hears again, and as its hours begin and end.
uint32_t pondear_monitor_wait_ms(pondear_monitor *monitor, int64_t now_ms);

// Sums up the time since the previous heartbeat, and starts afresh. The caller adds the time, the queue's figures,
// the battery, and flags of its own.
void pondear_monitor_beat(pondear_monitor *monitor, int64_t now_ms, pondear_heartbeat *beat);

#ifdef __cplusplus
}
#endif
#endif
