// As much of the I2S library in version 3 of the ESP32's Arduino core as the example uses.
#pragma once
#include <stddef.h>
#include <stdint.h>

typedef enum { I2S_MODE_STD, I2S_MODE_TDM } i2s_mode_t;
typedef enum { I2S_DATA_BIT_WIDTH_16BIT = 16, I2S_DATA_BIT_WIDTH_32BIT = 32 } i2s_data_bit_width_t;
typedef enum { I2S_SLOT_MODE_MONO = 1, I2S_SLOT_MODE_STEREO = 2 } i2s_slot_mode_t;

struct I2SClass {
    void setPins(int8_t, int8_t, int8_t, int8_t din = -1, int8_t = -1) { dataPin = din; }
    bool begin(i2s_mode_t mode, uint32_t rate, i2s_data_bit_width_t bits, i2s_slot_mode_t slots, int8_t mask = -1);
    bool end();
    size_t readBytes(char *buffer, size_t size);  // it waits for all of them

    int8_t dataPin = -1;
};
