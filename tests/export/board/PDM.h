#pragma once
#include <stddef.h>

extern struct PDMClass {
    int begin(int channels, int rate) { return channels == 1 && rate == 16000; }
    void onReceive(void (*function)(void));
    int available();
    int read(void *buffer, size_t bytes);
} PDM;
