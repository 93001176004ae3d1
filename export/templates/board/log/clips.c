#include "clips.h"

#include "journal.h"
#include "packet.h"
#include "scale.h"

#define CLIP_MAGIC 0x43444E50  // "PNDC"
enum { SLOT_WORDS = PONDEAR_CLIP_PAGES * PONDEAR_PAGE_WORDS };
enum { ONE_NIGHT_TICKS = 16 * 3600 * 1000 / PONDEAR_LOG_TICK_MS };
enum { LEAST_STEP_Q4 = 16, MOST_STEP_Q4 = 1 << 18, FIRST_STEP_Q4 = 1 << 10, MOST_WEIGHT_Q20 = 8 << 20 };

typedef struct {
    uint32_t magic;  // written last
    uint32_t kept;   // erased until the clip is given up
    uint32_t version;
    uint32_t crc;  // of `clip` and its codes
    pondear_clip clip;
    uint32_t codes[];
} slot;

static const slot *slot_at(const pondear_nor *nor, uint32_t index) {
    return (const slot *)(nor->words + index * SLOT_WORDS);
}

static int holds_clip(const slot *at) { return at->magic == CLIP_MAGIC && at->kept == PONDEAR_ERASED; }

static int same_species(const pondear_clip *a, const pondear_clip *b) {
    return a->model == b->model && a->label == b->label;
}

static const slot *weaker(const slot *a, const slot *b) {
    return !a || b->clip.confidence < a->clip.confidence ? b : a;
}

static uint32_t clips_like(const pondear_nor *nor, const pondear_clip *clip) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < nor->pages / PONDEAR_CLIP_PAGES; i++)
        count += holds_clip(slot_at(nor, i)) && same_species(&slot_at(nor, i)->clip, clip);
    return count;
}

// What the slots hold, as it bears on a new clip. Each clip here is the weakest of its kind, or NULL.
typedef struct {
    const slot *free;
    const slot *tonight, *own;  // of its species
    const slot *surplus;        // of the species that has the most
    const slot *outdated;       // of another model
    const slot *any;
    uint32_t free_count, most;
} slot_scan;

static void scan_slots(const pondear_nor *nor, const pondear_clip *clip, slot_scan *found) {
    pondear_clear_bytes(found, sizeof *found);
    for (uint32_t i = 0; i < nor->pages / PONDEAR_CLIP_PAGES; i++) {
        const slot *at = slot_at(nor, i);
        if (!holds_clip(at)) {
            if (!found->free_count++) found->free = at;
            continue;
        }
        uint32_t count = clips_like(nor, &at->clip);
        if (count >= found->most) found->surplus = weaker(count == found->most ? found->surplus : NULL, at);
        if (count > found->most) found->most = count;
        found->any = weaker(found->any, at);
        if (at->clip.model != clip->model) found->outdated = weaker(found->outdated, at);
        if (!same_species(&at->clip, clip)) continue;
        found->own = weaker(found->own, at);
        if (at->clip.boot == clip->boot && clip->ticks - at->clip.ticks + 64 < ONE_NIGHT_TICKS) found->tonight = at;
    }
}

// A species keeps one clip a night. When the slots are full, the species share them equally, each with its best.
static int is_wanted(const pondear_nor *nor, const pondear_clip *clip, const slot_scan *found, const slot **replaced) {
    if (found->tonight) {
        *replaced = found->tonight;
    } else if (found->free_count > 1) {
        *replaced = NULL;
        return 1;
    } else if (found->most > clips_like(nor, clip) + 1) {
        *replaced = found->surplus;
        return 1;
    } else if (!found->own && found->outdated) {
        *replaced = found->outdated;
        return 1;
    } else {
        *replaced = found->own ? found->own : found->any;
    }
    return clip->confidence > (*replaced)->clip.confidence;
}

int pondear_clip_begin(pondear_clip_writer *writer, const pondear_nor *nor, const pondear_clip *clip) {
    slot_scan found;
    const slot *replaced;
    scan_slots(nor, clip, &found);
    if (!found.free) {  // the power failed between a new clip and the end of the one that it replaced
        nor->write(&found.surplus->kept, 0);
        scan_slots(nor, clip, &found);
    }
    if (!is_wanted(nor, clip, &found, &replaced)) return 0;
    pondear_clear_bytes(writer, sizeof *writer);
    writer->nor = nor;
    writer->slot = &found.free->magic;
    writer->replaced = replaced ? &replaced->kept : NULL;
    writer->next = found.free->codes;
    writer->step_q4 = FIRST_STEP_Q4;
    // An erase that is cut short can set any bits, so it could bring back a clip that was given up.
    if (found.free->magic == CLIP_MAGIC) nor->write(writer->slot, 0);
    for (int page = 0; page < PONDEAR_CLIP_PAGES; page++) nor->erase(writer->slot + page * PONDEAR_PAGE_WORDS);
    return 1;
}

static int32_t clamp(int64_t value, int32_t low, int32_t high) {
    return value < low ? low : value > high ? high : (int32_t)value;
}

// Adaptive differential PCM. The predictor learns from the decoded samples by normalised least mean squares, so it
// follows a call's pitch with no side information. recordings/flash_log/clips.py repeats these steps.
static uint32_t encode(pondear_clip_writer *writer, int32_t sample) {
    int32_t *weights = writer->weights_q20, *history = writer->history;
    int64_t sum = 0, energy = 1024;
    for (int i = 0; i < PONDEAR_PREDICTOR_TAPS; i++) {
        sum += (int64_t)weights[i] * history[i];
        energy += (int64_t)history[i] * history[i];
    }
    int32_t predicted = clamp(sum >> 20, INT16_MIN, INT16_MAX), step_q4 = writer->step_q4;
    int32_t error_q4 = 16 * (sample - predicted);
    uint32_t negative = error_q4<0, large = (negative ? -error_q4 : error_q4)> step_q4;
    int32_t size = ((large ? 3 * step_q4 : step_q4) + 16) >> 5, change = negative ? -size : size;
    writer->step_q4 = clamp(large ? step_q4 * 21 >> 4 : step_q4 * 14 >> 4, LEAST_STEP_Q4, MOST_STEP_Q4);

    int32_t gain = change * 65536 >> (64 - __builtin_clzll((uint64_t)energy) - 10);
    for (int i = PONDEAR_PREDICTOR_TAPS; i--;) {
        weights[i] = clamp(weights[i] + ((int64_t)gain * history[i] >> 9), -MOST_WEIGHT_Q20, MOST_WEIGHT_Q20);
        history[i] = i ? history[i - 1] : clamp(predicted + change, INT16_MIN, INT16_MAX);
    }
    return negative << 1 | large;
}

void pondear_clip_write(pondear_clip_writer *writer, const int16_t *samples, uint32_t count) {
    while (count--) {
        writer->codes = writer->codes >> 2 | encode(writer, *samples++) << 30;
        if (++writer->count % 16 == 0) writer->nor->write(writer->next++, writer->codes);
    }
}

void pondear_clip_end(pondear_clip_writer *writer, pondear_clip *clip) {
    const pondear_nor *nor = writer->nor;
    const slot *at = (const slot *)writer->slot;
    uint32_t words[sizeof *clip / 4];
    clip->samples = (uint16_t)(writer->count / 16 * 16);
    pondear_copy_bytes(words, clip, sizeof words);
    for (uint32_t i = 0; i < sizeof words / 4; i++) nor->write(&at->clip.boot + i, words[i]);
    nor->write(&at->crc, pondear_crc32(0, &at->clip, sizeof *clip + clip->samples / 4u));
    // Only in an emulator, whose flash is plain memory that no erase changes.
    if (at->kept != PONDEAR_ERASED) nor->write(&at->kept, PONDEAR_ERASED);
    nor->write(&at->version, PONDEAR_LOG_VERSION);
    nor->write(&at->magic, CLIP_MAGIC);
    if (writer->replaced) nor->write(writer->replaced, 0);
}
