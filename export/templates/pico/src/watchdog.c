#include "watchdog.h"

#include <string.h>

#include "hardware/watchdog.h"
#include "pico/platform.h"

#define TIMEOUT_MS 8000  // about the longest that it can count

typedef struct {
    retained_state state;
    uint32_t crc;
} checked_state;

static checked_state __uninitialized_ram(kept);
static uint32_t owner;  // a checksum of what the copy is good for

extern char __flash_binary_end;  // it moves when the firmware changes

// The SDK leaves the first four scratch registers alone, and a reset does too.
#define FED_MS (watchdog_hw->scratch[0])

static size_t used_bytes(const retained_state *state) {
    size_t records = MIN(state->link.lorawan.backlog.capacity, count_of(state->calls));
    return offsetof(retained_state, calls) + records * sizeof *state->calls;
}

static uint32_t checksum(void) { return pondear_crc32(owner, &kept.state, used_bytes(&kept.state)); }

bool watchdog_start(const pondear_settings *settings, uint32_t model_id, retained_state *state, int64_t *off_ms) {
    owner = pondear_crc32(model_id ^ (uintptr_t)&__flash_binary_end, settings, sizeof *settings);
    bool resumed = kept.crc == checksum();
    if (resumed) {
        *state = kept.state;
        uint32_t until_fed_ms = FED_MS - (uint32_t)state->link.stepped_ms;
        *off_ms = watchdog_enable_caused_reboot() ? (int64_t)until_fed_ms + TIMEOUT_MS : -1;
    }
    kept.crc = ~checksum();  // a state that hangs the node at once is tried only once
    watchdog_enable(TIMEOUT_MS, true);
    return resumed;
}

void watchdog_feed(int64_t now_ms) {
    watchdog_update();
    FED_MS = (uint32_t)now_ms;
}

void save_state(const retained_state *state) {
    memcpy(&kept.state, state, used_bytes(state));
    kept.crc = checksum();
}
