#include "link.h"

#include "scale.h"

enum { NO_MODEL_RATE = 16000 };

static void start(pondear_link *link, const pondear_link_config *config, const pondear_model *model, uint32_t boot,
                  int64_t now_ms) {
    pondear_clear_bytes(&link->sender, sizeof link->sender);
    link->sender.boot = boot;
    link->sender.rate = NO_MODEL_RATE;
    if (model) pondear_sender_init(&link->sender, model, boot);
    pondear_monitor_init(&link->monitor, link->sender.rate, config->heartbeat_ms, now_ms);
    link->config = config;
    link->began_ms = link->stepped_ms = link->review_ms = now_ms;
    link->has_model = model != NULL;
    link->listening = 0;
}

void pondear_link_init(pondear_link *link, const pondear_link_config *config, const pondear_model *model, uint32_t boot,
                       pondear_calls *calls, uint16_t capacity, int64_t now_ms) {
    pondear_lorawan_init(&link->lorawan, &config->radio, (uint8_t)boot, calls, capacity, now_ms);
    link->lost = link->battery_mv = 0;
    start(link, config, model, boot, now_ms);
}

static int has_modem(const pondear_link *link) { return link->config->radio.modem != PONDEAR_NO_MODEM; }

void pondear_link_resume(pondear_link *link, const pondear_link_config *config, const pondear_model *model,
                         uint32_t boot, pondear_calls *calls, int64_t now_ms, int64_t off_ms) {
    int64_t shift_ms = now_ms - pondear_later(0, off_ms) - link->stepped_ms;
    uint32_t listened_s = link->monitor.listened_s;
    pondear_lorawan_resume(&link->lorawan, &config->radio, calls, shift_ms, off_ms >= 0, now_ms);
    start(link, config, model, boot, now_ms);
    link->monitor.listened_s = listened_s;
}

PONDEAR_APART uint64_t samples_since_start(const pondear_link *link, int64_t time_ms) {
    return pondear_scale((uint64_t)pondear_later(0, time_ms - link->began_ms), link->sender.rate, 1000);
}

PONDEAR_APART void set_sender_time(pondear_link *link, int64_t now_ms) {
    int64_t offset_ms = link->lorawan.modem.time_offset_ms;
    link->sender.now = samples_since_start(link, now_ms);
    link->sender.epoch_ms = offset_ms ? (uint64_t)(link->began_ms + offset_ms) : 0;
}

static void review_hours(pondear_link *link, int64_t now_ms) {
    int64_t offset_ms = link->lorawan.modem.time_offset_ms;
    uint64_t time_ms = (uint64_t)(offset_ms ? now_ms + offset_ms : now_ms - link->began_ms);
    uint32_t seconds = (uint32_t)pondear_scale(time_ms, 1, 1000), holds_s;
    int state = pondear_hours_at(&link->config->hours, offset_ms ? seconds : 0, seconds, &holds_s);
    link->review_ms = now_ms + 1000 * holds_s - ((uint32_t)time_ms - 1000 * seconds);
    link->listening = link->has_model && state == PONDEAR_LISTEN;
    pondear_monitor_note(&link->monitor, state == PONDEAR_REST ? PONDEAR_RESTING : 0);
}

PONDEAR_APART void make_heartbeat(pondear_link *link, int64_t now_ms, const pondear_output *output) {
    pondear_heartbeat beat;
    pondear_monitor_beat(&link->monitor, now_ms, &beat);
    if (!link->has_model) beat.flags |= PONDEAR_NO_MODEL;
    if (!link->lorawan.modem.time_offset_ms) beat.flags |= PONDEAR_CLOCK_UNSET;
    beat.battery_mv = link->battery_mv;
    beat.lost = link->lost;
    link->lost = 0;
    if (has_modem(link)) {
        pondear_lorawan_add_heartbeat(&link->lorawan, &beat, link->sender.model, now_ms);
        return;
    }
    uint8_t packet[PONDEAR_HEADER_BYTES + PONDEAR_HEARTBEAT_BYTES];
    set_sender_time(link, now_ms);
    beat.time = link->sender.now;
    pondear_write_frame(link->config->name, packet, pondear_pack_heartbeat(&link->sender, packet, 0, &beat), output);
}

// Returns when the next heartbeat is due. One that is with the modem holds it up.
static int64_t keep_heartbeats(pondear_link *link, int64_t now_ms, const pondear_output *output) {
    if (link->lorawan.beat_sending) return PONDEAR_NEVER;
    if (!pondear_monitor_wait_ms(&link->monitor, now_ms)) make_heartbeat(link, now_ms, output);
    return now_ms + pondear_monitor_wait_ms(&link->monitor, now_ms);
}

uint32_t pondear_link_step(pondear_link *link, int64_t now_ms, const pondear_output *output) {
    link->stepped_ms = now_ms;
    if (now_ms >= link->review_ms) review_hours(link, now_ms);
    if (has_modem(link)) pondear_lorawan_step(&link->lorawan, now_ms, output);
    int64_t next_ms = pondear_earlier(link->review_ms, keep_heartbeats(link, now_ms, output));
    if (has_modem(link)) next_ms = pondear_earlier(next_ms, link->lorawan.next_ms);
    return (uint32_t)pondear_later(0, next_ms - now_ms);
}

void pondear_link_receive(pondear_link *link, uint8_t byte, int64_t now_ms) {
    int64_t offset_ms = link->lorawan.modem.time_offset_ms;
    if (has_modem(link)) pondear_lorawan_receive(&link->lorawan, byte, now_ms);
    if (link->lorawan.modem.time_offset_ms != offset_ms) link->review_ms = now_ms;
}

int pondear_link_awaits_reply(const pondear_link *link) { return link->lorawan.modem.job != PONDEAR_JOB_NONE; }

void pondear_link_hear(pondear_link *link, const pondear_block *block) {
    uint8_t resting = link->monitor.state & PONDEAR_RESTING;  // the last block can come after the hours have ended
    pondear_monitor_hear(&link->monitor, block);
    if (resting) pondear_monitor_note(&link->monitor, resting);
}

void pondear_link_fault(pondear_link *link, uint8_t flag) { pondear_monitor_note(&link->monitor, flag); }

static void queue_event(pondear_link *link, const pondear_event *event, int64_t origin_ms, int64_t now_ms) {
    uint64_t start_ms = (uint64_t)origin_ms + pondear_scale(event->start, 1000, link->sender.rate);
    pondear_calls calls;
    pondear_clear_bytes(&calls, sizeof calls);
    calls.model = link->sender.model;
    calls.first = calls.last = (int32_t)(uint32_t)(start_ms / PONDEAR_TICK_MS);
    calls.detections = 1;
    calls.label = event->label;
    calls.confidence = event->confidence;
    if (!pondear_lorawan_add(&link->lorawan, &calls, now_ms)) link->lost++;
}

static void send_event(pondear_link *link, const pondear_event *event, int64_t origin_ms, int64_t now_ms,
                       const pondear_output *output) {
    uint8_t packet[PONDEAR_HEADER_BYTES + PONDEAR_DETECTION_BYTES];
    uint64_t origin = samples_since_start(link, origin_ms);
    pondear_event moved;
    moved.start = origin + event->start;
    moved.end = origin + event->end;
    moved.label = event->label;
    moved.confidence = event->confidence;
    set_sender_time(link, now_ms);
    if (link->sender.now < moved.end) link->sender.now = moved.end;  // the microphone's clock runs fast
    pondear_write_frame(link->config->name, packet, pondear_pack_detection(&link->sender, packet, 0, &moved), output);
}

void pondear_link_event(pondear_link *link, const pondear_event *event, int64_t origin_ms, int64_t now_ms,
                        const pondear_output *output) {
    if (!event->accepted) return;
    if (has_modem(link)) queue_event(link, event, origin_ms, now_ms);
    else send_event(link, event, origin_ms, now_ms, output);
}

void pondear_link_set_time(pondear_link *link, uint32_t unix_s, int64_t now_ms) {
    link->lorawan.modem.time_offset_ms = (int64_t)pondear_scale(unix_s, 1000, 1) - now_ms;
    link->review_ms = now_ms;
}
