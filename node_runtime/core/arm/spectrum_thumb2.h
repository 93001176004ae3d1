// The sum_slope of spectrum.c for the Cortex-M4 and M7. It jumps into a loop of eight steps, each 16 bytes long, at
// the place that leaves whole turns.

INLINE uint32_t sum_slope(const word *bins, const uint16_t **places, int count, ramp *weighted) {
    uint32_t total = 0, low = 0, high = 0, scratch;
    // clang-format off
    __asm__("sub %[scratch], %[total], %[count], lsl #4\n"
            "and %[scratch], %[scratch], #7 * 16\n"
            "add pc, %[scratch]\n"
            "nop.n\n"  // the program counter reads as two instructions on
        "1:  .rept 8\n"
            "ldrh.w %[scratch], [%[places]], #2\n"
            "umlal %[low], %[high], %[total], %[rise]\n"
            "ldr.w %[scratch], [%[bins], %[scratch]]\n"
            "smlad %[total], %[scratch], %[scratch], %[total]\n"
            ".endr\n"
            "subs %[count], #8\n"
            "bgt 1b\n"
            : [total] "+&r"(total), [low] "+&r"(low), [high] "+&r"(high), [places] "+&r"(*places),
              [count] "+&r"(count), [scratch] "=&r"(scratch)
            : [bins] "r"(bins), [rise] "r"(weighted->rise_q32)
            : "cc", "memory");
    // clang-format on
    weighted->sum = (uint64_t)high << 32 | low;
    return total;
}
