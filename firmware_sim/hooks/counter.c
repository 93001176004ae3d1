// Counts what the emulated chip executes. It runs on the host, once for each straight run of code: a hook in
// Python would take most of the time. machine.py mirrors these structures.
#include <stdint.h>

typedef struct {
    uint16_t bytes, instructions, cycles;
    uint16_t stage;  // 0 for shared helpers, whose cost goes to the stage that called them
    uint16_t moves_stack;
    uint64_t runs;
} block;

typedef struct {
    block *blocks;  // one for each halfword of flash
    void (*analyse)(uint32_t address, uint32_t bytes);
    int (*read_register)(void *emulator, int which, void *value);
    uint64_t *instructions, *cycles;  // by stage
    uint64_t clock;                   // all the cycles
    uint32_t flash_bytes, stack_pointer, taken_cycles;
    uint32_t next, stage, lowest_stack, stack_moved;
} counter;

void count_block(void *emulator, uint64_t address, uint32_t bytes, counter *count) {
    if (address >= count->flash_bytes) return;
    block *entered = &count->blocks[address / 2];
    if (entered->bytes != bytes) count->analyse((uint32_t)address, bytes);
    if (entered->stage) count->stage = entered->stage;
    uint32_t cycles = entered->cycles + (address == count->next ? 0 : count->taken_cycles);
    count->instructions[count->stage] += entered->instructions;
    count->cycles[count->stage] += cycles;
    count->clock += cycles;
    count->next = (uint32_t)address + bytes;
    entered->runs++;

    if (count->stack_moved) {
        uint64_t stack = 0;
        count->read_register(emulator, (int)count->stack_pointer, &stack);
        if (stack && stack < count->lowest_stack) count->lowest_stack = (uint32_t)stack;
    }
    count->stack_moved = entered->moves_stack;
}
