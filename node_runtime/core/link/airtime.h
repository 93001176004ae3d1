// LoRaWAN's regions, time on air, and the allowance that keeps a node within both law and fair use.
#ifndef PONDEAR_AIRTIME_H
#define PONDEAR_AIRTIME_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { PONDEAR_NO_MODEM, PONDEAR_WIO_E5, PONDEAR_RAK3172 };
enum {
    PONDEAR_EU868,
    PONDEAR_US915,
    PONDEAR_AU915,
    PONDEAR_AS923_1,
    PONDEAR_AS923_2,
    PONDEAR_AS923_3,
    PONDEAR_AS923_4
};
enum { PONDEAR_DEV_EUI = 1, PONDEAR_JOIN_EUI = 2, PONDEAR_KEY = 4 };

typedef struct {
    uint32_t budget_ms;  // of airtime in any 24 hours
    uint8_t modem, region;
    uint8_t spreading_factor;  // from 7 to pondear_slowest_factor
    uint8_t sub_band;          // from 1 to 8, in US915 and AU915
    uint32_t given;            // which of the next three to write to the modem; it keeps its own of the others
    uint8_t dev_eui[8], join_eui[8], key[16];
} pondear_radio;

// A bucket of airtime. It holds a sixth of the budget, and the rest comes in evenly through the day, so no 24 hours
// exceed the budget. Where the law has a duty cycle, each frame is also followed by 99 times its length of quiet.
typedef struct {
    int64_t full_ms;   // when the bucket is full again
    int64_t quiet_ms;  // when the quiet ends
} pondear_allowance;

// The time in which an empty bucket fills: a sixth of the budget, at five sixths a day.
#define PONDEAR_FILLING_MS UINT32_C(17280000)

int pondear_slowest_factor(int region);
int pondear_data_rate(int region, int spreading_factor);
uint32_t pondear_largest_payload(int region, int spreading_factor);

// Of one uplink at 125 kHz, with an 8-symbol preamble, a header, a CRC and coding rate 4/5.
uint32_t pondear_airtime_us(uint32_t payload_bytes, int spreading_factor);

// The time in which the bucket gains this much airtime.
uint32_t pondear_refill_ms(const pondear_radio *radio, uint32_t airtime_us);

// When a frame of this length may be sent.
int64_t pondear_allowed_ms(const pondear_allowance *allowance, const pondear_radio *radio, uint32_t airtime_us);

void pondear_spend(pondear_allowance *allowance, const pondear_radio *radio, uint32_t airtime_us, int64_t now_ms);

// Undoes the last pondear_spend, for a frame that the modem did not send.
void pondear_refund(pondear_allowance *allowance, const pondear_radio *radio, uint32_t airtime_us, int64_t now_ms);

#ifdef __cplusplus
}
#endif
#endif
