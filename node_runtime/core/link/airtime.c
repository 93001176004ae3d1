#include "airtime.h"

#include "scale.h"

enum { OVERHEAD_BYTES = 13 };
enum { HANDOVER_MS = 1000 };  // a frame leaves up to this long after it was booked

// AU915 and AS923 are taken with their dwell limit of 400 ms, which US915 always has.
int pondear_slowest_factor(int region) { return region == PONDEAR_EU868 ? 12 : 10; }

int pondear_data_rate(int region, int spreading_factor) {
    return (region == PONDEAR_US915 ? 10 : 12) - spreading_factor;
}

// 222 bytes is what a repeater allows.
uint32_t pondear_largest_payload(int region, int spreading_factor) {
    static const uint8_t european[] = {222, 222, 115, 51}, dwell_limited[] = {222, 125, 53, 11};
    int row = spreading_factor < 10 ? spreading_factor - 7 : 3;
    return region == PONDEAR_EU868 ? european[row] : dwell_limited[row];
}

uint32_t pondear_airtime_us(uint32_t payload_bytes, int spreading_factor) {
    uint32_t factor = (uint32_t)spreading_factor;
    uint32_t bits = 8 * (payload_bytes + OVERHEAD_BYTES) + 44 - 4 * factor;
    uint32_t bits_in_block = 4 * (factor >= 11 ? factor - 2 : factor);
    uint32_t blocks = pondear_divide(bits + bits_in_block - 1, bits_in_block);
    uint32_t quarter_symbols = 49 + 4 * (8 + 5 * blocks);  // the preamble lasts 12.25 symbols
    return quarter_symbols * 2 << factor;                  // and a symbol 8 << factor microseconds
}

uint32_t pondear_refill_ms(const pondear_radio *radio, uint32_t airtime_us) {
    return (uint32_t)pondear_scale(airtime_us, 6 * (PONDEAR_FILLING_MS / 1000), radio->budget_ms) + 1;
}

int64_t pondear_allowed_ms(const pondear_allowance *allowance, const pondear_radio *radio, uint32_t airtime_us) {
    int64_t affordable_ms = allowance->full_ms + pondear_refill_ms(radio, airtime_us) - PONDEAR_FILLING_MS;
    return pondear_later(allowance->quiet_ms, affordable_ms);
}

void pondear_spend(pondear_allowance *allowance, const pondear_radio *radio, uint32_t airtime_us, int64_t now_ms) {
    int one_percent = radio->region != PONDEAR_US915 && radio->region != PONDEAR_AU915;
    allowance->full_ms = pondear_later(allowance->full_ms, now_ms) + pondear_refill_ms(radio, airtime_us);
    allowance->quiet_ms = one_percent ? now_ms + HANDOVER_MS + pondear_divide(airtime_us, 10) : now_ms;
}

void pondear_refund(pondear_allowance *allowance, const pondear_radio *radio, uint32_t airtime_us, int64_t now_ms) {
    allowance->full_ms -= pondear_refill_ms(radio, airtime_us);
    allowance->quiet_ms = now_ms;
}
