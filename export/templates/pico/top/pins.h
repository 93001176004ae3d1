// How the node is wired, by GPIO number. A new export keeps your changes, and builds the firmware with them.
#ifndef PINS_H
#define PINS_H

// The modem or the serial link, and a console that only prints, at 115200 baud.
#define PORT_UART uart0
#define PORT_TX_PIN 0
#define PORT_RX_PIN 1
#define CONSOLE_UART uart1
#define CONSOLE_TX_PIN 4

// An I2S microphone on the left channel. Its word clock is on the pin after its bit clock.
#define MICROPHONE_CLOCK_PIN 10
#define MICROPHONE_DATA_PIN 12
#define MICROPHONE_POWER_PIN 13  // its supply, so that it can be switched off

// The Pico has a third of VSYS on this pin.
#define BATTERY_PIN 29
#define BATTERY_DIVIDER 3

#define LED_PIN 25

#endif
