// The one encoder of packets and serial frames. It calls no library routine, not even for a division.
#include "packet.h"

#include "scale.h"

enum { FORMAT_1 = 0x10, FORMAT_2 = 0x20 };
enum { DETECTIONS = 0, HEARTBEATS = 1, SHORT_DETECTIONS = 4, SHORT_HEARTBEATS = 5, SHORT_COUNTS = 6 };
enum { FIGURES = 6, UNKNOWN = 255 };
enum { FLOOR_NO_AUDIO = 30, FLOOR_NO_MODEL = 31 };
enum { END = 0xC0, ESCAPE = 0xDB, ESCAPED_END = 0xDC, ESCAPED_ESCAPE = 0xDD };

void pondear_sender_init(pondear_sender *sender, const pondear_model *model, uint32_t boot) {
    sender->now = sender->epoch_ms = 0;
    sender->model = model->id;
    sender->rate = model->front_end.rate;
    sender->boot = boot;
    sender->sequence = 0;
    sender->inexact = 0;
}

uint64_t pondear_scale(uint64_t value, uint32_t times, uint32_t over) {
    uint64_t result = 0;
    for (; times; times >>= 1, value <<= 1)
        if (times & 1) result += value;

    // Long division: the product's bits leave at the top as the quotient's enter at the bottom.
    uint32_t rest = 0;
    for (int bit = 0; bit < 64; bit++) {
        rest = rest << 1 | (uint32_t)(result >> 63);
        result <<= 1;
        if (rest >= over) {
            rest -= over;
            result |= 1;
        }
    }
    return result;
}

// Writes the low `width` bytes of a value, the most significant first.
PONDEAR_APART uint8_t *put32(uint8_t *at, uint32_t value, int width) {
    for (int i = width; i--; value >>= 8) at[i] = (uint8_t)value;
    return at + width;
}

PONDEAR_APART uint8_t *put48(uint8_t *at, uint64_t value) {
    return put32(put32(at, (uint32_t)(value >> 32), 2), (uint32_t)value, 4);
}

static uint8_t *put_kind(const pondear_sender *sender, uint8_t *packet, int kind) {
    *packet = (uint8_t)((sender->inexact ? PONDEAR_INEXACT : 0) | kind);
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
    uint8_t *at = put48(next_record(sender, packet, size, FORMAT_1 | DETECTIONS), event->start);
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
    uint8_t *at = put48(next_record(sender, packet, size, FORMAT_2 | HEARTBEATS), beat->time);
    uint32_t figures[FIGURES];
    list_figures(beat, figures);
    *at++ = beat->flags;
    *at++ = beat->floor_db;
    for (int i = 0; i < FIGURES; i++) at = put32(at, figures[i], 4);
    at = put32(at, beat->battery_mv, 2);
    at = put32(at, beat->timed ? beat->listened_s : UINT32_MAX, 4);
    return (size_t)(at - packet);
}

// Whole seconds since `time`. An age above `most` is cut to it, and marks the packet inexact.
PONDEAR_APART uint32_t age_s(const pondear_sender *sender, uint8_t *packet, uint64_t time, uint32_t most) {
    uint64_t age = sender->now > time ? pondear_scale(sender->now - time, 1, sender->rate) : 0;
    if (age <= most) return (uint32_t)age;
    *packet |= PONDEAR_INEXACT;
    return most;
}

size_t pondear_pack_short_detection(pondear_sender *sender, uint8_t *packet, size_t size, const pondear_event *event) {
    uint8_t *at = next_short_record(sender, packet, size, FORMAT_1 | SHORT_DETECTIONS);
    at = put32(at, age_s(sender, packet, event->start, 0xFFFFFF), 3);
    *at++ = event->label;
    *at++ = event->confidence;
    return (size_t)(at - packet);
}

static uint32_t bit_length(uint32_t value, uint32_t least, uint32_t most) {
    while (least < most && value >> least) least++;
    return least;
}

static uint8_t *put_short_heartbeat_1(uint8_t *at, const pondear_heartbeat *beat) {
    uint32_t figures[FIGURES], lengths = 0;
    list_figures(beat, figures);
    for (int i = 0; i < FIGURES; i++) lengths = lengths << 4 | bit_length(figures[i], 0, 15);
    *at++ = beat->flags;
    *at++ = beat->floor_db;
    return put32(at, lengths, 3);
}

// Steps of 3 dB from 15 dB below full scale, to the nearest.
static uint32_t floor_code(const pondear_heartbeat *beat) {
    if (beat->flags & PONDEAR_NO_MODEL) return FLOOR_NO_MODEL;
    if (beat->floor_db == PONDEAR_NO_AUDIO) return FLOOR_NO_AUDIO;
    uint32_t code = 0;
    while (code < FLOOR_NO_AUDIO - 1 && beat->floor_db > 16 + 3 * code) code++;
    return code;
}

// Steps of 20 mV from 1 V to 5 V, then of 200 mV to 16 V, to the nearest.
static uint32_t battery_code(uint32_t mv) {
    if (mv < 1020) return mv != 0;
    if (mv <= 5000) return pondear_divide(mv - 990, 20);
    return mv < 16000 ? 200 + pondear_divide(mv - 4900, 200) : 255;
}

// Four bits of exponent and four of mantissa, rounded down.
static uint32_t listened_code(uint32_t seconds) {
    uint32_t shift = bit_length(seconds, 5, 31) - 5;
    uint32_t code = 16 * shift + (seconds >> shift);
    return code < UNKNOWN ? code : UNKNOWN - 1;
}

uint32_t pondear_short_listened_s(uint32_t listened_s) {
    uint32_t code = listened_code(listened_s);
    return code < 16 ? code : (16 + (code & 15)) << ((code >> 4) - 1);
}

static uint8_t *put_short_heartbeat_2(uint8_t *at, const pondear_heartbeat *beat) {
    uint32_t figures[FIGURES], bits = (uint32_t)(beat->flags & 63) << 5 | floor_code(beat);
    list_figures(beat, figures);
    for (int i = 0; i < FIGURES - 1; i++) {
        uint32_t magnitude = (uint32_t)((figures[i] >= 1) + (figures[i] >= 100) + (figures[i] >= 10000));
        bits = bits << 2 | magnitude;
    }
    at = put32(at, bits << 3 | (bit_length(beat->interval_s, 8, 15) - 8), 3);
    *at++ = (uint8_t)battery_code(beat->battery_mv);
    *at++ = (uint8_t)(beat->timed ? listened_code(beat->listened_s) : UNKNOWN);
    return at;
}

size_t pondear_pack_short_heartbeat(pondear_sender *sender, uint8_t *packet, size_t size,
                                    const pondear_heartbeat *beat) {
    int format = beat->timed || beat->battery_mv ? FORMAT_2 : FORMAT_1;  // 1 keeps the other figures more finely
    uint8_t *at = next_short_record(sender, packet, size, format | SHORT_HEARTBEATS);
    at = *packet & FORMAT_2 ? put_short_heartbeat_2(at, beat) : put_short_heartbeat_1(at, beat);
    return (size_t)(at - packet);
}

// The interval is rounded outwards, in the finest unit in which nine bits reach its start.
size_t pondear_pack_short_count(pondear_sender *sender, uint8_t *packet, size_t size, const pondear_count *count) {
    uint8_t *at = next_short_record(sender, packet, size, FORMAT_1 | SHORT_COUNTS);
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
static uint32_t put_escaped(uint32_t crc, const uint8_t *bytes, size_t size, const pondear_output *output) {
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = bytes[i];
        if (byte == END || byte == ESCAPE) {
            output->write(output->context, ESCAPE);
            byte = byte == END ? ESCAPED_END : ESCAPED_ESCAPE;
        }
        output->write(output->context, byte);
    }
    return pondear_crc32(crc, bytes, size);
}

void pondear_write_frame(const char *name, const uint8_t *packet, size_t size, const pondear_output *output) {
    uint8_t check[4];
    uint32_t crc = 0;
    output->write(output->context, END);
    do crc = put_escaped(crc, (const uint8_t *)name, 1, output);
    while (*name++);
    put32(check, put_escaped(crc, packet, size, output), 4);
    put_escaped(0, check, 4, output);
    output->write(output->context, END);
}

static void write_with_put(void *put, uint8_t byte) { (*(pondear_put **)put)(byte); }

void pondear_send_frame(const char *name, const uint8_t *packet, size_t size, pondear_put *put) {
    pondear_output output = {write_with_put, &put};
    pondear_write_frame(name, packet, size, &output);
}

void pondear_send_detection(pondear_sender *sender, const pondear_event *event, uint64_t now, const char *name,
                            pondear_put *put) {
    uint8_t packet[PONDEAR_HEADER_BYTES + PONDEAR_DETECTION_BYTES];
    sender->now = now > event->end ? now : event->end;
    pondear_send_frame(name, packet, pondear_pack_detection(sender, packet, 0, event), put);
}
