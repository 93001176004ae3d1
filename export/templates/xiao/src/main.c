// A pondear node on a XIAO: it listens in turns, logs what it hears, and sleeps with everything off in between.
//
// For a while after it starts or is plugged in, it is being checked: it listens throughout, takes the time from a
// chime, and shows its state on its light.
#include "board.h"
#include "chime.h"
#include "clock.h"
#include "microphone.h"
#include "nrf52840.h"
#include "port.h"
#include "recorder.h"
#include "retained.h"
#include "scale.h"
#include "stored.h"
#include "turns.h"
#include "uplink.h"

#define OPTIONS_MAGIC 0x58444E50  // "PNDX"
enum { BATTERY_EVERY_MS = 600000, KEEP_EVERY_MS = 30000, REPORT_EVERY_MS = 10000 };
enum { RESTART_MS = 250 };  // for the bootloader, and for the slow crystal to start
enum { FLAT_MV = 1850 };    // listening stops here, before the supply is too low for the flash
enum { BLINK_MS = 30, BLINK_GAP_MS = 300, BLINKS_SETTINGS = 2, BLINKS_MODEL = 3, BLINKS_FULL = 4 };
enum { STATE_EVERY_BLOCKS = 10, DETECTION_BLOCKS = 5, CHIME_BLOCKS = 30, STALLED_MS = 500 };

// The settings that only a XIAO has.
typedef struct {
    uint32_t exported;      // Unix time
    uint32_t baud_setting;  // 0 with no uplink
    uint32_t daily_s;       // 0 to keep a fixed duty cycle
    uint16_t check_s;
    int8_t gain_db;  // in the PDM filter, where it costs no bits. The listener adds the rest.
    uint8_t keeps_clips;
} board_options;

extern const uint8_t firmware_end[];

static const pondear_settings *settings;
static const board_options *options;
static pondear_model model;
static pondear_microphone microphone;
static uint32_t arena[STORED_ARENA_WORDS];
static int16_t history[STORED_HISTORY_LENGTH];
static pondear_listener listener;
static pondear_turns turns;
static pondear_logbook book;
static pondear_chime chime;
static retained_state state;
static bool state_changed;  // in a way that a reset must not undo
static bool checking, microphone_on;
static uint32_t next_block, lit_until_block;
static colour lit;
static int64_t block_ms;  // since when a block is awaited

static void pause(uint32_t ms) {
    for (int64_t now = clock_ms(), end = now + ms; now < end; now = clock_ms()) clock_sleep((uint32_t)(end - now));
}

static void blink(int times) {
    while (times--) {
        board_light(RED);
        pause(BLINK_MS);
        board_light(DARK);
        pause(BLINK_GAP_MS);
    }
}

// Whether the time has come, which then moves on.
static bool due(int64_t *next_ms, int64_t every_ms, int64_t now) {
    if (now < *next_ms) return false;
    *next_ms = now + every_ms;
    return true;
}

static void light_for(colour light, uint32_t blocks) {
    lit = light;
    lit_until_block = next_block + blocks;
}

static int64_t event_ms(uint64_t sample) {
    return listener.origin_ms + (int64_t)pondear_scale(sample, 1000, model.front_end.rate);
}

static void on_event(void *context, const pondear_event *event) {
    (void)context;
    if (!event->accepted) return;
    int64_t start_ms = event_ms(event->start), end_ms = event_ms(event->end);
    pondear_turns_event(&turns, event, clock_ms());
    pondear_logbook_detection(&book, event->label, event->confidence, start_ms, (uint32_t)(end_ms - start_ms));
    state_changed = true;
    light_for(BLUE, DETECTION_BLOCKS);
    pondear_clip clip = {book.journal.run.boot, model.id, 0, event->label, event->confidence, 0};
    int64_t origin_ms = listener.heard_ms - (int64_t)next_block * MICROPHONE_BLOCK_MS;
    if (options->keeps_clips) offer_clip(&clip, origin_ms, start_ms, end_ms);
    block_ms = clock_ms();
}

static void on_block(void *context, const pondear_block *block) {
    (void)context;
    pondear_monitor_hear(&book.monitor, block);
}

static void begin_check(int64_t now) {
    turns.forced_until_ms = now + 1000 * options->check_s;
    checking = true;
}

static void end_check(int64_t now) {
    checking = false;
    board_light(DARK);
    pondear_clear_bytes(&chime, sizeof chime);
    pondear_logbook_flush(&book, now);
}

// Without its settings the node does not know its band, so it must not transmit.
__attribute__((noreturn)) static void halt(void) {
    clock_start(0);
    for (;;) {
        blink(BLINKS_SETTINGS);
        pause(REPORT_EVERY_MS);
    }
}

static void start_log(uint32_t boot, bool on_same_clock, int64_t now) {
    const pondear_link *link = &state.link;
    if (!on_same_clock) state.first_boot = boot;
    pondear_run run;
    pondear_clear_bytes(&run, sizeof run);  // an initialiser would call memset, which is not linked
    run.boot = boot;
    run.first_boot = state.first_boot;
    run.board[0] = FICR_DEVICEID(0);
    run.board[1] = FICR_DEVICEID(1);
    run.exported = options->exported;
    run.radio_boot = link->lorawan.boot;
    run.uplink = options->baud_setting ? PONDEAR_UPLINK_SERIAL : PONDEAR_UPLINK_NONE;
    if (settings->link.radio.modem) run.uplink = PONDEAR_UPLINK_LORAWAN;
    pondear_copy_bytes(run.name, settings->link.name, sizeof run.name);
    pondear_logbook_start(&book, &board_log, &run, listener.model ? stored_model_bytes() : NULL, now);
    book.utc_offset_s = settings->link.hours.utc_offset_s;
    if (!on_same_clock) return;
    book.clock_source = state.clock_source;
    book.offset_ms = link->lorawan.modem.time_offset_ms;
}

// After the watchdog's reset the time is known, and carries on. After any other it is lost.
static void start(void) {
    bool by_watchdog = board_init();
    const void *stored_options;
    if (stored_settings(&settings) || stored_after_settings(OPTIONS_MAGIC, sizeof *options, &stored_options)) halt();
    options = stored_options;
    bool has_model = !stored_model(&model, &microphone) && microphone.rate == MICROPHONE_RATE;
    listener.model = has_model ? &model : NULL;
    listener.microphone = &microphone;
    listener.settings = settings;
    listener.arena = arena;
    listener.history = history;
    listener.link = &state.link;
    listener.output.write = uplink_write;
    listener.on_event = on_event;
    listener.on_block = on_block;
    listener.device_gain_db = options->gain_db;
    turns.schedule = &pondear_best_schedule;
    turns.daily_s = options->daily_s;

    bool resumed = retained_recover(settings, (has_model ? model.id : 0) ^ (uintptr_t)firmware_end, &state);
    bool on_same_clock = resumed && by_watchdog;
    clock_start(on_same_clock ? retained_fed_ms() + WATCHDOG_MS + RESTART_MS : 0);
    board_start_watchdog();
    uint32_t boot = board_random() ^ FICR_DEVICEID(0);
    int64_t now = clock_ms(), off_ms = on_same_clock ? now - state.link.stepped_ms : -1;
    uint16_t records = PONDEAR_RECORDS_FOR(has_model ? model.decision.classes : 0);
    if (resumed) pondear_link_resume(&state.link, &settings->link, listener.model, boot, state.calls, now, off_ms);
    else pondear_link_init(&state.link, &settings->link, listener.model, boot, state.calls, records, now);
    pondear_listener_init(&listener, now);
    start_log(boot, on_same_clock, now);
    if (board_just_copied()) pondear_logbook_copied(&book);
    uplink_init(&state.link, &book, options->baud_setting);
    if (!by_watchdog) begin_check(now);
}

static void hear_chime(const int16_t *samples, int64_t ended_ms) {
    for (int at = 0; at < MICROPHONE_BLOCK; at += PONDEAR_CHIME_FRAME) {
        uint32_t unix_s = pondear_chime_hear(&chime, samples + at);
        if (!unix_s) continue;
        pondear_link_set_time(&state.link, unix_s, ended_ms);
        pondear_logbook_clock(&book, PONDEAR_BY_CHIME, state.link.lorawan.modem.time_offset_ms, ended_ms);
        state_changed = true;
        light_for(GREEN, CHIME_BLOCKS);
    }
}

static void show_state(void) {
    if (next_block < lit_until_block) board_light(lit);
    else if (next_block % STATE_EVERY_BLOCKS) board_light(DARK);
    else board_light(book.clock_source ? GREEN : RED);
}

// Hears a block, if one is ready.
static void hear(void) {
    uint32_t oldest = microphone_oldest(), filled = microphone_filled();
    if (next_block < oldest) {
        pondear_listener_missed(&listener, (oldest - next_block) * MICROPHONE_BLOCK);
        next_block = oldest;
    }
    if (next_block >= filled) return;
    const int16_t *samples = microphone_block(next_block++);
    uint32_t waiting = filled - next_block;
    block_ms = clock_ms();
    if (checking) {
        hear_chime(samples, block_ms - waiting * MICROPHONE_BLOCK_MS);
        show_state();
    }
    // A chime could pass for a frog, so it is not listened to, and the event that it opened is dropped.
    if (chime.sounding) pondear_listener_init(&listener, block_ms);
    else pondear_listener_hear(&listener, samples, 2, MICROPHONE_BLOCK, waiting * MICROPHONE_BLOCK, block_ms);
}

static void switch_microphone(bool on, int64_t now) {
    if (on) microphone_start(options->gain_db);
    else microphone_stop();
    microphone_on = on;
    next_block = 1;
    lit_until_block = 0;
    block_ms = now;
}

// Returns the milliseconds until it is needed again.
static uint32_t step(int64_t now) {
    bool flat = state.link.battery_mv && state.link.battery_mv < FLAT_MV;
    if (microphone_on && now - block_ms > STALLED_MS) pondear_link_fault(&state.link, PONDEAR_STALLED);
    if (flat && pondear_listener_switch(&listener, false, now)) return 0;
    uint32_t wait_ms = flat ? pondear_listener_step_link(&listener, now) : pondear_turns_step(&turns, &listener, now);
    if (!wait_ms) return 0;
    if (checking && now >= turns.forced_until_ms) end_check(now);
    pondear_monitor_note(&book.monitor, state.link.monitor.state);
    return (uint32_t)pondear_earlier(wait_ms, pondear_logbook_step(&book, now));
}

int main(void) {
    start();
    int64_t battery_ms = 0, report_ms = 0, keep_ms = clock_ms() + KEEP_EVERY_MS;
    for (;;) {
        uplink_receive();
        if (microphone_on) hear();
        int64_t now = clock_ms();
        if (board_plugged_in()) {
            pondear_logbook_flush(&book, now);  // the user may be about to press reset
            begin_check(now);
            battery_ms = now;
        }
        // A radio that transmits pulls the voltage down.
        bool talking = pondear_link_awaits_reply(&state.link);
        if (!talking && due(&battery_ms, BATTERY_EVERY_MS, now))
            book.battery_mv = state.link.battery_mv = board_battery_mv();

        uint32_t wait_ms = step(now);
        bool sending = uplink_has_bytes();
        state.clock_source = book.clock_source;
        if (due(&keep_ms, KEEP_EVERY_MS, now) || state_changed || sending) retained_save(&state);
        state_changed = false;
        board_feed_watchdog();
        retained_note_feeding(clock_ms());
        if (sending) uplink_send();
        if (sending || !wait_ms) continue;

        if (listener.listening != microphone_on) switch_microphone(listener.listening, now);
        if (!pondear_link_awaits_reply(&state.link)) port_rest();
        if ((!listener.model || (book.full && checking)) && due(&report_ms, REPORT_EVERY_MS, now)) {
            blink(listener.model ? BLINKS_FULL : BLINKS_MODEL);
        } else if (!microphone_on) {
            clock_sleep(wait_ms < WATCHDOG_MS / 2 ? wait_ms : WATCHDOG_MS / 2);
        } else if (next_block >= microphone_filled()) {
            clock_sleep(2 * MICROPHONE_BLOCK_MS);  // so a turn ends with a block, and none is sampled in vain
        }
    }
}
