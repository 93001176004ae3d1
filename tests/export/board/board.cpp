// Runs a sketch, with standard input as its microphone.
#include <Arduino.h>
#include <PDM.h>

HardwareSerial Serial;
PDMClass PDM;
static void (*interrupt)(void);
static size_t waiting, delivered;

void setup();
void loop();

unsigned long millis() { return delivered / 32; }
unsigned long micros() { return 0; }
void delay(unsigned long) {}
void PDMClass::onReceive(void (*function)(void)) { interrupt = function; }
int PDMClass::available() { return (int)waiting; }

int PDMClass::read(void *buffer, size_t bytes) {
    size_t got = fread(buffer, 1, min(bytes, waiting), stdin);
    waiting -= got;
    delivered += got;
    return (int)got;
}

int main() {
    setup();
    while (!feof(stdin)) {
        waiting = 500;
        interrupt();
        loop();
    }
    loop();
}
