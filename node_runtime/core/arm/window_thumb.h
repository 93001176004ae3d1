// The apply_window of window.c for Cortex-M chips. It takes the early and the late samples in turn, eight at a time,
// since there are too few registers to take them together.

typedef struct {
    int32_t gain, offset;
    const word *end;  // of the samples
} window_run;

// clang-format off
#if THUMB2_ASSEMBLY

// r12 holds the gain and lr the offset, and the stack the end.
#define BEGIN \
    "push {r4-r11, lr}\n" \
    "ldr r4, [r3, #8]\n" \
    "push {r4}\n" \
    "ldrd r12, lr, [r3]\n"
#define REPEAT_AND_END \
    "ldr r3, [sp]\n" \
    "cmp r0, r3\n" \
    "bne 1b\n" \
    "pop {r3-r11, pc}\n"

// Leaves the results for two samples in `first` and `weights`. Each takes the bottom (b) or top (t) weight.
#define WINDOW_TWO(first, weights, samples, first_half, second_half) \
    "smlabb " first ", " samples ", r12, lr\n" \
    "smlatb " samples ", " samples ", r12, lr\n" \
    "smulw" first_half " " first ", " first ", " weights "\n" \
    "smulw" second_half " " weights ", " samples ", " weights "\n"

NAKED void window_early(ARGUMENT const word *samples, ARGUMENT const word *rising, ARGUMENT word *points,
                        ARGUMENT const window_run *run) {
    __asm__(BEGIN
        "1:  ldm r0!, {r5, r7, r9, r11}\n"
            "ldm r1!, {r4, r6, r8, r10}\n"
            WINDOW_TWO("r3", "r4", "r5", "b", "t")
            WINDOW_TWO("r5", "r6", "r7", "b", "t")
            WINDOW_TWO("r7", "r8", "r9", "b", "t")
            WINDOW_TWO("r9", "r10", "r11", "b", "t")
            "stm r2!, {r3-r10}\n"
            REPEAT_AND_END);
}

NAKED void window_late(ARGUMENT const word *samples, ARGUMENT const word *falling, ARGUMENT half *imaginary,
                       ARGUMENT const window_run *run) {
    __asm__(BEGIN
        "1:  ldm r0!, {r4-r7}\n"
            "ldmdb r1!, {r8-r11}\n"
            WINDOW_TWO("r3", "r8", "r7", "t", "b")  "strh r3, [r2, #24]\n strh r8, [r2, #28]\n"
            WINDOW_TWO("r3", "r9", "r6", "t", "b")  "strh r3, [r2, #16]\n strh r9, [r2, #20]\n"
            WINDOW_TWO("r3", "r10", "r5", "t", "b") "strh r3, [r2, #8]\n  strh r10, [r2, #12]\n"
            WINDOW_TWO("r3", "r11", "r4", "t", "b") "strh r11, [r2, #4]\n strh r3, [r2], #32\n"
            REPEAT_AND_END);
}

#else

// r3 holds the gain, r12 the offset and lr the end.
#define BEGIN \
    ".syntax unified\n" \
    "push {r4-r7, lr}\n" \
    "ldm r3, {r3-r5}\n" \
    "mov r12, r4\n" \
    "mov lr, r5\n"
#define REPEAT_AND_END \
    "cmp r0, lr\n" \
    "bne 1b\n" \
    "pop {r4-r7, pc}\n"

#define WINDOW_ONE(sample, scratch, weight_offset) \
    "muls " sample ", r3\n add " sample ", r12\n" \
    "ldrh " scratch ", [r1, #" weight_offset "]\n" \
    "muls " sample ", " scratch "\n asrs " sample ", " sample ", #16\n"

// Leaves the results for the two samples in `both` in r4 and `both`.
#define WINDOW_TWO(both, first_offset, second_offset) \
    "sxth r4, " both "\n"             WINDOW_ONE("r4", "r7", first_offset) \
    "asrs " both ", " both ", #16\n"  WINDOW_ONE(both, "r7", second_offset)

NAKED void window_early(ARGUMENT const word *samples, ARGUMENT const word *rising, ARGUMENT word *points,
                        ARGUMENT const window_run *run) {
    __asm__(BEGIN
        "1:  ldm r0!, {r5, r6}\n"
            WINDOW_TWO("r5", "0", "2")   "stm r2!, {r4, r5}\n"
            WINDOW_TWO("r6", "4", "6")   "stm r2!, {r4, r6}\n"
            "ldm r0!, {r5, r6}\n"
            WINDOW_TWO("r5", "8", "10")  "stm r2!, {r4, r5}\n"
            WINDOW_TWO("r6", "12", "14") "stm r2!, {r4, r6}\n"
            "adds r1, #16\n"
            REPEAT_AND_END);
}

NAKED void window_late(ARGUMENT const word *samples, ARGUMENT const word *falling, ARGUMENT half *imaginary,
                       ARGUMENT const window_run *run) {
    __asm__(BEGIN
        "1:  subs r1, #16\n"
            "ldm r0!, {r5, r6}\n"
            WINDOW_TWO("r5", "14", "12") "strh r4, [r2, #0]\n  strh r5, [r2, #4]\n"
            WINDOW_TWO("r6", "10", "8")  "strh r4, [r2, #8]\n  strh r6, [r2, #12]\n"
            "ldm r0!, {r5, r6}\n"
            WINDOW_TWO("r5", "6", "4")   "strh r4, [r2, #16]\n strh r5, [r2, #20]\n"
            WINDOW_TWO("r6", "2", "0")   "strh r4, [r2, #24]\n strh r6, [r2, #28]\n"
            "adds r2, #32\n"
            REPEAT_AND_END);
}

#endif
// clang-format on

INLINE void apply_window(const pondear_spectrum_config *config, const word *frame, word *points, int32_t gain,
                         int32_t offset) {
    const word *late = frame + config->points / 2, *end = frame + config->frame / 2;
    const word *falling = config->window + (end - late);
    half *imaginary = (half *)points + 1, *last = imaginary + 2 * (config->points - 2);
    window_run run = {gain, offset, late};

    window_early(frame, config->window, points, &run);
    for (; (end - late) % 4; late++, imaginary += 4) {
        falling--;
        imaginary[0] = (half)scale_and_window(*late, 0, gain, offset, *falling, 1);
        imaginary[2] = (half)scale_and_window(*late, 1, gain, offset, *falling, 0);
    }
    run.end = end;
    if (late != end) window_late(late, falling, imaginary, &run);
    for (imaginary += 4 * (end - late); imaginary <= last; imaginary += 4) {  // the padding
        HOLD(imaginary);
        imaginary[0] = imaginary[2] = 0;
    }
}
