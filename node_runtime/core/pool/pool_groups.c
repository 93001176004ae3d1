// The pooling blocks that describe each of ten groups of bands by itself. A caller then looks the same whatever
// sounds at another pitch, and however loud that is, which lets the network name several in one event.
#include "arith.h"
#include "pool.h"

#define GROUPS 10

// Groups run from one of these to the next. With fewer bands than groups, some are empty.
static int first_band(int group, int bands) { return (group * bands * 6554 + 32768) >> 16; }

static int32_t highest_level(const uint8_t *level, int from, int to) {
    int32_t highest = 0;
    for (int b = from; b < to; b++) highest = pondear_max(highest, level[b]);
    return highest;
}

// Modulation: how a group's amplitude moves at seven speeds, an octave apart, as a shape that is the same at any
// level. Beside it stand the mean and highest denoised level, and whether that rises more sharply than it falls.
#define OCTAVES 7
#define HALVING_Q8 512  // of an amplitude, as the logarithm of a power
typedef struct {
    int32_t moved[OCTAVES];  // the details of a Haar pyramid, in which each octave has half the last one's rate
    int32_t amplitude, level, rise, fall;
    uint16_t previous[OCTAVES];
    int16_t full_scale_q8;  // the power at which an amplitude is 4,096
    uint8_t highest, last;
} modulation;

// Raises the full scale until it holds this power, and rescales what was measured against it.
static void widen(modulation *sums, int32_t power_q8) {
    int halvings = (power_q8 - sums->full_scale_q8 + HALVING_Q8 - 1) / HALVING_Q8, shift = pondear_min(halvings, 31);
    sums->full_scale_q8 = (int16_t)(sums->full_scale_q8 + halvings * HALVING_Q8);
    sums->amplitude >>= shift;
    for (int octave = 0; octave < OCTAVES; octave++) {
        sums->moved[octave] >>= shift;
        sums->previous[octave] = (uint16_t)(sums->previous[octave] >> shift);
    }
}

static void add_amplitude(modulation *sums, int32_t amplitude, int index) {
    sums->amplitude += amplitude;
    for (int octave = 0; octave < OCTAVES; octave++, index >>= 1) {
        int32_t previous = sums->previous[octave];
        sums->previous[octave] = (uint16_t)amplitude;
        if (index) sums->moved[octave] += pondear_abs(amplitude - previous);
        if (!(index & 1)) break;
        amplitude = (amplitude + previous) >> 1;
    }
}

static void add_level(modulation *sums, int32_t level, int index) {
    int32_t change = index ? level - sums->last : 0;
    if (change > 0) sums->rise += change * change;
    else sums->fall += change * change;
    sums->level += level;
    sums->highest = (uint8_t)pondear_max(sums->highest, level);
    sums->last = (uint8_t)level;
}

static void modulation_add(void *memory, const pondear_frame *frame) {
    modulation *sums = memory;
    for (int group = 0, from = 0; group < GROUPS; group++, sums++) {
        int to = first_band(group + 1, frame->bands);
        int32_t power_q8 = 0;
        for (int b = from; b < to; b++) power_q8 = pondear_max(power_q8, frame->raw_q8[b]);
        if (!frame->index) sums->full_scale_q8 = (int16_t)power_q8;
        if (power_q8 > sums->full_scale_q8) widen(sums, power_q8);
        add_amplitude(sums, pondear_exp2_neg_q15((sums->full_scale_q8 - power_q8) >> 1) >> 3, frame->index);
        add_level(sums, highest_level(frame->level, from, to), frame->index);
        from = to;
    }
}

static void modulation_finish(void *memory, pondear_summary *summary) {
    const modulation *sums = memory;
    for (int group = 0; group < GROUPS; group++, sums++) {
        int32_t least = (sums->amplitude >> 8) + 1;
        for (int octave = 0; octave < OCTAVES; octave++) {
            if (summary->frames >> octave < 2) pondear_emit(summary, octave ? summary->out[-1] : 0);  // too short
            else pondear_emit_log_ratio(summary, (sums->moved[octave] << octave) + least, least);
        }
        pondear_remove_mean(summary, OCTAVES);
        pondear_emit_ratio(summary, sums->level, 32 * summary->frames);
        pondear_emit(summary, 8 * sums->highest);
        pondear_emit_log_ratio(summary, sums->rise + summary->frames, sums->fall + summary->frames);
    }
}

const pondear_block pondear_modulation = {GROUPS * sizeof(modulation), 0, (OCTAVES + 3) * GROUPS, modulation_add,
                                          modulation_finish};

// Beats: how deeply a group pulses within a frame, at one, two and three times the bins' spacing. The products of
// bins that far apart add up to the spectrum of the group's envelope. Every other frame is enough, as they overlap.
#define SPACINGS 3
#define DEEPEST_Q8 511
typedef struct {
    int32_t weight, depth_q8[SPACINGS];
} beats;

typedef struct {
    int32_t re, im;
} phasor;

// A walk up the spectrum. By Parseval's theorem its sums fit 30 bits, since it takes no bin twice.
typedef struct {
    pair first, second, third;  // the last three bins, the newest first
    int32_t sign;               // the FFT leaves every other bin conjugated
    int32_t power;
    phasor products[SPACINGS];
} bin_walk;

// Adds a times the conjugate of b.
INLINE void correlate(phasor *sum, pair a, pair b) {
    sum->re = dot(a, b, sum->re);
    sum->im = cross(b, a, sum->im);
}

// Takes the bins at the places from `end` back to `start`, which is upwards in pitch.
OUT_OF_LINE void walk_slope(bin_walk *state, const uint32_t *bins, const uint16_t *start, const uint16_t *end) {
    bin_walk walk = *state;
    while (end != start) {
        pair stored = unpack(*(const word *)((const char *)bins + *--end));
        pair bin = make_pair(real(stored), walk.sign * imaginary(stored));
        walk.power = dot(walk.first, walk.first, walk.power);
        correlate(&walk.products[0], walk.first, walk.second);
        correlate(&walk.products[1], bin, walk.second);
        correlate(&walk.products[2], bin, walk.third);
        walk.third = walk.second, walk.second = walk.first, walk.first = bin;
        walk.sign = -walk.sign;
        KEEP_SCALAR(end);
    }
    *state = walk;
}

static uint32_t size_of(uint32_t wrapped) { return wrapped >> 31 ? -wrapped : wrapped; }

// The magnitude of a product with `offset` added, to within 7%.
static uint32_t magnitude(phasor a, int32_t offset) {
    uint32_t re = size_of((uint32_t)a.re + (uint32_t)offset), im = size_of((uint32_t)a.im);
    uint32_t smaller = re < im ? re : im, larger = re < im ? im : re;
    return larger + (smaller >> 2) + (smaller >> 3);
}

// The frames in which the group is loud count most.
static void add_depths(beats *sums, const bin_walk *walk, int32_t level) {
    static const int8_t UNDO_WINDOW_Q6[SPACINGS] = {43, -11, 0};  // a Hann window's own envelope gives -2/3 and 1/6
    int32_t square = multiply_floor(level, level, 2), weight = 1 + multiply_floor(square, square, 17);
    uint32_t power_unit = ((uint32_t)walk->power >> 8) + 1;
    for (int d = 0; d < SPACINGS; d++) {
        uint32_t depth_q8 = magnitude(walk->products[d], (walk->power >> 6) * UNDO_WINDOW_Q6[d]) / power_unit;
        sums->depth_q8[d] += weight * (int32_t)(depth_q8 < DEEPEST_Q8 ? depth_q8 : DEEPEST_Q8);
    }
    sums->weight += weight;
}

static void beats_add(void *memory, const pondear_frame *frame) {
    const uint16_t *slope = frame->spectrum->slopes;
    const uint16_t *places = frame->spectrum->places + *slope;  // the lowest slope lies under the first band's centre
    int last_place = -1;
    beats *sums = memory;
    bin_walk walk;
    if (frame->index & 1) return;

    walk.first = walk.second = walk.third = unpack(0);
    walk.sign = 1;
    for (int group = 0, from = 0, to; group < GROUPS; group++, sums++, from = to) {
        to = first_band(group + 1, frame->bands);
        walk.power = 0;
        UNROLLED for (int d = 0; d < SPACINGS; d++) walk.products[d].re = walk.products[d].im = 0;
        for (int b = from; b < to; b++) {
            slope += 4;
            const uint16_t *end = places + *slope;
            int repeats = end[-1] == last_place;  // a slope narrower than a bin borrows its neighbour's
            walk_slope(&walk, frame->bins, places, end - repeats);
            last_place = *places;
            places = end;
        }
        add_depths(sums, &walk, highest_level(frame->level, from, to));
    }
}

static void beats_finish(void *memory, pondear_summary *summary) {
    const beats *sums = memory;
    for (int group = 0; group < GROUPS; group++, sums++)
        for (int d = 0; d < SPACINGS; d++)
            pondear_emit_log_ratio(summary, sums->depth_q8[d] + 8 * sums->weight, sums->weight);
}

const pondear_block pondear_beats = {GROUPS * sizeof(beats), 0, SPACINGS * GROUPS, beats_add, beats_finish};
