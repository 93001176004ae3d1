// The add_tiles of dense.c for the Cortex-M4 and M7, in assembly since it needs every register.
// clang-format off

// Adds two inputs to two neurons' sums, as add_rows does.
#define ADD_ROWS(inputs, weights, a, b) \
    "uxtb16 r12, " weights "\n" \
    "uxtb16 " weights ", " weights ", ror #8\n" \
    "smlad " a ", r12, " inputs ", " a "\n" \
    "smlad " b ", " weights ", " inputs ", " b "\n"

#define ADD_TILE \
    "ldm r0!, {r8-r11}\n" \
    "ldm r2!, {r1, lr}\n" \
    ADD_ROWS("r1", "r8", "r4", "r5") ADD_ROWS("r1", "r9", "r6", "r7") \
    ADD_ROWS("lr", "r10", "r4", "r5") ADD_ROWS("lr", "r11", "r6", "r7")

// A turn of the loop takes four tiles, and the first turn starts where that leaves whole ones.
NAKED void add_tiles(ARGUMENT layer *at, ARGUMENT int32_t *sums) {
    __asm__("push {r0, r1, r3-r11, lr}\n"
            "mov r12, r0\n"
            "ldm r12, {r0-r3}\n"
            "ldm r1!, {r4-r7}\n"
            "str r1, [r12, #4]\n"
            "sub r1, r3, r2\n"
            "lsls r1, r1, #28\n"  // the count's two lowest bits go to the carry and the sign
            "bcc 0f\n"
            "bmi 2f\n"
            "b 3f\n"
        "0:  bmi 4f\n"
        "1:" ADD_TILE
        "2:" ADD_TILE
        "3:" ADD_TILE
        "4:" ADD_TILE
            "cmp r2, r3\n"
            "bne 1b\n"
            "pop {r2, r3}\n"
            "str r0, [r2]\n"
            "stm r3, {r4-r7}\n"
            "pop {r3-r11, pc}\n");
}

// clang-format on
