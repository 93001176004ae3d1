// The UART of the modem or the serial link. Interrupts move the bytes, so that no call holds up the audio.
#ifndef PORT_H
#define PORT_H

#include <stdbool.h>
#include <stdint.h>

void port_init(uint32_t baud);

// It waits only when a kilobyte is still unsent.
void port_write(uint8_t byte);
bool port_read(uint8_t *byte);
bool port_sending(void);

#endif
