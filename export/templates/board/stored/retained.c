#include "retained.h"

#include "scale.h"

static struct {
    uint32_t crc;
    uint32_t fed_ms;  // the low bits of the time
    retained_state state;
} kept __attribute__((section(".uninitialized_data.kept")));  // the Pico SDK's name for RAM that is never cleared

static uint32_t owner;  // a checksum of what the copy is good for

static size_t used_bytes(const retained_state *state) {
    size_t bytes = offsetof(retained_state, calls) + state->link.lorawan.backlog.capacity * sizeof *state->calls;
    return bytes < sizeof *state ? bytes : sizeof *state;
}

static uint32_t checksum(void) { return pondear_crc32(owner, &kept.state, used_bytes(&kept.state)); }

bool retained_recover(const pondear_settings *settings, uint32_t version, retained_state *state) {
    owner = pondear_crc32(version, settings, sizeof *settings);
    uint32_t crc = checksum();
    bool whole = kept.crc == crc;
    if (whole) pondear_copy_bytes(state, &kept.state, used_bytes(&kept.state));
    kept.crc = ~crc;  // a state that hangs the node at once is tried only once
    return whole;
}

void retained_save(const retained_state *state) {
    pondear_copy_bytes(&kept.state, state, used_bytes(state));
    kept.crc = checksum();
}

void retained_note_feeding(int64_t now_ms) { kept.fed_ms = (uint32_t)now_ms; }

int64_t retained_fed_ms(void) {
    int64_t saved_ms = kept.state.link.stepped_ms;
    return saved_ms + (kept.fed_ms - (uint32_t)saved_ms);
}
