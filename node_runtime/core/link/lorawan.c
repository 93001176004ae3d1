#include "lorawan.h"

#include "scale.h"

enum { MINUTE_MS = 60000, HOUR_MS = 3600000 };
enum { HEARTBEAT_PERCENT = 15 };             // of the airtime
enum { RAREST_HEARTBEAT_MS = 8 * HOUR_MS };  // the short form can announce no more than nine hours
enum { LONGEST_DELAY_MS = 6 * HOUR_MS };     // counts are merged until they can all be sent in this time
enum { FIRST_BACKOFF_MS = 2000 };

// The Things Network allows ten downlinks a day.
enum { ASK_MS = 6 * HOUR_MS, ASK_AGAIN_MS = 30 * MINUTE_MS, MOST_UNANSWERED = 3 };

// The payloads that are as long as a join request, as a check's two commands, and as the fullest empty frame.
enum { JOIN_BYTES = 10, ASK_BYTES = 2, FLUSH_BYTES = 15 };

// The short form holds only ages. Times get this added, so that those from before this start are positive too.
#define TIME_BIAS_MS (INT64_C(1) << 40)

void pondear_lorawan_init(pondear_lorawan *lorawan, const pondear_radio *radio, uint8_t boot, pondear_calls *calls,
                          uint16_t capacity, int64_t now_ms) {
    pondear_clear_bytes(lorawan, sizeof *lorawan);
    lorawan->allowance.full_ms = lorawan->allowance.quiet_ms = now_ms;
    lorawan->beat_sent_ms = now_ms - RAREST_HEARTBEAT_MS;
    lorawan->boot = boot;
    lorawan->backlog.capacity = capacity;
    pondear_lorawan_resume(lorawan, radio, calls, 0, 1, now_ms);
}

static uint32_t payload_bytes(uint32_t records) {
    return PONDEAR_SHORT_HEADER_BYTES + PONDEAR_SHORT_RECORD_BYTES * records;
}

PONDEAR_APART uint32_t refill_ms(const pondear_lorawan *lorawan, uint32_t bytes) {
    return pondear_refill_ms(lorawan->radio, pondear_airtime_us(bytes, lorawan->spreading_factor));
}

// The most records that the data rate and a full bucket allow beside `other_bytes`; at least one.
static uint32_t frame_room(const pondear_lorawan *lorawan, uint32_t other_bytes) {
    uint32_t largest = pondear_largest_payload(lorawan->radio->region, lorawan->spreading_factor);
    uint32_t room = pondear_divide(largest - other_bytes - PONDEAR_SHORT_HEADER_BYTES, PONDEAR_SHORT_RECORD_BYTES);
    while (room > 1 && refill_ms(lorawan, payload_bytes(room) + other_bytes) > PONDEAR_FILLING_MS) room--;
    return room ? room : 1;
}

// How many records the airtime that comes in within `ms` carries: at least a frame's worth.
static uint32_t records_for(const pondear_lorawan *lorawan, uint32_t ms) {
    uint32_t room = frame_room(lorawan, 0), spare = lorawan->backlog.capacity - 1u;
    uint32_t frames = pondear_divide(ms, refill_ms(lorawan, payload_bytes(room)));
    uint32_t records = frames ? room * frames : room;
    return records < spare ? records : spare;
}

static void shrink(pondear_lorawan *lorawan, int64_t now_ms) {
    int64_t owed_ms = pondear_later(0, lorawan->allowance.full_ms - now_ms);
    uint32_t affordable = records_for(lorawan, (uint32_t)pondear_later(0, PONDEAR_FILLING_MS - owed_ms));
    if (lorawan->backlog.used > affordable)
        pondear_backlog_shrink(&lorawan->backlog, affordable, records_for(lorawan, LONGEST_DELAY_MS));
}

int pondear_lorawan_add(pondear_lorawan *lorawan, const pondear_calls *calls, int64_t now_ms) {
    int added = pondear_backlog_add(&lorawan->backlog, calls);
    shrink(lorawan, now_ms);
    lorawan->next_ms = now_ms;
    return added;
}

PONDEAR_APART uint32_t heartbeat_ms(const pondear_lorawan *lorawan) {
    uint64_t ms = pondear_scale(refill_ms(lorawan, payload_bytes(1)), 100, HEARTBEAT_PERCENT);
    return ms < RAREST_HEARTBEAT_MS ? (uint32_t)ms : RAREST_HEARTBEAT_MS;
}

static void merge_heartbeat(pondear_heartbeat *into, const pondear_heartbeat *newer) {
    into->clipped = pondear_add_saturated(into->clipped, newer->clipped);
    into->dropped_s = pondear_add_saturated(into->dropped_s, newer->dropped_s);
    into->lost = pondear_add_saturated(into->lost, newer->lost);
    into->listened_s = pondear_add_saturated(into->listened_s, newer->listened_s);
    into->timed |= newer->timed;
    into->flags |= newer->flags;
    into->interval_s = newer->interval_s;
    into->battery_mv = newer->battery_mv;
    if (newer->lag_ms > into->lag_ms) into->lag_ms = newer->lag_ms;
    if (newer->floor_db != PONDEAR_NO_AUDIO) into->floor_db = newer->floor_db;
}

// A short heartbeat has no age, so it goes as it is made. News of deafness or of rest goes sooner than the others.
int pondear_lorawan_add_heartbeat(pondear_lorawan *lorawan, const pondear_heartbeat *beat, uint32_t model,
                                  int64_t now_ms) {
    if (lorawan->beat_sending) return 0;
    if (lorawan->beat_waits) merge_heartbeat(&lorawan->beat, beat);
    else pondear_copy_bytes(&lorawan->beat, beat, sizeof *beat);
    lorawan->beat_waits = 1;
    lorawan->beat_model = model;
    lorawan->state = beat->flags;

    uint32_t interval_ms = heartbeat_ms(lorawan);
    int deafness_changed = !(lorawan->state & PONDEAR_DEAF) != !(lorawan->sent_state & PONDEAR_DEAF);
    int rest_changed = (lorawan->state ^ lorawan->sent_state) & PONDEAR_RESTING;
    int64_t due_ms = lorawan->beat_sent_ms + (interval_ms >> (deafness_changed ? 2 : rest_changed ? 1 : 0));
    if (deafness_changed || due_ms <= now_ms) lorawan->beat_due_ms = pondear_earlier(lorawan->beat_due_ms, due_ms);
    lorawan->next_ms = now_ms;
    return 1;
}

// What rounding took from earlier heartbeats is given back, but never so as to make up time that was not listened.
static uint32_t listened_with_arrears_s(const pondear_lorawan *lorawan) {
    uint32_t listened_s = lorawan->beat.listened_s, most_s = listened_s / 16;
    return pondear_add_saturated(listened_s, lorawan->unreported_s < most_s ? lorawan->unreported_s : most_s);
}

// Closes the books on the frame that was with the modem.
static void settle_frame(pondear_lorawan *lorawan, int sent, int64_t now_ms) {
    if (!sent) lorawan->sequence = (uint16_t)(lorawan->sequence - lorawan->booked_records);
    if (sent && lorawan->beat_sending) {
        uint32_t listened_s = lorawan->beat.listened_s;
        lorawan->unreported_s += listened_s - pondear_short_listened_s(listened_with_arrears_s(lorawan));
        lorawan->beat_waits = 0;
        lorawan->beat_sent_ms = now_ms;
        lorawan->beat_due_ms = PONDEAR_NEVER;
        lorawan->sent_state = lorawan->state;
    }
    pondear_backlog_settle(&lorawan->backlog, sent);
    lorawan->beat_sending = lorawan->booked_records = 0;
}

PONDEAR_APART void forget_modem(pondear_lorawan *lorawan) {
    lorawan->awake = lorawan->set_up = lorawan->rate_fixed = lorawan->joined = lorawan->asking = 0;
    pondear_modem_begin(&lorawan->modem, PONDEAR_JOB_NONE);
}

void pondear_lorawan_resume(pondear_lorawan *lorawan, const pondear_radio *radio, pondear_calls *calls,
                            int64_t shift_ms, int exact, int64_t now_ms) {
    lorawan->radio = radio;
    lorawan->backlog.calls = calls;
    lorawan->spreading_factor = radio->spreading_factor;
    lorawan->allowance.full_ms += shift_ms;
    lorawan->allowance.quiet_ms += shift_ms;
    lorawan->beat_sent_ms += shift_ms;
    settle_frame(lorawan, 1, now_ms);
    lorawan->beat_due_ms = lorawan->beat_waits ? lorawan->beat_sent_ms + heartbeat_ms(lorawan) : PONDEAR_NEVER;

    // Records go back in one by one, since kinds that differed only in being exact may now be the same.
    uint16_t stored = lorawan->backlog.used;
    uint32_t ticks = (uint32_t)((uint64_t)shift_ms / PONDEAR_TICK_MS);
    lorawan->backlog.used = 0;
    for (int i = 0; i < stored; i++) {
        pondear_calls moved;
        pondear_copy_bytes(&moved, &calls[i], sizeof moved);
        moved.first = (int32_t)((uint32_t)moved.first + ticks);
        moved.last = (int32_t)((uint32_t)moved.last + ticks);
        moved.inexact |= !exact;
        pondear_backlog_add(&lorawan->backlog, &moved);
    }

    pondear_modem *modem = &lorawan->modem;
    modem->time_offset_ms = exact && modem->time_offset_ms ? modem->time_offset_ms - shift_ms : 0;
    lorawan->next_ms = lorawan->retry_ms = now_ms;
    forget_modem(lorawan);
}

PONDEAR_APART void book(pondear_lorawan *lorawan, uint32_t airtime_us, int64_t now_ms) {
    lorawan->booked_us = airtime_us;
    lorawan->revision++;
    pondear_spend(&lorawan->allowance, lorawan->radio, airtime_us, now_ms);
}

PONDEAR_APART void unbook(pondear_lorawan *lorawan, int64_t now_ms) {
    lorawan->revision++;
    pondear_refund(&lorawan->allowance, lorawan->radio, lorawan->booked_us, now_ms);
    settle_frame(lorawan, 0, now_ms);
}

static size_t pack_heartbeat(const pondear_lorawan *lorawan, pondear_sender *sender, uint8_t *packet) {
    pondear_heartbeat beat;
    pondear_copy_bytes(&beat, &lorawan->beat, sizeof beat);
    beat.queued = pondear_backlog_detections(&lorawan->backlog);
    beat.interval_s += pondear_divide(heartbeat_ms(lorawan), 1000);
    beat.listened_s = listened_with_arrears_s(lorawan);
    sender->model = lorawan->beat_model;
    return pondear_pack_short_heartbeat(sender, packet, 0, &beat);
}

static uint64_t biased_ms(int32_t ticks) { return (uint64_t)(TIME_BIAS_MS + (int64_t)ticks * PONDEAR_TICK_MS); }

// Packs one record as a packet of its own.
static void pack_calls(const pondear_calls *calls, int singly, pondear_sender *sender, uint8_t *packet) {
    if (singly) {
        pondear_event event;
        event.start = biased_ms(calls->first);
        event.label = calls->label;
        event.confidence = calls->confidence;
        pondear_pack_short_detection(sender, packet, 0, &event);
    } else {
        pondear_count count;
        count.first = biased_ms(calls->first);
        count.last = biased_ms(calls->last) + PONDEAR_TICK_MS;
        count.count = calls->sending;
        count.label = calls->label;
        pondear_pack_short_count(sender, packet, 0, &count);
    }
}

// The payload is never whole in memory. So a first pass learns what its header must say.
static void write_calls(const pondear_backlog *backlog, pondear_sender *sender, uint8_t *packet,
                        const pondear_output *output) {
    const pondear_calls *end = backlog->calls + backlog->used;
    uint32_t sequence = sender->sequence;
    int singly = 1;
    for (const pondear_calls *calls = backlog->calls; calls < end; calls++)
        if (calls->sending && !calls->confidence) singly = 0;
    sender->model = backlog->calls->model;
    sender->inexact = backlog->calls->inexact;
    for (const pondear_calls *calls = backlog->calls; calls < end; calls++) {
        if (!calls->sending) continue;
        pack_calls(calls, singly, sender, packet);
        sender->inexact = (*packet & PONDEAR_INEXACT) != 0;
    }
    sender->sequence = sequence;
    size_t written = 0;
    for (const pondear_calls *calls = backlog->calls; calls < end; calls++) {
        if (!calls->sending) continue;
        pack_calls(calls, singly, sender, packet);
        pondear_write_hex(packet + written, PONDEAR_SHORT_PACKET_BYTES - written, output);
        written = PONDEAR_SHORT_HEADER_BYTES;
    }
}

PONDEAR_APART void write_payload(const pondear_lorawan *lorawan, int64_t now_ms, const pondear_output *output) {
    uint8_t packet[PONDEAR_SHORT_PACKET_BYTES];
    pondear_sender sender;
    sender.now = (uint64_t)(TIME_BIAS_MS + now_ms);
    sender.rate = 1000;
    sender.boot = lorawan->boot;
    sender.sequence = (uint32_t)(lorawan->sequence - lorawan->booked_records);
    sender.inexact = 0;
    if (lorawan->beat_sending) pondear_write_hex(packet, pack_heartbeat(lorawan, &sender, packet), output);
    else write_calls(&lorawan->backlog, &sender, packet, output);
    pondear_modem_end_payload(lorawan->radio, output);
}

// Only EU868 lets a device choose the rate of its joins.
static uint32_t join_airtime_us(const pondear_lorawan *lorawan) {
    int region = lorawan->radio->region;
    return pondear_airtime_us(JOIN_BYTES,
                              region == PONDEAR_EU868 ? lorawan->spreading_factor : pondear_slowest_factor(region));
}

// Picks the job that brings the next frame nearer, and books its airtime. If it is too soon for that, it sets
// `next_ms` and picks sleep, or nothing.
static int choose_job(pondear_lorawan *lorawan, int64_t now_ms) {
    int beating = lorawan->beat_due_ms <= now_ms, to_ask = lorawan->asking || lorawan->ask_ms <= now_ms;
    uint32_t other_bytes = to_ask ? ASK_BYTES : 0;
    uint32_t records = beating ? 1 : pondear_backlog_ready(&lorawan->backlog);
    uint32_t room = frame_room(lorawan, other_bytes);
    if (lorawan->room && lorawan->room < room) room = lorawan->room;
    if (records > room) records = room;

    uint32_t airtime_us = lorawan->joined
                              ? pondear_airtime_us(payload_bytes(records) + other_bytes, lorawan->spreading_factor)
                              : join_airtime_us(lorawan);
    int64_t ready_ms =
        pondear_later(lorawan->retry_ms, pondear_allowed_ms(&lorawan->allowance, lorawan->radio, airtime_us));
    if (!records || ready_ms > now_ms) {
        lorawan->next_ms =
            pondear_earlier(records ? ready_ms : PONDEAR_NEVER, beating ? PONDEAR_NEVER : lorawan->beat_due_ms);
        return lorawan->awake ? PONDEAR_JOB_SLEEP : PONDEAR_JOB_NONE;
    }
    if (!lorawan->awake) return PONDEAR_JOB_WAKE;
    if (!lorawan->set_up) return PONDEAR_JOB_SET_UP;
    if (!lorawan->rate_fixed) return PONDEAR_JOB_FIX_RATE;
    if (lorawan->joined && to_ask && !lorawan->asking) return PONDEAR_JOB_ASK;
    book(lorawan, airtime_us, now_ms);
    if (!lorawan->joined) return PONDEAR_JOB_JOIN;

    lorawan->beat_sending = (uint8_t)beating;
    if (!beating) pondear_backlog_choose(&lorawan->backlog, records);
    lorawan->booked_records = (uint8_t)records;
    lorawan->sequence = (uint16_t)(lorawan->sequence + records);
    return PONDEAR_JOB_SEND;
}

// Waits double up to an hour, or to a minute for a modem that may only be unplugged. The modem can ask for more.
static void back_off(pondear_lorawan *lorawan, int fault, int64_t now_ms) {
    uint32_t longest_ms = fault == PONDEAR_MODEM_SILENT ? MINUTE_MS : HOUR_MS;
    uint32_t doubled_ms = lorawan->backoff_ms ? 2 * lorawan->backoff_ms : FIRST_BACKOFF_MS;
    uint32_t asked_ms = lorawan->modem.wait_ms < 24 * HOUR_MS ? lorawan->modem.wait_ms : 24 * HOUR_MS;
    lorawan->backoff_ms = doubled_ms < longest_ms ? doubled_ms : longest_ms;
    lorawan->retry_ms = now_ms + (asked_ms > lorawan->backoff_ms ? asked_ms : lorawan->backoff_ms);
    lorawan->fault = (uint8_t)fault;
    if (fault == PONDEAR_MODEM_SILENT) forget_modem(lorawan);
}

static int after_send(pondear_lorawan *lorawan, int outcome, int64_t now_ms) {
    uint8_t records = lorawan->booked_records;
    if (outcome >= PONDEAR_MODEM_BUSY) unbook(lorawan, now_ms);
    else settle_frame(lorawan, 1, now_ms);
    if (outcome == PONDEAR_MODEM_DONE) {
        lorawan->backoff_ms = lorawan->fault = lorawan->room = 0;
        return lorawan->asking ? PONDEAR_JOB_READ_TIME : PONDEAR_JOB_NONE;
    }
    if (outcome != PONDEAR_MODEM_TOO_LONG || !lorawan->asking) back_off(lorawan, outcome, now_ms);
    if (outcome == PONDEAR_MODEM_TOO_LONG) {
        book(lorawan, pondear_airtime_us(FLUSH_BYTES, lorawan->spreading_factor), now_ms);
        lorawan->room = records > 1 ? records >> 1 : 1;
        return PONDEAR_JOB_FLUSH;
    }
    if (outcome == PONDEAR_MODEM_NOT_JOINED) lorawan->joined = lorawan->rate_fixed = 0;
    if (outcome == PONDEAR_MODEM_REFUSED && lorawan->backoff_ms > MINUTE_MS) forget_modem(lorawan);  // it may be reset
    return PONDEAR_JOB_NONE;
}

static void after_join(pondear_lorawan *lorawan, int outcome, int64_t now_ms) {
    if (outcome >= PONDEAR_MODEM_BUSY || outcome == PONDEAR_MODEM_REJECTED) unbook(lorawan, now_ms);
    if (outcome != PONDEAR_MODEM_DONE) {
        back_off(lorawan, outcome, now_ms);
        if (outcome == PONDEAR_MODEM_REJECTED) lorawan->set_up = 0;
        return;
    }
    lorawan->joined = 1;
    lorawan->rate_fixed = 0;  // a join can change it
    lorawan->fault = lorawan->asking = lorawan->unanswered = 0;
    lorawan->ask_ms = now_ms;  // for the time
}

// A network that has forgotten the node drops its frames in silence, and only a new join mends that.
static void after_check(pondear_lorawan *lorawan, int64_t now_ms) {
    lorawan->asking = 0;
    lorawan->unanswered = lorawan->modem.downlink ? 0 : lorawan->unanswered + 1;
    lorawan->ask_ms = now_ms + (lorawan->unanswered ? ASK_AGAIN_MS : ASK_MS);
    if (lorawan->unanswered >= MOST_UNANSWERED) forget_modem(lorawan);
    lorawan->awake = 1;
}

// Acts on a job's outcome. Returns a job that must follow it, if any.
static int finish_job(pondear_lorawan *lorawan, int outcome, int64_t now_ms) {
    const pondear_radio *radio = lorawan->radio;
    int job = lorawan->modem.job, done = outcome == PONDEAR_MODEM_DONE;
    if (job == PONDEAR_JOB_SEND) return after_send(lorawan, outcome, now_ms);
    if (job == PONDEAR_JOB_FLUSH) return lorawan->asking ? PONDEAR_JOB_READ_TIME : PONDEAR_JOB_NONE;
    if (job == PONDEAR_JOB_JOIN) after_join(lorawan, outcome, now_ms);
    if (job == PONDEAR_JOB_READ_TIME) after_check(lorawan, now_ms);
    if (job == PONDEAR_JOB_SLEEP) lorawan->awake = 0;
    if (job == PONDEAR_JOB_WAKE) lorawan->awake = (uint8_t)done;
    if (job == PONDEAR_JOB_SET_UP) lorawan->set_up = (uint8_t)done;
    if (!done && (job == PONDEAR_JOB_WAKE || job == PONDEAR_JOB_SET_UP)) back_off(lorawan, outcome, now_ms);
    if (job == PONDEAR_JOB_FIX_RATE) {
        lorawan->rate_fixed = 1;
        lorawan->spreading_factor = done ? radio->spreading_factor : (uint8_t)pondear_slowest_factor(radio->region);
    }
    if (job == PONDEAR_JOB_ASK) {
        lorawan->asking = (uint8_t)done;
        lorawan->ask_ms = now_ms + ASK_MS;
        lorawan->modem.downlink = 0;
    }
    return PONDEAR_JOB_NONE;
}

void pondear_lorawan_step(pondear_lorawan *lorawan, int64_t now_ms, const pondear_output *output) {
    pondear_modem *modem = &lorawan->modem;
    if (now_ms < lorawan->next_ms) return;
    int job, outcome, began = 0;
    while ((outcome = pondear_modem_step(modem, lorawan->radio, now_ms, output)) != PONDEAR_MODEM_PENDING) {
        if (!(job = finish_job(lorawan, outcome, now_ms))) job = choose_job(lorawan, now_ms);
        pondear_modem_begin(modem, job);
        if (job == PONDEAR_JOB_NONE) return;
        began = job;
    }
    if (began == PONDEAR_JOB_SEND) write_payload(lorawan, now_ms, output);
    lorawan->next_ms = modem->deadline_ms;
}

void pondear_lorawan_receive(pondear_lorawan *lorawan, uint8_t byte, int64_t now_ms) {
    pondear_modem_receive(&lorawan->modem, lorawan->radio, byte, now_ms);
    if (lorawan->modem.job && lorawan->modem.outcome != PONDEAR_MODEM_PENDING) lorawan->next_ms = now_ms;
}

void pondear_lorawan_abandon(pondear_lorawan *lorawan, int written, int64_t now_ms) {
    int job = lorawan->modem.job;
    if (!written && (job == PONDEAR_JOB_SEND || job == PONDEAR_JOB_JOIN)) unbook(lorawan, now_ms);
    settle_frame(lorawan, 1, now_ms);
    if (written) forget_modem(lorawan);
    pondear_modem_begin(&lorawan->modem, PONDEAR_JOB_NONE);
    lorawan->next_ms = now_ms;
}
