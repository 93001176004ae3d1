// From reset to main, on Cortex-M and RV32.
#include <stdint.h>

extern uint32_t data_start[], data_end[], data_image[], bss_end[], stack_top[];
int main(void);

__attribute__((noinline, noreturn)) void halt(void) {
    for (;;) __asm__ volatile("wfi");
}

__attribute__((used, noreturn)) void start(void) {
    volatile uint32_t *to = data_start;  // volatile, or the loops would become calls into a C library
    for (const uint32_t *from = data_image; to < data_end;) *to++ = *from++;
    while (to < bss_end) *to++ = 0;
    main();
    halt();
}

#ifdef __riscv
__attribute__((naked, section(".vectors"))) void reset(void) { __asm__("la sp, stack_top\n j start"); }
#else
__attribute__((used, section(".vectors"))) static const struct {
    uint32_t *stack;
    void (*reset)(void), (*nmi)(void), (*hard_fault)(void);
} vectors = {stack_top, start, halt, halt};
#endif
