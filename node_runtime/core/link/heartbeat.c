#include "heartbeat.h"

#include "scale.h"

enum { FIRST_MS = 10000 };    // the first heartbeat comes early, for whoever is setting the node up
enum { SOONEST_MS = 60000 };  // after another, when the node goes deaf or hears again
enum { SILENT_S = 5 };        // samples that stay unchanged for this long are no signal

void pondear_monitor_init(pondear_monitor *monitor, uint32_t rate, uint32_t interval_ms, int64_t now_ms) {
    pondear_clear_bytes(monitor, sizeof *monitor);
    monitor->rate = rate;
    monitor->interval_ms = interval_ms;
    monitor->last_ms = interval_ms > FIRST_MS ? now_ms + FIRST_MS - interval_ms : now_ms;
}

void pondear_monitor_note(pondear_monitor *monitor, uint8_t state) {
    monitor->state = state ? state : monitor->state & PONDEAR_DEAF;
    monitor->flags |= state;
}

static void add_level(pondear_monitor *monitor, uint8_t level_db, uint32_t samples) {
    uint16_t *level = &monitor->levels[level_db < PONDEAR_LEVELS ? level_db : PONDEAR_LEVELS - 1];
    monitor->unweighed += samples;
    while (monitor->unweighed >> monitor->shift > (uint32_t)(UINT16_MAX - *level)) {
        for (int i = 0; i < PONDEAR_LEVELS; i++) monitor->levels[i] >>= 1;
        monitor->shift++;
    }
    uint32_t weight = monitor->unweighed >> monitor->shift;
    *level = (uint16_t)(*level + weight);
    monitor->unweighed -= weight << monitor->shift;
}

void pondear_monitor_hear(pondear_monitor *monitor, const pondear_block *block) {
    uint32_t longest_silence = SILENT_S * monitor->rate;
    monitor->clipped = pondear_add_saturated(monitor->clipped, block->clipped);
    monitor->dropped_ms = pondear_add_saturated(monitor->dropped_ms, block->dropped_ms);
    if (block->lag_ms > monitor->lag_ms) monitor->lag_ms = block->lag_ms;
    if (block->silent) {
        monitor->unchanged = pondear_add_saturated(monitor->unchanged, block->samples);
        pondear_monitor_note(monitor, monitor->unchanged >= longest_silence ? PONDEAR_SILENT : 0);
        return;
    }
    add_level(monitor, block->level_db, block->samples);
    monitor->part_second += block->samples + (monitor->unchanged < longest_silence ? monitor->unchanged : 0);
    for (; monitor->part_second >= monitor->rate; monitor->part_second -= monitor->rate) monitor->listened_s++;
    monitor->state = 0;
    monitor->unchanged = 0;
}

uint32_t pondear_monitor_wait_ms(pondear_monitor *monitor, int64_t now_ms) {
    uint32_t gap_ms = monitor->interval_ms;
    int deafness_changed = !(monitor->state & PONDEAR_DEAF) != !(monitor->reported & PONDEAR_DEAF);
    if (monitor->began && deafness_changed && gap_ms > SOONEST_MS) gap_ms = SOONEST_MS;
    if (monitor->began && (monitor->state ^ monitor->reported) & PONDEAR_RESTING) gap_ms = 0;
    monitor->last_ms = pondear_earlier(monitor->last_ms, now_ms);  // a pipe's time steps back after a stall
    return (uint32_t)pondear_later(0, monitor->last_ms + gap_ms - now_ms);
}

// The level that the quietest tenth of the audio stays under.
static uint8_t noise_floor(const pondear_monitor *monitor) {
    uint32_t total = 0, quieter = 0;
    for (int i = 0; i < PONDEAR_LEVELS; i++) total += monitor->levels[i];
    for (int i = PONDEAR_LEVELS; total && i--;) {
        quieter += monitor->levels[i];
        if (10 * quieter >= total) return (uint8_t)i;
    }
    return PONDEAR_NO_AUDIO;
}

static uint32_t seconds_rounded_up(uint32_t ms) { return pondear_divide(pondear_add_saturated(ms, 999), 1000); }

void pondear_monitor_beat(pondear_monitor *monitor, int64_t now_ms, pondear_heartbeat *beat) {
    pondear_clear_bytes(beat, sizeof *beat);
    beat->clipped = monitor->clipped;
    beat->lag_ms = monitor->lag_ms;
    beat->dropped_s = seconds_rounded_up(monitor->dropped_ms);
    beat->interval_s = seconds_rounded_up(monitor->interval_ms);
    beat->listened_s = monitor->listened_s;
    beat->timed = 1;
    beat->floor_db = noise_floor(monitor);
    beat->flags = monitor->flags;
    if (monitor->unchanged && beat->floor_db == PONDEAR_NO_AUDIO && !beat->flags) beat->flags = PONDEAR_SILENT;

    monitor->last_ms = now_ms;
    monitor->reported = (uint8_t)((beat->flags & PONDEAR_DEAF) | (monitor->state & PONDEAR_RESTING));
    monitor->began = 1;
    monitor->flags = monitor->state;
    monitor->clipped = monitor->lag_ms = monitor->dropped_ms = monitor->listened_s = monitor->unweighed = 0;
    monitor->shift = 0;
    pondear_clear_bytes(monitor->levels, sizeof monitor->levels);
}
