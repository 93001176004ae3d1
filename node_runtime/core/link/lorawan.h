// Decides what LoRaWAN sends and when. Frames are unconfirmed, and each is sent at most once.
//
// To keep that promise across restarts, store the state whenever a step has changed `revision`, before the bytes that
// it wrote reach the modem.
#ifndef PONDEAR_LORAWAN_H
#define PONDEAR_LORAWAN_H

#include "backlog.h"
#include "heartbeat.h"
#include "modem.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PONDEAR_NEVER INT64_C(0x4000000000000000)

// The small members come first, where Thumb's short instructions reach them.
typedef struct {
    uint8_t awake, set_up, rate_fixed;
    uint8_t spreading_factor;  // at which airtime is booked
    uint8_t room;              // a limit on records, after a frame was too long; 0 for none
    uint8_t joined;
    uint8_t asking;      // the next frame carries a check of the link
    uint8_t unanswered;  // checks in a row
    uint8_t fault;       // the outcome of the job that failed last, until a join or a send works
    uint8_t revision;
    uint8_t booked_records;  // in the frame that is with the modem
    uint8_t beat_waits, beat_sending;
    uint8_t sent_state, state;  // the flags of the newest heartbeat at the last send, and now
    uint8_t boot;
    uint16_t sequence;  // of the next record, once a frame that is with the modem has gone

    uint32_t booked_us;  // the airtime of that frame, or of a join
    uint32_t backoff_ms;
    uint32_t beat_model;
    uint32_t unreported_s;  // time listened that rounding took from the heartbeats sent
    const pondear_radio *radio;
    pondear_backlog backlog;

    int64_t next_ms;   // when a step next has work
    int64_t retry_ms;  // after a fault
    int64_t ask_ms;    // when the next check of the link is due
    int64_t beat_sent_ms;
    int64_t beat_due_ms;  // PONDEAR_NEVER while `beat` is empty, or waits for more
    pondear_allowance allowance;
    pondear_heartbeat beat;  // all the heartbeats since the last that was sent, merged
    pondear_modem modem;
} pondear_lorawan;

// `radio` and `calls` must outlive it.
void pondear_lorawan_init(pondear_lorawan *lorawan, const pondear_radio *radio, uint8_t boot, pondear_calls *calls,
                          uint16_t capacity, int64_t now_ms);

// Carries on from stored bytes, with the modem still to be set up. `shift_ms` takes their times to this start's clock.
// If it is not `exact`, it must assume that no time has passed, which can only save airtime.
void pondear_lorawan_resume(pondear_lorawan *lorawan, const pondear_radio *radio, pondear_calls *calls,
                            int64_t shift_ms, int exact, int64_t now_ms);

// Each returns 0 if it cannot take this now.
int pondear_lorawan_add(pondear_lorawan *lorawan, const pondear_calls *calls, int64_t now_ms);
int pondear_lorawan_add_heartbeat(pondear_lorawan *lorawan, const pondear_heartbeat *beat, uint32_t model,
                                  int64_t now_ms);

// Does what is due, and sets `next_ms`. It writes at most one command.
void pondear_lorawan_step(pondear_lorawan *lorawan, int64_t now_ms, const pondear_output *output);

void pondear_lorawan_receive(pondear_lorawan *lorawan, uint8_t byte, int64_t now_ms);

// Ends the talk with the modem when its port is lost, or when the last step's bytes were not `written` to it.
void pondear_lorawan_abandon(pondear_lorawan *lorawan, int written, int64_t now_ms);

#ifdef __cplusplus
}
#endif
#endif
