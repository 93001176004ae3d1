// What waits for LoRaWAN's scarce airtime: single detections while they fit, and otherwise counts.
//
// Classes take turns, and a class's turn costs the same however often it called. So a rare species is never
// crowded out by a common one.
#ifndef PONDEAR_BACKLOG_H
#define PONDEAR_BACKLOG_H

#include "packet.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { PONDEAR_TICK_MS = 128 };  // 32 bits of these reach eight years either way

// Detections of one kind: one label of one model, with times that are all exact or all not.
typedef struct {
    uint32_t model;
    int32_t first, last;  // when they began, in ticks of the steady clock
    uint16_t detections;
    uint16_t sending;  // how many of them are with the modem
    uint8_t label;
    uint8_t confidence;  // of a lone detection; 0 for a count
    uint8_t inexact;
} pondear_calls;

// The records of a kind lie together, the oldest first, and the kinds lie in the order of their turns.
typedef struct {
    pondear_calls *calls;
    uint16_t used, capacity;
} pondear_backlog;

// Returns 0 if there is no room. A kind that is already being counted goes on being counted.
int pondear_backlog_add(pondear_backlog *backlog, const pondear_calls *calls);

// Counts by the hour, the commonest kind first, down to `affordable` records; then more coarsely, down to `most`.
void pondear_backlog_shrink(pondear_backlog *backlog, uint32_t affordable, uint32_t most);

uint32_t pondear_backlog_detections(const pondear_backlog *backlog);

// How many records could share the next packet.
uint32_t pondear_backlog_ready(const pondear_backlog *backlog);

// Marks that many of them as being sent: the oldest of each kind in turn, and round again.
void pondear_backlog_choose(pondear_backlog *backlog, uint32_t records);

// Takes out what was marked, and sends its kinds to the back; or, if it was not `sent`, only unmarks it.
void pondear_backlog_settle(pondear_backlog *backlog, int sent);

#ifdef __cplusplus
}
#endif
#endif
