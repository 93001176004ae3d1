#include "turns.h"

#include "scale.h"

enum { MINUTE_MS = 60000, DAY_S = 86400, NIGHT_MS = 12 * 3600 * 1000 };
enum { MOST_SAVED_MS = 10 * MINUTE_MS };

const pondear_schedule pondear_best_schedule = {4000, 16000, 20, 6};

// How many of the next 24 hours' seconds lie within the node's hours.
static uint32_t open_seconds(const pondear_link *link, int64_t now_ms) {
    int64_t offset_ms = link->lorawan.modem.time_offset_ms;
    if (!offset_ms) return DAY_S;
    uint32_t unix_s = (uint32_t)pondear_scale((uint64_t)(now_ms + offset_ms), 1, 1000), open_s = 0, holds_s;
    for (uint32_t left_s = DAY_S; left_s; left_s -= holds_s, unix_s += holds_s) {
        int state = pondear_hours_at(&link->config->hours, unix_s, 0, &holds_s);
        if (holds_s > left_s) holds_s = left_s;
        if (state == PONDEAR_LISTEN) open_s += holds_s;
    }
    return open_s;
}

// A period of 0 listens throughout, where the day's minutes allow that.
static void plan(pondear_turns *turns, const pondear_link *link, int64_t now_ms) {
    const pondear_schedule *schedule = turns->schedule;
    uint32_t open_s = open_seconds(link, now_ms), turns_percent = 100u - schedule->follow_percent;
    uint32_t period_ms = (uint32_t)pondear_scale(schedule->turn_ms, 100 * open_s, turns_percent * turns->daily_s);
    turns->period_ms = open_s <= turns->daily_s ? 0 : period_ms + 1;
    turns->plan_ms = now_ms + NIGHT_MS;
    turns->knew_time = link->lorawan.modem.time_offset_ms != 0;
}

// Each turn saves its share for following, so the day's minutes hold however much is heard.
static void begin_turn(pondear_turns *turns, int64_t now_ms) {
    const pondear_schedule *schedule = turns->schedule;
    uint32_t share = schedule->follow_percent;
    turns->saved_ms += pondear_divide(schedule->turn_ms * share, 100 - share);
    if (turns->saved_ms > MOST_SAVED_MS) turns->saved_ms = MOST_SAVED_MS;
    turns->until_ms = pondear_later(turns->until_ms, now_ms + schedule->turn_ms);
    turns->next_ms = now_ms + turns->period_ms;
}

uint32_t pondear_turns_step(pondear_turns *turns, pondear_listener *listener, int64_t now_ms) {
    const pondear_link *link = listener->link;
    int64_t wake_ms = now_ms + pondear_listener_step_link(listener, now_ms);
    int listening = link->listening;
    if (turns->daily_s && listening) {
        int knows_time = link->lorawan.modem.time_offset_ms != 0;
        if (now_ms >= turns->plan_ms || knows_time != turns->knew_time) plan(turns, link, now_ms);
    }
    if (turns->period_ms && listening) {
        if (now_ms >= turns->next_ms) begin_turn(turns, now_ms);
        listening = now_ms < turns->until_ms;
        wake_ms = pondear_earlier(wake_ms, listening ? turns->until_ms : turns->next_ms);
    }
    if (link->has_model && now_ms < turns->forced_until_ms) {
        listening = 1;
        wake_ms = pondear_earlier(wake_ms, turns->forced_until_ms);
    }
    return pondear_listener_switch(listener, listening, now_ms) ? 0 : (uint32_t)(wake_ms - now_ms);
}

// Returns the class's entry for tonight. A new one takes the place of the class that has been heard least.
static pondear_followed *entry_of(pondear_turns *turns, uint8_t label, int64_t now_ms) {
    pondear_followed *least = turns->followed;
    for (pondear_followed *entry = turns->followed; entry < turns->followed + PONDEAR_FOLLOWED_CLASSES; entry++) {
        if (now_ms - entry->first_ms > NIGHT_MS) entry->minutes = 0;
        if (entry->minutes && entry->label == label) return entry;
        if (entry->minutes < least->minutes) least = entry;
    }
    least->first_ms = least->last_ms = now_ms;
    least->label = label;
    least->minutes = 1;
    return least;
}

void pondear_turns_event(pondear_turns *turns, const pondear_event *event, int64_t now_ms) {
    if (!event->accepted || !turns->period_ms) return;
    pondear_followed *entry = entry_of(turns, event->label, now_ms);
    if (now_ms - entry->last_ms >= MINUTE_MS) {
        entry->last_ms = now_ms;
        if (entry->minutes < UINT8_MAX) entry->minutes++;
    }
    int64_t until_ms = now_ms + turns->schedule->follow_ms;
    int64_t cost_ms = until_ms - pondear_later(now_ms, turns->until_ms);
    if (entry->minutes > turns->schedule->certain_minutes || cost_ms <= 0 || cost_ms > turns->saved_ms) return;
    turns->saved_ms -= (uint32_t)cost_ms;
    turns->until_ms = until_ms;
}
