#include "board.h"

#include "clock.h"
#include "layout.h"
#include "nrf52840.h"

enum { SENSOR_SUPPLY_PIN = 32 + 8, DIVIDER_FOOT_PIN = 14 };
enum { CHIP_CLOCK_PIN = 21, CHIP_SELECT_PIN = 25, CHIP_DATA_PIN = 20, CHIP_PROTECT_PIN = 22, CHIP_HOLD_PIN = 23 };
enum { CHIP_POWER_DOWN = 0xB9 };
enum { WRITE_US = 200, ERASE_US = 200000, CONVERSION_US = 200, RANDOM_BYTE_US = 5000 };  // each is ample
enum { PAGE_BYTES = 4 * PONDEAR_PAGE_WORDS };

static volatile bool plugged_in;

static void drive(uint32_t pin, bool high) {
    pin_put(pin, high);
    pin_configure(pin, PIN_OUTPUT);
}

// The 2 MB flash chip is not in CURRENT.UF2, so it goes unused. Its command is sent pin by pin, since the QSPI
// peripheral draws current even after it is disabled (erratum 122).
static void power_down_flash_chip(void) {
    drive(CHIP_SELECT_PIN, true);
    drive(CHIP_PROTECT_PIN, true);
    drive(CHIP_HOLD_PIN, true);
    drive(CHIP_CLOCK_PIN, false);
    drive(CHIP_SELECT_PIN, false);
    for (int bit = 7; bit >= 0; bit--) {
        drive(CHIP_DATA_PIN, CHIP_POWER_DOWN >> bit & 1);
        drive(CHIP_CLOCK_PIN, true);
        drive(CHIP_CLOCK_PIN, false);
    }
    drive(CHIP_SELECT_PIN, true);
}

// The FPU stays off, so its interrupt cannot keep the chip awake (erratum 87).
bool board_init(void) {
    uint32_t reasons = POWER_RESETREAS;
    POWER_RESETREAS = reasons;
    ERRATUM_246 = 2;  // or sleep can draw 350 uA more, after the processor and the DMA have met in RAM
    POWER_DCDCEN = 1;
    NVMC_ICACHECNF = 1;

    board_light(DARK);
    drive(SENSOR_SUPPLY_PIN, false);
    drive(DIVIDER_FOOT_PIN, false);  // always: high, it would put a charging cell's voltage on P0.31
    drive(PORT_TX_PIN, true);        // a modem wakes at any edge
    drive(MICROPHONE_CLOCK_PIN, false);
    drive(MICROPHONE_SUPPLY_PIN, false);
    pin_configure(MICROPHONE_SUPPLY_PIN, PIN_OUTPUT | PIN_STRONG_HIGH);

    POWER_INTENCLR = UINT32_MAX;
    POWER_USBDETECTED = 0;
    POWER_INTENSET = POWER_ON_USBDETECTED;
    NVIC_ENABLE = 1u << IRQ_POWER;
    power_down_flash_chip();
    // After a reset by the pin, the other reasons can be set in error (erratum 136).
    return (reasons & (RESET_BY_PIN | RESET_BY_WATCHDOG)) == RESET_BY_WATCHDOG;
}

void board_start_watchdog(void) {
    WDT_CONFIG = WDT_RUNS_IN_SLEEP;
    WDT_CRV = WATCHDOG_MS / 1000 * RTC_HZ;
    WDT_RREN = 1;
    WDT_START = 1;
}

void board_feed_watchdog(void) { WDT_RR0 = WDT_RELOAD; }

void board_light(colour lit) {
    drive(RED, lit != RED);
    drive(GREEN, lit != GREEN);
    drive(BLUE, lit != BLUE);
}

void board_on_usb(void) {
    if (take_event(&POWER_USBDETECTED)) plugged_in = true;
    clock_wake();
}

bool board_plugged_in(void) {
    if (!plugged_in) return false;
    plugged_in = false;
    return true;
}

static bool run_adc(volatile uint32_t *task, volatile uint32_t *event) {
    *event = 0;
    *task = 1;
    return clock_await(event, CONVERSION_US);
}

static uint32_t measure_mv(uint32_t input) {
    static volatile int16_t result;
    SAADC_RESOLUTION = SAADC_12_BITS;
    SAADC_CONFIG = SAADC_TO_3600_MV_IN_40_US;
    SAADC_PSELP = input;
    SAADC_PTR = (uintptr_t)&result;
    SAADC_MAXCNT = 1;
    SAADC_ENABLE = 1;
    bool measured = run_adc(&SAADC_START, &SAADC_STARTED) && run_adc(&SAADC_SAMPLE, &SAADC_END);
    run_adc(&SAADC_STOP, &SAADC_STOPPED);
    SAADC_ENABLE = 0;
    SAADC_PSELP = 0;
    return measured && result > 0 ? (uint32_t)result * 3600 / 4096 : 0;
}

uint16_t board_battery_mv(void) {
    if (POWER_USBREGSTATUS & USB_PRESENT) return 0;
    uint32_t supply_mv = measure_mv(SAADC_VDD), pads_mv = measure_mv(SAADC_AIN7) * 1510 / 510;
    return (uint16_t)(pads_mv > supply_mv ? pads_mv : supply_mv);
}

uint32_t board_random(void) {
    uint32_t bits = 0;
    RNG_CONFIG = RNG_UNBIASED;
    RNG_START = 1;
    for (int i = 0; i < 4; i++) {
        RNG_VALRDY = 0;
        clock_await(&RNG_VALRDY, RANDOM_BYTE_US);
        bits = bits << 8 | RNG_VALUE;
    }
    RNG_STOP = 1;
    return bits;
}

// The processor stands still meanwhile, for 41 us a word and 85 ms a page. The DMA carries on.
static void change_flash(uint32_t mode, volatile uint32_t *place, uint32_t value, uint32_t most_us) {
    NVMC_CONFIG = mode;
    __asm__ volatile("dsb\n isb" ::: "memory");
    *place = value;
    __asm__ volatile("dsb" ::: "memory");
    clock_await(&NVMC_READY, most_us);
    NVMC_CONFIG = NVMC_READ_ONLY;
}

static void write_word(const uint32_t *word, uint32_t value) {
    change_flash(NVMC_WRITE, &REGISTER((uintptr_t)word), value, WRITE_US);
}

static void erase_page(const uint32_t *page) { change_flash(NVMC_ERASE, &NVMC_ERASEPAGE, (uintptr_t)page, ERASE_US); }

bool board_just_copied(void) {
    if (REGISTER(STARTED_ADDRESS) != PONDEAR_ERASED) return false;
    write_word((const uint32_t *)STARTED_ADDRESS, 0);
    return true;
}

#define NOR(start, end) {(const uint32_t *)(start), ((end) - (start)) / PAGE_BYTES, write_word, erase_page}
const pondear_nor board_log = NOR(LOG_ADDRESS, CLIPS_ADDRESS), board_clips = NOR(CLIPS_ADDRESS, END_ADDRESS);
