#include "port.h"

#include "hardware/gpio.h"
#include "hardware/irq.h"
#include "hardware/sync.h"
#include "hardware/uart.h"
#include "hardware/watchdog.h"
#include "pins.h"
#include "power.h"

#define RING_BYTES 1024

typedef struct {
    uint8_t bytes[RING_BYTES];
    uint32_t written, taken;
} ring;

static volatile ring incoming, outgoing;

static uint32_t length(const volatile ring *of) { return of->written - of->taken; }

static void put(volatile ring *into, uint8_t byte) {
    into->bytes[into->written % RING_BYTES] = byte;
    into->written++;
}

static uint8_t take(volatile ring *from) {
    uint8_t byte = from->bytes[from->taken % RING_BYTES];
    from->taken++;
    return byte;
}

// The interrupt comes as the FIFO drains, so it is wanted only while bytes wait behind a full one.
static void transmit(void) {
    while (length(&outgoing) && uart_is_writable(PORT_UART)) uart_get_hw(PORT_UART)->dr = take(&outgoing);
    uart_set_irq_enables(PORT_UART, true, length(&outgoing) > 0);
}

static void on_interrupt(void) {
    while (uart_is_readable(PORT_UART)) {
        uint8_t byte = (uint8_t)uart_get_hw(PORT_UART)->dr;
        if (length(&incoming) < RING_BYTES) put(&incoming, byte);
        power_wake();
    }
    transmit();
}

void port_init(uint32_t baud) {
    uart_init(PORT_UART, baud);
    gpio_set_function(PORT_TX_PIN, GPIO_FUNC_UART);
    gpio_set_function(PORT_RX_PIN, GPIO_FUNC_UART);
    gpio_disable_pulls(PORT_TX_PIN);  // an idle line is high, and would feed the pull-down
    gpio_pull_up(PORT_RX_PIN);
    irq_set_exclusive_handler(UART_IRQ_NUM(PORT_UART), on_interrupt);
    irq_set_enabled(UART_IRQ_NUM(PORT_UART), true);
    uart_set_irq_enables(PORT_UART, true, false);
}

void port_write(uint8_t byte) {
    if (length(&outgoing) == RING_BYTES) {
        while (length(&outgoing) == RING_BYTES) power_sleep(10, POWER_UARTS | POWER_AUDIO);
        power_wake();       // for whatever woke it meanwhile
        watchdog_update();  // a slow line is no hang
    }
    put(&outgoing, byte);
    uint32_t interrupts = save_and_disable_interrupts();
    transmit();
    restore_interrupts(interrupts);
}

bool port_read(uint8_t *byte) {
    if (!length(&incoming)) return false;
    *byte = take(&incoming);
    return true;
}

bool port_sending(void) { return length(&outgoing) || uart_get_hw(PORT_UART)->fr & UART_UARTFR_BUSY_BITS; }
