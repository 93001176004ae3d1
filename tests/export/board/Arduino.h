// As much of Arduino as the library uses, with its troublesome macros. The serial port is standard output.
#pragma once
#include <math.h>
#include <stdint.h>
#include <stdio.h>

#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define bit(b) (1UL << (b))
#define word(...) makeWord(__VA_ARGS__)
typedef uint8_t byte;

struct Print {
    void write(uint8_t value) { putchar(value); }
    void print(const char *text) { fputs(text, stdout); }
    void print(double number, int digits) { printf("%.*f", digits, number); }
    void println(const char *text) { printf("%s\r\n", text); }
};

extern struct HardwareSerial : Print {
    void begin(long) {}
} Serial;

unsigned long millis();
unsigned long micros();
void delay(unsigned long);
