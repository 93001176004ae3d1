// A pondear node: it listens when the link says so, and sleeps whenever it has nothing to do.
#include <stdio.h>

#include "hardware/structs/rosc.h"
#include "hardware/watchdog.h"
#include "microphone.h"
#include "pico/stdlib.h"
#include "pins.h"
#include "port.h"
#include "power.h"
#include "retained.h"
#include "stored.h"

enum { BATTERY_EVERY_MS = 60000, KEEP_EVERY_MS = 30000, REPORT_EVERY_MS = 10000 };
enum { WATCHDOG_MS = 8000 };  // about the longest that it can count
enum { BLINK_MS = 30, BLINK_GAP_MS = 250 };
enum { BLINKS_STARTED = 1, BLINKS_SETTINGS = 2, BLINKS_MODEL = 3 };

extern char __flash_binary_end;  // it moves when the firmware changes

static pondear_model model;
static pondear_microphone microphone;
static pondear_listener listener;
static retained_state state;
static uint32_t arena[STORED_ARENA_WORDS];
static int16_t history[STORED_HISTORY_LENGTH];
static const char *model_fault;
static bool microphone_on;
static uint64_t samples_heard;  // since it came on
static bool state_changed;      // in a way that a reset must not undo

static void blink(int times) {
    while (times--) {
        gpio_put(LED_PIN, true);
        busy_wait_ms(BLINK_MS);
        gpio_put(LED_PIN, false);
        if (times) busy_wait_ms(BLINK_GAP_MS);
    }
}

static void report_fault(const char *part, const char *fault, int blinks) {
    printf("The %s part of the flash %s. Export again, and copy %s.uf2 to the Pico.\n", part, fault, part);
    blink(blinks);
}

// Whether the time has come, which then moves on.
static bool due(int64_t *next_ms, int64_t every_ms) {
    int64_t now = now_ms();
    if (now < *next_ms) return false;
    *next_ms = now + every_ms;
    return true;
}

// The ring oscillator drifts against the crystal, so its samples differ at every start.
static uint32_t random_boot_id(void) {
    uint32_t id = power_battery_mv();
    for (int i = 0; i < 256; i++) {
        uint8_t bit = rosc_hw->randombit & 1;
        id = pondear_crc32(id, &bit, 1);
    }
    return id;
}

static void write_byte(__unused void *context, uint8_t byte) {
    port_write(byte);
    state_changed = true;
}

// The start in milliseconds since listening began, the confidence of 255, and the label.
static void print_event(__unused void *context, const pondear_event *event) {
    if (!event->accepted) return;
    printf("%llu\t%u\t%s\n", event->start * 1000 / model.front_end.rate, event->confidence, stored_label(event->label));
    state_changed = true;
}

// Without settings the node does not know its band, so it must not transmit.
static const pondear_settings *settings_or_halt(void) {
    const pondear_settings *settings;
    const char *fault = stored_settings(&settings);
    while (fault) {
        report_fault("settings", fault, BLINKS_SETTINGS);
        power_sleep(REPORT_EVERY_MS, POWER_UARTS);
    }
    return settings;
}

static void start(void) {
    power_init();
    stdio_uart_init_full(CONSOLE_UART, 115200, CONSOLE_TX_PIN, -1);
    gpio_disable_pulls(CONSOLE_TX_PIN);
    gpio_init(LED_PIN);
    gpio_set_dir(LED_PIN, GPIO_OUT);

    const pondear_settings *settings = settings_or_halt();
    model_fault = stored_model(&model, &microphone);
    bool resumed = retained_recover(settings, (model_fault ? 0 : model.id) ^ (uintptr_t)&__flash_binary_end, &state);
    int64_t off_ms = -1;  // from the saved state until the reset, if that is known
    if (resumed && watchdog_enable_caused_reboot()) off_ms = retained_fed_ms() + WATCHDOG_MS - state.link.stepped_ms;
    watchdog_enable(WATCHDOG_MS, true);
    if (resumed) printf("The node was reset%s, and carries on.\n", off_ms < 0 ? "" : " by its watchdog");
    if (!model_fault) {
        printf("pondear node with model %08lx, microphone at %lu Hz.\n", model.id, microphone.rate);
        blink(BLINKS_STARTED);
        microphone_init(microphone.rate);
    }
    port_init(settings->link.baud);

    listener = (pondear_listener){
        .model = model_fault ? NULL : &model,
        .microphone = &microphone,
        .settings = settings,
        .arena = arena,
        .history = history,
        .link = &state.link,
        .output = {write_byte, NULL},
        .on_event = print_event,
    };
    uint16_t records = PONDEAR_RECORDS_FOR(model_fault ? 0 : model.decision.classes);
    uint32_t boot = random_boot_id();
    if (resumed) pondear_link_resume(&state.link, &settings->link, listener.model, boot, state.calls, now_ms(), off_ms);
    else pondear_link_init(&state.link, &settings->link, listener.model, boot, state.calls, records, now_ms());
    pondear_listener_init(&listener, now_ms());
}

static void catch_up(void) {
    uint32_t missed = microphone_catch_up();
    if (missed) pondear_listener_missed(&listener, missed);
}

// Hears a block, if one is ready, and returns whether more are. A slow line can hold it up, or the step before it.
static bool hear(void) {
    catch_up();
    microphone_block block = microphone_take();
    if (!block.samples) return false;
    pondear_listener_hear(&listener, block.samples, sizeof *block.samples, MICROPHONE_BLOCK, block.waiting, now_ms());
    samples_heard += MICROPHONE_BLOCK;
    catch_up();
    return block.waiting;
}

static void switch_microphone(bool on) {
    if (on) {
        microphone_start();
    } else {
        microphone_stop();
        printf("Resting, after %llu samples.\n", samples_heard);
    }
    microphone_on = on;
    samples_heard = 0;
}

static void rest(uint32_t ms) {
    bool console_busy = uart_get_hw(CONSOLE_UART)->fr & UART_UARTFR_BUSY_BITS;
    bool talking = console_busy || port_sending() || pondear_link_awaits_reply(&state.link);
    power_sleep(MIN(ms, WATCHDOG_MS / 2), (talking ? POWER_UARTS : 0) | (listener.listening ? POWER_AUDIO : 0));
}

int main(void) {
    int64_t battery_ms = 0, report_ms = 0, keep_ms = KEEP_EVERY_MS;
    start();
    for (;;) {
        uint8_t byte;
        while (port_read(&byte)) pondear_link_receive(&state.link, byte, now_ms());
        bool behind = microphone_on && hear();
        if (model_fault && due(&report_ms, REPORT_EVERY_MS)) report_fault("model", model_fault, BLINKS_MODEL);
        // A radio that transmits pulls the voltage down.
        if (!pondear_link_awaits_reply(&state.link) && due(&battery_ms, BATTERY_EVERY_MS))
            state.link.battery_mv = power_battery_mv();

        uint32_t wait_ms = pondear_listener_step(&listener, now_ms());
        if (due(&keep_ms, KEEP_EVERY_MS) || state_changed) retained_save(&state);
        state_changed = false;
        watchdog_update();
        retained_note_feeding(now_ms());

        if (listener.listening != microphone_on) switch_microphone(listener.listening);
        if (!behind && wait_ms) rest(wait_ms);
    }
}
