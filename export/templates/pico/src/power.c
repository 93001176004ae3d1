#include "power.h"

#include "hardware/adc.h"
#include "hardware/clocks.h"
#include "hardware/pll.h"
#include "hardware/structs/scb.h"
#include "hardware/sync.h"
#include "hardware/timer.h"
#include "pico/time.h"
#include "pins.h"

#define PLL_VCO_HZ (768 * MHZ)  // the lowest multiple of 128 MHz that the PLL allows
#define PLL_HZ (128 * MHZ)
#define ADC_HZ (48 * MHZ)
#define ADC_REFERENCE_MV 3300
#define ADC_FIRST_PIN 26
#define BATTERY_READINGS 16

// The clocks that stay on in sleep.
#define ALWAYS_1 (CLOCKS_SLEEP_EN1_CLK_SYS_TIMER_BITS | CLOCKS_SLEEP_EN1_CLK_SYS_WATCHDOG_BITS)
#define PINS_0 (CLOCKS_SLEEP_EN0_CLK_SYS_IO_BITS | CLOCKS_SLEEP_EN0_CLK_SYS_PADS_BITS)
#define UARTS_1                                                                   \
    (CLOCKS_SLEEP_EN1_CLK_SYS_UART0_BITS | CLOCKS_SLEEP_EN1_CLK_PERI_UART0_BITS | \
     CLOCKS_SLEEP_EN1_CLK_SYS_UART1_BITS | CLOCKS_SLEEP_EN1_CLK_PERI_UART1_BITS)
#define AUDIO_0                                                                                                        \
    (CLOCKS_SLEEP_EN0_CLK_SYS_PIO0_BITS | CLOCKS_SLEEP_EN0_CLK_SYS_DMA_BITS |                                          \
     CLOCKS_SLEEP_EN0_CLK_SYS_BUSFABRIC_BITS | CLOCKS_SLEEP_EN0_CLK_SYS_BUSCTRL_BITS |                                 \
     CLOCKS_SLEEP_EN0_CLK_SYS_SRAM0_BITS | CLOCKS_SLEEP_EN0_CLK_SYS_SRAM1_BITS | CLOCKS_SLEEP_EN0_CLK_SYS_SRAM2_BITS | \
     CLOCKS_SLEEP_EN0_CLK_SYS_SRAM3_BITS)

static uint alarm;
static volatile bool woken;

void power_wake(void) { woken = true; }

static void on_alarm(__unused uint number) { power_wake(); }

void power_init(void) {
    power_set_speed(0);
    clock_configure_undivided(clk_peri, 0, CLOCKS_CLK_PERI_CTRL_AUXSRC_VALUE_XOSC_CLKSRC, XOSC_HZ);
    clock_stop(clk_usb);
    clock_stop(clk_adc);
    clock_stop(clk_rtc);
    pll_deinit(pll_usb);
    alarm = (uint)hardware_alarm_claim_unused(true);
    hardware_alarm_set_callback(alarm, on_alarm);
    scb_hw->scr |= M0PLUS_SCR_SLEEPDEEP_BITS;
}

int64_t now_ms(void) { return (int64_t)(time_us_64() / 1000); }

uint32_t power_speed_hz(int speed) { return speed ? PLL_HZ >> (POWER_SPEEDS - 1 - speed) : XOSC_HZ; }

void power_set_speed(int speed) {
    if (speed) {
        pll_init(pll_sys, 1, PLL_VCO_HZ, PLL_VCO_HZ / PLL_HZ, 1);
        clock_configure_int_divider(clk_sys, CLOCKS_CLK_SYS_CTRL_SRC_VALUE_CLKSRC_CLK_SYS_AUX,
                                    CLOCKS_CLK_SYS_CTRL_AUXSRC_VALUE_CLKSRC_PLL_SYS, PLL_HZ,
                                    PLL_HZ / power_speed_hz(speed));
    } else {
        clock_configure_undivided(clk_sys, CLOCKS_CLK_SYS_CTRL_SRC_VALUE_CLK_REF, 0, XOSC_HZ);
        pll_deinit(pll_sys);
    }
}

void power_sleep(uint32_t ms, unsigned keep) {
    clocks_hw->sleep_en0 = (keep ? PINS_0 : 0) | (keep & POWER_AUDIO ? AUDIO_0 : 0);
    clocks_hw->sleep_en1 = ALWAYS_1 | (keep & POWER_UARTS ? UARTS_1 : 0);
    bool missed = hardware_alarm_set_target(alarm, make_timeout_time_ms(ms));
    while (!missed && !woken) __wfe();
    woken = false;
}

// The ADC and its PLL are on only for this.
uint16_t power_battery_mv(void) {
    pll_init(pll_usb, 1, PLL_VCO_HZ, 4, PLL_VCO_HZ / 4 / ADC_HZ);
    clock_configure_undivided(clk_adc, 0, CLOCKS_CLK_ADC_CTRL_AUXSRC_VALUE_CLKSRC_PLL_USB, ADC_HZ);
    adc_init();
    adc_gpio_init(BATTERY_PIN);
    adc_select_input(BATTERY_PIN - ADC_FIRST_PIN);
    uint32_t sum = 0;
    for (int i = 0; i < BATTERY_READINGS; i++) sum += adc_read();
    hw_clear_bits(&adc_hw->cs, ADC_CS_EN_BITS);
    clock_stop(clk_adc);
    pll_deinit(pll_usb);
    return (uint16_t)(sum / BATTERY_READINGS * ADC_REFERENCE_MV * BATTERY_DIVIDER >> 12);
}
