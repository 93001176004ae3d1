// Makes the calls that a test recorded on the host, and sums up all that the link answers.
#include "link.h"
#include "recording.h"

enum { STEP, RECEIVE, HEAR, EVENT, RESUME, FAULT, SET_TIME, INIT };

static pondear_link link;
static pondear_calls calls[PONDEAR_LINK_RECORDS];
static pondear_event event;
static pondear_block block;
volatile uint32_t checksum;

static void add(uint32_t value) { checksum = 31 * checksum + value; }

static void write_byte(void *context, uint8_t byte) {
    (void)context;
    add(byte);
}

int main(void) {
    static const pondear_output output = {write_byte, NULL};
    static const pondear_model model = {.id = MODEL_ID, .front_end = {.rate = 16000}};
    const pondear_link_config *config = NULL;
    for (size_t i = 0; i < sizeof CALLS / sizeof *CALLS; i++) {
        uint32_t call = CALLS[i][0], now_ms = CALLS[i][1], value = CALLS[i][2];
        block.samples = value;
        block.level_db = 60;
        event.label = (uint8_t)value;
        event.end = event.accepted = 1;
        event.confidence = 204;
        if (call == INIT) {
            config = (const pondear_link_config *)CONFIGS[value];
            pondear_link_init(&link, config, &model, 0x1234, calls, PONDEAR_LINK_RECORDS, 0);
        }
        if (call == STEP) add(pondear_link_step(&link, now_ms, &output));
        if (call == RECEIVE) pondear_link_receive(&link, (uint8_t)value, now_ms);
        if (call == HEAR) pondear_link_hear(&link, &block);
        if (call == EVENT) pondear_link_event(&link, &event, now_ms, now_ms, &output);
        if (call == RESUME) pondear_link_resume(&link, config, &model, value, calls, now_ms, -1);
        if (call == FAULT) pondear_link_fault(&link, (uint8_t)value);
        if (call == SET_TIME) pondear_link_set_time(&link, value, now_ms);
        pondear_link_awaits_reply(&link);
    }
#if __STDC_HOSTED__
    return checksum != CHECKSUM;
#else
    return 0;
#endif
}
