// The clocks, sleep and the battery.
#ifndef POWER_H
#define POWER_H

#include <stdbool.h>
#include <stdint.h>

// Runs from the 12 MHz crystal, with both PLLs off.
void power_init(void);

int64_t now_ms(void);

// The processor's speeds, slowest first. The UARTs and the timer do not change with it.
enum { POWER_SPEEDS = 4 };
uint32_t power_speed_hz(int speed);
void power_set_speed(int speed);

// What must keep running during sleep, besides the timer and the watchdog.
enum { POWER_UARTS = 1, POWER_AUDIO = 2 };

// Returns after `ms`, or as soon as an interrupt has called power_wake, even before this call.
void power_sleep(uint32_t ms, unsigned keep);
void power_wake(void);

uint16_t power_battery_mv(void);

#endif
