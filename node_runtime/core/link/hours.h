// When to listen: windows by the clock or the sun, and a duty cycle within them.
#ifndef PONDEAR_HOURS_H
#define PONDEAR_HOURS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { PONDEAR_MOST_WINDOWS = 48, PONDEAR_MOST_ZONE_CHANGES = 8 };
enum { PONDEAR_MIDNIGHT, PONDEAR_SUNRISE, PONDEAR_SUNSET };
enum { PONDEAR_LISTEN, PONDEAR_PAUSE, PONDEAR_REST };  // a pause is the duty cycle's, and rest is outside the hours

typedef struct {
    int16_t minutes;  // up to a day after local midnight, or half a day either side of the sun
    int16_t after;    // PONDEAR_MIDNIGHT, PONDEAR_SUNRISE or PONDEAR_SUNSET
} pondear_time_of_day;

typedef struct {
    pondear_time_of_day start, end;
} pondear_window_of_day;

typedef struct {
    uint32_t unix_s;  // 0 if unused
    int32_t utc_offset_s;
} pondear_zone_change;

// All zeros listens all the time.
typedef struct {
    uint32_t listen_s, period_s;                             // the duty cycle; a period of 0 is none
    int32_t latitude, longitude;                             // north and east, in 65,536ths of a turn
    int32_t utc_offset_s;                                    // until the first change
    pondear_zone_change changes[PONDEAR_MOST_ZONE_CHANGES];  // for summer time, in order
    uint32_t window_count;                                   // 0 is around the clock
    pondear_window_of_day windows[PONDEAR_MOST_WINDOWS];
} pondear_hours;

// Returns PONDEAR_LISTEN, PONDEAR_PAUSE or PONDEAR_REST, and in *holds_s for how long at least: 1 to 3,600.
// A `unix_s` of 0 is an unknown time. The duty cycle then runs around the clock, and counts from the node's start.
int pondear_hours_at(const pondear_hours *hours, uint32_t unix_s, uint32_t uptime_s, uint32_t *holds_s);

#ifdef __cplusplus
}
#endif
#endif
