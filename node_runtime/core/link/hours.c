// Angles are in 2^32nds of a turn, so they wrap by themselves. Times of day are in seconds from now.
#include "hours.h"

#include "scale.h"

enum { DAY_S = 86400, HOUR_S = 3600, J2000_S = 946728000 };  // the last is noon on 1 January 2000
enum { QUARTER_TURN = 1 << 30, ONE_Q15 = 1 << 15 };
enum { DAYS_AROUND = 3 };
enum { LONGEST_MIXED_S = 18 * HOUR_S };  // "sunset to 22:00" is empty, not a whole day, when the sun sets after 22:00
enum { SHORTEST_BY_SUN_S = 60 };         // under the midnight sun, sunset and sunrise differ by seconds

typedef struct {
    const pondear_hours *hours;
    int32_t day;      // since J2000
    int32_t utc_s;    // since that day's noon in UTC
    int32_t local_s;  // since local midnight
    int32_t next_s;   // the nearest start or end of a window that was met so far
} moment;

// An odd polynomial of degree 5, within 0.0002.
PONDEAR_APART int32_t sine_q15(uint32_t angle) {
    int32_t x = (int32_t)(angle >> 15 & 0xFFFF);
    if (x > ONE_Q15) x = 2 * ONE_Q15 - x;
    int32_t square = x * x >> 15;
    int32_t inner = 21077 - (2383 * square >> 15);
    int32_t size = x * (51470 - (inner * square >> 15)) >> 15;
    return angle >> 31 ? -size : size;
}

static int32_t cosine_q15(uint32_t angle) { return sine_q15(angle + QUARTER_TURN); }

// From noon until the sun's upper edge meets the horizon: 0 in the polar night, and 12 hours under the midnight sun.
static int32_t half_day_s(uint32_t latitude, int32_t sine_declination_q15) {
    int32_t square = sine_declination_q15 * sine_declination_q15 >> 15;
    int32_t cosine_declination_q15 = ONE_Q15 - (square >> 1) - (square * square >> 15) * 9 / 64;
    int32_t swing_q15 = cosine_q15(latitude) * cosine_declination_q15 >> 15;
    int32_t horizon_q30 = -476 * ONE_Q15 - sine_q15(latitude) * sine_declination_q15;  // it is 0.833 degrees down
    uint32_t hour_angle = 0;
    for (uint32_t step = QUARTER_TURN; step >> 16; step >>= 1)
        if (cosine_q15(hour_angle + step) * swing_q15 > horizon_q30) hour_angle += step;
    return (int32_t)((hour_angle >> 16) * (DAY_S >> 7) >> 9);
}

// The sunrise equation. The result counts from noon UTC, `day` days after J2000.
static int32_t sun_s(const pondear_hours *hours, int32_t day, int which) {
    uint32_t westwards = (uint32_t)(hours->longitude * -179);  // the sun's travel until noon comes here
    uint32_t anomaly = 4265488311u + 11758669u * (uint32_t)day + westwards;
    int32_t centre = 697 * sine_q15(anomaly) + 7 * sine_q15(2 * anomaly);
    uint32_t ecliptic = 3346095681u + 11759231u * (uint32_t)day + westwards + (uint32_t)centre;
    int32_t equation_s = (458 * sine_q15(anomaly) - 596 * sine_q15(2 * ecliptic)) >> 15;
    int32_t noon_s = equation_s - (hours->longitude * (DAY_S >> 7) >> 9);
    int32_t half_s = half_day_s((uint32_t)hours->latitude << 16, sine_q15(ecliptic) * 13035 >> 15);  // sin 23.44
    return which == PONDEAR_SUNSET ? noon_s + half_s : noon_s - half_s;
}

static int32_t seconds_until(moment *now, const pondear_time_of_day *time, int32_t days_on) {
    int32_t seconds = days_on * DAY_S + time->minutes * 60;
    if (time->after == PONDEAR_MIDNIGHT) seconds -= now->local_s;
    else seconds += sun_s(now->hours, now->day + days_on, time->after) - now->utc_s;
    if (seconds > 0 && seconds < now->next_s) now->next_s = seconds;
    return seconds;
}

static int32_t minutes_at_equinox(const pondear_time_of_day *time) {
    return time->minutes + (time->after == PONDEAR_SUNSET ? 18 * 60 : 6 * 60);
}

// Each day's start is paired with its own end, since the two can pass each other near the poles.
static int within_by_sun(moment *now, const pondear_window_of_day *window) {
    int ends_next_day = minutes_at_equinox(&window->end) <= minutes_at_equinox(&window->start);
    int within = 0;
    for (int32_t day = -DAYS_AROUND; day <= DAYS_AROUND; day++) {
        int32_t start_s = seconds_until(now, &window->start, day);
        int32_t end_s = seconds_until(now, &window->end, day + ends_next_day);
        within |= start_s <= 0 && end_s > 0 && end_s - start_s >= SHORTEST_BY_SUN_S;
    }
    return within;
}

// The latest start is paired with the first end after it.
static int within_by_clock(moment *now, const pondear_window_of_day *window) {
    int32_t day = DAYS_AROUND, start_s, end_s;
    do start_s = seconds_until(now, &window->start, day--);
    while (start_s > 0);
    day = -DAYS_AROUND;
    do end_s = seconds_until(now, &window->end, day++);
    while (end_s <= start_s);
    return end_s > 0 && (window->start.after == window->end.after || end_s - start_s <= LONGEST_MIXED_S);
}

static int within_hours(const pondear_hours *hours, uint32_t unix_s, uint32_t *holds_s) {
    int32_t offset_s = hours->utc_offset_s;
    for (const pondear_zone_change *change = hours->changes; change < hours->changes + PONDEAR_MOST_ZONE_CHANGES;
         change++) {
        if (!change->unix_s) break;
        if (change->unix_s <= unix_s) offset_s = change->utc_offset_s;
        else if (change->unix_s - unix_s < *holds_s) *holds_s = change->unix_s - unix_s;
    }
    moment now;
    now.hours = hours;
    now.day = (int32_t)pondear_divide(unix_s - J2000_S, DAY_S);
    now.utc_s = (int32_t)pondear_remainder(unix_s - J2000_S, DAY_S);
    now.local_s = (int32_t)pondear_remainder(unix_s + (uint32_t)offset_s, DAY_S);
    now.next_s = (int32_t)*holds_s;
    int within = 0;
    for (uint32_t i = 0; i < hours->window_count && i < PONDEAR_MOST_WINDOWS; i++) {
        const pondear_window_of_day *window = &hours->windows[i];
        int by_sun = window->start.after != PONDEAR_MIDNIGHT && window->end.after != PONDEAR_MIDNIGHT;
        within |= by_sun ? within_by_sun(&now, window) : within_by_clock(&now, window);
    }
    *holds_s = (uint32_t)now.next_s;
    return within;
}

int pondear_hours_at(const pondear_hours *hours, uint32_t unix_s, uint32_t uptime_s, uint32_t *holds_s) {
    *holds_s = HOUR_S;
    if (unix_s && hours->window_count && !within_hours(hours, unix_s, holds_s)) return PONDEAR_REST;
    if (hours->listen_s >= hours->period_s) return PONDEAR_LISTEN;

    // Nodes that know the time listen in the same minutes.
    uint32_t phase_s = pondear_remainder(unix_s ? unix_s : uptime_s, hours->period_s);
    int listens = phase_s < hours->listen_s;
    uint32_t left_s = (listens ? hours->listen_s : hours->period_s) - phase_s;
    if (left_s < *holds_s) *holds_s = left_s;
    return listens ? PONDEAR_LISTEN : PONDEAR_PAUSE;
}
