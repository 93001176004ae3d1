// The one encoder of packets and serial frames. It calls no library routine, not even for a division.
#include "packet.h"

enum { VERSION = 0x10, INEXACT = 0x08 };
enum { DETECTIONS = 0, HEARTBEATS = 1, SHORT_DETECTIONS = 4, SHORT_HEARTBEATS = 5, SHORT_COUNTS = 6 };
enum { FIGURES = 6 };
enum { END = 0xC0, ESCAPE = 0xDB, ESCAPED_END = 0xDC, ESCAPED_ESCAPE = 0xDD };

void pondear_sender_init(pondear_sender *sender, const pondear_model *model, uint32_t boot) {
    sender->now = sender->epoch_ms = 0;
    sender->model = model->id;
    sender->rate = model->front_end.rate;
    sender->boot = boot;
    sender->sequence = 0;
    sender->inexact = 0;
}

// Writes the low `width` bytes of a value, the most significant first.
static uint8_t *put32(uint8_t *at, uint32_t value, int width) {
    for (int i = width; i--; value >>= 8) at[i] = (uint8_t)value;
    return at + width;
}

static uint8_t *put48(uint8_t *at, uint64_t value) {
    return put32(put32(at, (uint32_t)(value >> 32), 2), (uint32_t)value, 4);
}

static uint8_t *put_kind(const pondear_sender *sender, uint8_t *packet, int kind) {
    *packet = (uint8_t)(VERSION | (sender->inexact ? INEXACT : 0) | kind);
    return packet + 1;
}

// Numbers the next record and returns its place, after writing the header if there is none yet.
static uint8_t *next_record(pondear_sender *sender, uint8_t *packet, size_t size, int kind) {
    uint32_t sequence = sender->sequence++;
    if (size) return packet + size;
    packet = put32(put_kind(sender, packet, kind), sender->model, 4);
    packet = put32(put32(packet, sender->boot, 4), sequence, 4);
    return put48(put48(put32(packet, sender->rate, 3), sender->now), sender->epoch_ms);
}

static uint8_t *next_short_record(pondear_sender *sender, uint8_t *packet, size_t size, int kind) {
    uint32_t sequence = sender->sequence++;
    if (size) return packet + size;
    packet = put32(put_kind(sender, packet, kind), (sender->model & 0xFFFFF000u) | (sequence & 0xFFF), 4);
    return put32(packet, sender->boot, 1);
}

size_t pondear_pack_detection(pondear_sender *sender, uint8_t *packet, size_t size, const pondear_event *event) {
    uint8_t *at = put48(next_record(sender, packet, size, DETECTIONS), event->start);
    uint64_t length = event->end - event->start;
    at = put32(at, length > 0xFFFFFF ? 0xFFFFFF : (uint32_t)length, 3);
    *at++ = event->label;
    *at++ = event->confidence;
    return (size_t)(at - packet);
}

static void list_figures(const pondear_heartbeat *beat, uint32_t figures[FIGURES]) {
    figures[0] = beat->clipped;
    figures[1] = beat->lag_ms;
    figures[2] = beat->dropped_s;
    figures[3] = beat->queued;
    figures[4] = beat->lost;
    figures[5] = beat->interval_s;
}

size_t pondear_pack_heartbeat(pondear_sender *sender, uint8_t *packet, size_t size, const pondear_heartbeat *beat) {
    uint8_t *at = put48(next_record(sender, packet, size, HEARTBEATS), beat->time);
    uint32_t figures[FIGURES];
    list_figures(beat, figures);
    *at++ = beat->flags;
    *at++ = beat->floor_db;
    for (int i = 0; i < FIGURES; i++) at = put32(at, figures[i], 4);
    return (size_t)(at - packet);
}

// Whole seconds since `time`, by long division. An age above `most` is cut to it, and marks the packet inexact.
static uint32_t age_s(const pondear_sender *sender, uint8_t *packet, uint64_t time, uint32_t most) {
    uint64_t age = sender->now > time ? sender->now - time : 0;
    uint32_t rest = 0;
    for (int bit = 0; bit < 64; bit++) {
        rest = rest << 1 | (uint32_t)(age >> 63);
        age <<= 1;
        if (rest >= sender->rate) {
            rest -= sender->rate;
            age |= 1;
        }
    }
    if (age <= most) return (uint32_t)age;
    *packet |= INEXACT;
    return most;
}

size_t pondear_pack_short_detection(pondear_sender *sender, uint8_t *packet, size_t size, const pondear_event *event) {
    uint8_t *at = next_short_record(sender, packet, size, SHORT_DETECTIONS);
    at = put32(at, age_s(sender, packet, event->start, 0xFFFFFF), 3);
    *at++ = event->label;
    *at++ = event->confidence;
    return (size_t)(at - packet);
}

size_t pondear_pack_short_heartbeat(pondear_sender *sender, uint8_t *packet, size_t size,
                                    const pondear_heartbeat *beat) {
    uint8_t *at = next_short_record(sender, packet, size, SHORT_HEARTBEATS);
    uint32_t figures[FIGURES], lengths = 0;
    list_figures(beat, figures);
    for (int i = 0; i < FIGURES; i++) {
        uint32_t bits = 0;
        while (bits < 15 && figures[i] >> bits) bits++;
        lengths = lengths << 4 | bits;
    }
    *at++ = beat->flags;
    *at++ = beat->floor_db;
    return (size_t)(put32(at, lengths, 3) - packet);
}

// The interval is rounded outwards, in the finest unit in which nine bits reach its start.
size_t pondear_pack_short_count(pondear_sender *sender, uint8_t *packet, size_t size, const pondear_count *count) {
    uint8_t *at = next_short_record(sender, packet, size, SHORT_COUNTS);
    uint32_t oldest_s = 511u * 8192 - 1, unit = 0;
    uint32_t from = age_s(sender, packet, count->first, oldest_s) >> 4;
    uint32_t to = age_s(sender, packet, count->last, oldest_s) >> 4;
    for (; from >= 511; unit++) {
        from >>= 3;
        to >>= 3;
    }
    *at++ = count->label;
    return (size_t)(put32(at, (uint32_t)count->count << 20 | unit << 18 | (from + 1) << 9 | to, 4) - packet);
}

uint32_t pondear_crc32(uint32_t crc, const void *bytes, size_t size) {
    const uint8_t *at = (const uint8_t *)bytes;
    crc = ~crc;
    while (size--) {
        crc ^= *at++;
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xEDB88320u : 0);
    }
    return ~crc;
}

// Writes bytes with SLIP's escapes, and returns the checksum continued over them.
static uint32_t put_escaped(uint32_t crc, const uint8_t *bytes, size_t size, pondear_put *put) {
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = bytes[i];
        if (byte == END || byte == ESCAPE) {
            put(ESCAPE);
            byte = byte == END ? ESCAPED_END : ESCAPED_ESCAPE;
        }
        put(byte);
    }
    return pondear_crc32(crc, bytes, size);
}

void pondear_send_frame(const char *name, const uint8_t *packet, size_t size, pondear_put *put) {
    uint8_t check[4];
    uint32_t crc = 0;
    put(END);
    do crc = put_escaped(crc, (const uint8_t *)name, 1, put);
    while (*name++);
    put32(check, put_escaped(crc, packet, size, put), 4);
    put_escaped(0, check, 4, put);
    put(END);
}

void pondear_send_detection(pondear_sender *sender, const pondear_event *event, uint64_t now, const char *name,
                            pondear_put *put) {
    uint8_t packet[PONDEAR_HEADER_BYTES + PONDEAR_DETECTION_BYTES];
    sender->now = now > event->end ? now : event->end;
    pondear_send_frame(name, packet, pondear_pack_detection(sender, packet, 0, event), put);
}
