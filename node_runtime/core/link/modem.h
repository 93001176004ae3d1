// The AT commands of Seeed's Wio-E5 and of the RAK3172 with RUI3. A job is a list of commands, with one outcome.
#ifndef PONDEAR_MODEM_H
#define PONDEAR_MODEM_H

#include "airtime.h"
#include "packet.h"

#ifdef __cplusplus
extern "C" {
#endif

enum { PONDEAR_MOST_WRITTEN = 480 };  // the command that sends the largest payload

enum {
    PONDEAR_JOB_NONE,
    PONDEAR_JOB_WAKE,
    PONDEAR_JOB_SET_UP,    // the modem keeps its settings in flash, so this is not done for each uplink
    PONDEAR_JOB_FIX_RATE,  // turns adaptive data rate off, so that a frame's airtime is known
    PONDEAR_JOB_JOIN,      // one attempt
    PONDEAR_JOB_ASK,       // has the next frame ask the network for a sign of life, and for the time
    PONDEAR_JOB_SEND,
    PONDEAR_JOB_FLUSH,  // sends an empty frame, if the modem has not done so itself
    PONDEAR_JOB_READ_TIME,
    PONDEAR_JOB_SLEEP,
    PONDEAR_JOBS
};

enum {
    PONDEAR_MODEM_DONE,
    PONDEAR_MODEM_PENDING,
    PONDEAR_MODEM_SILENT,  // so a payload may or may not have gone
    PONDEAR_MODEM_REJECTED,
    PONDEAR_MODEM_JOIN_FAILED,
    // With the rest, the modem has said that it did not send what it was given.
    PONDEAR_MODEM_BUSY,
    PONDEAR_MODEM_DUTY_CYCLE,
    PONDEAR_MODEM_NOT_JOINED,
    PONDEAR_MODEM_TOO_LONG,  // the network's own commands take up the room, until an empty frame carries them
    PONDEAR_MODEM_REFUSED
};

typedef struct {
    int64_t deadline_ms;     // of the command that was written last
    int64_t time_offset_ms;  // Unix time less steady time; 0 until it is known
    uint32_t wait_ms;        // how long the modem asked to be left, in this job
    uint16_t command, next;  // where that command and the next begin in the job's list
    uint8_t job;
    uint8_t outcome;       // of that command
    uint8_t so_far;        // its outcome if the modem says no more
    uint8_t lorawan_mode;  // the RAK3172 said that it is in that mode
    uint8_t downlink;      // set by every sign of the network
    uint8_t filled;
    char line[42];  // the start of the line that is coming in
} pondear_modem;

void pondear_modem_begin(pondear_modem *modem, int job);

// Writes the job's next command if it is time to. Returns the job's outcome, or PONDEAR_MODEM_PENDING.
// The command of PONDEAR_JOB_SEND is left open: write the payload with pondear_write_hex, then end it.
int pondear_modem_step(pondear_modem *modem, const pondear_radio *radio, int64_t now_ms, const pondear_output *output);
void pondear_write_hex(const uint8_t *bytes, size_t size, const pondear_output *output);
void pondear_modem_end_payload(const pondear_radio *radio, const pondear_output *output);

void pondear_modem_receive(pondear_modem *modem, const pondear_radio *radio, uint8_t byte, int64_t now_ms);

#ifdef __cplusplus
}
#endif
#endif
