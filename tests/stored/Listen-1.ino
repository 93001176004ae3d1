// Listens through the board's PDM microphone, and prints each label to the serial monitor, at 115200 baud.
// With TO_GATEWAY set to 1 it sends packets instead, for: pondear gateway run --from serial:///dev/ttyACM0
#include <PDM.h>
#include <PondearNode.h>

#ifndef TO_GATEWAY
#define TO_GATEWAY 0
#endif

PondearNode node("pond-1");

// The interrupt fills this ring and loop() empties it, so that no audio is lost while a label is sent.
const uint32_t RING = 4096;
int16_t ring[RING];
volatile uint32_t written = 0;
uint32_t taken = 0;

void onSamples() {
    int16_t block[64];
    int left = PDM.available(), bytes;
    while (left > 0 && (bytes = PDM.read(block, left < (int)sizeof block ? left : sizeof block)) > 0) {
        left -= bytes;
        for (int i = 0; i < bytes / 2; i++) ring[(written + i) % RING] = block[i];
        written = written + bytes / 2;
    }
}

void onDetection(const pondear_event &event) {
    if (TO_GATEWAY) node.send(Serial, event);
    else node.print(Serial, event);
}

void setup() {
    Serial.begin(115200);
    PDM.onReceive(onSamples);
    while (!PDM.begin(1, PONDEAR_MICROPHONE_RATE)) {
        Serial.println("The microphone does not start. Export again with a --microphone-rate that it offers.");
        delay(2000);
    }
}

void loop() {
    uint32_t waiting = written - taken, at = taken % RING;
    if (waiting > RING) {
        node.missed(waiting);
    } else {
        if (waiting > RING - at) waiting = RING - at;
        node.hear(ring + at, waiting, onDetection);
    }
    taken += waiting;
    if (TO_GATEWAY) node.sendHeartbeat(Serial);
    if (!waiting) delay(10);
}
