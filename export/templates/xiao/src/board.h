// The XIAO nRF52840 Sense: its pins, lights, battery, flash and watchdog.
#ifndef BOARD_H
#define BOARD_H

#include <stdbool.h>

#include "nor.h"

enum { MICROPHONE_SUPPLY_PIN = 32 + 10, MICROPHONE_CLOCK_PIN = 32 + 0, MICROPHONE_DATA_PIN = 16 };
enum { PORT_TX_PIN = 32 + 11, PORT_RX_PIN = 32 + 12 };  // D6 and D7
enum { WATCHDOG_MS = 32000 };                           // after it was last fed, it resets the chip

typedef enum { DARK = 0, RED = 26, GREEN = 30, BLUE = 6 } colour;  // their pins

extern const pondear_nor board_log, board_clips;

// Switches off all that the node does not use. Returns whether it was the watchdog that reset it.
bool board_init(void);

void board_start_watchdog(void);
void board_feed_watchdog(void);

void board_light(colour lit);

// Whether this is the first start since node.uf2 was copied. It needs the clock.
bool board_just_copied(void);

// Whether USB power has come since the last call.
bool board_plugged_in(void);
void board_on_usb(void);

// These need the clock. The voltage is that of cells on the 3V3 pin, or of one on the pads; 0 on USB power.
uint16_t board_battery_mv(void);
uint32_t board_random(void);

#endif
