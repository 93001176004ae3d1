// A whole node, from a label to the air: when to listen, heartbeats, and a serial link or a LoRaWAN modem.
//
//     static pondear_link link;
//     static pondear_calls calls[PONDEAR_LINK_RECORDS];
//     const pondear_output uart = {uart_write, NULL};
//     pondear_link_init(&link, &config, &model, random_boot_id, calls, PONDEAR_LINK_RECORDS, now_ms());
//     for (;;) {
//         while (uart_readable()) pondear_link_receive(&link, uart_read(), now_ms());
//         uint32_t wait_ms = pondear_link_step(&link, now_ms(), &uart);
//         if (link.listening) ...  // pondear_link_hear for each block, and pondear_link_event for each event
//         else sleep(wait_ms);     // or until the UART has a byte
//     }
//
// Times are milliseconds on a clock that never jumps or stops, also in sleep. Nothing here waits, and no call may
// interrupt another.
#ifndef PONDEAR_LINK_H
#define PONDEAR_LINK_H

#include "heartbeat.h"
#include "hours.h"
#include "lorawan.h"

#ifdef __cplusplus
extern "C" {
#endif

// Records that wait for airtime. Fewer make counts coarser. Give at least one for each class that may call in a night.
enum { PONDEAR_LINK_RECORDS = 32 };

// It has no pointers and the same layout on every little-endian chip, so it can lie in flash.
typedef struct {
    pondear_hours hours;
    pondear_radio radio;  // with no modem, full packets go out as serial frames
    uint32_t heartbeat_ms;
    uint32_t baud;  // for the caller's UART
    char name[36];  // in serial frames; it ends with a 0
} pondear_link_config;

typedef struct {
    uint8_t listening;  // after pondear_link_step: whether the microphone should be on
    uint8_t has_model;
    uint16_t battery_mv;  // the caller keeps it up to date; 0 if unknown
    uint32_t lost;        // detections that found no room, since the last heartbeat
    const pondear_link_config *config;
    int64_t began_ms, stepped_ms;
    int64_t review_ms;  // when `listening` may next change
    pondear_sender sender;
    pondear_lorawan lorawan;
    pondear_monitor monitor;
} pondear_link;

// `config` and `calls` must outlive the link. `boot` must differ at every start: see pondear_sender_init.
// With a `model` of NULL the node never listens, and its heartbeats say PONDEAR_NO_MODEL.
void pondear_link_init(pondear_link *link, const pondear_link_config *config, const pondear_model *model, uint32_t boot,
                       pondear_calls *calls, uint16_t capacity, int64_t now_ms);

// In place of pondear_link_init, when `link` and `calls` hold the bytes of an earlier start with the same config,
// such as in RAM that outlasts a watchdog's reset. The caller checks that they are whole. The airtime that was spent,
// the numbering and the waiting records carry on; a frame that was with the modem is not sent again. `off_ms` is the
// time since that start's last step, or -1 if it is unknown.
void pondear_link_resume(pondear_link *link, const pondear_link_config *config, const pondear_model *model,
                         uint32_t boot, pondear_calls *calls, int64_t now_ms, int64_t off_ms);

// Does what is due, and returns the milliseconds until it is needed again. Call it also after any other call.
// It writes at most PONDEAR_MOST_WRITTEN bytes.
uint32_t pondear_link_step(pondear_link *link, int64_t now_ms, const pondear_output *output);

// Takes a byte from the modem.
void pondear_link_receive(pondear_link *link, uint8_t byte, int64_t now_ms);

// Whether the modem may speak. While it may not, the UART can be off.
int pondear_link_awaits_reply(const pondear_link *link);

// Takes the figures of a block that was analysed. The seconds listened are the sum of these.
void pondear_link_hear(pondear_link *link, const pondear_block *block);

// Says why no audio comes: PONDEAR_NO_MICROPHONE or PONDEAR_STALLED. It holds until a block with a signal.
void pondear_link_fault(pondear_link *link, uint8_t flag);

// Takes an event, and passes over one that was not accepted. `origin_ms` is when the first sample after
// pondear_init was captured.
void pondear_link_event(pondear_link *link, const pondear_event *event, int64_t origin_ms, int64_t now_ms,
                        const pondear_output *output);

// For a board with a clock of its own. A modem's network sets the time without this.
void pondear_link_set_time(pondear_link *link, uint32_t unix_s, int64_t now_ms);

#ifdef __cplusplus
}
#endif
#endif
