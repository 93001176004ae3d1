// The passes of fft.c for the Cortex-M4 and M7, in assembly since they need every register.
// Throughout, r12 holds the products' rounding term and lr holds a 1 in each half.
// clang-format off

#define BEGIN \
    "push {r4-r11, lr}\n" \
    "mov r12, #0x8000\n" \
    "mov lr, #0x10001\n"
#define END "pop {r4-r11, pc}\n"

// x = half_product(x, turn).
#define HALF_PRODUCT(x, turn, scratch) \
    "smlsd " scratch ", " x ", " turn ", r12\n" \
    "smladx " x ", " x ", " turn ", r12\n" \
    "pkhtb " x ", " x ", " scratch ", asr #16\n"

#define HALVE(x) "shadd16 " x ", " x ", lr\n"

// `difference` must be neither a nor b.
#define SUM_AND_DIFFERENCE(sum, difference, a, b) \
    "ssub16 " difference ", " a ", " b "\n" \
    "sadd16 " sum ", " a ", " b "\n"

// Leaves a butterfly's first to fourth outputs in even, even_j, odd and odd_j.
#define COMBINE(even, even_j, odd, odd_j) \
    "shadd16 " even ", " even ", " odd "\n" \
    "shasx " even_j ", " even_j ", " odd_j "\n" \
    "ssub16 " odd ", " even ", " odd "\n" \
    "ssax " odd_j ", " even_j ", " odd_j "\n"

// Four butterflies at a time.
NAKED void split_in_two(ARGUMENT word *lower, ARGUMENT word *upper, ARGUMENT uint32_t turn) {
    __asm__(BEGIN
            "push {r1}\n"
        "1:  ldm r1, {r8-r11}\n"
            "ldm r0, {r4-r7}\n"
            HALF_PRODUCT("r8", "r2", "r3") HALF_PRODUCT("r9", "r2", "r3")
            HALF_PRODUCT("r10", "r2", "r3") HALF_PRODUCT("r11", "r2", "r3")
            HALVE("r4") HALVE("r5") HALVE("r6") HALVE("r7")
            "sadd16 r3, r4, r8\n  ssub16 r8, r4, r8\n"
            "sadd16 r4, r5, r9\n  ssub16 r9, r5, r9\n"
            "sadd16 r5, r6, r10\n ssub16 r10, r6, r10\n"
            "sadd16 r6, r7, r11\n ssub16 r11, r7, r11\n"
            "stm r0!, {r3-r6}\n"
            "stm r1!, {r8-r11}\n"
            "ldr r3, [sp]\n"
            "cmp r0, r3\n"
            "bne 1b\n"
            "add sp, #4\n"
            END);
}

// Two neighbouring butterflies at a time, so that each load and store moves two points. That needs the distance
// between a block's quarters, in bytes, as a constant. The stack holds the ends of the block's first quarter and
// of the points, and the next twiddles.
#define DEFINE_SPLIT(name, quarter) \
NAKED void name(ARGUMENT word *points, ARGUMENT const word *end, ARGUMENT const uint32_t *turns) { \
    __asm__(BEGIN \
            "sub sp, #12\n" \
            "str r1, [sp, #4]\n" \
            "mov r4, r2\n" \
        "1:  ldm r4!, {r1-r3}\n" \
            "str r4, [sp, #8]\n" \
            "add r4, r0, #" quarter "\n" \
            "str r4, [sp]\n" \
        "2:  ldrd r4, r5, [r0, #" quarter "]\n" \
            "ldrd r6, r7, [r0, #3 * " quarter "]\n" \
            HALF_PRODUCT("r4", "r1", "r8") HALF_PRODUCT("r5", "r1", "r8") \
            HALF_PRODUCT("r6", "r3", "r8") HALF_PRODUCT("r7", "r3", "r8") \
            SUM_AND_DIFFERENCE("r4", "r8", "r4", "r6") \
            SUM_AND_DIFFERENCE("r5", "r9", "r5", "r7") \
            "ldrd r6, r7, [r0, #2 * " quarter "]\n" \
            HALF_PRODUCT("r6", "r2", "r10") HALF_PRODUCT("r7", "r2", "r10") \
            "ldr r10, [r0]\n" \
            HALVE("r10") \
            SUM_AND_DIFFERENCE("r6", "r11", "r10", "r6") \
            COMBINE("r6", "r11", "r4", "r8") \
            "str r4, [r0, #2 * " quarter "]\n" \
            "ldr r10, [r0, #4]\n" \
            HALVE("r10") \
            SUM_AND_DIFFERENCE("r7", "r4", "r10", "r7") \
            COMBINE("r7", "r4", "r5", "r9") \
            "strd r11, r4, [r0, #" quarter "]\n" \
            "str r5, [r0, #2 * " quarter " + 4]\n" \
            "strd r8, r9, [r0, #3 * " quarter "]\n" \
            "stm r0!, {r6, r7}\n" \
            "ldr r4, [sp]\n" \
            "cmp r0, r4\n" \
            "bne 2b\n" \
            "add r0, #3 * " quarter "\n" \
            "ldrd r5, r4, [sp, #4]\n" \
            "cmp r0, r5\n" \
            "bne 1b\n" \
            "add sp, #12\n" \
            END); \
}

DEFINE_SPLIT(split_by_4, "16")
DEFINE_SPLIT(split_by_16, "64")
DEFINE_SPLIT(split_by_64, "256")

NAKED void split_last(ARGUMENT word *points, ARGUMENT const word *end, ARGUMENT const uint32_t *turns) {
    __asm__(BEGIN
        "1:  .rept 2\n"
            "ldm r0, {r4-r7}\n"
            "ldm r2!, {r8-r10}\n"
            HALVE("r4")
            HALF_PRODUCT("r5", "r8", "r3") HALF_PRODUCT("r6", "r9", "r3") HALF_PRODUCT("r7", "r10", "r3")
            SUM_AND_DIFFERENCE("r3", "r8", "r4", "r6")
            SUM_AND_DIFFERENCE("r9", "r10", "r5", "r7")
            COMBINE("r3", "r8", "r9", "r10")
            "stm r0!, {r3, r8-r10}\n"
            ".endr\n"
            "cmp r0, r1\n"
            "bne 1b\n"
            END);
}

// clang-format on

INLINE void split_long(word *points, const word *end, const uint32_t *turns, int step) {
    if (step == 4) split_by_4(points, end, turns);
    else if (step == 16) split_by_16(points, end, turns);
    else if (step == 64) split_by_64(points, end, turns);
    else split(points, end, turns, 256);  // too far apart for the offsets of ldrd
}
