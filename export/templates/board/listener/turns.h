// Spends a day's minutes of listening where they find species: in short turns that are spread over the node's hours,
// and in longer ones after a species is heard that is not yet certain.
//
// Call pondear_turns_step in place of pondear_listener_step, and pondear_turns_event from the listener's `on_event`.
// A turn can end and another begin at once, so switch the microphone only after a step that returns a wait.
#ifndef PONDEAR_TURNS_H
#define PONDEAR_TURNS_H

#include "listener.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { PONDEAR_FOLLOWED_CLASSES = 8 };

typedef struct {
    uint16_t turn_ms;
    uint16_t follow_ms;       // of listening after a detection
    uint8_t follow_percent;   // of the day's minutes are set aside for that
    uint8_t certain_minutes;  // a species that was heard in so many minutes of a night is not followed further
} pondear_schedule;

// The best that benchmarks/schedules.py found.
extern const pondear_schedule pondear_best_schedule;

typedef struct {
    int64_t first_ms, last_ms;  // at which its first and its last minute began
    uint8_t label, minutes;
} pondear_followed;

// Set the first two members, and zero the rest.
typedef struct {
    const pondear_schedule *schedule;
    uint32_t daily_s;  // the most that the microphone is on, on average. With 0 the link's duty cycle holds.

    int64_t forced_until_ms;  // until then it listens whatever the hours. The caller may set this.
    int64_t next_ms;          // when the next turn begins
    int64_t until_ms;         // when this one ends
    int64_t plan_ms;          // when the period is next worked out
    uint32_t period_ms;
    uint32_t saved_ms;  // for following
    uint8_t knew_time;  // when it planned
    pondear_followed followed[PONDEAR_FOLLOWED_CLASSES];
} pondear_turns;

uint32_t pondear_turns_step(pondear_turns *turns, pondear_listener *listener, int64_t now_ms);
void pondear_turns_event(pondear_turns *turns, const pondear_event *event, int64_t now_ms);

#ifdef __cplusplus
}
#endif
#endif
