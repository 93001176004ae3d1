// Calls a contender's step() on each input that the emulator writes into its `input`.
#include <stdint.h>

#define BOARD ((volatile uint32_t *)0x40000000)

void setup(void);
void step(void);

int main(void) {
    setup();
    while (BOARD[0]) {
        step();
        BOARD[0] = 0;
    }
    return 0;
}
