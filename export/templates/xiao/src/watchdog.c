#include "watchdog.h"

#include "nrf52840.h"
#include "scale.h"

enum { TIMEOUT_MS = 2 * WATCHDOG_FEED_MS };
enum { RESTART_MS = 250 };  // for the bootloader, and for the slow crystal to start

static struct {
    uint32_t crc;
    uint32_t fed_ms;  // the low bits of the time
    retained_state state;
} kept __attribute__((section(".kept")));

static uint32_t kept_for;

static size_t used_bytes(const retained_state *state) {
    size_t bytes = offsetof(retained_state, calls) + state->link.lorawan.backlog.capacity * sizeof *state->calls;
    return bytes < sizeof *state ? bytes : sizeof *state;
}

static uint32_t checksum(void) { return pondear_crc32(kept_for, &kept.state, used_bytes(&kept.state)); }

bool recover_state(uint32_t owner, retained_state *state) {
    kept_for = owner;
    uint32_t crc = checksum();
    bool whole = kept.crc == crc;
    if (whole) pondear_copy_bytes(state, &kept.state, used_bytes(&kept.state));
    kept.crc = ~crc;  // a state that hangs the node at once is tried only once
    return whole;
}

int64_t watchdog_reset_ms(void) {
    int64_t kept_ms = kept.state.link.stepped_ms;
    return kept_ms + (kept.fed_ms - (uint32_t)kept_ms) + TIMEOUT_MS + RESTART_MS;
}

void watchdog_start(void) {
    WDT_CONFIG = WDT_RUNS_IN_SLEEP;
    WDT_CRV = TIMEOUT_MS / 1000 * RTC_HZ;
    WDT_RREN = 1;
    WDT_START = 1;
}

void watchdog_feed(int64_t now_ms) {
    WDT_RR0 = WDT_RELOAD;
    kept.fed_ms = (uint32_t)now_ms;
}

void save_state(const retained_state *state) {
    pondear_copy_bytes(&kept.state, state, used_bytes(state));
    kept.crc = checksum();
}
