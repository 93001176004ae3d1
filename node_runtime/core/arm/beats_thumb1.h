// The correlate_at of pool_groups.c for the Cortex-M0+. r12 and r3 hold the sum, and lr the end.
// clang-format off

NAKED void correlate_at(ARGUMENT phasor *product, ARGUMENT const pair *next, ARGUMENT const pair *end,
                        ARGUMENT int spacing) {
    __asm__(".syntax unified\n"
            "push {r0, r4-r7, lr}\n"
            "mov lr, r2\n"
            "lsls r3, r3, #3\n"
            "subs r2, r1, r3\n"
            "ldm r0, {r0, r3}\n"
            "mov r12, r0\n"
            "b 2f\n"
        "1:  ldm r1!, {r4, r5}\n"
            "ldm r2!, {r6, r7}\n"
            "movs r0, r4\n muls r0, r6\n add r12, r0\n"
            "muls r6, r5\n adds r3, r3, r6\n"
            "muls r5, r7\n add r12, r5\n"
            "muls r4, r7\n subs r3, r3, r4\n"
        "2:  cmp r1, lr\n"
            "bne 1b\n"
            "pop {r0}\n"
            "mov r2, r12\n"
            "stm r0!, {r2, r3}\n"
            "pop {r4-r7, pc}\n");
}

// clang-format on
