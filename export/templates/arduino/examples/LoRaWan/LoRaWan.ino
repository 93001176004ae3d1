// A whole node: a PDM microphone, and a Wio-E5 or RAK3172 modem on Serial1. It keeps node.conf's listening hours and
// its airtime, and sends heartbeats. Each label is also printed to the serial monitor, at 115200 baud.
//
// The modem keeps the AppKey, so that no source file holds it. To set it, upload once with TALK_TO_MODEM at 1, choose
// "Both NL & CR" in the serial monitor, and type AT+KEY=APPKEY,"32 hex digits" for a Wio-E5, or AT+APPKEY=32 hex
// digits for a RAK3172.
#include <PondearPdm.h>

#if !PONDEAR_HAS_MODEM
#error "Choose a modem and a region in the library's node.conf, and export again into its folder."
#endif
#ifndef TALK_TO_MODEM
#define TALK_TO_MODEM 0
#endif

PondearNode node;
PondearPdm microphone;

void onDetection(const pondear_event &event) { node.print(Serial, event); }

void setup() {
    Serial.begin(115200);
    Serial1.begin(node.baud());
    node.begin(Serial1);
#if defined(ARDUINO_ARCH_RP2040) && !defined(ARDUINO_ARCH_MBED) && !defined(PIN_PDM_DIN)
    PDM.setCLK(3);  // arduino-pico, on a board with no microphone of its own: give your pins
    PDM.setDIN(2);
#endif
}

void loop() {
    if (TALK_TO_MODEM) {
        while (Serial.available()) Serial1.write(Serial.read());
        while (Serial1.available()) Serial.write(Serial1.read());
        return;
    }
    microphone.feed(node, onDetection);  // if it does not start, the heartbeats say so
    // node.setBattery(millivolts), if your board can measure them
    uint32_t waitMs = node.update(onDetection);
    if (node.listening() || node.awaitsReply()) {
        delay(2);
    } else {
        Serial1.end();  // an open UART keeps the chip's fast clock running
        delay(waitMs);
        Serial1.begin(node.baud());
    }
}
