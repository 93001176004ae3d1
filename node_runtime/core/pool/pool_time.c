// The pooling blocks that say how a sound goes in time.
#include "pool.h"

// Spread: for the lowest coefficients, how far they stray from their running mean, and from frame to frame.
// Course: the same, and their shape over the sound as three Legendre terms, which a window on a chorus lacks.
// Time runs by loudness, so that silence does not stretch the shape.
#define TRACKED 8
#define MOMENTS 4
typedef struct {
    int32_t elapsed;
    struct {
        int32_t spread, change;
    } of[TRACKED];
    int16_t previous[TRACKED];
    int32_t
        moments_q4[];  // for each coefficient, its means with weights 1, t, t^2 and t^3; spread needs only the first
} course;
#define COURSE_BYTES(moments) (sizeof(course) + sizeof(int32_t) * TRACKED * (moments))

static void follow(course *sums, const pondear_frame *frame, int moments) {
    int32_t step = pondear_max(frame->level[frame->top] - 96, 0) + !frame->index, share_q15[MOMENTS];
    int32_t past_q15 = sums->elapsed ? 32768 - step * 32768 / (sums->elapsed + step) : 0;

    sums->elapsed += step;
    for (int32_t m = 0, kept_q15 = past_q15; m < moments; m++, kept_q15 = kept_q15 * past_q15 >> 15)
        share_q15[m] = 32768 - kept_q15;
    for (int k = 0; k < pondear_min(TRACKED, frame->coefficients); k++) {
        int32_t value = frame->cepstrum[k], *moment_q4 = sums->moments_q4 + moments * k;
        for (int m = 0; m < moments; m++) moment_q4[m] += ((value - (moment_q4[m] >> 4)) * share_q15[m] + 1024) >> 11;
        if (frame->index) {
            sums->of[k].spread += frame->amplitude * pondear_abs(value - (moment_q4[0] >> 4)) >> 4;
            sums->of[k].change += frame->amplitude * pondear_abs(value - sums->previous[k]) >> 4;
        }
        sums->previous[k] = (int16_t)value;
    }
}

static void spread_add(void *memory, const pondear_frame *frame) { follow(memory, frame, 1); }

static void course_add(void *memory, const pondear_frame *frame) { follow(memory, frame, MOMENTS); }

static void spread_finish(void *memory, pondear_summary *summary) {
    const course *sums = memory;
    for (int k = 0; k < TRACKED; k++) {
        pondear_put_log_ratio(summary, sums->of[k].spread + summary->weight, summary->weight);
        pondear_put_log_ratio(summary, sums->of[k].change + summary->weight, summary->weight);
    }
}

static void course_finish(void *memory, pondear_summary *summary) {
    const course *sums = memory;
    spread_finish(memory, summary);
    for (int k = 0; k < TRACKED; k++) {
        const int32_t *m = sums->moments_q4 + MOMENTS * k;
        pondear_put(summary, (m[1] - m[0]) >> 2);
        pondear_put(summary, (2 * m[2] - 3 * m[1] + m[0]) >> 2);
        pondear_put(summary, (5 * m[3] - 10 * m[2] + 6 * m[1] - m[0]) >> 2);
    }
}

const pondear_block pondear_spread = {COURSE_BYTES(1), 0, 2 * TRACKED, spread_add, spread_finish};
const pondear_block pondear_course = {COURSE_BYTES(MOMENTS), 0, 5 * TRACKED, course_add, course_finish};

// Pitch: where the strongest band lies, and how it moves.
typedef struct {
    int32_t place, square, travel, drift, held, top, amplitude;
} pitch;

static void pitch_add(void *memory, const pondear_frame *frame) {
    pitch *sums = memory;
    int32_t both = pondear_min(frame->amplitude, sums->amplitude), move = frame->top - sums->top;
    sums->place += frame->amplitude * frame->top;
    sums->travel += both * pondear_min(pondear_abs(move), 4);
    sums->drift += both * pondear_clamp(move, 2);
    sums->held += move ? 0 : both;
    sums->square += frame->amplitude * frame->top * frame->top;
    sums->top = frame->top;
    sums->amplitude = frame->amplitude;
}

static void pitch_finish(void *memory, pondear_summary *summary) {
    const pitch *sums = memory;
    // The variance is taken about the nearest whole band first, since a pure tone's is small beside the square.
    int32_t weight = summary->weight, whole = sums->place / weight, rest = sums->place - whole * weight;
    int32_t rest_q4 = 16 * rest / weight, about_whole = sums->square - whole * (sums->place + rest);
    pondear_put(summary, 16 * whole + rest_q4);
    pondear_put_log_ratio(summary, about_whole - (rest * rest_q4 >> 4) + weight, weight);
    pondear_put_ratio(summary, sums->travel, summary->weight);
    pondear_put_ratio(summary, 8 * sums->drift, summary->weight);
    pondear_put_ratio(summary, sums->held, summary->weight);
}

const pondear_block pondear_pitch = {sizeof(pitch), 0, 5, pitch_add, pitch_finish};

// Envelope: how long the sound lasts, how many bands it fills, and its share of time at each depth under the peak.
#define DEPTHS 4
typedef struct {
    int32_t frames[DEPTHS], width;
} envelope;

static void envelope_add(void *memory, const pondear_frame *frame) {
    envelope *sums = memory;
    int32_t width = 0;
    sums->frames[pondear_min((255 - frame->level[frame->top]) * 8 >> 8, DEPTHS - 1)]++;
    for (int b = 0; b < frame->bands; b++) width += frame->level[b];
    sums->width += width * frame->amplitude >> 4;
}

static void envelope_finish(void *memory, pondear_summary *summary) {
    const envelope *sums = memory;
    pondear_put_log_ratio(summary, summary->weight + 128, 1);
    pondear_put_log_ratio(summary, summary->frames, 1);
    pondear_put_log_ratio(summary, sums->width + summary->weight, summary->weight);
    for (int i = 0; i < DEPTHS; i++) pondear_put(summary, pondear_root_ratio(sums->frames[i], summary->frames));
}

const pondear_block pondear_envelope = {sizeof(envelope), 0, 3 + DEPTHS, envelope_add, envelope_finish};
