#include "recorder.h"

#include "board.h"
#include "logbook.h"
#include "microphone.h"
#include "scale.h"

enum { CLIP_BLOCKS = PONDEAR_CLIP_SAMPLES / MICROPHONE_BLOCK, MARGIN_MS = 500 };

// Of the differences between samples, so that wind counts for little.
static int32_t loudness(uint32_t block) {
    const int16_t *samples = microphone_block(block);
    int32_t sum = 0;
    for (int i = 1; i < MICROPHONE_BLOCK; i += 7) {
        int32_t change = samples[i] - samples[i - 1];
        sum += change < 0 ? -change : change;
    }
    return sum;
}

// Where the loudest clip between these blocks begins.
static uint32_t loudest_start(uint32_t first, uint32_t end) {
    uint32_t best = first;
    int32_t lead = 0;  // over the best so far
    for (uint32_t start = first + 1; start + CLIP_BLOCKS <= end; start++) {
        lead += loudness(start + CLIP_BLOCKS - 1) - loudness(start - 1);
        if (lead <= 0) continue;
        best = start;
        lead = 0;
    }
    return best;
}

// The block of this time, or the nearest that can be read.
static uint32_t block_at(int64_t since_origin_ms) {
    int64_t block = (int64_t)pondear_scale((uint64_t)pondear_later(0, since_origin_ms), 1, MICROPHONE_BLOCK_MS);
    return (uint32_t)pondear_earlier(pondear_later(block, microphone_oldest()), microphone_filled());
}

void offer_clip(pondear_clip *clip, int64_t origin_ms, int64_t start_ms, int64_t end_ms) {
    pondear_clip_writer writer;
    clip->ticks = pondear_log_ticks(start_ms);
    if (!pondear_clip_begin(&writer, &board_clips, clip)) return;
    // The ring has moved on while the slot was erased. From here the writing outruns it.
    uint32_t first =
        loudest_start(block_at(start_ms - MARGIN_MS - origin_ms), block_at(end_ms + MARGIN_MS - origin_ms));
    for (uint32_t block = first; block < first + CLIP_BLOCKS && block < microphone_filled(); block++)
        pondear_clip_write(&writer, microphone_block(block), MICROPHONE_BLOCK);
    clip->ticks = pondear_log_ticks(origin_ms + (int64_t)first * MICROPHONE_BLOCK_MS);
    pondear_clip_end(&writer, clip);
}
