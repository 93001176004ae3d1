// The take_four and add_tiles of dense.c for the Cortex-M0+, which make one multiplication serve two weights.
//
// The high half of (u + 65536 v) (y + 65536 x) is ux + vy, provided that all four are unsigned and that it fits.
// So inputs are taken by their magnitudes, which are at most 128. The weight of a negative input is inverted
// instead, from u to 255 - u, which adds 255 times the magnitude to every sum.

// Each two inputs become a word of their magnitudes, and a word that inverts their weights.
INLINE void take_four(layer *at, const int8_t *inputs) {
    UNROLLED for (int i = 0; i < 4; i++) {
        half *two = (half *)at->end + i / 2 * 4;
        int32_t input = inputs[i], sign = input >> 31;
        two[2 + i % 2] = (half)sign;
        at->total += input;
        at->negative -= input & sign;
        two[1 - i % 2] = (half)((input ^ sign) - sign);
        HOLD(at->total);
        HOLD(at->negative);
    }
    at->end += 4;
    HOLD(at->end);
}

// clang-format off

// Adds the two inputs in r3 and r4 to two neurons' sums. r2 masks the even bytes.
#define ADD_ROWS(weights, a, b) \
    "eors " weights ", r4\n" \
    "lsrs r7, " weights ", #8\n" \
    "ands " weights ", r2\n muls " weights ", r3\n lsrs " weights ", " weights ", #16\n add " a ", " weights "\n" \
    "ands r7, r2\n muls r7, r3\n lsrs r7, r7, #16\n add " b ", r7\n"

#define ADD_TILE \
    ".rept 2\n" \
    "ldm r1!, {r3, r4}\n" \
    "ldm r0!, {r5, r6}\n" \
    ADD_ROWS("r5", "r8", "r9") ADD_ROWS("r6", "r10", "r11") \
    ".endr\n"

#define TO_HIGH_REGISTERS "mov r8, r4\n mov r9, r5\n mov r10, r6\n mov r11, r7\n"
#define FROM_HIGH_REGISTERS "mov r4, r8\n mov r5, r9\n mov r6, r10\n mov r7, r11\n"

// A turn of the loop takes two tiles, so an odd number of them starts in its middle.
NAKED void add_tiles(ARGUMENT layer *at, ARGUMENT int32_t *sums) {
    __asm__(".syntax unified\n"
            "push {r4-r7, lr}\n"
            FROM_HIGH_REGISTERS
            "push {r0, r1, r3-r7}\n"
            "ldr r3, [r0, #4]\n"
            "ldm r3!, {r4-r7}\n"
            "str r3, [r0, #4]\n"
            TO_HIGH_REGISTERS
            "ldm r0, {r0-r3}\n"
            "movs r1, r2\n"
            "mov r12, r3\n"
            "movs r2, #255\n lsls r2, r2, #16\n adds r2, #255\n"
            "subs r3, r3, r1\n"
            "lsls r3, r3, #27\n"
            "bmi 2f\n"
        "1:" ADD_TILE
        "2:" ADD_TILE
            "cmp r1, r12\n"
            "bne 1b\n"
            FROM_HIGH_REGISTERS
            "pop {r2, r3}\n"
            "str r0, [r2]\n"
            "stm r3!, {r4-r7}\n"
            "pop {r3-r7}\n"
            TO_HIGH_REGISTERS
            "pop {r4-r7, pc}\n");
}

// clang-format on
